/* rate.h: what a path has been seen to carry: bytes acknowledged, over the time for which it had
 * some to carry. Both sums fade, so the last few tens of milliseconds count. */
#ifndef WEFT_RATE_H
#define WEFT_RATE_H

#include "common/engine/path/meter.h"

/* Unknown when zeroed. */
typedef weft_meter weft_rate;

/* Starts from an earlier result of weft_meter_megabits, which may be 0. */
void weft_rate_init(weft_rate *rate, uint32_t megabits);

/* As weft_meter_add. */
void weft_rate_update(weft_rate *rate, uint64_t bytes, weft_time sent_at, weft_time arrived_at);

static inline weft_time weft_rate_time_for(uint64_t megabits, uint64_t bytes)
{
    return bytes * 8 * WEFT_US / megabits;
}

static inline uint64_t weft_rate_bytes_in(uint64_t megabits, weft_time time)
{
    return megabits * time / (8 * WEFT_US);
}

#endif
