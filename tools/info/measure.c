#include "tools/info/measure.h"

#include <stdlib.h>

#include "common/backends/eth/frame.h"
#include "common/backends/inet.h"
#include "common/backends/route.h"
#include "common/backends/udp/internal.h"
#include "common/base/clock.h"
#include "tools/info/launcher.h"

/* Enough pings for a steady median, and streams short enough for a path to take about 0.2 s. */
#define PINGS_MOST   1000
#define PINGS_FOR    (20 * WEFT_MS)
#define PINGS_LEAST  15
#define STREAM_FOR   (60 * WEFT_MS) /* in each direction */
#define FIRST_LENGTH (64 * WEFT_KIB)
#define LONG_ENOUGH  (15 * WEFT_MS) /* for a transfer to outlast a shaper's burst */

/* Polls until the flag has that value, and returns how long that took from `start`, or 0 if it took
 * too long. */
static weft_time await(info_link *link, const bool *flag, bool value, weft_time start,
                       weft_time timeout)
{
    info_prober *prober = link->port->prober;

    while (*flag != value && prober->now < start + timeout)
        info_prober_poll(prober);
    return *flag == value ? weft_max(weft_clock_now() - start, 1) : 0;
}

static int compare_times(const void *left, const void *right)
{
    weft_time a = *(const weft_time *)left;
    weft_time b = *(const weft_time *)right;

    return (a > b) - (a < b);
}

static double measure_latency(info_link *link, weft_time timeout)
{
    weft_time trips[PINGS_MOST];
    weft_time now = weft_clock_now();
    size_t count = 0;

    for (weft_time end = now + PINGS_FOR; count < PINGS_MOST && (now < end || count < PINGS_LEAST);
         now = weft_clock_now()) {
        if (count < PINGS_LEAST)
            info_launcher_heartbeat();
        now = weft_clock_now();
        info_link_ping(link);
        if (!(trips[count++] = await(link, &link->answered, true, now, timeout)))
            return 0;
    }
    qsort(trips, count, sizeof *trips, compare_times);
    weft_time median = trips[count / 2];
    return (double)median / 2 / WEFT_US;
}

/* In MB/s, or 0 if it stalled. */
static double transfer(info_link *link, size_t length, bool put, weft_time timeout)
{
    info_launcher_heartbeat();

    weft_time start = weft_clock_now();
    info_link_transfer(link, length, put);
    weft_time took = await(link, &link->busy, false, start, timeout);
    return took && link->request.status == WEFT_OK ? (double)length * WEFT_US / (double)took : 0;
}

/* Transfers grow until they are long enough to time, so a slow path is not given more than it can
 * carry. The best of the longest counts: the others met a window still opening, or a busy core. */
static double measure_bandwidth(info_link *link, bool put, weft_time timeout)
{
    size_t length = FIRST_LENGTH;
    double best = 0;

    /* This one only finds the path's MTU, which may take tcp seconds. */
    if (transfer(link, length, put, timeout) == 0)
        return 0;
    for (weft_time end = weft_clock_now() + STREAM_FOR;;) {
        double rate = transfer(link, length, put, timeout);
        if (rate == 0)
            return 0;
        best = rate > best ? rate : best;
        if (weft_clock_now() >= end)
            return best;
        if (length < INFO_BUFFER_SIZE && (double)length / rate * WEFT_US < LONG_ENOUGH) {
            length *= 2;
            best = 0;
        }
    }
}

static weft_path_info path_of(const info_link *link)
{
    weft_path_info only = {0};

    weft_peer_next_path(link->peer, &only);
    return only;
}

/* Loss by chance also makes the engine shorten its packets, until its search shows otherwise. */
static void settle_mtu(info_link *link, weft_time timeout)
{
    weft_time end = weft_clock_now() + timeout;

    while (path_of(link).mtu < path_of(link).mtu_allowed && !link->mtu && weft_clock_now() < end &&
           transfer(link, FIRST_LENGTH, true, timeout) > 0)
        continue;
}

/* The MTU that was found to be too low for full packets, or 0. */
static uint32_t narrow_mtu(const info_link *link)
{
    const weft_device *device = link->port->device;
    weft_path_info path = path_of(link);

    if (device->attr.lossless)
        return link->mtu;
    if (!link->mtu || path.mtu == path.mtu_allowed)
        return 0;
    if (device->backend->over_ip)
        return path.mtu + weft_inet_header_size(&device->rail) + WEFT_UDP_HEADER + WEFT_UDP_PREFIX;
    return path.mtu + WEFT_ETH_LINK_HEADER;
}

/* What the routes say, which may be less than the interface's. */
static uint32_t meant_mtu(const info_link *link)
{
    const weft_device *device = link->port->device;
    weft_ip ip = weft_inet_ip(path_of(link).address);

    return device->backend->over_ip ? weft_route_mtu(&device->rail, &ip)
                                    : weft_rail_frame_mtu(&device->rail);
}

void info_measure(info_link *link, uint32_t their_mtu, weft_time timeout, info_path *path)
{
    info_prober *prober = link->port->prober;
    uint32_t our_mtu = meant_mtu(link);

    if (our_mtu < link->port->device->rail.mtu)
        their_mtu = (uint32_t)weft_min(their_mtu, our_mtu);
    prober->link = link;
    path->latency = measure_latency(link, timeout);
    if (path->latency > 0)
        path->bandwidth[0] = measure_bandwidth(link, true, timeout);
    if (path->bandwidth[0] > 0)
        settle_mtu(link, timeout);
    if (path->bandwidth[0] > 0 && !link->busy)
        path->bandwidth[1] = measure_bandwidth(link, false, timeout);
    prober->link = NULL;

    if (path->bandwidth[1] == 0) {
        path->verdict = INFO_STALLED;
        info_link_close(link);
        return;
    }
    uint32_t narrow = narrow_mtu(link);
    path->mtu = (uint32_t)weft_min(weft_min(our_mtu, their_mtu), narrow ? narrow : UINT32_MAX);
    path->verdict = path->mtu < weft_max(our_mtu, their_mtu) ? INFO_NARROW : INFO_OK;
}
