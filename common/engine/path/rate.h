/* rate.h: what a path has been seen to carry: bytes acknowledged, over the time for which it had
 * some to carry. Both sums fade, so the last few tens of milliseconds count. */
#ifndef WEFT_RATE_H
#define WEFT_RATE_H

#include "common/base/units.h"

/* Unknown when zeroed. */
typedef struct {
    uint64_t bytes;
    weft_time time;
    weft_time counted_to; /* the arrival that the latest sample ended with */
} weft_rate;

/* Starts from an earlier result of weft_rate_megabits, which may be 0. */
void weft_rate_init(weft_rate *rate, uint32_t megabits);

/* `bytes`, of which the first were sent at `sent_at`, had all arrived by `arrived_at`. */
void weft_rate_update(weft_rate *rate, uint64_t bytes, weft_time sent_at, weft_time arrived_at);

/* Megabits a second; 0 only if it is unknown. */
uint32_t weft_rate_megabits(const weft_rate *rate);

static inline weft_time weft_rate_time_for(uint64_t megabits, uint64_t bytes)
{
    return bytes * 8 * WEFT_US / megabits;
}

static inline uint64_t weft_rate_bytes_in(uint64_t megabits, weft_time time)
{
    return megabits * time / (8 * WEFT_US);
}

#endif
