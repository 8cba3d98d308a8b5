#include "common/engine/wire.h"

#include "common/base/crc32c.h"
#include "common/base/siphash.h"
#include "common/base/units.h"

enum {
    FRAME_MESSAGES = 1,
    FRAME_CONTROL = 2,
    FRAME_DATA = 3,
    FRAME_CREDIT = 4,
    FRAME_CLOSE = 5,
    FRAME_HELLO = 6,
    FRAME_PADDING = 7,
    FRAME_FLOW = 8,
    FRAME_NOTE = 9,
    FRAME_ACK = 0x80, /* plus the id of the path */
};

#define OFFSET_BYTES (WEFT_WIRE_OFFSET_BITS / 8)

uint64_t weft_wire_token(uint64_t receiver_secret, unsigned receiver_device)
{
    return weft_siphash(receiver_secret, 0, receiver_device);
}

uint64_t weft_wire_mask(uint64_t receiver_secret, uint64_t sender_name)
{
    return weft_siphash(receiver_secret, 1, sender_name);
}

uint8_t *weft_wire_put_header(uint8_t *out, const weft_header *header)
{
    out = weft_put(out, WEFT_WIRE_VERSION << 4 | header->flags, 1);
    out = weft_put(out, header->token, 8);
    out = weft_put(out, header->route, 4);
    out = weft_put(out, header->number, 4);
    return out + (header->flags & WEFT_WIRE_CHECKED ? WEFT_WIRE_CHECKSUM : 0);
}

static uint32_t checksum_of(const uint8_t *head, size_t head_length)
{
    size_t after = WEFT_WIRE_HEADER + WEFT_WIRE_CHECKSUM;
    return weft_crc32c(weft_crc32c(0, head, WEFT_WIRE_HEADER), head + after, head_length - after);
}

void weft_wire_seal(uint8_t *head, size_t head_length, weft_slice payload)
{
    uint32_t checksum = weft_crc32c(checksum_of(head, head_length), payload.data, payload.length);
    weft_put(head + WEFT_WIRE_HEADER, checksum, WEFT_WIRE_CHECKSUM);
}

void weft_wire_seal_long(uint8_t *head, size_t head_length, weft_slice body)
{
    weft_put(head + head_length - WEFT_WIRE_CHECKSUM, weft_crc32c(0, body.data, body.length),
             WEFT_WIRE_CHECKSUM);
    weft_wire_seal(head, head_length, (weft_slice){0});
}

bool weft_wire_intact(const uint8_t *packet, size_t length)
{
    /* What is too short to say is left for the decoder to refuse. */
    if (length < WEFT_WIRE_HEADER + WEFT_WIRE_CHECKSUM || !(packet[0] & WEFT_WIRE_CHECKED))
        return true;
    return checksum_of(packet, length) == weft_peek(packet + WEFT_WIRE_HEADER, WEFT_WIRE_CHECKSUM);
}

static bool take_header(weft_reader *in, weft_header *header)
{
    uint64_t first = weft_take(in, 1);

    header->flags = first & 0x0f;
    header->token = weft_take(in, 8);
    header->route = (uint32_t)weft_take(in, 4);
    header->number = (uint32_t)weft_take(in, 4);
    if (header->flags & WEFT_WIRE_CHECKED)
        weft_take_bytes(in, WEFT_WIRE_CHECKSUM);
    return first >> 4 == WEFT_WIRE_VERSION;
}

uint8_t *weft_wire_put_hello(uint8_t *out, const weft_hello *hello)
{
    out = weft_put(out, FRAME_HELLO, 1);
    out = weft_put(out, hello->wants_answer | hello->unlikely << 1 | hello->checking << 2, 1);
    out = weft_put(out, hello->name, 8);
    out = weft_put(out, hello->masked_secret, 8);
    out = weft_put(out, hello->route, 4);
    out = weft_put(out, hello->device_id, 1);
    out = weft_put(out, hello->rail, 1);
    out = weft_put(out, hello->max_packet, 4);
    out = weft_put(out, hello->capacity, 4);
    out = weft_put(out, hello->credit, 8);
    return weft_put_string(out, hello->host);
}

