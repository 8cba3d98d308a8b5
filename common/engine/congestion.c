#include "common/engine/congestion.h"

#define INITIAL_WINDOW 32
#define LEAST_WINDOW   2
#define QUEUE_MOST     WEFT_MS

static void set_window(weft_congestion *congestion, uint64_t window)
{
    congestion->window = (uint32_t)weft_clamp(window, LEAST_WINDOW, congestion->ceiling);
}

void weft_congestion_init(weft_congestion *congestion, uint32_t ceiling, uint32_t seed)
{
    *congestion = (weft_congestion){
        .ceiling = ceiling, .threshold = UINT32_MAX, .round_least = WEFT_NEVER, .base = WEFT_NEVER};
    set_window(congestion, seed ? seed : INITIAL_WINDOW);
}

void weft_congestion_on_ack(weft_congestion *congestion, uint64_t newest, uint32_t count,
                            uint32_t in_flight)
{
    if (newest < congestion->recovery_end || !weft_congestion_busy(congestion, in_flight))
        return;
    if (congestion->window < congestion->threshold) {
        set_window(congestion, (uint64_t)congestion->window + count);
        return;
    }
    congestion->earned += count;
    if (congestion->earned >= congestion->window) {
        congestion->earned -= congestion->window;
        set_window(congestion, (uint64_t)congestion->window + 1);
    }
}

/* A queue spreads acknowledgements over the round trip. A process that was off its core makes as
 * long a one, but sends them all at once. */
static bool queue_stands(const weft_congestion *congestion)
{
    return congestion->round_least - congestion->base >
           weft_max(QUEUE_MOST, 2 * congestion->round_gap);
}

void weft_congestion_on_rtt(weft_congestion *congestion, uint64_t number, uint64_t next,
                            weft_time rtt, weft_time now)
{
    congestion->base = weft_min(congestion->base, rtt);
    congestion->round_least = weft_min(congestion->round_least, rtt);
    congestion->round_gap = weft_max(congestion->round_gap, now - congestion->sampled_at);
    congestion->sampled_at = now;
    if (number < congestion->round_end)
        return;
    if (queue_stands(congestion) && congestion->window > INITIAL_WINDOW) {
        set_window(congestion,
                   weft_max(congestion->window - congestion->window / 4, INITIAL_WINDOW));
        congestion->threshold = congestion->window;
    }
    congestion->round_end = next;
    congestion->round_least = WEFT_NEVER;
    congestion->round_gap = 0;
}

void weft_congestion_on_loss(weft_congestion *congestion, uint64_t number, uint64_t next)
{
    if (number < congestion->recovery_end)
        return;
    /* Slow start overshoots by up to a whole window. Later a gentler cut keeps the link full. */
    uint64_t tenths = congestion->window < congestion->threshold ? 5 : 7;
    set_window(congestion, congestion->window * tenths / 10);
    congestion->threshold = congestion->window;
    congestion->recovery_end = next;
    congestion->earned = 0;
}
