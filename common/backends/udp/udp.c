#include "common/backends/udp/udp.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/backends/inet.h"
#include "common/backends/udp/socket.h"
#include "common/base/units.h"
#include "common/memory/envelopes.h"

#define IP_UDP_HEADERS 28
#define DATAGRAM_MAX   (UINT16_MAX - IP_UDP_HEADERS)
#define SEGMENTS_MAX   64 /* in one datagram, on every kernel that has UDP_SEGMENT */
#define RECEIVE_MAX    16 /* datagrams in one call */

/* Merged datagrams are taken few at a time, so that they are still in the cache when copied. */
#define RECEIVE_BYTES (128 * WEFT_KIB)

typedef struct {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
} control_space;

typedef struct {
    weft_device device;
    weft_counters *counters;
    bool segments;
    uint32_t drops; /* the kernel's count when last read */

    weft_envelopes buffers;
    unsigned expected; /* datagrams to ask for next */
    struct mmsghdr incoming[RECEIVE_MAX];
    struct iovec vectors[RECEIVE_MAX];
    struct sockaddr_in senders[RECEIVE_MAX];
    control_space controls[RECEIVE_MAX];

    uint8_t staging[2 * DATAGRAM_MAX];
} udp_device;

/* A batch as datagrams. */
typedef struct {
    unsigned count;
    struct mmsghdr messages[WEFT_BATCH_MAX];
    struct iovec vectors[WEFT_BATCH_MAX];
    control_space controls[WEFT_BATCH_MAX];
    size_t packets[WEFT_BATCH_MAX]; /* in each */
} datagrams;

static void udp_close(weft_device *device)
{
    udp_device *udp = (udp_device *)device;

    weft_envelopes_unmap(&udp->buffers);
    close(device->fd);
    free(udp);
}

static void post_buffer(udp_device *udp, unsigned i)
{
    udp->vectors[i] = (struct iovec){weft_envelopes_at(&udp->buffers, i), udp->buffers.stride};
    udp->incoming[i].msg_hdr = (struct msghdr){.msg_name = &udp->senders[i],
                                               .msg_namelen = sizeof udp->senders[i],
                                               .msg_iov = &udp->vectors[i],
                                               .msg_iovlen = 1,
                                               .msg_control = &udp->controls[i],
                                               .msg_controllen = sizeof udp->controls[i]};
}

static weft_status udp_open(const weft_rail *rail, const weft_device_config *config,
                            weft_device **device, weft_text *why)
{
    if (!rail->ipv4 || rail->mtu < IP_UDP_HEADERS + WEFT_PACKET_MIN) {
        weft_text_add(why, "it needs an IPv4 address and an MTU of at least %d.",
                      IP_UDP_HEADERS + WEFT_PACKET_MIN);
        return WEFT_ERR_UNAVAILABLE;
    }
    size_t max_packet =
        weft_min(weft_min(rail->mtu - IP_UDP_HEADERS, DATAGRAM_MAX), config->envelope_size);
    weft_udp_socket socket;
    weft_status status = weft_udp_socket_open(&socket, rail, config, max_packet, why);
    if (status != WEFT_OK)
        return status;

    udp_device *udp = calloc(1, sizeof *udp);
    if (udp)
        weft_envelopes_plan(&udp->buffers, socket.merges ? UINT16_MAX : max_packet, RECEIVE_MAX);
    if (!udp || !weft_envelopes_map(&udp->buffers, -1)) {
        close(socket.fd);
        free(udp);
        return weft_backend_no_memory(why);
    }
    udp->device = (weft_device){.backend = &weft_backend_udp,
                                .rail = *rail,
                                .carrier = {.max_packet = (uint32_t)max_packet,
                                            .capacity = socket.capacity,
                                            .run_bytes = DATAGRAM_MAX,
                                            .run_count = SEGMENTS_MAX},
                                .address = socket.address,
                                .fd = socket.fd};
    udp->counters = config->counters;
    udp->segments = socket.segments;
    udp->expected = 1;
    for (unsigned i = 0; i < RECEIVE_MAX; i++)
        post_buffer(udp, i);
    *device = &udp->device;
    return WEFT_OK;
}

