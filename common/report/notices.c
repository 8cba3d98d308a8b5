#include "common/report/notices.h"

#include <stdlib.h>

/* Between two warnings of one kind, so that a flapping link does not flood the job's output. */
#define REPEAT_AFTER (10 * WEFT_S)

/* The state of one rail towards one host, and what the user has been told of it. */
typedef struct weft_link_state {
    struct weft_link_state *next;
    const char *host;
    const weft_device *device; /* of the latest change */
    const weft_device *substitute;
    weft_time told_down_at;
    weft_time told_mtu_at;
    bool down;
    bool told_down;
} link_state;

/* NULL when out of memory. */
static link_state *link_to(weft_notices *notices, const char *host, const weft_device *device)
{
    link_state *link = notices->links;

    while (link && (link->host != host || link->device->attr.rail != device->attr.rail))
        link = link->next;
    if (!link && (link = malloc(sizeof *link))) {
        *link = (link_state){.next = notices->links, .host = host, .device = device};
        notices->links = link;
    }
    return link;
}

static bool may_repeat(weft_time *told_at, weft_time now)
{
    if (*told_at && now < *told_at + REPEAT_AFTER)
        return false;
    *told_at = now;
    return true;
}

static void tell_change(weft_notices *notices, link_state *link, weft_time now)
{
    const char *rail = link->device->rail.name;

    if (link->told_down == link->down)
        return;
    if (link->down && !may_repeat(&link->told_down_at, now)) {
        notices->deferred = true;
        return;
    }
    if (link->down)
        weft_report(notices->reporter,
                    "lost the path to %s over %s (%s); going on over %s (%s). Check that link: it "
                    "will be used again once it works.",
                    link->host, rail, link->device->backend->name, link->substitute->rail.name,
                    link->substitute->backend->name);
    else
        weft_report(notices->reporter, "the path to %s over %s works again.", link->host, rail);
    link->told_down = link->down;
}

static void on_path(weft_notices *notices, const char *host, const weft_notice *notice,
                    weft_time now)
{
    weft_device *const *devices = notices->reporter->devices->items;
    const weft_device *device = devices[notice->device_id];
    link_state *link = link_to(notices, host, device);

    if (link && notice->kind != WEFT_NOTICE_MTU) {
        link->device = device;
        link->down = notice->kind == WEFT_NOTICE_DOWN;
        link->substitute = devices[notice->substitute];
        tell_change(notices, link, now);
    } else if (link && may_repeat(&link->told_mtu_at, now)) {
        weft_report(notices->reporter,
                    "packets longer than %u bytes do not reach %s over %s (%s); sending shorter "
                    "ones. Give both hosts and the switches between them the same MTU.",
                    notice->mtu, host, device->rail.name, device->backend->name);
    }
}

/* While peers take turns at too few connections, a silence is no evidence against anyone. */
static bool takes_turns(const weft_devices *devices, weft_time now)
{
    for (size_t i = 0; i < devices->count; i++)
        if (devices->items[i]->crowded_at && now < devices->items[i]->crowded_at + WEFT_WARN_AFTER)
            return true;
    return false;
}

void weft_notices_take(weft_notices *notices, const weft_peer *peer, const weft_notice *notice,
                       weft_time now)
{
    switch (notice->kind) {
    case WEFT_NOTICE_DOWN:
    case WEFT_NOTICE_BACK:
    case WEFT_NOTICE_MTU:
        on_path(notices, weft_peer_describe(peer).host, notice, now);
        break;
    case WEFT_NOTICE_UNANSWERED:
        break;
    case WEFT_NOTICE_STALLED:
        if (!takes_turns(notices->reporter->devices, now) &&
            may_repeat(&notices->told_stall_at, now))
            weft_report_stall(notices->reporter, peer);
        break;
    case WEFT_NOTICE_UNDELIVERED:
        if (may_repeat(&notices->told_undelivered_at, now))
            weft_report_undelivered(notices->reporter, peer);
        break;
    }
}

void weft_notices_catch_up(weft_notices *notices, weft_time now)
{
    if (!notices->deferred)
        return;
    notices->deferred = false;
    for (link_state *link = notices->links; link; link = link->next)
        tell_change(notices, link, now);
}

static const char *verdict_on(const weft_path_info *path)
{
    static const char *const candidates[] = {
        [WEFT_PROBE_AT_ONCE] = "a likely candidate, probed for the first message",
        [WEFT_PROBE_ON_DEMAND] = "a candidate, probed for the first large message",
        [WEFT_PROBE_LAST] = "an unlikely candidate, probed if the others are silent"};
    static const char *const validated[] = {
        "validated, and stands by",
        "validated, and carries tiny messages",
        "validated, and carries small messages",
        "validated, and carries tiny and small messages",
        "validated, and carries large messages",
        "validated, and carries tiny and large messages",
        "validated, and carries small and large messages",
        "validated, and carries tiny, small and large messages"};

    if (path->state == WEFT_PATH_PROBING)
        return candidates[path->probe_time];
    return path->state == WEFT_PATH_DOWN ? "down: it has stopped answering"
                                         : validated[path->roles];
}

static void log_peer(const weft_devices *devices, const weft_peer *peer,
                     struct weft_logged_path *logged, weft_logger *log)
{
    WEFT_EACH_PATH_INFO (path, peer) {
        struct weft_logged_path *before = &logged[path.id];
        /* One late acknowledgement is no news, and an idle peer's paths will get their roles back.
         */
        path.state = path.state == WEFT_PATH_SUSPECT ? WEFT_PATH_VALID : path.state;
        path.roles = weft_peer_describe(peer).active ? path.roles : before->roles;
        if (before->known && before->state == path.state && before->roles == path.roles)
            continue;
        *before = (struct weft_logged_path){true, (uint8_t)path.state, (uint8_t)path.roles};
        log("path to %s: %s is %s", weft_peer_label(peer).string,
            weft_device_label(devices->items[path.device_id], path.address).string,
            verdict_on(&path));
    }
}

void weft_notices_log_paths(weft_notices *notices, weft_logger *log)
{
    const weft_engine *engine = notices->reporter->engine;
    uint32_t peers = weft_engine_describe(engine).peers;

    if (peers > notices->logged_peers) {
        void *more = reallocarray(notices->logged, peers, sizeof *notices->logged);
        if (!more)
            return;
        notices->logged = more;
        while (notices->logged_peers < peers)
            memset(notices->logged[notices->logged_peers++], 0, sizeof *notices->logged);
    }
    for (uint32_t i = 0; i < peers; i++)
        log_peer(notices->reporter->devices, weft_engine_peer(engine, i), notices->logged[i], log);
}

void weft_notices_destroy(weft_notices *notices)
{
    free(notices->logged);
    for (link_state *link = notices->links, *next; link; link = next) {
        next = link->next;
        free(link);
    }
}
