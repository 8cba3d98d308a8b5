/* flows.c: a socket for each further flow. It only sends, all peers share it, and it is closed when
 * idle, so the next one has another port. */
#include <sys/random.h>
#include <unistd.h>

#include "common/backends/udp/internal.h"
#include "common/base/clock.h"

#define IDLE_AFTER (400 * WEFT_MS) /* also the wait after a failure to open one */
#define BIND_TRIES 8

/* The ranks of other jobs take the lowest ports of a range, and must find some. So flows keep to
 * its upper half, and have none unless the lower holds this many jobs like ours. */
#define JOBS 4

static weft_ports ports_for_flows(const weft_device *device)
{
    weft_ports allowed = weft_inet_ports(&device->rail, &device->config);

    return (weft_ports){allowed.min + allowed.range - allowed.range / 2, allowed.range / 2};
}

uint8_t weft_udp_count_flows(const weft_device *device)
{
    const weft_device_config *config = &device->config;
    weft_ports ports = ports_for_flows(device);
    uint64_t ranks = weft_max(config->host_ranks, 1);

    if (device->rail.loopback || (ports.min && ports.range < JOBS * ranks))
        return 0;
    return (uint8_t)weft_min(weft_min(config->max_flows, WEFT_FLOWS - 1),
                             ports.min ? ports.range / ranks : WEFT_FLOWS);
}

static bool bind_within(int fd, const weft_rail *rail, weft_ports ports)
{
    uint16_t draws[BIND_TRIES] = {0};

    (void)!getrandom(draws, sizeof draws, GRND_NONBLOCK);
    for (unsigned i = 0; i < BIND_TRIES; i++)
        if (weft_inet_bind(fd, rail, ports.min ? ports.min + draws[i] % ports.range : 0))
            return true;
    return false;
}

static int open_socket(const weft_device *device)
{
    int fd = weft_inet_socket(SOCK_DGRAM, &device->rail);

    if (fd < 0)
        return -1;
    weft_udp_size_buffers(device, fd);
    weft_inet_set_option(fd, SOL_SOCKET, SO_RCVBUF, 0);
    if (bind_within(fd, &device->rail, ports_for_flows(device)))
        return fd;
    close(fd);
    return -1;
}

int weft_udp_flow_socket(weft_udp_device *udp, unsigned number)
{
    if (number > udp->device.attr.flows)
        return udp->device.fd;

    weft_udp_flow *flow = &udp->flows[number];
    if (!flow->used_at) {
        *flow = (weft_udp_flow){.fd = open_socket(&udp->device), .used_at = weft_clock_now()};
        udp->flow_count++;
    }
    flow->used = flow->fd >= 0;
    return flow->fd >= 0 ? flow->fd : udp->device.fd;
}

void weft_udp_close_flows(weft_udp_device *udp, bool all)
{
    weft_time now = udp->flow_count > 0 ? weft_clock_now() : 0;

    for (weft_udp_flow *flow = udp->flows; udp->flow_count > 0 && flow < udp->flows + WEFT_FLOWS;
         flow++) {
        flow->used_at = flow->used ? now : flow->used_at;
        flow->used = false;
        if (!flow->used_at || (!all && now < flow->used_at + IDLE_AFTER))
            continue;
        if (flow->fd >= 0)
            close(flow->fd);
        flow->used_at = 0;
        udp->flow_count--;
    }
}