/* How many packets can go as the segments of one datagram: equal ones, and one shorter to end. */
static size_t run_length(const udp_device *udp, const weft_packet *packets, size_t count)
{
    size_t segment = weft_packet_length(&packets[0]);
    size_t most =
        udp->segments ? weft_min(weft_min(count, SEGMENTS_MAX), DATAGRAM_MAX / segment) : 1;
    size_t run = 1;

    while (run < most && weft_packet_length(&packets[run - 1]) == segment &&
           weft_packet_length(&packets[run]) <= segment)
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
static void stage(udp_device *udp, struct sockaddr_in *to, const weft_packet *packets, size_t count,
                  datagrams *out)
{
    uint8_t *free_space = udp->staging;

    for (out->count = 0; count > 0; out->count++) {
        size_t run = run_length(udp, packets, count);
        struct iovec *vector = &out->vectors[out->count];
        struct msghdr *message = &out->messages[out->count].msg_hdr;

        vector->iov_base = free_space;
        for (size_t i = 0; i < run; i++)
            free_space = weft_packet_copy(free_space, &packets[i]);
        vector->iov_len = (size_t)(free_space - (uint8_t *)vector->iov_base);
        *message = (struct msghdr){
            .msg_name = to, .msg_namelen = sizeof *to, .msg_iov = vector, .msg_iovlen = 1};
        if (run > 1)
            ask_for_segments(message, &out->controls[out->count],
                             (uint16_t)weft_packet_length(packets));
        out->packets[out->count] = run;
        packets += run;
        count -= run;
    }
}

static size_t send_batch(udp_device *udp, struct sockaddr_in *to, const weft_packet *packets,
                         size_t count)
{
    datagrams out;
    size_t taken = 0;

    while (taken < count) {
        stage(udp, to, packets + taken, count - taken, &out);
        int sent = sendmmsg(udp->device.fd, out.messages, out.count, 0);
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

static size_t udp_send(weft_device *device, const weft_address *address, const weft_packet *packets,
                       size_t count)
{
    udp_device *udp = (udp_device *)device;
    struct sockaddr_in to = weft_inet_socket_address(address);

    if (count > 1)
        return send_batch(udp, &to, packets, count);

    size_t length = (size_t)(weft_packet_copy(udp->staging, packets) - udp->staging);
    if (sendto(device->fd, udp->staging, length, 0, (struct sockaddr *)&to, sizeof to) < 0)
        return weft_device_refused(device, 0, 1);
    return 1;
}

/* The size of the packets that the kernel merged into a datagram, or `whole` if it did not. */
static size_t segment_size(struct msghdr *message, size_t whole)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    int segment = 0;

    if (header && header->cmsg_level == SOL_UDP && header->cmsg_type == UDP_GRO)
        memcpy(&segment, CMSG_DATA(header), sizeof segment);
    return segment > 0 ? (size_t)segment : whole;
}

static size_t deliver(udp_device *udp, unsigned i, weft_sink *sink, void *context)
{
    struct mmsghdr *datagram = &udp->incoming[i];
    const uint8_t *bytes = udp->vectors[i].iov_base;
    size_t length = datagram->msg_len;
    size_t segment = segment_size(&datagram->msg_hdr, length);
    weft_address from = weft_inet_address(&udp->senders[i]);
    size_t count = 0;

    if (length == 0 || datagram->msg_hdr.msg_flags & MSG_TRUNC) {
        udp->counters->rejected++;
        return 0;
    }
    for (size_t offset = 0; offset < length; offset += segment, count++)
        sink(context, &from, bytes + offset, weft_min(segment, length - offset));
    return count;
}

static size_t udp_receive(weft_device *device, weft_sink *sink, void *context)
{
    udp_device *udp = (udp_device *)device;
    int received = recvmmsg(device->fd, udp->incoming, udp->expected, 0, NULL);
    size_t count = 0;

    /* After silence ask for one: the kernel then returns without looking for a second. */
    udp->expected = 1;
    for (int i = 0; i < received; i++) {
        count += deliver(udp, (unsigned)i, sink, context);
        udp->expected =
            (unsigned)weft_min(RECEIVE_BYTES / (udp->incoming[i].msg_len + 1), RECEIVE_MAX);
        post_buffer(udp, (unsigned)i);
    }
    return count;
}

static uint64_t udp_take_overruns(weft_device *device)
{
    udp_device *udp = (udp_device *)device;
    uint32_t info[SK_MEMINFO_VARS] = {0};
    socklen_t length = sizeof info;
    uint32_t before = udp->drops;

    if (getsockopt(device->fd, SOL_SOCKET, SO_MEMINFO, info, &length) == 0)
        udp->drops = info[SK_MEMINFO_DROPS];
    return udp->drops - before;
}

const weft_backend weft_backend_udp = {
    .name = "udp",
    .id = 2,
    .quick_rank = 1,
    .bulk_rank = 0,
    .large_rank = 1,
    .loopback = true,
    .open = udp_open,
    .close = udp_close,
    .send = udp_send,
    .receive = udp_receive,
    .take_overruns = udp_take_overruns,
    .describe = weft_inet_describe,
};
