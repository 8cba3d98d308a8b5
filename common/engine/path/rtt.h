/* rtt.h: a path's round-trip estimate, and the timeouts that follow from it. */
#ifndef WEFT_RTT_H
#define WEFT_RTT_H

#include "common/base/units.h"

/* How long a receiver that is polling waits for data to carry its acknowledgement. */
#define WEFT_ACK_DELAY (200 * WEFT_US)

/* On a lossless path an acknowledgement only frees memory, and a ping only checks for life. */
#define WEFT_LAZY_ACK_DELAY (2 * WEFT_MS)
#define WEFT_LAZY_PING      (10 * WEFT_MS)

/* Backing off stops here, so that the end of an outage is noticed soon. */
#define WEFT_BACKOFF_MAX (250 * WEFT_MS)

/* In nanoseconds, and narrow because an idle path keeps it. */
typedef struct {
    uint32_t smoothed; /* 0 until the first sample */
    uint32_t variation;
} weft_rtt;

/* Adds one sample. `ack_delay` is how long the peer says it held the acknowledgement. */
void weft_rtt_update(weft_rtt *rtt, weft_time sample, weft_time ack_delay);

/* How long to wait before a ping, doubled for every two that went unanswered. A steeper rise leaves
 * the unluckiest of many senders waiting long after the others have finished. */
weft_time weft_rtt_probe_timeout(const weft_rtt *rtt, unsigned pto_count);

/* `first`, doubled `times` times, but not beyond WEFT_BACKOFF_MAX. */
weft_time weft_backoff(weft_time first, unsigned times);

#endif
