/* receive.c: datagrams into packets. */
#include "common/backends/udp/internal.h"

/* Merged datagrams are taken few at a time, so that they are still in the cache when copied. */
#define RECEIVE_BYTES (128 * WEFT_KIB)

void weft_udp_post_buffers(weft_udp_device *udp)
{
    for (unsigned i = 0; i < WEFT_UDP_RECEIVE_MAX; i++) {
        udp->vectors[i] = (struct iovec){weft_envelopes_at(&udp->buffers, i), udp->buffers.stride};
        udp->incoming[i].msg_hdr = (struct msghdr){.msg_name = &udp->senders[i],
                                                   .msg_namelen = sizeof udp->senders[i],
                                                   .msg_iov = &udp->vectors[i],
                                                   .msg_iovlen = 1};
    }
}

/* A datagram that was cut short, or is not ours, ends in the middle of a packet. */
static size_t deliver(weft_udp_device *udp, unsigned i, weft_sink *sink, void *context)
{
    weft_reader in = weft_reader_of(udp->vectors[i].iov_base, udp->incoming[i].msg_len);
    weft_address from = weft_inet_address(&udp->senders[i]);
    size_t count = 0;

    do {
        size_t length = weft_take(&in, WEFT_UDP_PREFIX);
        const uint8_t *packet = weft_take_bytes(&in, length);
        if (in.failed || length == 0) {
            udp->device.config.counters->rejected++;
            break;
        }
        sink(context, &from, packet, length);
        count++;
    } while (in.left > 0);
    return count;
}

static int read_datagrams(weft_udp_device *udp, int fd, unsigned expected)
{
    if (expected > 1)
        return recvmmsg(fd, udp->incoming, expected, 0, NULL);

    ssize_t length = recvfrom(fd, udp->vectors[0].iov_base, udp->vectors[0].iov_len, 0,
                              &udp->senders[0].any, &(socklen_t){sizeof udp->senders[0]});
    udp->incoming[0].msg_len = (unsigned)length;
    return length >= 0;
}

static size_t read_socket(weft_udp_device *udp, int fd, weft_udp_source *source, weft_sink *sink,
                          void *context)
{
    int received = read_datagrams(udp, fd, source->expected);
    /* One datagram after silence is most likely a reply, and alone. */
    bool streaming = source->had_some;
    size_t count = 0;

    source->expected = 1;
    source->had_some = received > 0;
    for (int i = 0; i < received; i++) {
        count += deliver(udp, (unsigned)i, sink, context);
        if (streaming)
            source->expected = (unsigned)weft_min(RECEIVE_BYTES / (udp->incoming[i].msg_len + 1),
                                                  WEFT_UDP_RECEIVE_MAX);
    }
    return count;
}

size_t weft_udp_receive(weft_device *device, weft_sink *sink, void *context)
{
    weft_udp_device *udp = (weft_udp_device *)device;
    size_t count = 0;

    if (!(device->skipped & WEFT_FD))
        count = read_socket(udp, device->fd, &udp->from_any, sink, context);
    /* Until it has a peer, the second socket is connected to itself. It then gets what we send to a
     * peer that has our own address. */
    if (!(device->skipped & WEFT_OTHER_FD) && device->other_fd >= 0)
        count += read_socket(udp, device->other_fd, &udp->from_connected, sink, context);
    return count;
}
