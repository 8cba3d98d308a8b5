#include "common/engine/scouts.h"

#include "common/engine/paths.h"
#include "common/engine/retransmit.h"
#include "common/engine/state.h"

/* A shared queue drains now and then, so most of several pings must pass. */
#define PINGS       8
#define CLEAR_PINGS 6
#define LOOKS_MAX   64 /* for traffic that is mostly pauses */
#define LOOK_EVERY  WEFT_MS

/* A pause may be as long as the peer's answer takes, so the looks grow rarer while it lasts. */
#define LOOKS_TO_DOUBLE 2
#define DOUBLINGS_MAX   4

/* Once this many flows have each raised the rate, a queue that comes and goes is our own port's, as
 * it fills. */
#define PROVEN_WIDTH       3
#define PROVEN_CLEAR_PINGS 2

#define NO_QUEUE (100 * WEFT_US) /* as long as a cold socket and a busy peer may take */

/* Beside a stream, a wait for fewer bytes than this at its rate is no queue of its making. */
#define NO_QUEUE_BYTES 3000

/* Beyond those that are wanted, since some will hash as a flow that is in use does. */
#define EXTRA_SCOUTS 2

/* Each step adds half as many flows as the lane has. */
static unsigned wanted(const weft_path *parent)
{
    return (unsigned)weft_max((parent->width + 1U) / 2, 1);
}

bool weft_scouts_send(weft_engine *engine, weft_activity *activity, weft_time now)
{
    unsigned count = 0;

    activity->scouting = (weft_scouting){.idle_looks = 1};
    WEFT_EACH_PATH (path, activity->peer)
        /* Their pings must fit the envelopes that the windows leave. */
        if (path->capacity - weft_paths_ceiling(path) > EXTRA_SCOUTS &&
            weft_flows_possible(engine, path) && weft_lanes_of(engine, activity, path))
            count += weft_flows_open(engine, activity, path, wanted(path) + EXTRA_SCOUTS,
                                     WEFT_FLOW_SCOUT, now);
    return count > 0;
}

/* The least round trip of any datagram on the scout's path. WEFT_NEVER if none is known. */
static weft_time base_rtt(const weft_path *scout)
{
    return weft_min(scout->traffic->congestion.min_rtt,
                    scout->traffic->flow.parent->traffic->congestion.min_rtt);
}

weft_time weft_scouts_interval(const weft_activity *activity)
{
    weft_time interval =
        LOOK_EVERY << weft_min(activity->scouting.idle_looks / LOOKS_TO_DOUBLE, DOUBLINGS_MAX);

    WEFT_EACH_FLOW (path, activity)
        if (path->traffic->flow.duty == WEFT_FLOW_SCOUT && base_rtt(path) != WEFT_NEVER)
            interval = weft_max(interval, 3 * base_rtt(path));
    return interval;
}

static bool has_data_in_flight(const weft_path *path)
{
    const weft_flight *flight = weft_path_usable(path) ? &path->traffic->flight : NULL;

    return flight && !weft_flight_empty(flight) && weft_flight_at(flight, flight->first)->role;
}

/* Whether its lane is busy, and its latest ping met no queue, or skipped a third of the shortest
 * that our datagrams wait in. The rest may lie on the way back. A stream's round trip is no guide,
 * since it includes the socket's buffer. */
static bool is_clear(const weft_engine *engine, const weft_activity *activity,
                     const weft_path *scout)
{
    weft_time shortest = WEFT_NEVER;
    bool busy = false;

    if (!weft_path_usable(scout) || !weft_flight_empty(&scout->traffic->flight))
        return false;
    WEFT_EACH_PATH (path, activity->peer) {
        if (!has_data_in_flight(path) || !weft_paths_share_rails(engine, path, scout))
            continue;
        busy = true;
        if (path->id == scout->id)
            shortest = weft_min(shortest, path->traffic->latest_rtt);
    }

    weft_time base = weft_min(base_rtt(scout), scout->traffic->latest_rtt);
    weft_time queue = shortest - weft_min(shortest, base);
    weft_time harmless =
        shortest == WEFT_NEVER
            ? weft_rate_time_for(weft_max(activity->trials.before, 1), NO_QUEUE_BYTES)
            : queue - queue / 3;
    return busy &&
           scout->traffic->latest_rtt <= base + weft_max(weft_max(NO_QUEUE, base / 2), harmless);
}

/* Returns whether the parent has got any. */
static bool enlist(const weft_activity *activity, const weft_path *parent)
{
    unsigned count = 0;

    WEFT_EACH_FLOW (path, activity) {
        weft_flow *flow = &path->traffic->flow;
        if (flow->parent != parent || flow->duty != WEFT_FLOW_SCOUT)
            continue;
        bool fit = flow->clear_pings >=
                       (parent->width >= PROVEN_WIDTH ? PROVEN_CLEAR_PINGS : CLEAR_PINGS) &&
                   count < wanted(parent);
        flow->duty = fit ? WEFT_FLOW_ON_TRIAL : WEFT_FLOW_SPARE;
        count += fit;
    }
    return count > 0;
}

bool weft_scouts_look(weft_engine *engine, weft_activity *activity, unsigned *lanes_widened)
{
    weft_scouting *scouting = &activity->scouting;
    bool busy = weft_retransmit_has_content(activity);
    bool counts = busy && scouting->idle_looks == 0;

    scouting->busy_looks += counts;
    scouting->idle_looks = busy ? 0 : scouting->idle_looks + 1;
    bool over = ++scouting->looks == LOOKS_MAX || scouting->busy_looks == PINGS;
    WEFT_EACH_FLOW (path, activity) {
        if (path->traffic->flow.duty != WEFT_FLOW_SCOUT)
            continue;
        path->traffic->flow.clear_pings += counts && is_clear(engine, activity, path);
        if (!over && weft_path_usable(path) && weft_flight_empty(&path->traffic->flight))
            path->traffic->liveness.ping_due = true;
    }
    weft_make_ready(engine, activity);
    WEFT_EACH_PATH (path, activity->peer)
        *lanes_widened += over && !weft_path_flow(path) && enlist(activity, path);
    return over;
}
