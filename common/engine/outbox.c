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

static inline void write_end(weft_outbox *outbox, const uint8_t *data, size_t length)
{
    size_t position = position_of(outbox, outbox->backlog.end);
    size_t room = outbox->capacity - position;

    if (length <= room) {
        weft_put_bytes(outbox->ring + position, data, length);
    } else {
        memcpy(outbox->ring + position, data, room);
        memcpy(outbox->ring, data + room, length - room);
    }
    outbox->backlog.end += length;
}

bool weft_outbox_append(weft_outbox *outbox, weft_pool *pool, const weft_outgoing *message)
{
    size_t length = weft_outgoing_length(message);
    size_t needed = outbox->backlog.end - outbox->acked + WEFT_WIRE_PREFIX + length;
    uint8_t prefix[WEFT_WIRE_PREFIX];

    if (needed > outbox->capacity && !grow(outbox, pool, needed))
        return false;
    /* Starting over keeps a ping-pong on the same cache lines, and clear of the wrap. */
    if (weft_outbox_empty(outbox))
        outbox->origin = outbox->acked;
    weft_put(prefix, length | (uint32_t)message->tag << 24, sizeof prefix);
    write_end(outbox, prefix, sizeof prefix);
    write_end(outbox, message->parts[0].data, message->parts[0].length);
    write_end(outbox, message->parts[1].data, message->parts[1].length);
    return true;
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
