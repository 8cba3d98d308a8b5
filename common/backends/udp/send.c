/* send.c: packets into datagrams. */
#include <errno.h>
#include <netinet/udp.h>

#include "common/backends/errors.h"
#include "common/backends/udp/internal.h"

/* Sends in a row that make a peer the favourite. A change costs a system call, and may let a few
 * packets overtake. */
#define FAVOURITE_AFTER 32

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
    struct sockaddr_in *name;
    socklen_t name_length;
} outlet;

static bool same(const weft_address *a, const weft_address *b)
{
    return memcmp(a, b, WEFT_INET_ADDRESS_SIZE) == 0;
}

static outlet outlet_for(weft_udp_device *udp, const weft_address *address,
                         struct sockaddr_in *name)
{
    int favourite_fd = udp->device.other_fd;

    udp->streak = same(address, &udp->latest) ? udp->streak + 1 : 1;
    udp->latest = *address;
    if (udp->has_favourite && same(address, &udp->favourite))
        return (outlet){.fd = favourite_fd};

    *name = weft_inet_socket_address(address);
    if (udp->streak == FAVOURITE_AFTER && favourite_fd >= 0 &&
        connect(favourite_fd, (struct sockaddr *)name, sizeof *name) == 0) {
        udp->favourite = *address;
        udp->has_favourite = true;
        /* Its next packets come by the other socket. */
        udp->from_favourite.silence = 0;
    }
    return (outlet){udp->device.fd, name, sizeof *name};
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
    size_t most = udp->segments ? weft_min(weft_min(count, WEFT_UDP_SEGMENTS_MAX),
                                           WEFT_UDP_DATAGRAM_MAX / segment)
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
    header->cmsg_level = SOL_UDP;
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

static size_t send_batch(weft_udp_device *udp, outlet to, const weft_packet *packets, size_t count)
{
    datagrams out;
    size_t taken = 0;

    while (taken < count) {
        stage(udp, to, packets + taken, count - taken, &out);
        int sent = sendmmsg(to.fd, out.messages, out.count, 0);
        for (int i = 0; i < sent; i++)
            taken += out.packets[i];
        if (sent > 0)
            continue;
        /* The device cannot checksum segments, or the route's MTU is below the rail's. */
        if (out.packets[0] > 1 && (errno == EIO || errno == EINVAL || errno == EMSGSIZE))
            udp->segments = false;
        else
            return weft_device_refused(&udp->device, taken, count);
    }
    return taken;
}

size_t weft_udp_send(weft_device *device, const weft_address *address, const weft_packet *packets,
                     size_t count)
{
    weft_udp_device *udp = (weft_udp_device *)device;
    struct sockaddr_in name;
    outlet to = outlet_for(udp, address, &name);

    if (count > 1)
        return send_batch(udp, to, packets, count);

    size_t length = (size_t)(put_segment(udp->staging, packets) - udp->staging);
    if (sendto(to.fd, udp->staging, length, 0, (struct sockaddr *)to.name, to.name_length) < 0)
        return weft_device_refused(device, 0, 1);
    return 1;
}
