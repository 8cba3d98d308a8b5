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
    weft_meter_add(rate, bytes, sent_at, arrived_at);
    if (rate->time > MEMORY) {
        rate->bytes /= 2;
        rate->time /= 2;
    }
}
