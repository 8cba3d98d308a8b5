#include "common/engine/path/rate.h"

#define MEMORY      (32 * WEFT_MS) /* spans several time slices of a busy peer */
#define SEED_WEIGHT (2 * WEFT_MS)  /* a few fresh samples outweigh an old rate */

void weft_rate_init(weft_rate *rate, uint32_t megabits)
{
    *rate = (weft_rate){.bytes = weft_rate_bytes_in(megabits, SEED_WEIGHT),
                        .time = megabits ? SEED_WEIGHT : 0};
}

void weft_rate_update(weft_rate *rate, uint64_t bytes, weft_time sent_at, weft_time arrived_at)
{
    weft_time from = weft_max(sent_at, rate->counted_to);

    rate->counted_to = weft_max(from, arrived_at);
    rate->bytes += bytes;
    rate->time += rate->counted_to - from;
    if (rate->time > MEMORY) {
        rate->bytes /= 2;
        rate->time /= 2;
    }
}

uint32_t weft_rate_megabits(const weft_rate *rate)
{
    if (rate->time == 0)
        return 0;
    return (uint32_t)weft_clamp(rate->bytes * 8 * WEFT_US / rate->time, 1, UINT32_MAX);
}
