#include "common/backends/udp/socket.h"

#include <errno.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/base/units.h"

static bool set_option(int fd, int level, int name, uint64_t value)
{
    int narrow = (int)weft_min(value, INT32_MAX);
    return setsockopt(fd, level, name, &narrow, sizeof narrow) == 0;
}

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
    set_option(fd, SOL_SOCKET, SO_RCVBUF, (count * charge + 1) / 2);
    set_option(fd, SOL_SOCKET, SO_SNDBUF, weft_max(count * charge / 2, 256 * WEFT_KIB));
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted, &length);
    return (uint32_t)weft_clamp((uint64_t)granted / charge, 1, count);
}

static bool bind_port(weft_udp_socket *udp, const weft_rail *rail, unsigned port)
{
    socklen_t length = sizeof udp->address;

    udp->address = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = rail->ipv4};
    return bind(udp->fd, (struct sockaddr *)&udp->address, length) == 0 &&
           getsockname(udp->fd, (struct sockaddr *)&udp->address, &length) == 0;
}

static weft_status bind_in_range(weft_udp_socket *udp, const weft_rail *rail,
                                 const weft_device_config *config, weft_text *why)
{
    /* The range is for firewalls, which the same-host path does not meet. */
    unsigned first = rail->loopback ? 0 : config->port_min;
    unsigned last = first ? (unsigned)weft_min(first + config->port_range - 1, UINT16_MAX) : 0;

    for (unsigned port = first; port <= last; port++) {
        if (bind_port(udp, rail, port))
            return WEFT_OK;
        if (!first || (errno != EADDRINUSE && errno != EACCES)) {
            weft_text_add(why, "cannot bind a UDP socket: %s. Check the interface's address.",
                          strerror(errno));
            return WEFT_ERR_UNAVAILABLE;
        }
    }
    weft_text_add(why,
                  "cannot bind any UDP port from %u to %u: %s. Each rank on a host needs one: "
                  "change btl_weft_port_min or raise btl_weft_port_range.",
                  first, last, strerror(errno));
    return WEFT_ERR_INVALID;
}

weft_status weft_udp_socket_open(weft_udp_socket *udp, const weft_rail *rail,
                                 const weft_device_config *config, size_t max_packet,
                                 weft_text *why)
{
    udp->fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (udp->fd < 0)
        return weft_backend_no_socket("UDP", why);

    weft_status status = bind_in_range(udp, rail, config, why);
    if (status != WEFT_OK) {
        close(udp->fd);
        return status;
    }
    /* This ties sending to the rail. SO_BINDTODEVICE would also refuse what arrives on another
     * NIC, and with two NICs on one subnet Linux answers ARP from either. */
    uint32_t index = htonl(rail->index);
    if (!rail->loopback)
        setsockopt(udp->fd, IPPROTO_IP, IP_UNICAST_IF, &index, sizeof index);
    udp->capacity = size_buffers(udp->fd, max_packet, config->envelope_count);
    udp->segments = config->offload && set_option(udp->fd, SOL_UDP, UDP_SEGMENT, 0);
    udp->merges = config->offload && set_option(udp->fd, SOL_UDP, UDP_GRO, 1);
    return WEFT_OK;
}
