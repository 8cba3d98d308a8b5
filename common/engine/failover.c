#include "common/engine/failover.h"

#include "common/engine/connections.h"
#include "common/engine/paths.h"
#include "common/engine/retransmit.h"
#include "common/engine/state.h"

/* The user hears of a path that stays down for a quarter of a second, which is longer than a deep
 * queue holds a ping, or that keeps going down. While other backends work on its rail that takes
 * about a second, since congestion alone can stop TCP for a while. */
#define REPORT_AFTER_MISSES       6
#define REPORT_AFTER_MISSES_ALONE 10
#define REPORT_AFTER_FLAPS        5
#define REPORT_AFTER_FLAPS_ALONE  10

/* TCP mends most losses within a few round trips. Past this it waits for its timeout, of 200 ms. */
#define STALL_MAX (10 * WEFT_MS)

/* Each flow may have a queue of its own, so another's quick answer shows less. */
#define OWN_QUEUE_HOLDS (20 * WEFT_MS)

static void ping_if_idle(weft_path *path)
{
    if (weft_flight_empty(&path->traffic->flight))
        path->traffic->liveness.ping_due = true;
}

void weft_failover_ping_all(weft_engine *engine, weft_activity *activity)
{
    WEFT_EACH_PATH (path, activity->peer) {
        if (path->state != WEFT_PATH_PROBING && path->traffic) {
            path->traffic->liveness.hold_down_until = 0;
            ping_if_idle(path);
        }
    }
    weft_make_ready(engine, activity);
}

static weft_time answered_at(const weft_lane *lane)
{
    return weft_max(lane->quick->traffic->liveness.answered_at,
                    lane->bulk->traffic->liveness.answered_at);
}

/* The lane that was last heard from: another may be as dead, and not yet known to be. A lane on the
 * path's own rail may have been heard only through acknowledgements that came another way, so it
 * comes after any that has outlived the path. */
static const weft_lane *substitute_for(const weft_engine *engine, const weft_activity *activity,
                                       const weft_path *path)
{
    const weft_lane *latest = activity->lanes.items;
    const weft_lane *elsewhere = NULL;
    weft_time since = path->traffic->liveness.answered_at;

    WEFT_EACH_LANE (lane, activity) {
        if (answered_at(lane) > answered_at(latest))
            latest = lane;
        if (answered_at(lane) > since && !weft_paths_share_rails(engine, lane->bulk, path)) {
            elsewhere = lane;
            since = answered_at(lane);
        }
    }
    return elsewhere ? elsewhere : latest;
}

/* The user need not hear of a path that another flow stands in for. */
static bool has_spare(const weft_activity *activity, const weft_path *parent)
{
    WEFT_EACH_FLOW (path, activity)
        if (path->traffic->flow.parent == parent && weft_path_usable(path) &&
            path->traffic->liveness.answered_at > parent->traffic->liveness.answered_at)
            return true;
    return false;
}

static void report(weft_engine *engine, const weft_activity *activity, weft_path *path)
{
    bool down = path->state == WEFT_PATH_DOWN;

    if (path->reported_down == down ||
        (down && (!path->traffic->was_in_use || has_spare(activity, path))))
        return;
    path->reported_down = down;

    const weft_lane *substitute = substitute_for(engine, activity, path);
    weft_notify(engine, activity->peer,
                (weft_notice){.kind = down ? WEFT_NOTICE_DOWN : WEFT_NOTICE_BACK,
                              .device_id = path->device_id,
                              .substitute = substitute->bulk->device_id});
}

static bool rail_answers(const weft_engine *engine, const weft_activity *activity,
                         const weft_path *path)
{
    WEFT_EACH_PATH (other, activity->peer)
        if (weft_path_usable(other) && other->traffic &&
            other->traffic->liveness.answered_at > path->traffic->liveness.changed_at &&
            weft_paths_share_rails(engine, other, path))
            return true;
    return false;
}

static void take_down(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    weft_traffic *traffic = path->traffic;
    unsigned flaps = activity->lanes.count > 1 ? REPORT_AFTER_FLAPS : REPORT_AFTER_FLAPS_ALONE;

    traffic->was_in_use = !weft_path_flow(path) && weft_lanes_of(engine, activity, path);
    /* With no other rail, another route may be better than another backend. */
    if (traffic->was_in_use && activity->lanes.count == 1 && !has_spare(activity, path))
        weft_flows_open_spares(engine, activity, path, now);
    engine->counters.failovers += !weft_path_flow(path) || weft_flows_carries(path);
    weft_move_path(engine, activity->peer, path, WEFT_PATH_FAILED, now);
    weft_retransmit_all(engine, activity, path, now);
    weft_liveness_on_down(&traffic->liveness, traffic->flight.next, now);
    /* What the connection still holds is now of no use, and would go first when it recovers. */
    if (traffic->lossless)
        engine->config.disconnect(engine->config.context, path->device_id, &path->address);
    weft_lanes_choose(engine, activity);
    if (traffic->liveness.flaps >= flaps)
        report(engine, activity, path);
}

