/* loss.h: which packets in flight are lost (RFC 9002, 6.1).
 *
 * A packet is lost only when a later one has been acknowledged: enough later ones, or long enough
 * ago. A loss that proves false widens both thresholds, as in RACK (RFC 8985, 6.2), and they come
 * back once reordering has ceased. */
#ifndef WEFT_LOSS_H
#define WEFT_LOSS_H

#include "common/engine/path/flight.h"
#include "common/memory/ranges.h"

/* Zeroed at first. */
typedef struct {
    uint64_t acked_end;    /* one past the largest number acknowledged */
    uint64_t lost_end;     /* one past the latest number declared lost, or 0 */
    weft_time loss_time;   /* when the oldest packet will be lost unless acknowledged; or 0 */
    uint64_t recovery_end; /* losses below this number belong to the latest recovery */
    uint8_t recoveries;    /* since the latest false loss */
    uint8_t widening;      /* doublings of both thresholds */
} weft_loss;

/* Takes a range of acknowledged numbers. */
void weft_loss_on_ack(weft_loss *loss, weft_range acked);

/* Whether the oldest packet in flight is lost. If so the caller takes it out, and asks again. */
bool weft_loss_detect(weft_loss *loss, const weft_flight *flight, weft_time latest_rtt,
                      weft_time now);

/* The whole flight was given up. Some of it may arrive all the same, which shows no reordering. */
static inline void weft_loss_forget(weft_loss *loss)
{
    loss->lost_end = loss->loss_time = 0;
}

#endif
