#include "common/engine/flows.h"

#include "common/engine/paths.h"
#include "common/engine/retransmit.h"
#include "common/engine/state.h"

/* A peer that computes is silent for two looks of its helper thread. Past that, spares are opened a
 * few at a time: where one route in four is dark, a flow works both ways with a chance of 9 in 16.
 * When all have been tried, the cause is something else, and they are tried seldom. */
#define RESCUE_AFTER          (15 * WEFT_MS)
#define LEAST_WAITS_TO_RESCUE 4
#define SPARES                4
#define QUICK_RESCUES         (WEFT_FLOWS / SPARES)
#define SLOW_RESCUE_AFTER     (2 * WEFT_S)

/* Long enough for a flow to be answered, and for the path that it is to replace to be found dead.
 */
#define UNUSED_LASTS (60 * WEFT_MS)
#define UNUSED_TRIPS 8

bool weft_flows_possible(const weft_engine *engine, const weft_path *path)
{
    return engine->config.devices[path->device_id].flows > 0 && path->state != WEFT_PATH_PROBING &&
           path->traffic && !weft_path_flow(path);
}

/* The peer may still remember an earlier flow of this number, so the packets go on from above any
 * that such a flow has sent. */
static weft_path *make(weft_engine *engine, weft_activity *activity, weft_path *parent,
                       uint8_t number, weft_time now)
{
    weft_path *flow = weft_pool_get(&engine->pool, sizeof *flow);

    if (!flow)
        return NULL;
    *flow = (weft_path){.address = parent->address,
                        .route = parent->route | (uint32_t)number << WEFT_WIRE_FLOW_SHIFT,
                        .next_number = (uint32_t)(engine->config.origin + engine->flow_packets),
                        .mtu = parent->mtu,
                        .capacity = parent->capacity,
                        .id = parent->id,
                        .device_id = parent->device_id,
                        .remote_device = parent->remote_device,
                        .remote_rail = parent->remote_rail,
                        .state = WEFT_PATH_DOWN,
                        .probe_time = parent->probe_time,
                        .checked = parent->checked};
    if (!weft_paths_wake(engine, activity->peer, flow)) {
        weft_pool_put(&engine->pool, flow, sizeof *flow);
        return NULL;
    }
    flow->traffic->flow = (weft_flow){
        .parent = parent, .used_at = now, .number = number, .packets_before = engine->flow_packets};

    weft_path **end = &parent->next;
    while (*end)
        end = &(*end)->next;
    *end = flow;
    activity->flows.count++;
    return flow;
}

static weft_path *find_or_make(weft_engine *engine, weft_activity *activity, weft_path *parent,
                               uint8_t number, weft_time now)
{
    weft_path *flow = weft_paths_with_id(activity->peer, parent->id, number);

    if (!flow)
        return make(engine, activity, parent, number, now);
    flow->address = parent->address;
    return flow;
}

unsigned weft_flows_open(weft_engine *engine, weft_activity *activity, weft_path *parent,
                         unsigned count, weft_flow_duty duty, weft_time now)
{
    unsigned numbers = engine->config.devices[parent->device_id].flows;
    unsigned opened = 0;

    for (unsigned tried = 0; tried < numbers && opened < count; tried++) {
        activity->flows.latest = (uint8_t)(activity->flows.latest % numbers + 1);
        weft_path *path = find_or_make(engine, activity, parent, activity->flows.latest, now);
        if (!path || path->traffic->flow.duty > WEFT_FLOW_SPARE)
            continue;
        path->traffic->flow.duty = (uint8_t)duty;
        path->traffic->flow.used_at = now;
        path->traffic->flow.clear_pings = 0;
        opened++;
    }
    weft_schedule(engine, activity, now);
    return opened;
}

weft_path *weft_flows_on_packet(weft_engine *engine, weft_activity *activity, weft_path *parent,
                                uint8_t number, bool has_content, weft_time now)
{
    weft_path *path = find_or_make(engine, activity, parent, number, now);

    if (path && has_content) {
        path->traffic->flow.used_at = now;
        path->traffic->flow.has_brought = true;
    }
    return path;
}

void weft_flows_restore(weft_engine *engine, weft_activity *activity, weft_time now)
{
    activity->flows.restored = true;
    WEFT_EACH_PATH (path, activity->peer) {
        if (path->width == 0 || !weft_flows_possible(engine, path) ||
            !weft_lanes_of(engine, activity, path))
            continue;
        unsigned missing = path->width;
        WEFT_EACH_FLOW (flow, activity)
            missing -= missing > 0 && flow->traffic->flow.parent == path &&
                       flow->traffic->flow.duty >= WEFT_FLOW_RESTING;
        weft_flows_open(engine, activity, path, missing, WEFT_FLOW_CARRYING, now);
    }
}

void weft_flows_open_spares(weft_engine *engine, weft_activity *activity, weft_path *parent,
                            weft_time now)
{
    if (weft_flows_possible(engine, parent) && activity->peer->state != WEFT_PEER_CLOSED)
        weft_flows_open(engine, activity, parent, SPARES, WEFT_FLOW_SPARE, now);
}

/* Since when a datagram has been waiting, with no answer on any path; or WEFT_NEVER. A connection's
 * silence does not count: one long packet may take that long. */
static weft_time silent_since(const weft_activity *activity)
{
    weft_time since = WEFT_NEVER;

    WEFT_EACH_PATH (path, activity->peer) {
        const weft_traffic *traffic = weft_path_usable(path) ? path->traffic : NULL;
        if (traffic && !traffic->lossless && !weft_flight_empty(&traffic->flight))
            since =
                weft_min(since, weft_flight_at(&traffic->flight, traffic->flight.first)->sent_at);
    }
    return weft_max(since, activity->silence.answered_at);
}

