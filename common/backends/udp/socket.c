#include "common/backends/udp/socket.h"

#include <netinet/udp.h>
#include <unistd.h>

#include "common/backends/inet.h"
#include "common/base/units.h"

/* The socket's buffer is this backend's pool of envelopes. The kernel charges it for a packet's
 * whole allocation, and gives back what has been read a quarter of the buffer at a time. A packet
 * is either in one piece, or, if it was cut from a run, a share of a page beside headers of its
 * own. */
static uint32_t size_buffers(int fd, size_t max_packet, size_t count)
{
    uint64_t charge =
        weft_max(weft_power_of_two(max_packet + 512) + 256, max_packet + 1024) * 4 / 3;
    int granted = 0;
    socklen_t length = sizeof granted;

    /* The kernel caps what is asked for, and then doubles it. */
    weft_inet_set_option(fd, SOL_SOCKET, SO_RCVBUF, (count * charge + 1) / 2);
    weft_inet_set_option(fd, SOL_SOCKET, SO_SNDBUF, weft_max(count * charge / 2, 256 * WEFT_KIB));
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted, &length);
    return (uint32_t)weft_clamp((uint64_t)granted / charge, 1, count);
}

/* The port can be shared only for the moment of this bind, so no other process can take part. The
 * socket starts out connected to itself, which keeps everybody's packets from it. */
int weft_udp_socket_twin(int first_fd, const weft_address *address, const weft_rail *rail)
{
    weft_inet_name name;
    socklen_t length = weft_inet_name_of(address, rail, &name);
    int fd = weft_inet_socket(SOCK_DGRAM, rail);

    if (fd < 0)
        return -1;
    weft_inet_set_option(first_fd, SOL_SOCKET, SO_REUSEADDR, 1);
    weft_inet_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    bool bound = bind(fd, &name.any, length) == 0;
    weft_inet_set_option(first_fd, SOL_SOCKET, SO_REUSEADDR, 0);
    weft_inet_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 0);
    if (!bound || connect(fd, &name.any, length) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Before Linux 6.0 a connected socket ignores IP_UNICAST_IF, and takes the first NIC on its subnet.
 */
static bool needs_twin(const weft_rail *rail)
{
    return !rail->loopback && !rail->spare && !rail->crowded;
}

weft_status weft_udp_socket_open(weft_udp_socket *udp, const weft_rail *rail,
                                 const weft_device_config *config, size_t max_packet,
                                 weft_text *why)
{
    weft_status status = weft_inet_open(SOCK_DGRAM, rail, config, &udp->fd, &udp->address, why);

    if (status != WEFT_OK)
        return status;
    udp->capacity = size_buffers(udp->fd, max_packet, config->envelope_count);
    udp->segments = config->offload && weft_inet_set_option(udp->fd, SOL_UDP, UDP_SEGMENT, 0);
    udp->merges = config->offload && weft_inet_set_option(udp->fd, SOL_UDP, UDP_GRO, 1);
    udp->twin_fd = needs_twin(rail) ? weft_udp_socket_twin(udp->fd, &udp->address, rail) : -1;
    if (udp->twin_fd >= 0) {
        size_buffers(udp->twin_fd, max_packet, config->envelope_count);
        weft_inet_set_option(udp->twin_fd, SOL_UDP, UDP_GRO, udp->merges);
    }
    return WEFT_OK;
}
