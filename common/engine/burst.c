#include "common/engine/burst.h"

/* Longer than a turn of a loop that does little but send. */
#define GAP (30 * WEFT_US)

/* The first is next to nothing: a barrier between two bursts can look like a blocking sender. */
#define PENALTY_FIRST 1
#define PENALTY_LEAST 16
#define PENALTY_MOST  256

/* Learns from a round that has ended. */
static void review(weft_burst *burst)
{
    if (burst->held == 1) {
        uint64_t grown = weft_clamp(UINT64_C(4) * burst->penalty, PENALTY_LEAST, PENALTY_MOST);
        burst->penalty = burst->penalty == 0 ? PENALTY_FIRST : (uint16_t)grown;
        burst->skips = burst->penalty;
    } else if (burst->held > 1) {
        burst->penalty = 0;
    }
    burst->held = 0;
}

bool weft_burst_continues(weft_burst *burst, const weft_burst_clock *clock, weft_time now)
{
    if (burst->round != clock->round) {
        review(burst);
        return false;
    }
    return burst->skips == 0 && now < clock->last_send + GAP;
}

void weft_burst_note(weft_burst *burst, weft_burst_clock *clock, bool held, weft_time now)
{
    if (burst->round != clock->round)
        review(burst);
    burst->round = clock->round;
    burst->held += held;
    burst->skips -= burst->skips > 0;
    clock->last_send = now;
}
