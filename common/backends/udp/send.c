/* send.c: packets into datagrams. */
#include <errno.h>
#include <linux/udp.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/backends/netlink.h"
#include "common/backends/udp/internal.h"
#include "common/base/clock.h"

/* Sends in a row that connect the second socket to a peer. A change costs a system call, and may
 * reorder a few packets. */
#define CONNECT_AFTER 32

#define BLOCKED_AFTER  (5 * WEFT_MS)   /* a NIC that is only behind makes room sooner */
#define OVERFLOW_LASTS (100 * WEFT_MS) /* unused, so that the next burst needs no new one */

typedef struct {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
} control_space;

/* A batch as datagrams. */
typedef struct {
    unsigned count;
    struct mmsghdr messages[WEFT_BATCH_MAX];
    struct iovec vectors[WEFT_BATCH_MAX];
    control_space controls[WEFT_BATCH_MAX];
    size_t packets[WEFT_BATCH_MAX]; /* in each */
} datagrams;

/* The socket to send by, and the address to name: none on a connected socket. */
typedef struct {
    int fd;
    struct sockaddr *name;
    socklen_t name_length;
} outlet;

static bool same(const weft_address *a, const weft_address *b)
{
    return memcmp(a, b, WEFT_INET_ADDRESS_SIZE) == 0;
}

static outlet named_outlet(const weft_udp_device *udp, int fd, const weft_address *address,
                           weft_inet_name *name)
{
    return (outlet){fd, &name->any, weft_inet_name_of(address, &udp->device.rail, name)};
}

static outlet outlet_for(weft_udp_device *udp, const weft_address *address, weft_inet_name *name)
{
    int connected_fd = udp->device.other_fd;

    udp->streak = same(address, &udp->latest) ? udp->streak + 1 : 1;
    udp->latest = *address;
    if (udp->is_connected && same(address, &udp->connected_to))
        return (outlet){.fd = connected_fd};

    outlet to = named_outlet(udp, udp->device.fd, address, name);
    if (udp->streak == CONNECT_AFTER && connected_fd >= 0 &&
        connect(connected_fd, to.name, to.name_length) == 0) {
        udp->connected_to = *address;
        udp->is_connected = true;
    }
    return to;
}

static size_t segment_length(const weft_packet *packet)
{
    return WEFT_UDP_PREFIX + weft_packet_length(packet);
}

static uint8_t *put_segment(uint8_t *out, const weft_packet *packet)
{
    return weft_packet_copy(weft_put(out, weft_packet_length(packet), WEFT_UDP_PREFIX), packet);
}

/* How many packets can go as the segments of one datagram: equal ones, and one shorter to end. */
static size_t run_length(const weft_udp_device *udp, const weft_packet *packets, size_t count)
{
    size_t segment = segment_length(&packets[0]);
    size_t most =
        udp->gso ? weft_min(weft_min(count, WEFT_UDP_SEGMENTS_MAX), WEFT_UDP_DATAGRAM_MAX / segment)
                 : 1;
    size_t run = 1;

    while (run < most && segment_length(&packets[run - 1]) == segment &&
           segment_length(&packets[run]) <= segment)
        run++;
    return run;
}

static void ask_for_segments(struct msghdr *message, control_space *control, uint16_t segment)
{
    *control = (control_space){0};
    message->msg_control = control;
    message->msg_controllen = CMSG_SPACE(sizeof segment);

    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    header->cmsg_level = IPPROTO_UDP;
    header->cmsg_type = UDP_SEGMENT;
    header->cmsg_len = CMSG_LEN(sizeof segment);
    memcpy(CMSG_DATA(header), &segment, sizeof segment);
}

/* One copy here costs no more than the kernel's walk over two vectors for every packet. */
static void stage(weft_udp_device *udp, outlet to, const weft_packet *packets, size_t count,
                  datagrams *out)
{
    uint8_t *free_space = udp->staging;

    for (out->count = 0; count > 0; out->count++) {
        size_t run = run_length(udp, packets, count);
        struct iovec *vector = &out->vectors[out->count];
        struct msghdr *message = &out->messages[out->count].msg_hdr;

        vector->iov_base = free_space;
        for (size_t i = 0; i < run; i++)
            free_space = put_segment(free_space, &packets[i]);
        vector->iov_len = (size_t)(free_space - (uint8_t *)vector->iov_base);
        *message = (struct msghdr){
            .msg_name = to.name, .msg_namelen = to.name_length, .msg_iov = vector, .msg_iovlen = 1};
        if (run > 1)
            ask_for_segments(message, &out->controls[out->count],
                             (uint16_t)segment_length(packets));
        out->packets[out->count] = run;
        packets += run;
        count -= run;
    }
}

static bool send_one(weft_udp_device *udp, outlet to, const weft_packet *packet)
{
    size_t length = (size_t)(put_segment(udp->staging, packet) - udp->staging);

    return sendto(to.fd, udp->staging, length, 0, to.name, to.name_length) >= 0;
}

