/* meter.h: the rate of one spell of traffic: bytes acknowledged, over the time for which some were
 * in flight. Unlike rate.h it forgets nothing, so that two spells can be compared. */
#ifndef WEFT_METER_H
#define WEFT_METER_H

#include "common/base/units.h"

/* Empty when zeroed. */
typedef struct {
    uint64_t bytes;
    weft_time time;
    weft_time counted_to; /* the arrival that the latest sample ended with */
} weft_meter;

/* `bytes`, of which the first were sent at `sent_at`, had all arrived by `arrived_at`. */
static inline void weft_meter_add(weft_meter *meter, uint64_t bytes, weft_time sent_at,
                                  weft_time arrived_at)
{
    weft_time from = weft_max(sent_at, meter->counted_to);

    meter->counted_to = weft_max(from, arrived_at);
    meter->bytes += bytes;
    meter->time += meter->counted_to - from;
}

/* Megabits a second; 0 only if it is unknown. */
static inline uint32_t weft_meter_megabits(const weft_meter *meter)
{
    if (meter->time == 0)
        return 0;
    return (uint32_t)weft_clamp(meter->bytes * 8 * WEFT_US / meter->time, 1, UINT32_MAX);
}

#endif
