#include "common/backends/tcp/frames.h"

#include <stdlib.h>

#include "common/base/crc32c.h"
#include "common/base/units.h"

#define BODY_ALIGNMENT 64

typedef struct {
    size_t head; /* 0 unless the packet is long */
    size_t rest;
} lengths;

/* A damaged length would swallow the frames after it, or wait for ever. So it has a check. */
uint8_t *weft_tcp_put_prefix(uint8_t *out, const weft_packet *packet)
{
    size_t length = weft_packet_length(packet);
    size_t head = packet->is_long ? packet->head_length : 0;

    weft_put(out, (length - head) | head << 24, 4);
    return weft_put(out + 4, weft_crc32c(0, out, 4), 4);
}

/* Where a long packet's body begins in its frame. AMD's Zen 3 is many times slower at copying to a
 * place that lies 1 to 31 bytes further into its page. A frame on an idle connection begins a page
 * of the kernel's, and a large buffer often begins 0, 16, 32 or 64 bytes into one. */
static size_t body_offset(size_t head)
{
    return weft_round_up(WEFT_TCP_PREFIX + head, BODY_ALIGNMENT);
}

weft_slice weft_tcp_padding(const weft_packet *packet)
{
    static const uint8_t zeros[BODY_ALIGNMENT];
    size_t head = packet->head_length;

    return (weft_slice){zeros, packet->is_long ? body_offset(head) - WEFT_TCP_PREFIX - head : 0};
}

static lengths lengths_of(const uint8_t *prefix)
{
    return (lengths){.head = prefix[3], .rest = weft_peek(prefix, 3)};
}

/* The bytes that must lie together before anything can be done; 0 if the prefix is wrong. */
static size_t front_length(const uint8_t *prefix, size_t max_packet)
{
    lengths frame = lengths_of(prefix);

    if (weft_crc32c(0, prefix, 4) != weft_peek(prefix + 4, 4) || frame.rest == 0 ||
        (frame.head == 0 && frame.rest > max_packet))
        return 0;
    return frame.head ? body_offset(frame.head) : WEFT_TCP_PREFIX + frame.rest;
}

void weft_tcp_parser_destroy(weft_tcp_parser *parser)
{
    free(parser->held);
    *parser = (weft_tcp_parser){0};
}

static weft_slice held_head(const weft_tcp_parser *parser)
{
    return (weft_slice){parser->held + WEFT_TCP_PREFIX, lengths_of(parser->held).head};
}

struct iovec weft_tcp_parser_window(const weft_tcp_parser *parser, const weft_tcp_handler *handler)
{
    uint8_t *body = parser->body_length == 0
                        ? NULL
                        : handler->locate(handler->context, held_head(parser), parser->body_length);

    if (!body)
        return (struct iovec){0};
    return (struct iovec){body + parser->body_done, parser->body_length - parser->body_done};
}

void weft_tcp_parser_filled(weft_tcp_parser *parser, const weft_tcp_handler *handler, size_t length)
{
    parser->body_done += length;
    if (length == 0 || parser->body_done < parser->body_length)
        return;
    handler->placed(handler->context, held_head(parser), parser->body_length);
    parser->held_length = parser->body_length = parser->body_done = 0;
}

static void feed_body(weft_tcp_parser *parser, const weft_tcp_handler *handler, weft_reader *in)
{
    struct iovec window = weft_tcp_parser_window(parser, handler);
    size_t length = weft_min(in->left, parser->body_length - parser->body_done);
    const uint8_t *bytes = weft_take_bytes(in, length);

    if (window.iov_base)
        memcpy(window.iov_base, bytes, length);
    weft_tcp_parser_filled(parser, handler, length);
}

/* Whether `wanted` bytes are held now. */
static bool hold(weft_tcp_parser *parser, weft_reader *in, size_t wanted)
{
    size_t length = weft_min(in->left, wanted - weft_min(wanted, parser->held_length));

    weft_put_bytes(parser->held + parser->held_length, weft_take_bytes(in, length), length);
    parser->held_length += length;
    return parser->held_length >= wanted;
}

/* The slow way, for a frame that is split or long. */
static bool feed_held(weft_tcp_parser *parser, const weft_tcp_handler *handler, size_t max_packet,
                      weft_reader *in)
{
    if (!parser->held && !(parser->held = calloc(1, body_offset(max_packet))))
        return false;
    if (!hold(parser, in, WEFT_TCP_PREFIX))
        return true;

    size_t front = front_length(parser->held, max_packet);
    if (front == 0 || !hold(parser, in, front))
        return front > 0;
    lengths frame = lengths_of(parser->held);
    if (frame.head > 0) {
        parser->body_length = frame.rest;
        return true;
    }
    parser->held_length = 0;
    return handler->take(handler->context, parser->held + WEFT_TCP_PREFIX, frame.rest);
}

static bool feed_frame(weft_tcp_parser *parser, const weft_tcp_handler *handler, size_t max_packet,
                       weft_reader *in)
{
    bool plain =
        parser->held_length == 0 && in->left >= WEFT_TCP_PREFIX && lengths_of(in->next).head == 0;
    size_t front = plain ? front_length(in->next, max_packet) : 0;

    if (front == 0 || front > in->left)
        return feed_held(parser, handler, max_packet, in);
    return handler->take(handler->context, weft_take_bytes(in, front) + WEFT_TCP_PREFIX,
                         front - WEFT_TCP_PREFIX);
}

bool weft_tcp_parser_feed(weft_tcp_parser *parser, const weft_tcp_handler *handler,
                          size_t max_packet, const uint8_t *bytes, size_t length)
{
    weft_reader in = weft_reader_of(bytes, length);

    while (in.left > 0) {
        if (parser->body_length > 0)
            feed_body(parser, handler, &in);
        else if (!feed_frame(parser, handler, max_packet, &in))
            return false;
    }
    return true;
}
