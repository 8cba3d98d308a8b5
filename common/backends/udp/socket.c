/* socket.c: opening a rail's sockets, and moving them to a new interface. */
#include <fcntl.h>
#include <linux/udp.h>
#include <unistd.h>

#include "common/backends/udp/internal.h"

/* The socket's buffer is this backend's pool of envelopes. Returns how many packets fit the buffer
 * that the kernel grants. It charges for a packet's whole allocation, and gives back what has been
 * read a quarter of the buffer at a time. A packet is either in one piece, or, if it was cut from a
 * run, a share of a page beside headers of its own. */
uint32_t weft_udp_size_buffers(const weft_device *device, int fd)
{
    size_t segment = WEFT_UDP_PREFIX + device->attr.max_packet;
    size_t count = device->config.envelope_count;
    uint64_t charge = weft_max(weft_power_of_two(segment + 512) + 256, segment + 1024) * 4 / 3;
    int granted = 0;
    socklen_t length = sizeof granted;

    /* The kernel caps what is asked for, and then doubles it. */
    weft_inet_set_option(fd, SOL_SOCKET, SO_RCVBUF, (count * charge + 1) / 2);
    weft_inet_set_option(fd, SOL_SOCKET, SO_SNDBUF, weft_max(count * charge / 2, 256 * WEFT_KIB));
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted, &length);
    return (uint32_t)weft_clamp((uint64_t)granted / charge, 1, count);
}

/* The port can be shared only for the moment of this bind, so no other process can take part. The
 * socket starts out connected to itself, so that no peer's packets come to it. */
int weft_udp_share_port(const weft_device *device, int first_fd)
{
    weft_inet_name name;
    socklen_t length = weft_inet_name_of(&device->address, &device->rail, &name);
    int fd = weft_inet_socket(SOCK_DGRAM, &device->rail);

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

static void configure(const weft_udp_device *udp, int fd)
{
    weft_udp_size_buffers(&udp->device, fd);
    weft_inet_set_option(fd, IPPROTO_UDP, UDP_GRO, udp->gro);
}

weft_status weft_udp_open_sockets(weft_udp_device *udp, weft_text *why)
{
    weft_device *device = &udp->device;
    const weft_rail *rail = &device->rail;
    bool offload = device->config.offload;
    weft_status status =
        weft_inet_open(SOCK_DGRAM, rail, &device->config, &device->fd, &device->address, why);

    if (status != WEFT_OK)
        return status;
    device->attr.capacity = weft_udp_size_buffers(device, device->fd);
    device->attr.has_flows = true;
    device->attr.flows = weft_udp_count_flows(device);
    udp->gso = offload && weft_inet_set_option(device->fd, IPPROTO_UDP, UDP_SEGMENT, 0);
    udp->gro = offload && weft_inet_set_option(device->fd, IPPROTO_UDP, UDP_GRO, 1);
    /* Before Linux 6.0 a connected socket ignores IP_UNICAST_IF, and takes the first NIC on its
     * subnet. So a rail that shares its subnet has none. */
    if (!rail->loopback && !rail->spare && !rail->crowded)
        device->other_fd = weft_udp_share_port(device, device->fd);
    if (device->other_fd >= 0)
        configure(udp, device->other_fd);
    return WEFT_OK;
}

static void replace(const weft_udp_device *udp, int fd, int successor)
{
    configure(udp, successor);
    dup3(successor, fd, O_CLOEXEC);
    close(successor);
}

bool weft_udp_move_sockets(const weft_udp_device *udp)
{
    const weft_device *device = &udp->device;
    bool two = device->other_fd >= 0;

    if (!weft_inet_is_stranded(device->fd, &device->rail))
        return weft_inet_tie(device->fd, SOCK_DGRAM, &device->rail) &&
               (!two || weft_inet_tie(device->other_fd, SOCK_DGRAM, &device->rail));

    int fd = weft_inet_reopen(SOCK_DGRAM, &device->rail, &device->address);
    if (fd < 0)
        return false;
    int other_fd = two ? weft_udp_share_port(device, fd) : -1;
    if (two && other_fd < 0) {
        close(fd);
        return false;
    }
    if (two)
        replace(udp, device->other_fd, other_fd);
    replace(udp, device->fd, fd);
    return true;
}
