#include "common/engine/path/load.h"

/* Until there is a sample. RFC 9002, 6.2.2, takes 333 ms, for the Internet. */
#define FIRST_GUESS (50 * WEFT_MS)

/* So that a peer that was stopped does not slow recovery for long after. */
#define SAMPLE_MAX (500 * WEFT_MS)

/* Answers scatter widely round their mean, so the wait is a multiple of it. That must be small: a
 * lost acknowledgement makes a sample as long as the wait, so at a loss rate of 1 / MARGIN the wait
 * would grow without end. */
#define MARGIN 2

/* The wait rises from nothing with FEW active peers to its full length with a CROWD. */
#define FEW   2
#define CROWD 16

void weft_load_update(weft_load *load, weft_time sample, weft_time ack_delay)
{
    sample = weft_clamp(sample - weft_min(sample, ack_delay), 1, SAMPLE_MAX);
    load->smoothed =
        (uint32_t)(load->smoothed ? (UINT64_C(7) * load->smoothed + sample) / 8 : sample);
}

weft_time weft_load_least_wait(weft_load host, weft_load all, uint32_t active_peers)
{
    weft_time usual = host.smoothed ? host.smoothed : all.smoothed ? all.smoothed : FIRST_GUESS;
    return MARGIN * usual * (weft_clamp(active_peers, FEW, CROWD) - FEW) / (CROWD - FEW);
}
