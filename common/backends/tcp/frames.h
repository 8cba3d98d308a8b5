/* frames.h: cutting a byte stream into packets. It does no I/O, and takes its input split anywhere.
 *
 * A packet is passed on whole, unless it is long. Then it is bulk data: its head is gathered, and
 * its body goes to the place that the head names. */
#ifndef WEFT_TCP_FRAMES_H
#define WEFT_TCP_FRAMES_H

#include <sys/uio.h>

#include "common/base/packet.h"

#define WEFT_TCP_PREFIX 8

/* Writes what goes before the packet on the stream, and returns the position after it. A long
 * packet has a head of 1 to 255 bytes, and a body of less than 16 MiB. */
uint8_t *weft_tcp_put_prefix(uint8_t *out, const weft_packet *packet);

/* What goes between the packet's head and its body: zeros, if it is long. */
weft_slice weft_tcp_padding(const weft_packet *packet);

typedef struct {
    void *context;
    /* False if the stream is not to be trusted any further. */
    bool (*take)(void *context, const uint8_t *packet, size_t length);
    /* Where the body of a long packet belongs, or NULL to drop it. Asked again for every piece. */
    uint8_t *(*locate)(void *context, weft_slice head, size_t body_length);
    /* All of that body has passed. */
    void (*placed)(void *context, weft_slice head, size_t body_length);
} weft_tcp_handler;

/* At the start of a stream when zeroed. */
typedef struct {
    uint8_t *held; /* the front of a frame that was split; allocated when first needed */
    size_t held_length;
    size_t body_length; /* not 0 while a long packet's body is passing; all before it is held */
    size_t body_done;
} weft_tcp_parser;

void weft_tcp_parser_destroy(weft_tcp_parser *parser);

/* Takes the stream's next bytes. False if they are no frames, or memory is short: the stream is
 * then of no more use. `max_packet` is at least WEFT_PACKET_MIN, and never changes. */
bool weft_tcp_parser_feed(weft_tcp_parser *parser, const weft_tcp_handler *handler,
                          size_t max_packet, const uint8_t *bytes, size_t length);

/* Where the next bytes may be read to directly, in place of being fed. Empty if nowhere. */
struct iovec weft_tcp_parser_window(const weft_tcp_parser *parser, const weft_tcp_handler *handler);

/* That many bytes have been read into the window. */
void weft_tcp_parser_filled(weft_tcp_parser *parser, const weft_tcp_handler *handler,
                            size_t length);

static inline bool weft_tcp_parser_between_frames(const weft_tcp_parser *parser)
{
    return parser->held_length == 0;
}

#endif
