/* streams.c: any bytes as tcp's frames, as messages or as records, cut into any pieces. What comes
 * out must not depend on the cuts. An input is the kind, a piece that lists cuts, and the stream.
 */
#include <stdlib.h>

#include "common/backends/tcp/frames.h"
#include "tests/fuzz/victim.h"

enum {
    STREAM_MESSAGES = WEFT_CONTENT_MESSAGES,
    STREAM_RECORDS = WEFT_CONTENT_CONTROL,
    STREAM_TCP,
    STREAM_KINDS,
};

static fuzz_victim victim;

/* --- tcp's frames, with the engine behind them or with nothing --- */

typedef struct {
    bool to_engine;
    uint32_t digest;
} listener;

static bool take(void *context, const uint8_t *packet, size_t length)
{
    listener *heard = context;

    FUZZ_REQUIRE(length > 0 && length <= WEFT_PACKET_MIN);
    heard->digest = fuzz_digest(heard->digest + 1, (weft_slice){packet, length});
    if (heard->to_engine)
        victim_receive(&victim, VICTIM_TCP, (weft_slice){packet, length});
    return true;
}

static uint8_t *locate(void *context, weft_slice head, size_t body_length)
{
    const listener *heard = context;
    return heard->to_engine ? victim_locate(&victim, VICTIM_TCP, head, body_length) : NULL;
}

static void placed(void *context, weft_slice head, size_t body_length)
{
    listener *heard = context;

    heard->digest = fuzz_digest(heard->digest + (uint32_t)body_length, head);
    if (heard->to_engine)
        weft_engine_receive_placed(&victim.engine, VICTIM_TCP, head, body_length, victim.now);
}

/* As the backend reads: into the window if there is one, and the rest into a buffer. */
static bool read_piece(weft_tcp_parser *parser, const weft_tcp_handler *handler,
                       weft_reader *stream, size_t length)
{
    struct iovec window = weft_tcp_parser_window(parser, handler);
    size_t direct = weft_min(length, window.iov_len);

    if (direct > 0)
        memcpy(window.iov_base, weft_take_bytes(stream, direct), direct);
    weft_tcp_parser_filled(parser, handler, direct);
    length -= direct;

    uint8_t *rest = fuzz_isolate((weft_slice){weft_take_bytes(stream, length), length});
    bool good = weft_tcp_parser_feed(parser, handler, WEFT_PACKET_MIN, rest, length);
    free(rest);
    return good;
}

static uint32_t parse_frames(weft_reader stream, weft_reader cuts, bool to_engine)
{
    listener heard = {.to_engine = to_engine};
    weft_tcp_handler handler = {&heard, take, locate, placed};
    weft_tcp_parser parser = {0};
    bool good = true;

    while (good && stream.left > 0) {
        size_t cut = cuts.left > 0 ? weft_take(&cuts, 1) : stream.left;
        /* The place of a body may go while it is half read. */
        if (cut == 0)
            victim_toggle_region(&victim, VICTIM_WRITE_ONLY);
        good = read_piece(&parser, &handler, &stream, weft_min(cut, stream.left));
        victim_poll(&victim, WEFT_US);
    }
    weft_tcp_parser_destroy(&parser);
    return heard.digest + good;
}

/* --- The engine's streams --- */

static void send_part(weft_content content, weft_slice stream, size_t offset, size_t length)
{
    static uint8_t packet[WEFT_WIRE_HEADER + WEFT_WIRE_CONTENT_MAX + FUZZ_INPUT_MAX];
    uint8_t *end = victim_put_header(packet, VICTIM_UDP, 0, 0);

    end = weft_put_bytes(weft_wire_put_content(end, content, 0, offset),
                         (const uint8_t *)stream.data + offset,
                         weft_min(length, stream.length - offset));
    victim_receive(&victim, VICTIM_UDP, (weft_slice){packet, (size_t)(end - packet)});
    victim_poll(&victim, WEFT_US);
}

/* How much of the stream is whole messages. `overlong` tells whether the next is too long. */
static size_t whole_messages(weft_slice stream, bool *overlong)
{
    weft_reader in = weft_reader_of(stream.data, stream.length);

    for (;;) {
        size_t done = stream.length - in.left;
        size_t length = weft_take(&in, WEFT_WIRE_PREFIX) & 0xffffff;
        *overlong = length > WEFT_MESSAGE_MAX;
        weft_take_bytes(&in, length);
        if (in.failed)
            return done;
    }
}

