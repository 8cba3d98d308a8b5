/* writer.c: frames onto a connection. A frame is taken whole or not at all: if the kernel stops
 * inside one, the rest is kept and goes first when there is room. */
#include <errno.h>
#include <stdlib.h>

#include "common/backends/tcp/internal.h"
#include "common/base/crc32c.h"

#define PARTS 4 /* of a frame: prefix, head, padding, body */

typedef struct {
    size_t count;
    size_t length;
    uint8_t prefixes[WEFT_BATCH_MAX][WEFT_TCP_PREFIX];
    struct iovec parts[WEFT_BATCH_MAX * PARTS];
} frames;

static size_t frame_length(const weft_packet *packet)
{
    return WEFT_TCP_PREFIX + weft_packet_length(packet) + weft_tcp_padding(packet).length;
}

/* Returns the bytes that a write took, having noted a full socket or a broken one. */
static size_t outcome(weft_tcp_device *tcp, weft_tcp_connection *connection, ssize_t written,
                      size_t wanted)
{
    if (written < 0 && errno != EAGAIN && errno != EINTR)
        weft_tcp_abort(tcp, connection, errno);
    connection->established |= written > 0;
    connection->full = written != (ssize_t)wanted;
    return written > 0 ? (size_t)written : 0;
}

/* Keeps a frame from its byte `done` on, after whatever is kept already. */
static void keep(weft_tcp_device *tcp, weft_tcp_connection *connection, const weft_packet *packet,
                 size_t done)
{
    uint8_t prefix[WEFT_TCP_PREFIX];
    weft_slice parts[PARTS] = {{prefix, sizeof prefix},
                               {packet->head, packet->head_length},
                               weft_tcp_padding(packet),
                               {packet->body, packet->body_length}};
    size_t length = connection->unsent_length + frame_length(packet) - done;
    uint8_t *unsent = realloc(connection->unsent, length);

    if (!unsent) {
        weft_tcp_abort(tcp, connection, ENOMEM);
        return;
    }
    weft_tcp_put_prefix(prefix, packet);
    uint8_t *out = unsent + connection->unsent_length;
    for (const weft_slice *part = parts; part < parts + PARTS; part++) {
        if (done < part->length)
            out = weft_put_bytes(out, (const uint8_t *)part->data + done, part->length - done);
        done -= weft_min(done, part->length);
    }
    connection->unsent = unsent;
    connection->unsent_length = length;
    connection->full = true;
}

void weft_tcp_flush(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    size_t left = connection->unsent_length - connection->unsent_done;

    connection->full = false;
    if (left > 0) {
        ssize_t written =
            send(connection->fd, connection->unsent + connection->unsent_done, left, MSG_NOSIGNAL);
        connection->unsent_done += outcome(tcp, connection, written, left);
        if (written > 0)
            connection->used_at = tcp->now;
    }
    if (connection->unsent_done == connection->unsent_length) {
        free(connection->unsent);
        connection->unsent = NULL;
        connection->unsent_length = connection->unsent_done = 0;
    }
    weft_tcp_update(tcp, connection);
}

void weft_tcp_greet(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    const weft_address *ours = &tcp->device.address;
    uint8_t bytes[WEFT_TCP_GREETING];
    weft_packet greeting = {.head = bytes, .head_length = sizeof bytes};
    uint8_t *out = weft_put_bytes(bytes, &connection->peer, sizeof connection->peer);

    weft_put(weft_put_bytes(out, ours, sizeof *ours), connection->mtu, 2);
    /* The peer will answer to this address, and has nothing else to check it against. */
    weft_put(out + WEFT_TCP_GREETER, weft_crc32c(0, out, WEFT_TCP_GREETER), 4);

    keep(tcp, connection, &greeting, 0);
    if (connection->state != WEFT_TCP_DEAD)
        weft_tcp_flush(tcp, connection);
}

/* Lists the packets up to the first whose body is to be pinned, and of that one all but the body.
 */
static void gather(frames *out, const weft_packet *packets, size_t count)
{
    struct iovec *part = out->parts;
    bool pin = false;

    out->length = 0;
    for (out->count = 0; out->count < count && !pin; out->count++) {
        const weft_packet *packet = &packets[out->count];
        weft_slice padding = weft_tcp_padding(packet);
        pin = packet->pin;
        weft_tcp_put_prefix(out->prefixes[out->count], packet);
        *part++ = (struct iovec){out->prefixes[out->count], WEFT_TCP_PREFIX};
        *part++ = (struct iovec){(void *)packet->head, packet->head_length};
        *part++ = (struct iovec){(void *)padding.data, padding.length};
        *part++ = (struct iovec){(void *)packet->body, pin ? 0 : packet->body_length};
        out->length += frame_length(packet) - (pin ? packet->body_length : 0);
    }
}

/* For a few bytes, one copy costs less than the kernel's walk over many vectors. */
static ssize_t send_frames(weft_tcp_device *tcp, int fd, frames *list, int flags)
{
    struct msghdr message = {.msg_iov = list->parts, .msg_iovlen = list->count * PARTS};
    uint8_t *out = tcp->staging;

    if (list->length > sizeof tcp->staging)
        return sendmsg(fd, &message, flags);
    for (size_t i = 0; i < message.msg_iovlen; i++)
        out = weft_put_bytes(out, list->parts[i].iov_base, list->parts[i].iov_len);
    return send(fd, tcp->staging, list->length, flags);
}

/* Writes some of the packets with as few calls as can be, and returns how many were taken. */
static size_t write_some(weft_tcp_device *tcp, weft_tcp_connection *connection,
                         const weft_packet *packets, size_t count)
{
    frames list;
    size_t taken = 0;

    gather(&list, packets, count);
    const weft_packet *last = &packets[list.count - 1];
    int flags = MSG_NOSIGNAL | (last->pin ? MSG_MORE : 0);
    size_t done =
        outcome(tcp, connection, send_frames(tcp, connection->fd, &list, flags), list.length);
    if (last->pin && !connection->full) {
        weft_slice body = {last->body, last->body_length};
        size_t pinned = outcome(
            tcp, connection, weft_tcp_send_pinned(&tcp->pipe, connection->fd, body), body.length);
        tcp->device.config.counters->pinned_bytes += tcp->pipe.open ? pinned : 0;
        done += pinned;
    }
    while (taken < list.count && done >= frame_length(&packets[taken]))
        done -= frame_length(&packets[taken++]);
    if (done > 0)
        keep(tcp, connection, &packets[taken++], done);
    return taken;
}

size_t weft_tcp_write(weft_tcp_device *tcp, weft_tcp_connection *connection,
                      const weft_packet *packets, size_t count)
{
    size_t taken = 0;

    /* One frame waits with the greeting, so that no connection is evicted having carried nothing.
     */
    if (!connection->established &&
        connection->unsent_length == WEFT_TCP_PREFIX + WEFT_TCP_GREETING)
        keep(tcp, connection, &packets[taken++], 0);
    while (taken < count && !connection->full && connection->state == WEFT_TCP_OPEN)
        taken += write_some(tcp, connection, packets + taken, count - taken);
    if (connection->state == WEFT_TCP_DEAD)
        return count;
    if (taken > 0)
        weft_tcp_touch(tcp, connection);
    weft_tcp_update(tcp, connection);
    return taken;
}
