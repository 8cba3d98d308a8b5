#include "common/memory/ranges.h"

#include <string.h>

#include "common/base/units.h"

void weft_ranges_clear(weft_ranges *ranges, weft_pool *pool)
{
    weft_pool_put(pool, ranges->items, ranges->capacity * sizeof(weft_range));
    *ranges = (weft_ranges){0};
}

static bool make_room(weft_ranges *ranges, weft_pool *pool)
{
    if (ranges->count < ranges->capacity)
        return true;

    uint32_t capacity = ranges->capacity ? 2 * ranges->capacity : 4;
    weft_range *items = weft_pool_grow(pool, ranges->items, ranges->capacity * sizeof *items,
                                       capacity * sizeof *items);
    if (!items)
        return false;
    ranges->items = items;
    ranges->capacity = capacity;
    return true;
}

/* Moves the items from `from` on so that they begin at `to`. */
static void shift(weft_ranges *ranges, uint32_t from, uint32_t to)
{
    uint32_t moved = ranges->count - from;

    if (moved > 0 && from != to)
        memmove(ranges->items + to, ranges->items + from, moved * sizeof(weft_range));
    ranges->count = to + moved;
}

uint64_t weft_ranges_add(weft_ranges *ranges, weft_pool *pool, uint64_t start, uint64_t end)
{
    if (start >= end)
        return 0;

    /* Most often it carries on where the last range ends. */
    if (ranges->count > 0 && ranges->items[ranges->count - 1].end == start) {
        ranges->items[ranges->count - 1].end = end;
        return end - start;
    }

    /* Items [first, after) touch the new range, and become one with it. */
    uint32_t after = ranges->count;
    while (after > 0 && ranges->items[after - 1].start > end)
        after--;
    uint32_t first = after;
    uint64_t known = 0;
    while (first > 0 && ranges->items[first - 1].end >= start) {
        const weft_range *item = &ranges->items[--first];
        known += item->end - item->start;
        start = weft_min(start, item->start);
        end = weft_max(end, item->end);
    }
    if (first == after && !make_room(ranges, pool))
        return 0;
    shift(ranges, after, first + 1);
    ranges->items[first] = (weft_range){start, end};
    return end - start - known;
}

uint64_t weft_ranges_overlap(const weft_ranges *ranges, uint64_t start, uint64_t end)
{
    uint64_t common = 0;

    for (uint32_t i = ranges->count; i > 0 && ranges->items[i - 1].end > start; i--) {
        const weft_range *item = &ranges->items[i - 1];
        if (item->start < end)
            common += weft_min(item->end, end) - weft_max(item->start, start);
    }
    return common;
}

void weft_ranges_drop_below(weft_ranges *ranges, uint64_t floor)
{
    uint32_t kept = 0;

    while (kept < ranges->count && ranges->items[kept].end <= floor)
        kept++;
    shift(ranges, kept, 0);
    if (ranges->count > 0)
        ranges->items[0].start = weft_max(ranges->items[0].start, floor);
}
