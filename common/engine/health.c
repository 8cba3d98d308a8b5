/* health.c: pings, and what their answers say about a path.
 *
 * Silence alone proves nothing: a silent peer is far more often computing than cut off. So a path
 * is down only when its pings go unanswered while those on another path, the witness, are answered.
 * All that it held is then framed again elsewhere, and it gets nothing but pings until one is
 * answered on the path itself. The last path is never down, having no witness. */
#include "common/engine/internal.h"

/* Witnessed pings that a path may miss. Leaving a rail is worth a few false alarms. Changing
 * backends on the only one is not, since they share its losses. */
#define MISSES_WITH_RAILS 4
#define MISSES_ALONE      8

/* While the path still brings packets, the answer may be queued behind them. It takes this many
 * such pings to make one miss, unless they are given longer than a queue holds them. */
#define PINGS_PER_MISS 4
#define QUEUED_AT_MOST (50 * WEFT_MS)

/* Between those pings, at least. A lossless backend is given time to mend things itself. */
#define GRACE                (400 * WEFT_US)
#define GRACE_LOSSLESS       (3 * WEFT_MS)
#define GRACE_LOSSLESS_ALONE (40 * WEFT_MS)

/* A path that is down rests before its first ping, twice as long after each lapse. */
#define FIRST_REST     (4 * WEFT_MS)
#define LAPSES_MAX     10
#define LAPSE_LASTS    WEFT_S /* of good service */
#define FIRST_INTERVAL (2 * WEFT_MS)

/* The user hears of a path that stays down for a quarter of a second, which is longer than a deep
 * queue holds a ping, or that keeps going down. While other backends work on its rail that takes
 * about a second, since congestion alone can stop TCP for a while. */
#define TELL_AFTER_MISSES       6
#define TELL_AFTER_MISSES_ALONE 10
#define TELL_AFTER_LAPSES       5

/* With more active peers than this the wait for a silent one doubles, and again with twice as many.
 * Ranks that share cores could otherwise spend them on pings, which makes more of them silent. */
#define CROWD 16

static bool is_witnessed(const weft_activity *activity, const weft_traffic *traffic)
{
    return traffic->unanswered > 0 && activity->answered_at > traffic->pinged_at;
}

static weft_time grace(const weft_activity *activity, const weft_path *path)
{
    weft_time lossless = activity->lane_count > 1 ? GRACE_LOSSLESS : GRACE_LOSSLESS_ALONE;
    return weft_max(path->traffic->lossless ? lossless : GRACE, path->rtt.smoothed / 4);
}

static weft_time patience(const weft_path *path)
{
    const weft_traffic *traffic = path->traffic;
    weft_time least = traffic->lossless ? weft_backoff(WEFT_LAZY_PING, traffic->unanswered) : 0;
    /* Where the window has been cut, silence is more likely loss than a peer that computes, and a
     * wait that grows as fast would outlast the congestion. */
    bool congested = traffic->congestion.recovery_end > 0;
    unsigned steps =
        congested ? traffic->unanswered - traffic->unanswered / 3U : traffic->unanswered;

    return weft_max(weft_rtt_ping_timeout(&path->rtt, steps), least);
}

weft_time weft_health_deadline(const weft_activity *activity, const weft_path *path)
{
    const weft_traffic *traffic = path->traffic;
    const weft_flight *flight = &traffic->flight;
    bool empty = weft_flight_empty(flight);

    if (path->down)
        return activity->peer->state == WEFT_PEER_CLOSED
                   ? WEFT_NEVER
                   : weft_max(traffic->rest_until,
                              traffic->pinged_at +
                                  weft_backoff(FIRST_INTERVAL, traffic->unanswered));
    if (empty && !traffic->full_since)
        return WEFT_NEVER;
    if (traffic->unanswered > 0)
        return traffic->pinged_at + (is_witnessed(activity, traffic)
                                         ? grace(activity, path)
                                         : patience(path) << activity->crowding);

    weft_time since = empty ? traffic->full_since : weft_flight_at(flight, flight->first)->sent_at;
    return weft_max(since, traffic->answered_at) + patience(path);
}

static void call_witness(weft_path *path)
{
    if (weft_flight_empty(&path->traffic->flight))
        path->traffic->ping_due = true;
}

void weft_health_ping_all(weft_engine *engine, weft_activity *activity)
{
    WEFT_EACH_PATH (path, activity->peer) {
        if (path->proven && path->traffic) {
            path->traffic->rest_until = 0;
            call_witness(path);
        }
    }
    weft_make_ready(engine, activity);
}

static void tell(weft_engine *engine, const weft_activity *activity, weft_path *path)
{
    if (path->told == path->down || (path->down && !path->traffic->was_in_use))
        return;
    path->told = path->down;
    weft_notify(engine, activity->peer, path, path->down ? WEFT_NOTICE_DOWN : WEFT_NOTICE_BACK);
}

static bool rail_answers(const weft_engine *engine, const weft_activity *activity,
                         const weft_path *path)
{
    WEFT_EACH_PATH (other, activity->peer)
        if (weft_path_usable(other) && other->traffic &&
            other->traffic->answered_at > path->traffic->changed_at &&
            weft_paths_share_rails(engine, other, path))
            return true;
    return false;
}