/* The longest that a path of datagrams usually takes. */
static weft_time usual_trip(const weft_activity *activity)
{
    weft_time longest = 0;

    WEFT_EACH_PATH (path, activity->peer)
        if (weft_path_usable(path) && path->traffic && !path->traffic->lossless)
            longest = weft_max(longest, path->rtt.smoothed);
    return longest;
}

static weft_time rescue_at(const weft_activity *activity)
{
    const weft_flows *flows = &activity->flows;
    weft_time since = silent_since(activity);

    if (since == WEFT_NEVER)
        return WEFT_NEVER;
    if (flows->rescue_at > since && flows->rescues >= QUICK_RESCUES)
        return flows->rescue_at + SLOW_RESCUE_AFTER;
    return weft_max(since + 2 * usual_trip(activity), flows->rescue_at) + RESCUE_AFTER +
           LEAST_WAITS_TO_RESCUE * activity->silence.least_wait;
}

static void rescue(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_flows *flows = &activity->flows;

    flows->rescues = flows->rescue_at > silent_since(activity)
                         ? (uint8_t)weft_min(flows->rescues + 1U, QUICK_RESCUES)
                         : 1;
    flows->rescue_at = now;
    WEFT_EACH_PATH (path, activity->peer)
        if (weft_lanes_of(engine, activity, path))
            weft_flows_open_spares(engine, activity, path, now);
}

/* One that stands in for its parent, or has anything under way, is in use. */
static bool is_in_use(const weft_activity *activity, const weft_path *path)
{
    WEFT_EACH_LANE (lane, activity)
        if (path == lane->bulk || path == lane->quick || path == lane->small || path == lane->large)
            return true;
    return weft_acks_pending(&path->traffic->acks) ||
           (weft_path_usable(path) && !weft_flight_empty(&path->traffic->flight) &&
            weft_flows_carries(path));
}

static weft_time drop_at(const weft_activity *activity, const weft_path *path)
{
    const weft_flow *flow = &path->traffic->flow;
    bool idles = flow->has_brought || (flow->duty > WEFT_FLOW_SPARE && weft_path_usable(path));
    /* A trial ends in its own time, and may have to wait out a pause. */
    bool awaits_verdict = flow->duty == WEFT_FLOW_SCOUT || flow->duty == WEFT_FLOW_ON_TRIAL;

    if (is_in_use(activity, path) || (awaits_verdict && weft_path_usable(path)))
        return WEFT_NEVER;
    return flow->used_at +
           (idles ? WEFT_IDLE_AFTER
                  : UNUSED_LASTS + UNUSED_TRIPS * weft_max(flow->parent->rtt.smoothed,
                                                           activity->silence.least_wait));
}

weft_time weft_flows_deadline(const weft_activity *activity)
{
    weft_time next = rescue_at(activity);

    WEFT_EACH_FLOW (path, activity)
        next = weft_min(next, drop_at(activity, path));
    return next;
}

static void drop(weft_engine *engine, weft_activity *activity, weft_path *path)
{
    const weft_flow *flow = &path->traffic->flow;
    weft_path **at = &flow->parent->next;

    flow->parent->bytes_sent += path->bytes_sent;
    flow->parent->bytes_received += path->bytes_received;
    engine->flow_packets =
        weft_max(engine->flow_packets,
                 flow->packets_before + (path->traffic->flight.next - path->next_number));
    while (*at != path)
        at = &(*at)->next;
    *at = path->next;
    activity->flows.count--;
    weft_paths_sleep(engine, activity->peer, path);
    weft_pool_put(&engine->pool, path, sizeof *path);
}

/* One that carried is opened again by the next bulk data, unless it is dead. */
static void drop_unused(weft_engine *engine, weft_activity *activity, weft_path *path,
                        weft_time now)
{
    weft_path *parent = path->traffic->flow.parent;

    if (path->traffic->flow.duty == WEFT_FLOW_CARRYING && !weft_path_usable(path))
        parent->width -= parent->width > 0;
    activity->flows.restored = false;
    if (!weft_flight_empty(&path->traffic->flight))
        weft_retransmit_all(engine, activity, path, now);
    drop(engine, activity, path);
}

/* All that carry end in one pool of envelopes, and may cross one link. */
static void share_pool(const weft_activity *activity, const weft_path *parent)
{
    unsigned flows = 1;

    WEFT_EACH_FLOW (path, activity)
        flows += path->id == parent->id && weft_flows_carries(path);
    WEFT_EACH_PATH (path, activity->peer)
        if (path->id == parent->id)
            weft_congestion_share(&path->traffic->congestion, weft_paths_ceiling(parent), flows);
}

void weft_flows_on_timer(weft_engine *engine, weft_activity *activity, weft_time now)
{
    if (now >= rescue_at(activity))
        rescue(engine, activity, now);
    if (activity->flows.count == 0)
        return;
    for (weft_path *path = activity->peer->paths, *next; path; path = next) {
        next = path->next;
        if (weft_path_flow(path) && now >= drop_at(activity, path))
            drop_unused(engine, activity, path, now);
    }
    WEFT_EACH_PATH (path, activity->peer)
        if (weft_flows_possible(engine, path))
            share_pool(activity, path);
}

void weft_flows_drop_all(weft_engine *engine, weft_activity *activity)
{
    for (weft_path *path; (path = weft_flows_from(activity->peer->paths));) {
        /* The parent may be the only way that is left, and can find a spare again. */
        if (weft_path_usable(path))
            weft_move_path(engine, activity->peer, path->traffic->flow.parent, WEFT_PATH_ECHOED,
                           engine->advanced_at);
        drop(engine, activity, path);
    }
}
