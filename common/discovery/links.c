#include "common/discovery/links.h"

#include <unistd.h>

#include "common/backends/netlink.h"

/* Reading costs a system call, and a restart of the network takes longer than this. */
#define READ_EVERY (100 * WEFT_MS)

/* A look-up is a broadcast, and most silences have other causes. So a rank looks up one peer at a
 * time, seldom, and only after this many unanswered probes. */
#define RESOLVE_EVERY WEFT_S
#define RESOLVE_AFTER 10

typedef struct {
    weft_links *links;
    weft_devices *devices;
} watch;

bool weft_links_open(weft_links *links)
{
    *links = (weft_links){.fd = weft_netlink_subscribe(RTMGRP_LINK)};
    return links->fd >= 0;
}

void weft_links_close(weft_links *links)
{
    if (links->fd >= 0)
        close(links->fd);
}

/* A new interface may get the old one's index, so any report about a rail has it relinked. */
static void visit_link(void *context, const void *header, weft_slice attributes)
{
    const watch *all = context;
    const struct ifinfomsg *link = header;
    weft_slice name = weft_netlink_find(attributes, IFLA_IFNAME);
    weft_slice mac = weft_netlink_find(attributes, IFLA_ADDRESS);

    for (size_t i = 0; name.length > 0 && i < all->devices->count; i++) {
        weft_rail *rail = &all->devices->items[i]->rail;
        if (strncmp(rail->name, name.data, name.length) != 0)
            continue;
        rail->index = (unsigned)link->ifi_index;
        if (rail->ethernet && mac.length == sizeof rail->mac)
            memcpy(rail->mac, mac.data, mac.length);
        all->links->pending |= 1U << i;
    }
}

static bool relink(weft_links *links, weft_devices *devices)
{
    watch all = {links, devices};
    size_t header_size = sizeof(struct ifinfomsg);

    if (!weft_netlink_take_news(links->fd, RTM_NEWLINK, header_size, visit_link, &all) ||
        links->missed)
        links->missed = !weft_netlink_dump(RTM_GETLINK, header_size, visit_link, &all);

    bool any = links->pending != 0;
    for (size_t i = 0; i < devices->count; i++) {
        weft_device *device = devices->items[i];
        if (links->pending >> i & 1 && device->backend->relink(device))
            links->pending &= ~(1U << i);
    }
    return any;
}

/* A path that never worked, beside one that does, most likely leads nowhere. */
static bool is_silent(const weft_peer *peer, const weft_path_info *path)
{
    if (path->state != WEFT_PATH_PROBING)
        return path->pto_count >= RESOLVE_AFTER;
    return !weft_peer_describe(peer).contacted && path->probes >= RESOLVE_AFTER;
}

/* A device has one look-up under way at a time, so its silent paths take turns. */
static const weft_address *next_silent(const weft_peer *peer, unsigned device_id, uint32_t turn)
{
    uint32_t count = 0;

    WEFT_EACH_PATH_INFO (path, peer)
        count += path.device_id == device_id && is_silent(peer, &path);
    turn = count ? turn % count : 0;
    WEFT_EACH_PATH_INFO (path, peer)
        if (path.device_id == device_id && is_silent(peer, &path) && turn-- == 0)
            return path.address;
    return NULL;
}

static bool resolve(const weft_devices *devices, const weft_peer *peer, uint32_t turn)
{
    bool asked = false;

    for (unsigned i = 0; i < devices->count; i++) {
        weft_device *device = devices->items[i];
        const weft_address *silent = device->backend->seek ? next_silent(peer, i, turn) : NULL;
        if (silent)
            device->backend->seek(device, silent);
        asked |= silent != NULL;
    }
    return asked;
}

static void resolve_next(weft_links *links, const weft_engine *engine, const weft_devices *devices,
                         weft_time now)
{
    uint32_t peers = weft_engine_describe(engine).peers;

    links->resolve_at = now + RESOLVE_EVERY;
    for (uint32_t i = 0; i < peers; i++) {
        links->cursor = (links->cursor + 1) % peers;
        links->round += links->cursor == 0;
        const weft_peer *peer = weft_engine_peer(engine, links->cursor);
        if (weft_peer_describe(peer).active && resolve(devices, peer, links->round))
            return;
    }
}

bool weft_links_maintain(weft_links *links, const weft_engine *engine, weft_devices *devices,
                         weft_time now)
{
    if (now >= links->resolve_at)
        resolve_next(links, engine, devices, now);
    if (now < links->read_at + READ_EVERY)
        return false;
    links->read_at = now;
    return relink(links, devices);
}
