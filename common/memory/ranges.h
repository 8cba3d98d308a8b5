/* ranges.h: a set of integers, kept as sorted ranges that neither touch nor overlap. */
#ifndef WEFT_RANGES_H
#define WEFT_RANGES_H

#include <stdint.h>

#include "common/memory/pool.h"

typedef struct {
    uint64_t start;
    uint64_t end; /* one past the last */
} weft_range;

/* Empty when zeroed. */
typedef struct {
    weft_range *items;
    uint32_t count;
    uint32_t capacity;
} weft_ranges;

/* Empties the set and returns its memory. */
void weft_ranges_clear(weft_ranges *ranges, weft_pool *pool);

/* Adds [start, end) and returns how many were new; none if the pool is exhausted. Takes constant
 * time at the high end. */
uint64_t weft_ranges_add(weft_ranges *ranges, weft_pool *pool, uint64_t start, uint64_t end);

/* How many of [start, end) are in the set. */
uint64_t weft_ranges_overlap(const weft_ranges *ranges, uint64_t start, uint64_t end);

/* Removes everything below `floor`. */
void weft_ranges_drop_below(weft_ranges *ranges, uint64_t floor);

#endif
