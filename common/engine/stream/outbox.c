#include "common/engine/stream/outbox.h"

#include "common/engine/wire.h"

#define CAPACITY_MIN 4096 /* a page */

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

weft_slice weft_outbox_view(const weft_outbox *outbox, uint64_t offset, size_t length)
{
    if (offset >= outbox->origin)
        return (weft_slice){outbox->ring + (offset - outbox->origin), length};
    return (weft_slice){outbox->ring + (offset - outbox->old_origin),
                        weft_min(length, outbox->origin - offset)};
}

/* The spare third keeps this rare, though the free space may be in two parts. */
static bool move_to_new_ring(weft_outbox *outbox, weft_pool *pool, size_t needed)
{
    size_t capacity =
        weft_power_of_two(weft_max(needed + needed / 2, weft_max(outbox->capacity, CAPACITY_MIN)));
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

/* Finds `length` bytes in one piece: a message that wrapped would leave as two datagrams. */
static bool make_room(weft_outbox *outbox, weft_pool *pool, size_t length)
{
    uint64_t end = outbox->backlog.end;

    /* Starting over keeps a ping-pong on the same cache lines. */
    if (weft_outbox_empty(outbox))
        outbox->origin = end;
    bool wrapped = outbox->acked < outbox->origin;
    size_t limit = wrapped ? outbox->acked - outbox->old_origin : outbox->capacity;
    if (end - outbox->origin + length <= limit)
        return true;
    if (wrapped || length > outbox->acked - outbox->origin)
        return move_to_new_ring(outbox, pool, end - outbox->acked + length);
    outbox->old_origin = outbox->origin;
    outbox->origin = end;
    return true;
}

bool weft_outbox_append(weft_outbox *outbox, weft_pool *pool, const weft_outgoing *message)
{
    size_t length = weft_outgoing_length(message);

    if (!make_room(outbox, pool, WEFT_WIRE_PREFIX + length))
        return false;

    uint8_t *out = outbox->ring + (outbox->backlog.end - outbox->origin);
    out = weft_put(out, length | (uint32_t)message->tag << 24, WEFT_WIRE_PREFIX);
    out = weft_put_bytes(out, message->parts[0].data, message->parts[0].length);
    weft_put_bytes(out, message->parts[1].data, message->parts[1].length);
    outbox->backlog.end += WEFT_WIRE_PREFIX + length;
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