/* Digests whole messages but for the offers among them. False if one of those is malformed. */
static bool digest_messages(weft_slice stream, uint32_t *digest)
{
    weft_reader in = weft_reader_of(stream.data, stream.length);
    uint32_t next_offer = WEFT_OFFER_BIT;
    weft_record offer;

    while (in.left > 0) {
        const uint8_t *prefix = weft_take_bytes(&in, WEFT_WIRE_PREFIX);
        size_t length = weft_peek(prefix, 3);
        const uint8_t *body = weft_take_bytes(&in, length);
        if (prefix[3] != WEFT_TAG_OFFER)
            *digest = fuzz_digest(*digest, (weft_slice){prefix, WEFT_WIRE_PREFIX + length});
        else if (!weft_record_decode(WEFT_RECORD_OFFER, body, length, &offer) ||
                 offer.id != next_offer++ || offer.whole == 0 ||
                 offer.length > weft_min(offer.whole, WEFT_PUSH_MAX))
            return false;
    }
    return true;
}

/* Parts come in any order, and overlap. Then all of it comes. */
static void send_stream(weft_content content, weft_slice stream, weft_reader cuts)
{
    uint32_t digest = 0;
    bool overlong;

    while (cuts.left > 0) {
        size_t offset = weft_take(&cuts, 2) % stream.length;
        send_part(content, stream, offset, weft_take(&cuts, 1));
    }
    send_part(content, stream, 0, stream.length);
    stream.length = whole_messages(stream, &overlong);
    FUZZ_REQUIRE(victim.failures == 1 || (victim.failures == 0 && !overlong));
    if (content == WEFT_CONTENT_MESSAGES && digest_messages(stream, &digest))
        FUZZ_REQUIRE(victim.delivered == digest && victim.failures == overlong);
    else if (content == WEFT_CONTENT_MESSAGES)
        FUZZ_REQUIRE(victim.failures == 1);
}

void fuzz_run(weft_reader *input)
{
    unsigned kind = (unsigned)weft_take(input, 1) % STREAM_KINDS;
    weft_slice list = fuzz_take_piece(input);
    weft_reader cuts = weft_reader_of(list.data, weft_min(list.length, 256));

    if (input->left == 0 || input->left > FUZZ_INPUT_MAX)
        return;
    victim_open(&victim, false);
    if (kind == STREAM_TCP)
        FUZZ_REQUIRE(parse_frames(*input, cuts, true) ==
                     parse_frames(*input, (weft_reader){0}, false));
    else
        send_stream((weft_content)kind, fuzz_take_rest(input), cuts);
    victim_close(&victim);
}

/* --- Seeds --- */

static uint8_t *put_frame(uint8_t *out, const uint8_t *head, const uint8_t *end, size_t body_length)
{
    static const uint8_t body[VICTIM_CHUNK];
    weft_packet packet = {.head = head,
                          .head_length = (uint32_t)(end - head),
                          .body = body,
                          .body_length = (uint32_t)body_length,
                          .is_long = body_length > 0};
    weft_slice padding = weft_tcp_padding(&packet);

    out = weft_put_bytes(weft_tcp_put_prefix(out, &packet), head, packet.head_length);
    return weft_put_bytes(weft_put_bytes(out, padding.data, padding.length), body, body_length);
}

static uint8_t *put_frames(uint8_t *out)
{
    uint8_t head[2 * WEFT_PACKET_MIN];
    uint8_t *frame = victim_put_header(head, VICTIM_TCP, 0, WEFT_WIRE_NUMBERED);

    out = put_frame(out, head, weft_wire_put_content(frame, WEFT_CONTENT_DATA, VICTIM_GET + 1, 400),
                    100);
    out = put_frame(
        out, head, victim_put_records(weft_wire_put_content(frame, WEFT_CONTENT_CONTROL, 0, 0)), 0);
    out = put_frame(out, head, weft_wire_put_content(frame, WEFT_CONTENT_DATA, VICTIM_GET + 2, 0),
                    97);
    return put_frame(out, head, weft_wire_put_credit(frame, 9000), 0);
}

void fuzz_write_seeds(void)
{
    static const uint8_t cuts[] = {100, 0, 50, 3, 0, 120, 2, 1, 200};
    static uint8_t *(*const writers[])(uint8_t *) = {victim_put_messages, victim_put_records,
                                                     put_frames};
    uint8_t bytes[FUZZ_INPUT_MAX];

    for (unsigned kind = 0; kind < STREAM_KINDS; kind++)
        for (size_t count = 0; count <= sizeof cuts; count += sizeof cuts)
            fuzz_seed(bytes,
                      writers[kind](fuzz_put_piece(weft_put(bytes, kind, 1), cuts, cuts + count)));
    fuzz_seed(bytes, victim_put_atomics(weft_put(weft_put(bytes, STREAM_RECORDS, 1), 0, 2)));
}