/* Sends until the kernel refuses a datagram, and returns how many packets went. `refused` is then
 * the number in that datagram, and errno says why. */
static size_t send_some(weft_udp_device *udp, outlet to, const weft_packet *packets, size_t count,
                        size_t *refused)
{
    datagrams out;
    size_t taken = 0;

    *refused = 1;
    if (count == 1)
        return send_one(udp, to, packets);
    for (int sent = 1; sent > 0 && taken < count;) {
        stage(udp, to, packets + taken, count - taken, &out);
        *refused = out.packets[0];
        sent = sendmmsg(to.fd, out.messages, out.count, 0);
        for (int i = 0; i < sent; i++)
            taken += out.packets[i];
    }
    return taken;
}

void weft_udp_close_overflow(weft_udp_device *udp)
{
    if (udp->overflow_fd >= 0)
        close(udp->overflow_fd);
    udp->overflow_fd = -1;
}

/* A socket has just been found full. A NIC that is behind soon makes room. But packets for a host
 * that does not answer ARP are charged to the socket for seconds, and would stop those for everyone
 * else. They then go by a new socket. Returns whether there is one to try. */
static bool find_overflow(weft_udp_device *udp, int full_fd)
{
    weft_device *device = &udp->device;
    weft_time now = weft_clock_now();

    if (udp->taken_since)
        udp->full_since = now;
    udp->taken_since = false;
    udp->full_at = now;
    if (udp->overflow_fd >= 0 && full_fd != udp->overflow_fd)
        return true;
    if (now < udp->full_since + BLOCKED_AFTER)
        return false;
    udp->full_since = now;
    weft_udp_close_overflow(udp);
    if (weft_netlink_seeks_neighbour(device->rail.floating ? 0 : device->rail.index))
        udp->overflow_fd = weft_udp_share_port(device, device->fd);
    return udp->overflow_fd >= 0;
}

void weft_udp_maintain(weft_device *device)
{
    weft_udp_device *udp = (weft_udp_device *)device;

    if (udp->overflow_fd >= 0 && weft_clock_now() > udp->full_at + OVERFLOW_LASTS)
        weft_udp_close_overflow(udp);
    weft_udp_close_flows(udp, false);
}

/* The kernel has refused a run with `error`. Its packets are too long for the interface, though the
 * last may not be, or the device cannot make segments. Kernels differ in the errors for those. */
static void send_apart(weft_udp_device *udp, outlet to, const weft_packet *packets, size_t count,
                       int error)
{
    if (error != EMSGSIZE && send_one(udp, to, packets)) {
        udp->gso = false;
        for (size_t i = 1; i < count; i++)
            send_one(udp, to, &packets[i]);
        return;
    }
    udp->device.last_error = errno;
    if (segment_length(&packets[count - 1]) < segment_length(packets))
        send_one(udp, to, &packets[count - 1]);
}

/* Deals with the refusal of the first `refused` packets, and with the rest. Returns how many were
 * taken. */
__attribute__((cold, noinline)) static size_t send_after_refusal(weft_udp_device *udp, outlet to,
                                                                 const weft_address *address,
                                                                 const weft_packet *packets,
                                                                 size_t count, size_t refused)
{
    weft_inet_name name;
    size_t taken = 0;

    while (taken < count) {
        int error = errno;
        if (error == EAGAIN) {
            if (!find_overflow(udp, to.fd))
                break;
            to = named_outlet(udp, udp->overflow_fd, address, &name);
        } else if (!to.name) {
            /* A connected socket reports what ICMP said of some earlier packet. */
            udp->device.last_error = error;
            to = named_outlet(udp, udp->device.fd, address, &name);
        } else if (refused > 1 && (error == EMSGSIZE || error == EINVAL || error == EIO)) {
            send_apart(udp, to, packets + taken, refused, error);
            taken += refused;
        } else if (error == EMSGSIZE) {
            udp->device.last_error = error;
            taken++;
        } else {
            return weft_device_refused(&udp->device, taken, count);
        }
        size_t sent = send_some(udp, to, packets + taken, count - taken, &refused);
        udp->taken_since |= sent > 0;
        taken += sent;
    }
    return taken;
}

size_t weft_udp_send(weft_device *device, const weft_address *address, const weft_packet *packets,
                     size_t count)
{
    weft_udp_device *udp = (weft_udp_device *)device;
    weft_inet_name name;
    outlet to = packets->flow
                    ? named_outlet(udp, weft_udp_flow_socket(udp, packets->flow), address, &name)
                    : outlet_for(udp, address, &name);
    size_t refused = 1;
    size_t taken =
        count > 1 ? send_some(udp, to, packets, count, &refused) : send_one(udp, to, packets);

    udp->taken_since |= taken > 0;
    if (taken == count)
        return count;
    return taken + send_after_refusal(udp, to, address, packets + taken, count - taken, refused);
}
