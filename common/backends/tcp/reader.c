/* reader.c: frames off a connection. */
#include <errno.h>

#include "common/backends/tcp/internal.h"
#include "common/base/crc32c.h"

/* What is read ahead may turn out to be bulk data, which is then copied once more. So read little
 * ahead, and least of all at the end of a long packet, where another is likely to follow. */
#define AHEAD_USUALLY    (16 * WEFT_KIB)
#define AHEAD_AFTER_LONG 512

_Static_assert(WEFT_TCP_KEY_SIZE >= 8, "a stranger must guess 64 bits to be greeted");

typedef struct {
    weft_tcp_device *tcp;
    weft_tcp_connection *connection;
    weft_sink *sink;
    void *context;
    size_t packets;
    bool stranger; /* a long packet came before any greeting */
    bool probe;    /* the first packet was our address alone: see probe.h */
} reading;

static bool is_greeting(const weft_tcp_device *tcp, const uint8_t *packet, size_t length)
{
    return length == WEFT_TCP_GREETING &&
           memcmp(packet, &tcp->device.address, sizeof(weft_address)) == 0;
}

static bool take_greeting(weft_tcp_device *tcp, weft_tcp_connection *connection,
                          const uint8_t *greeting, size_t length)
{
    const uint8_t *sender = greeting + sizeof(weft_address);

    if (!is_greeting(tcp, greeting, length) ||
        weft_crc32c(0, sender, WEFT_TCP_GREETER) != weft_peek(sender + WEFT_TCP_GREETER, 4))
        return false;
    if (connection->outgoing) {
        connection->greeted = memcmp(sender, &connection->peer, sizeof(weft_address)) == 0;
        return connection->greeted;
    }
    memcpy(&connection->peer, sender, sizeof(weft_address));
    connection->mtu = (uint16_t)weft_peek(sender + sizeof(weft_address), 2);
    connection->greeted = true;
    tcp->device.config.counters->connections++;
    weft_tcp_drop_duplicate(tcp, connection);
    weft_tcp_greet(tcp, connection);
    return true;
}

static bool take(void *context, const uint8_t *packet, size_t length)
{
    reading *read = context;

    if (read->connection->cut)
        return true;
    if (!read->connection->greeted) {
        read->probe = length == sizeof(weft_address) &&
                      memcmp(packet, &read->tcp->device.address, length) == 0;
        return !read->stranger && take_greeting(read->tcp, read->connection, packet, length);
    }
    if (is_greeting(read->tcp, packet, length)) {
        weft_tcp_keep(read->connection);
        return true;
    }
    read->packets++;
    read->sink(read->context, &read->connection->peer, packet, length);
    return true;
}

static uint8_t *locate(void *context, weft_slice head, size_t body_length)
{
    reading *read = context;
    const weft_device_hooks *hooks = &read->tcp->device.config.hooks;

    read->stranger |= !read->connection->greeted;
    if (read->stranger || read->connection->cut || !hooks->locate)
        return NULL;
    uint8_t *body = hooks->locate(hooks->context, &read->tcp->device, head, body_length);
    return read->connection->cut ? NULL : body;
}

static void placed(void *context, weft_slice head, size_t body_length)
{
    reading *read = context;
    const weft_device_hooks *hooks = &read->tcp->device.config.hooks;

    if (read->stranger || read->connection->cut)
        return;
    read->packets++;
    if (hooks->placed)
        hooks->placed(hooks->context, &read->tcp->device, head, body_length);
}

static void on_end(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    bool cut_short = !weft_tcp_parser_between_frames(&connection->parser);

    if (!connection->greeted || cut_short) {
        tcp->device.config.counters->rejected += cut_short && !connection->greeted;
        weft_tcp_abort(tcp, connection, ECONNRESET);
        return;
    }
    connection->ended = true;
    weft_tcp_retire(tcp, connection);
}

WEFT_FAST_PATH size_t weft_tcp_read(weft_tcp_device *tcp, weft_tcp_connection *connection,
                                    weft_sink *sink, void *context)
{
    reading read = {.tcp = tcp, .connection = connection, .sink = sink, .context = context};
    weft_tcp_handler handler = {&read, take, locate, placed};
    weft_tcp_parser *parser = &connection->parser;
    struct iovec parts[2] = {
        weft_tcp_parser_window(parser, &handler),
        {tcp->incoming, connection->flooded ? sizeof tcp->incoming : AHEAD_USUALLY}};
    ssize_t got;

    if (connection->cut)
        return 0;
    if (parts[0].iov_len > 0) {
        parts[1].iov_len = AHEAD_AFTER_LONG;
        got = recvmsg(connection->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
    } else {
        got = recv(connection->fd, parts[1].iov_base, parts[1].iov_len, 0);
    }
    if (got == 0)
        on_end(tcp, connection);
    else if (got < 0 && errno != EAGAIN && errno != EINTR)
        weft_tcp_abort(tcp, connection, errno);
    if (got <= 0)
        return 0;

    size_t direct = weft_min((size_t)got, parts[0].iov_len);
    size_t rest = (size_t)got - direct;
    weft_tcp_touch(tcp, connection);
    tcp->device.config.counters->placed_bytes += direct;
    weft_tcp_parser_filled(parser, &handler, direct);
    bool good =
        weft_tcp_parser_feed(parser, &handler, tcp->device.attr.max_packet, tcp->incoming, rest);
    if (!good || read.stranger) {
        tcp->device.config.counters->damaged += connection->greeted;
        tcp->device.config.counters->rejected += !connection->greeted && !read.probe;
        weft_tcp_abort(tcp, connection, EPROTO);
        return read.packets;
    }
    connection->flooded = rest >= AHEAD_USUALLY && parser->body_length == 0;
    return read.packets + (parser->body_length > 0);
}