static void take_hello(weft_reader *in, weft_hello *hello)
{
    uint64_t wants = weft_take(in, 1);

    hello->wants_answer = wants & 1;
    hello->unlikely = wants & 2;
    hello->checking = (uint8_t)weft_min(wants >> 2, WEFT_CHECK_ALL);
    hello->name = weft_take(in, 8);
    hello->masked_secret = weft_take(in, 8);
    hello->route = (uint32_t)weft_take(in, 4);
    hello->device_id = (uint8_t)weft_take(in, 1);
    hello->rail = (uint8_t)weft_take(in, 1);
    hello->max_packet = (uint32_t)weft_take(in, 4);
    hello->capacity = (uint32_t)weft_take(in, 4);
    hello->credit = weft_take(in, 8);
    weft_take_string(in, hello->host, sizeof hello->host);
}

uint8_t *weft_wire_put_note(uint8_t *out, const weft_wire_note *note)
{
    out = weft_put(out, FRAME_NOTE, 1);
    out = weft_put(out, note->name, 8);
    out = weft_put(out, note->masked_secret, 8);
    return weft_put(out, note->device_id, 1);
}

static bool take_note(weft_reader *in, weft_frames *frames)
{
    frames->has_note = true;
    frames->note.name = weft_take(in, 8);
    frames->note.masked_secret = weft_take(in, 8);
    frames->note.device_id = (uint8_t)weft_take(in, 1);
    frames->payload.length = in->left;
    frames->payload.data = weft_take_bytes(in, in->left);
    return frames->payload.length > 0 && frames->payload.length <= WEFT_NOTE_MAX;
}

uint8_t *weft_wire_put_credit(uint8_t *out, uint64_t limit)
{
    return weft_put(weft_put(out, FRAME_CREDIT, 1), limit, OFFSET_BYTES);
}

uint8_t *weft_wire_put_close(uint8_t *out)
{
    return weft_put(out, FRAME_CLOSE, 1);
}

uint8_t *weft_wire_put_flow(uint8_t *out, uint8_t flow)
{
    return weft_put(weft_put(out, FRAME_FLOW, 1), flow, 1);
}

uint8_t *weft_wire_put_padding(uint8_t *out)
{
    return weft_put(out, FRAME_PADDING, 1);
}

uint8_t *weft_wire_put_content(uint8_t *out, weft_content content, uint32_t chunk, uint64_t offset)
{
    if (content == WEFT_CONTENT_DATA)
        return weft_put(weft_put(weft_put(out, FRAME_DATA, 1), chunk, 4), offset, 4);
    out = weft_put(out, content == WEFT_CONTENT_MESSAGES ? FRAME_MESSAGES : FRAME_CONTROL, 1);
    return weft_put(out, offset, OFFSET_BYTES);
}

static void take_content(weft_reader *in, uint8_t type, weft_frames *frames)
{
    if (type == FRAME_DATA) {
        frames->content = WEFT_CONTENT_DATA;
        frames->chunk = (uint32_t)weft_take(in, 4);
        frames->offset = weft_take(in, 4);
    } else {
        frames->content = type == FRAME_MESSAGES ? WEFT_CONTENT_MESSAGES : WEFT_CONTENT_CONTROL;
        frames->offset = weft_take(in, OFFSET_BYTES);
    }
    frames->payload.length = in->left;
    frames->payload.data = weft_take_bytes(in, in->left);
}

/* Whether the range below `range` is to be listed too. A gap or a length that is too large to say
 * ends the list, since a smaller one would move the ranges after it. */
static bool lists_next(const weft_ranges *numbers, const weft_range *range, size_t room)
{
    size_t listed = (size_t)(numbers->items + numbers->count - range);

    return range > numbers->items && listed < WEFT_WIRE_RANGES_MAX &&
           room >= (size_t)3 * WEFT_VARINT_MAX && range->end - range[-1].end < INT32_MAX;
}

