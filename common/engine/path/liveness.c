#include "common/engine/path/liveness.h"

/* Misses that mean death. Leaving a rail is worth a few false alarms. Changing backends on the only
 * rail is not, since they share its losses. */
#define MISSES_WITH_RAILS 4
#define MISSES_ALONE      8

/* While the path still brings packets, the answer may be queued behind them. It then takes this
 * many pings to make one miss, unless they are further apart than a switch holds a packet. */
#define PINGS_PER_MISS 4
#define QUEUED_AT_MOST (50 * WEFT_MS)

/* The least time between pings that are missed. A lossless backend gets time to mend things. */
#define GRACE                (400 * WEFT_US)
#define GRACE_LOSSLESS       (3 * WEFT_MS)
#define GRACE_LOSSLESS_ALONE (40 * WEFT_MS)

/* The hold-down doubles with each flap, up to 4 s, and a second of service forgives one. */
#define FIRST_HOLD_DOWN (4 * WEFT_MS)
#define FLAPS_MAX       10
#define FLAP_LASTS      WEFT_S

#define FIRST_INTERVAL (2 * WEFT_MS) /* between pings after the hold-down */

/* Linux retransmits after 200 ms, and again after 600. A stalled connection is probed once the
 * first retransmission has failed, and may be replaced once the second has. */
#define PROBE_AFTER (250 * WEFT_MS)
#define STUCK_AFTER (700 * WEFT_MS)
#define PROBE_EVERY (150 * WEFT_MS) /* as long as a probe waits for its handshake */

/* A queue pair should fail by itself in half a second, but Linux 6.1's soft-RoCE leaves one silent
 * for ever if its interface goes with packets in flight. These pings take about 3 s, so a reset
 * comes before the user is warned, and a stopped peer costs few handshakes. */
#define RESET_AFTER_PINGS 16
#define RESET_EVERY       (4 * WEFT_S)

static weft_time grace(const weft_liveness_view *view)
{
    weft_time lossless = view->other_rails ? GRACE_LOSSLESS : GRACE_LOSSLESS_ALONE;
    return weft_max(view->lossless ? lossless : GRACE, view->rtt->smoothed / 4);
}

static weft_time probe_timeout(const weft_liveness *liveness, const weft_liveness_view *view)
{
    unsigned count = liveness->pto_count;
    weft_time least = view->lossless ? weft_backoff(WEFT_LAZY_PING, count) : 0;

    /* Under congestion silence is more likely loss than a peer that computes, and the usual backoff
     * would outlast the congestion. */
    return weft_max(weft_rtt_probe_timeout(view->rtt, view->congested ? count - count / 3 : count),
                    least);
}

weft_time weft_liveness_deadline(const weft_liveness *liveness, const weft_liveness_view *view)
{
    if (view->down) {
        weft_time wait = weft_backoff(FIRST_INTERVAL, liveness->pto_count);
        return weft_max(liveness->hold_down_until,
                        liveness->pinged_at + weft_max(wait, view->least_wait));
    }
    if (!view->waiting_since)
        return WEFT_NEVER;

    weft_time wait =
        weft_liveness_is_missed(liveness, view) ? grace(view) : probe_timeout(liveness, view);
    weft_time since =
        liveness->pto_count > 0
            ? liveness->pinged_at
            : weft_max(weft_max(view->waiting_since, liveness->resumed_at), liveness->answered_at);
    return since + weft_max(wait, view->least_wait);
}

bool weft_liveness_on_timeout(weft_liveness *liveness, const weft_liveness_view *view,
                              weft_time now)
{
    bool may_be_queued = view->bytes_received != liveness->received_at_ping &&
                         (!view->down || now < liveness->pinged_at + QUEUED_AT_MOST);

    if (weft_liveness_is_missed(liveness, view) &&
        (!may_be_queued || liveness->pto_count % PINGS_PER_MISS == PINGS_PER_MISS - 1))
        liveness->misses += liveness->misses < UINT8_MAX;
    return liveness->misses >= (view->other_rails ? MISSES_WITH_RAILS : MISSES_ALONE);
}

void weft_liveness_ping(weft_liveness *liveness, const weft_liveness_view *view, weft_time now)
{
    liveness->ping_due = true;
    liveness->pinged_at = now;
    liveness->received_at_ping = view->bytes_received;
    liveness->pto_count += liveness->pto_count < UINT8_MAX;
}

void weft_liveness_on_down(weft_liveness *liveness, uint64_t next_number, weft_time now)
{
    liveness->flaps -= weft_min(liveness->flaps, (now - liveness->changed_at) / FLAP_LASTS);
    liveness->hold_down_until = now + (FIRST_HOLD_DOWN << liveness->flaps);
    liveness->flaps += liveness->flaps < FLAPS_MAX;
    liveness->changed_at = now;
    liveness->fresh_from = next_number;
}

bool weft_liveness_on_echo(weft_liveness *liveness, uint64_t number, bool lossless, weft_time now)
{
    /* A datagram from before was only late, behind a queue. That is not a link that flaps. */
    if (number < liveness->fresh_from) {
        liveness->flaps = lossless ? liveness->flaps : 0;
        return false;
    }
    liveness->changed_at = now;
    return true;
}

bool weft_liveness_on_stall(weft_liveness *liveness, const weft_event *event, weft_time now)
{
    if (event->stalled_for < PROBE_AFTER || now < liveness->probe_at)
        return false;
    /* The first probe looks for an MTU black hole. Until the connection may be replaced, another
     * would only add to the congestion that is the likeliest cause. */
    liveness->probe_at =
        now + weft_max(STUCK_AFTER - weft_min(event->stalled_for, STUCK_AFTER), PROBE_EVERY);
    return true;
}

bool weft_liveness_take_reset(weft_liveness *liveness, weft_time now)
{
    if (liveness->pto_count < RESET_AFTER_PINGS || now < liveness->probe_at)
        return false;
    liveness->probe_at = now + RESET_EVERY;
    return true;
}

bool weft_liveness_is_stuck(const weft_event *event)
{
    if (event->stalled_for < STUCK_AFTER || event->kind == WEFT_EVENT_PROBE_LOST)
        return false;
    /* If we hear the peer but cannot call it, a reset makes it call us again. */
    return event->kind != WEFT_EVENT_PROBE_FAILED || event->caller_heard;
}