void weft_failover_on_echo(weft_engine *engine, weft_activity *activity, weft_path *path,
                           uint64_t number, weft_time now)
{
    weft_traffic *traffic = path->traffic;

    if (!weft_liveness_on_echo(&traffic->liveness, number, traffic->lossless, now))
        return;
    weft_move_path(engine, activity->peer, path, WEFT_PATH_ECHOED, now);
    engine->counters.repairs += !weft_path_flow(path);
    weft_retransmit_all(engine, activity, path, now);
    activity->silence.answered_at = traffic->liveness.answered_at = now;
    weft_congestion_init(&traffic->congestion, traffic->congestion.ceiling,
                         traffic->lossless ? traffic->congestion.ceiling : 0, now);
    /* A flow of unknown rate would be taken for a fast one, and hold up what it is given. */
    weft_rate_init(
        &traffic->lane.rate,
        traffic->flow.parent ? weft_meter_megabits(&traffic->flow.parent->traffic->lane.rate) : 0);
    weft_lanes_choose(engine, activity);
    report(engine, activity, path);
    /* Pings are short, so the path may have failed for dropping long frames. */
    weft_connections_probe(engine, path);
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
        if (other == path || !traffic || other->state == WEFT_PATH_DOWN ||
            !weft_paths_share_rails(engine, other, path))
            continue;
        if (!weft_flight_empty(&traffic->flight) &&
            weft_flight_at(&traffic->flight, traffic->flight.first)->sent_at < sent_at)
            return true;
        weft_time due_in = 2 * traffic->latest_rtt;
        if (other->id == path->id)
            due_in = weft_max(weft_max(due_in, 2 * path->traffic->latest_rtt), OWN_QUEUE_HOLDS);
        if (traffic->liveness.answered_at > sent_at && now < sent_at + due_in)
            return true;
    }
    return false;
}

static void ping_lanes(const weft_activity *activity)
{
    WEFT_EACH_LANE (lane, activity) {
        ping_if_idle(lane->quick);
        ping_if_idle(lane->bulk);
    }
    WEFT_EACH_FLOW (flow, activity)
        if (weft_path_usable(flow))
            ping_if_idle(flow);
}

/* Pings the lanes too, so that the next timeout can tell a dead path from a silent peer. */
static void cross_check(weft_engine *engine, weft_activity *activity, const weft_path *path)
{
    const weft_traffic *traffic = path->traffic;
    bool down = path->state == WEFT_PATH_DOWN;

    activity->silence.awaits_answer = true;
    if (weft_is_alarmed(activity) && !down)
        weft_failover_ping_all(engine, activity);
    /* For a path that is down, all that is left to decide is whether to report it. */
    if ((down && (path->reported_down || !traffic->was_in_use || has_spare(activity, path))) ||
        (activity->lanes.count <= 1 && traffic->liveness.pto_count < 2))
        return;
    ping_lanes(activity);
}

void weft_failover_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now)
{
    weft_liveness *liveness = &path->traffic->liveness;
    weft_liveness_view view = weft_paths_view(activity, path);

    if (now < weft_paths_probe_deadline(activity, path))
        return;
    WEFT_TRACE(probe_timeout, engine, activity->peer, path, now);
    if (weft_liveness_on_timeout(liveness, &view, now) && !view.down &&
        has_alternative(activity, path) && !may_be_queued(engine, activity, path, now)) {
        take_down(engine, activity, path, now);
        return;
    }
    if (view.down &&
        liveness->misses >= (rail_answers(engine, activity, path) ? REPORT_AFTER_MISSES_ALONE
                                                                  : REPORT_AFTER_MISSES))
        report(engine, activity, path);
    if (view.lossless && weft_liveness_is_missed(liveness, &view))
        weft_congestion_on_stall(&path->traffic->congestion, now);
    weft_liveness_ping(liveness, &view, now);
    if (view.lossless)
        weft_connections_on_silence(engine, path, now);
    weft_move_path(engine, activity->peer, path, WEFT_PATH_TIMED_OUT, now);
    cross_check(engine, activity, path);
}

/* A datagram path of the same lane, on which something that was sent since then has been answered.
 */
static weft_path *overtaker(const weft_engine *engine, const weft_activity *activity,
                            const weft_path *path, weft_time since)
{
    WEFT_EACH_PATH (other, activity->peer) {
        const weft_traffic *traffic = other->traffic;
        if (weft_path_usable(other) && !traffic->lossless &&
            !engine->config.devices[other->device_id].pays_by_packet &&
            weft_paths_share_rails(engine, other, path) &&
            traffic->liveness.answered_at > since + traffic->latest_rtt)
            return traffic->flow.parent ? traffic->flow.parent : other;
    }
    return NULL;
}

void weft_failover_on_stall(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time stalled_for, weft_time now)
{
    const weft_lane *lane = weft_lanes_of(engine, activity, path);
    weft_time since = weft_max(now - stalled_for, path->traffic->liveness.answered_at);

    if (!lane || lane->bulk == path || path->state != WEFT_PATH_SUSPECT)
        return;
    weft_path *datagrams = overtaker(engine, activity, path, since);
    if (!datagrams || now < since + STALL_MAX + activity->silence.least_wait) {
        ping_lanes(activity);
        weft_make_ready(engine, activity);
        return;
    }
    take_down(engine, activity, path, now);
    weft_lanes_prefer(engine, activity, datagrams, WEFT_ROLE_SMALL | WEFT_ROLE_LARGE);
    engine->counters.backend_changes++;
}
