#include "common/engine/path/rtt.h"

/* The estimate is RFC 9002's (5.3), and so is the timeout (6.2.1). Its initial round trip of 333 ms
 * and its granularity of 1 ms are for the Internet, and a cluster's round trip is microseconds. */
#define FIRST_TIMEOUT (2 * WEFT_MS)
#define SLACK         (50 * WEFT_US) /* for the peer's polling loop to come round */

/* A sample may span a pause of either process, which must not delay pings for long after. The
 * first is capped too, since a standby path may get no other for a long time. */
#define SAMPLE_MAX WEFT_S
#define RISE_MAX   WEFT_MS
#define FIRST_MAX  (4 * WEFT_MS)

void weft_rtt_update(weft_rtt *rtt, weft_time sample, weft_time ack_delay)
{
    sample = weft_clamp(sample - weft_min(sample, ack_delay), 1, SAMPLE_MAX);
    if (rtt->smoothed == 0) {
        sample = weft_min(sample, FIRST_MAX);
        rtt->smoothed = (uint32_t)sample;
        rtt->variation = (uint32_t)(sample / 2);
        return;
    }
    weft_time smoothed = rtt->smoothed;
    sample = weft_min(sample, 2 * smoothed + RISE_MAX);
    weft_time error = weft_max(sample, smoothed) - weft_min(sample, smoothed);
    rtt->variation = (uint32_t)((3 * (weft_time)rtt->variation + error) / 4);
    rtt->smoothed = (uint32_t)((7 * smoothed + sample) / 8);
}

weft_time weft_rtt_probe_timeout(const weft_rtt *rtt, unsigned pto_count)
{
    weft_time margin = weft_max(4 * (weft_time)rtt->variation, SLACK);
    weft_time first = rtt->smoothed ? rtt->smoothed + margin + WEFT_ACK_DELAY : FIRST_TIMEOUT;

    return weft_backoff(pto_count % 2 ? first + first / 2 : first, pto_count / 2);
}

weft_time weft_backoff(weft_time first, unsigned times)
{
    return weft_clamp(first << weft_min(times, 20), first, WEFT_BACKOFF_MAX);
}