uint8_t *weft_wire_put_ack(uint8_t *out, size_t room, uint8_t path, const weft_ranges *numbers,
                           uint32_t delay_us)
{
    const weft_range *range = &numbers->items[numbers->count - 1];
    const uint8_t *end = out + room;

    out = weft_put(out, FRAME_ACK + path, 1);
    out = weft_put(out, range->end - 1, 4);
    out = weft_put_varint(out, delay_us);
    for (;; range--) {
        bool more = lists_next(numbers, range, (size_t)(end - out));
        uint32_t length = (uint32_t)weft_min(range->end - range->start, INT32_MAX);
        out = weft_put_varint(out, length << 1 | more);
        if (!more)
            return out;
        out = weft_put_varint(out, (uint32_t)(range->start - range[-1].end));
    }
}

static bool take_ack(weft_reader *in, uint8_t type, uint8_t flow, weft_frames *frames)
{
    uint64_t distance = 0;

    if (type < FRAME_ACK || flow >= WEFT_FLOWS || frames->ack_count == WEFT_WIRE_ACKS_MAX)
        return false;

    weft_ack *ack = &frames->acks[frames->ack_count++];
    ack->path = type - FRAME_ACK;
    ack->flow = flow;
    ack->largest = (uint32_t)weft_take(in, 4);
    ack->delay_us = weft_take_varint(in);
    for (ack->count = 0; ack->count < WEFT_WIRE_RANGES_MAX;) {
        uint32_t field = weft_take_varint(in);
        ack->below[ack->count++] = (weft_range){distance, distance + (field >> 1)};
        if (!(field & 1))
            return ack->below[0].end > 0;
        distance += (uint64_t)(field >> 1) + weft_take_varint(in);
    }
    return false;
}

static bool take_frame(weft_reader *in, weft_frames *frames)
{
    uint8_t type = (uint8_t)weft_take(in, 1);

    switch (type) {
    case FRAME_MESSAGES:
    case FRAME_CONTROL:
    case FRAME_DATA:
        take_content(in, type, frames);
        return true;
    case FRAME_CREDIT:
        frames->has_credit = true;
        frames->credit = weft_take(in, OFFSET_BYTES);
        return true;
    case FRAME_CLOSE:
        frames->has_close = true;
        return true;
    case FRAME_PADDING:
        weft_take_bytes(in, in->left);
        return true;
    case FRAME_HELLO:
        frames->has_hello = true;
        take_hello(in, &frames->hello);
        return true;
    case FRAME_NOTE:
        return take_note(in, frames);
    case FRAME_FLOW: {
        uint8_t flow = (uint8_t)weft_take(in, 1);
        return take_ack(in, (uint8_t)weft_take(in, 1), flow, frames);
    }
    default:
        return take_ack(in, type, 0, frames);
    }
}

static bool take_packet(const void *packet, size_t length, weft_frames *frames)
{
    weft_reader in = weft_reader_of(packet, length);

    frames->has_hello = frames->has_note = frames->has_credit = frames->has_close = false;
    frames->ack_count = 0;
    frames->content = WEFT_CONTENT_NONE;
    frames->payload = (weft_slice){0};
    if (!take_header(&in, &frames->header))
        return false;
    while (in.left > 0)
        if (!take_frame(&in, frames))
            return false;
    return !in.failed;
}

bool weft_wire_decode(const uint8_t *packet, size_t length, weft_frames *frames)
{
    return take_packet(packet, length, frames) &&
           (frames->content == WEFT_CONTENT_NONE || frames->payload.length > 0);
}

bool weft_wire_decode_head(weft_slice head, size_t payload_length, weft_frames *frames)
{
    /* Only data has a final address. */
    if (!take_packet(head.data, head.length, frames) || frames->content != WEFT_CONTENT_DATA ||
        frames->has_hello)
        return false;

    bool checked = frames->header.flags & WEFT_WIRE_CHECKED;
    if (frames->payload.length != (checked ? WEFT_WIRE_CHECKSUM : 0))
        return false;
    if (checked)
        frames->body_checksum = (uint32_t)weft_peek(frames->payload.data, WEFT_WIRE_CHECKSUM);
    frames->payload = (weft_slice){NULL, payload_length};
    return payload_length > 0;
}
