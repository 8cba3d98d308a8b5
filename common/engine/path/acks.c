#include "common/engine/path/acks.h"

#include "common/engine/path/rtt.h"
#include "common/engine/wire.h"

/* Reports that follow each other closely count as one. They may be lost together, or wait together
 * in one path's queue while a later one, which no longer has their news, overtakes them on another.
 */
#define COUNT_EVERY WEFT_MS

/* Numbers that are remembered. A range's length has two bytes, and it grows between prunings. */
#define KEPT_MAX 4096

void weft_acks_init(weft_acks *acks)
{
    *acks = (weft_acks){.delay = WEFT_ACK_DELAY, .due = WEFT_NEVER};
}

void weft_acks_destroy(weft_acks *acks, weft_pool *pool)
{
    weft_ranges_clear(&acks->numbers, pool);
}

void weft_acks_note(weft_acks *acks, weft_pool *pool, uint32_t number, size_t payload, bool urgent,
                    weft_time now)
{
    /* Only the low bits are sent back. Starting high leaves room for packets that come late. */
    if (acks->next == 0)
        acks->next = (UINT64_C(1) << WEFT_WIRE_NUMBER_BITS) + number;

    uint64_t full = weft_wire_expand(number, WEFT_WIRE_NUMBER_BITS, acks->next);
    if (weft_ranges_add(&acks->numbers, pool, full, full + 1) == 0 && acks->numbers.count == 0)
        return;
    if (acks->numbers.count > WEFT_WIRE_RANGES_MAX)
        weft_ranges_drop_below(&acks->numbers, acks->numbers.items[0].end);

    acks->news += 1 + (unsigned)(payload / WEFT_ACKS_NEWS_BYTES);
    bool in_order = full == acks->next;
    if (full >= acks->next) {
        acks->next = full + 1;
        acks->largest_at = now;
    } else {
        /* A late packet deserves as many reports as any other. */
        for (unsigned i = 0; i < WEFT_ACKS_REPORTS; i++)
            acks->reported[i] = weft_min(acks->reported[i], full);
    }
    acks->due = weft_min(acks->due, urgent || !in_order ? now : now + acks->delay);
}

uint8_t *weft_acks_write(const weft_acks *acks, uint8_t *out, size_t room, uint8_t path,
                         weft_time now)
{
    uint64_t delay_us = (now - weft_min(now, acks->largest_at)) / WEFT_US;
    return weft_wire_put_ack(out, room, path, &acks->numbers,
                             (uint32_t)weft_min(delay_us, UINT32_MAX));
}

void weft_acks_sent(weft_acks *acks, weft_time now)
{
    acks->due = WEFT_NEVER;
    acks->news = 0;
    acks->sent_at = now;
    if (now < acks->counted_at + COUNT_EVERY)
        return;
    acks->counted_at = now;
    acks->reported[acks->oldest] = acks->next;
    acks->oldest = (acks->oldest + 1) % WEFT_ACKS_REPORTS;

    /* The highest range costs no more for being long, and a sender that polls late may read this
     * report well before the earlier ones, which wait on another path. */
    uint64_t kept_from =
        weft_max(acks->numbers.items[acks->numbers.count - 1].start, acks->next - KEPT_MAX);
    weft_ranges_drop_below(&acks->numbers, weft_min(acks->reported[acks->oldest], kept_from));
}