static void take_down(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    weft_traffic *traffic = path->traffic;

    traffic->lapses -= weft_min(traffic->lapses, (now - traffic->changed_at) / LAPSE_LASTS);
    traffic->rest_until = now + (FIRST_REST << traffic->lapses);
    traffic->lapses += traffic->lapses < LAPSES_MAX;
    traffic->changed_at = now;
    traffic->was_in_use = false;
    WEFT_EACH_LANE (lane, activity)
        traffic->was_in_use |= weft_paths_share_rails(engine, lane->bulk, path);
    engine->counters.failovers++;
    path->down = true;
    weft_recovery_write_off(engine, activity, path, now);
    traffic->fresh_from = traffic->flight.next;
    /* What the connection still holds is now of no use, and would go first when it recovers. */
    if (traffic->lossless)
        engine->config.disconnect(engine->config.context, path->carrier, &path->address);
    bool had_rails = activity->lane_count > 1;
    weft_lanes_choose(engine, activity);
    if (traffic->lapses >= (had_rails ? TELL_AFTER_LAPSES : LAPSES_MAX))
        tell(engine, activity, path);
}

void weft_health_on_echo(weft_engine *engine, weft_activity *activity, weft_path *path,
                         uint64_t number, weft_time now)
{
    weft_traffic *traffic = path->traffic;

    /* A datagram from before was only late, behind a queue. That is not a link that flaps. */
    if (number < traffic->fresh_from) {
        traffic->lapses = traffic->lossless ? traffic->lapses : 0;
        return;
    }
    path->down = false;
    engine->counters.repairs++;
    weft_recovery_write_off(engine, activity, path, now);
    traffic->changed_at = activity->answered_at = now;
    weft_congestion_init(&traffic->congestion, traffic->congestion.ceiling,
                         traffic->lossless ? traffic->congestion.ceiling : 0);
    weft_rate_init(&traffic->rate, 0);
    weft_lanes_choose(engine, activity);
    tell(engine, activity, path);
    weft_schedule(engine, activity, now);
}

static bool has_alternative(const weft_activity *activity, const weft_path *path)
{
    WEFT_EACH_PATH (other, activity->peer)
        if (other != path && weft_path_usable(other))
            return true;
    return false;
}

/* A path that has been idle knows nothing of a queue that its rail's other paths have built. Its
 * oldest packet may be behind whatever of theirs is older still, and is due one trip after that. */
static bool may_be_queued(const weft_engine *engine, const weft_activity *activity,
                          const weft_path *path, weft_time now)
{
    const weft_flight *flight = &path->traffic->flight;

    if (weft_flight_empty(flight))
        return false;
    weft_time sent_at = weft_flight_at(flight, flight->first)->sent_at;
    WEFT_EACH_PATH (other, activity->peer) {
        const weft_traffic *traffic = other->traffic;
        if (other == path || !traffic || other->down ||
            !weft_paths_share_rails(engine, other, path))
            continue;
        if (!weft_flight_empty(&traffic->flight) &&
            weft_flight_at(&traffic->flight, traffic->flight.first)->sent_at < sent_at)
            return true;
        if (traffic->answered_at > sent_at && now < sent_at + 2 * traffic->last_rtt)
            return true;
    }
    return false;
}

void weft_health_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                          weft_time now)
{
    weft_traffic *traffic = path->traffic;
    bool rails = activity->lane_count > 1;

    if (now < weft_health_deadline(activity, path))
        return;
    bool heard = path->bytes_received != traffic->received_at_ping &&
                 (!path->down || now < traffic->pinged_at + QUEUED_AT_MOST);
    if (is_witnessed(activity, traffic) &&
        (!heard || traffic->unanswered % PINGS_PER_MISS == PINGS_PER_MISS - 1))
        traffic->misses += traffic->misses < UINT8_MAX;
    if (path->down &&
        traffic->misses >=
            (rail_answers(engine, activity, path) ? TELL_AFTER_MISSES_ALONE : TELL_AFTER_MISSES))
        tell(engine, activity, path);
    if (!path->down && traffic->misses >= (rails ? MISSES_WITH_RAILS : MISSES_ALONE) &&
        has_alternative(activity, path) && !may_be_queued(engine, activity, path, now)) {
        take_down(engine, activity, path, now);
        return;
    }
    /* That is all that a lossless backend shows of its losses. */
    if (traffic->lossless && is_witnessed(activity, traffic))
        activity->lossy_until = now + WEFT_LOSSY_FOR;
    traffic->ping_due = true;
    traffic->pinged_at = now;
    traffic->received_at_ping = path->bytes_received;
    traffic->unanswered += traffic->unanswered < UINT8_MAX;
    activity->wants_witness = true;
    activity->crowding = (engine->timers.count > CROWD) + (engine->timers.count > 2 * CROWD);
    if (weft_is_alarmed(activity) && !path->down)
        weft_health_ping_all(engine, activity);
    /* A path that is down needs witnesses only to decide whether to tell. */
    if ((path->down && (path->told || !traffic->was_in_use)) || (!rails && traffic->unanswered < 2))
        return;
    WEFT_EACH_LANE (lane, activity) {
        call_witness(lane->quick);
        call_witness(lane->bulk);
    }
}

void weft_engine_suspect(weft_engine *engine, unsigned carrier, const weft_address *address)
{
    weft_activity *activity;
    const weft_path *path = weft_path_at(engine, carrier, address, &activity);

    /* If the ping breaks the connection too, the next one waits for its timer. */
    if (!path || path->down || path->traffic->suspected ||
        weft_flight_empty(&path->traffic->flight))
        return;
    path->traffic->ping_due = path->traffic->suspected = true;
    weft_make_ready(engine, activity);
}
