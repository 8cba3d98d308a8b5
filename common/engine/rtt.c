#include "common/engine/rtt.h"

#define FIRST_TIMEOUT (2 * WEFT_MS)
#define SLACK         (50 * WEFT_US) /* for the peer's polling loop to come round */
#define SAMPLE_MAX    WEFT_S
#define RISE_MAX      WEFT_MS
#define FIRST_MAX     (4 * WEFT_MS)

void weft_rtt_update(weft_rtt *rtt, weft_time sample, weft_time ack_delay)
{
    sample = weft_clamp(sample - weft_min(sample, ack_delay), 1, SAMPLE_MAX);
    if (rtt->smoothed == 0) {
        /* It too may span a pause, and a standby path may get no other for a long time. */
        sample = weft_min(sample, FIRST_MAX);
        rtt->smoothed = (uint32_t)sample;
        rtt->variation = (uint32_t)(sample / 2);
        return;
    }
    weft_time smoothed = rtt->smoothed;
    /* One sample that spans a pause of either process must not delay pings for long after. */
    sample = weft_min(sample, 2 * smoothed + RISE_MAX);
    weft_time error = weft_max(sample, smoothed) - weft_min(sample, smoothed);
    rtt->variation = (uint32_t)((3 * (weft_time)rtt->variation + error) / 4);
    rtt->smoothed = (uint32_t)((7 * smoothed + sample) / 8);
}

weft_time weft_rtt_ping_timeout(const weft_rtt *rtt, unsigned unanswered)
{
    if (rtt->smoothed == 0)
        return weft_backoff(FIRST_TIMEOUT, unanswered);

    weft_time margin = weft_max(4 * (weft_time)rtt->variation, SLACK);
    weft_time first = rtt->smoothed + margin + WEFT_ACK_DELAY;
    return weft_backoff(unanswered % 2 ? first + first / 2 : first, unanswered / 2);
}

weft_time weft_backoff(weft_time first, unsigned times)
{
    return weft_clamp(first << weft_min(times, 20), first, WEFT_BACKOFF_MAX);
}
