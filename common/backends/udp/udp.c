/* udp.c: packets as UDP datagrams over IPv4 or IPv6. A few sockets a rail, however many peers, and
 * no privileges. */
#include <linux/sock_diag.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/backends/route.h"
#include "common/backends/udp/inspect.h"
#include "common/backends/udp/internal.h"

static void udp_close(weft_device *device)
{
    weft_udp_device *udp = (weft_udp_device *)device;

    weft_envelopes_unmap(&udp->buffers);
    if (device->other_fd >= 0) {
        weft_udp_disown(device->other_fd);
        close(device->other_fd);
    }
    weft_udp_close_overflow(udp);
    weft_udp_close_flows(udp, true);
    weft_udp_disown(device->fd);
    close(device->fd);
    free(udp);
}

static uint32_t overhead_on(const weft_rail *rail)
{
    return weft_inet_header_size(rail) + WEFT_UDP_HEADER + WEFT_UDP_PREFIX;
}

static weft_status udp_open(const weft_rail *rail, const weft_device_config *config,
                            weft_device **device, weft_text *why)
{
    uint32_t overhead = overhead_on(rail);

    if (rail->address_count == 0 || rail->mtu < overhead + WEFT_PACKET_MIN) {
        weft_text_add(why, "it needs an IP address and an MTU of at least %u.",
                      overhead + WEFT_PACKET_MIN);
        return WEFT_ERR_UNAVAILABLE;
    }
    weft_udp_device *udp = calloc(1, sizeof *udp);
    if (!udp)
        return weft_backend_no_memory(why);

    uint32_t max_packet =
        (uint32_t)weft_min(weft_min(rail->mtu, UINT16_MAX) - overhead, config->envelope_size);
    uint32_t segment = WEFT_UDP_PREFIX + max_packet;
    uint32_t run = (uint32_t)weft_min(WEFT_UDP_DATAGRAM_MAX / segment, WEFT_UDP_SEGMENTS_MAX);
    udp->device = (weft_device){
        .backend = &weft_backend_udp,
        .config = *config,
        .rail = *rail,
        .attr = {.max_packet = max_packet, .run_bytes = run * max_packet, .run_count = run},
        .other_fd = -1};
    udp->overflow_fd = -1;

    weft_status status = weft_udp_open_sockets(udp, why);
    if (status != WEFT_OK) {
        free(udp);
        return status;
    }
    weft_envelopes_plan(&udp->buffers, udp->gro ? UINT16_MAX : segment, WEFT_UDP_RECEIVE_MAX);
    if (!weft_envelopes_map(&udp->buffers, -1)) {
        udp_close(&udp->device);
        return weft_backend_no_memory(why);
    }
    weft_udp_post_buffers(udp);
    *device = &udp->device;
    return WEFT_OK;
}

static uint32_t udp_max_packet(const weft_device *device, const weft_address *to)
{
    weft_ip ip = weft_inet_ip(to);
    uint32_t mtu = weft_route_mtu(&device->rail, &ip);

    return (uint32_t)weft_clamp(mtu - weft_min(mtu, overhead_on(&device->rail)), WEFT_PACKET_MIN,
                                device->attr.max_packet);
}

static uint32_t drops_of(int fd)
{
    uint32_t info[SK_MEMINFO_VARS] = {0};
    socklen_t length = sizeof info;

    if (fd >= 0)
        getsockopt(fd, SOL_SOCKET, SO_MEMINFO, info, &length);
    return info[SK_MEMINFO_DROPS];
}

static uint64_t udp_take_overruns(weft_device *device)
{
    weft_udp_device *udp = (weft_udp_device *)device;
    uint32_t before = udp->drops;

    udp->drops = drops_of(device->fd) + drops_of(device->other_fd);
    return udp->drops - before;
}

static bool udp_relink(weft_device *device)
{
    weft_udp_device *udp = (weft_udp_device *)device;
    uint32_t uncounted = drops_of(device->fd) + drops_of(device->other_fd) - udp->drops;

    if (!weft_udp_move_sockets(udp))
        return false;
    /* New sockets count from 0, and are not connected. */
    udp->drops = drops_of(device->fd) + drops_of(device->other_fd) - uncounted;
    udp->is_connected = false;
    udp->streak = 0;
    weft_udp_close_overflow(udp);
    weft_udp_close_flows(udp, true);
    return true;
}

const weft_backend weft_backend_udp = {
    .name = "udp",
    .id = 2,
    .quick_rank = 2,
    .bulk_rank = 1,
    .large_rank = 2,
    .over_ip = true,
    .loopback = true,
    .open = udp_open,
    .close = udp_close,
    .send = weft_udp_send,
    .receive = weft_udp_receive,
    .take_overruns = udp_take_overruns,
    .max_packet = udp_max_packet,
    .relink = udp_relink,
    .maintain = weft_udp_maintain,
    .describe = weft_inet_describe,
};
