#include "common/engine/path/loss.h"

#define PACKET_THRESHOLD 3 /* RFC 9002, 6.1.1 */

/* The time threshold is 9/8 of a round trip (6.1.2), but that RFC's granularity of 1 ms would be
 * fifty of our round trips. */
#define GRANULARITY (10 * WEFT_US)

#define WIDENING_MAX 7 /* 384 packets: several whole runs may pass one that is late */

#define WIDENING_LASTS 16 /* recoveries (RFC 8985, 6.2, step 4) */

void weft_loss_on_ack(weft_loss *loss, weft_range acked)
{
    loss->acked_end = weft_max(loss->acked_end, acked.end);
    if (loss->lost_end <= acked.start || loss->lost_end > acked.end)
        return;
    loss->widening += loss->widening < WIDENING_MAX;
    loss->lost_end = loss->recoveries = 0;
}

bool weft_loss_detect(weft_loss *loss, const weft_flight *flight, weft_time latest_rtt,
                      weft_time now)
{
    loss->loss_time = 0;
    if (flight->first >= loss->acked_end)
        return false;

    /* Not the smoothed round trip: a peer that computes stretches that for long after. */
    weft_time delay = latest_rtt + (weft_max(latest_rtt / 8, GRANULARITY) << loss->widening);
    weft_time lost_at = weft_flight_at(flight, flight->first)->sent_at + delay;
    uint64_t later = loss->acked_end - 1 - flight->first;
    if (now < lost_at && later < (uint64_t)PACKET_THRESHOLD << loss->widening) {
        loss->loss_time = lost_at;
        return false;
    }
    loss->lost_end = flight->first + 1;
    if (flight->first >= loss->recovery_end) {
        loss->recovery_end = flight->next;
        if (++loss->recoveries == WIDENING_LASTS)
            loss->widening = loss->recoveries = 0;
    }
    return true;
}
