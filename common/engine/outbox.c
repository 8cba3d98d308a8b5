#include "common/engine/outbox.h"

#include "common/engine/wire.h"

#define LEAST_CAPACITY 4096

void weft_outbox_init(weft_outbox *outbox, uint64_t offset)
{
    *outbox = (weft_outbox){.backlog = {.sent = offset, .end = offset}, .acked = offset};
}

void weft_outbox_clear(weft_outbox *outbox, weft_pool *pool)
{
    weft_pool_put(pool, outbox->ring, outbox->capacity);
    weft_ranges_clear(&outbox->backlog.lost, pool);
    weft_ranges_clear(&outbox->acked_ahead, pool);
    weft_outbox_init(outbox, outbox->backlog.end);
}

static size_t position_of(const weft_outbox *outbox, uint64_t offset)
{
    return (offset - outbox->origin) & (outbox->capacity - 1);
}

weft_slice weft_outbox_view(const weft_outbox *outbox, uint64_t offset, size_t length)
{
    size_t position = position_of(outbox, offset);
    return (weft_slice){outbox->ring + position, weft_min(length, outbox->capacity - position)};
}

static bool grow(weft_outbox *outbox, weft_pool *pool, size_t needed)
{
    size_t capacity = weft_power_of_two(weft_max(needed, LEAST_CAPACITY));
    uint8_t *ring = weft_pool_get(pool, capacity);
    if (!ring)
        return false;
    for (uint64_t offset = outbox->acked; offset < outbox->backlog.end;) {
        weft_slice held = weft_outbox_view(outbox, offset, outbox->backlog.end - offset);
        memcpy(ring + (offset - outbox->acked), held.data, held.length);
        offset += held.length;
    }
    weft_pool_put(pool, outbox->ring, outbox->capacity);
    outbox->ring = ring;
    outbox->capacity = capacity;
    outbox->origin = outbox->acked;
    return true;
}

static inline void write_at(weft_outbox *outbox, uint64_t offset, const uint8_t *data,
                            size_t length)
{
    size_t position = position_of(outbox, offset);
    size_t room = outbox->capacity - position;

    if (length <= room) {
        weft_put_bytes(outbox->ring + position, data, length);
    } else {
        memcpy(outbox->ring + position, data, room);
        memcpy(outbox->ring, data + room, length - room);
    }
}

bool weft_outbox_append_head(weft_outbox *outbox, weft_pool *pool, const weft_outgoing *message)
{
    size_t length = weft_outgoing_length(message);
    uint64_t start = outbox->backlog.end;
    size_t needed = start - outbox->acked + WEFT_WIRE_PREFIX + length;
    uint8_t prefix[WEFT_WIRE_PREFIX];

    if (needed > outbox->capacity && !grow(outbox, pool, needed))
        return false;
    /* Starting over keeps a ping-pong on the same cache lines, and clear of the wrap. */
    if (weft_outbox_empty(outbox))
        outbox->origin = outbox->acked;
    weft_put(prefix, length | (uint32_t)message->tag << 24, sizeof prefix);
    write_at(outbox, start, prefix, sizeof prefix);
    write_at(outbox, start + sizeof prefix, message->parts[0].data, message->parts[0].length);
    outbox->backlog.end += sizeof prefix + length;
    return true;
}

bool weft_outbox_append(weft_outbox *outbox, weft_pool *pool, const weft_outgoing *message)
{
    weft_slice payload = message->parts[1];

    if (!weft_outbox_append_head(outbox, pool, message))
        return false;
    write_at(outbox, outbox->backlog.end - payload.length, payload.data, payload.length);
    return true;
}

void weft_outbox_fill(weft_outbox *outbox, uint64_t offset, weft_slice payload)
{
    /* The room of what is acknowledged may be another message's by now. */
    size_t skipped = weft_clamp(outbox->acked, offset, offset + payload.length) - offset;

    write_at(outbox, offset + skipped, (const uint8_t *)payload.data + skipped,
             payload.length - skipped);
}

void weft_outbox_on_ack(weft_outbox *outbox, weft_pool *pool, uint64_t start, uint64_t end)
{
    weft_ranges *ahead = &outbox->acked_ahead;

    if (start > outbox->acked) {
        weft_ranges_add(ahead, pool, start, end);
        return;
    }
    outbox->acked = weft_max(outbox->acked, end);
    if (ahead->count > 0 && ahead->items[0].start <= outbox->acked) {
        outbox->acked = weft_max(outbox->acked, ahead->items[0].end);
        weft_ranges_drop_below(ahead, outbox->acked);
    }
}
