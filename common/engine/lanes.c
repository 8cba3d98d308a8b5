#include "common/engine/lanes.h"

#include "common/engine/paths.h"
#include "common/engine/state.h"

/* A piece keeps its lane busy for about this long: enough to time it by, and short enough that the
 * lanes finish a transfer together. */
#define PIECE_TIME     (500 * WEFT_US)
#define PIECE_MIN      (16 * WEFT_KIB)
#define LAST_PIECE_MIN (4 * WEFT_KIB)
#define PIECE_MAX      (512 * WEFT_KIB)

/* A later lane must be sooner by this much: each lane in use costs some polling and reordering. */
#define STICKINESS (50 * WEFT_US)

/* A lane of unknown rate is taken for a fast one, but holds no more than it has delivered. */
#define FIRST_GUESS 1000 /* megabits a second */
#define OPTIMISM    4

/* A lane that is never picked is never measured again. So its rate is forgotten after this long,
 * and after twice as long each time that it proves as slow as before. */
#define FORGET_AFTER  (20 * WEFT_MS)
#define FORGOTTEN_MAX 10

static const weft_device_attr *attr_of(const weft_engine *engine, const weft_path *path)
{
    return &engine->config.devices[path->device_id];
}

/* How many of the path's two rails no lane has yet. */
static unsigned new_rails(const weft_engine *engine, const weft_activity *activity,
                          const weft_path *path)
{
    bool ours = true;
    bool theirs = true;

    WEFT_EACH_LANE (lane, activity) {
        ours &= attr_of(engine, lane->bulk)->rail != attr_of(engine, path)->rail;
        theirs &= lane->bulk->remote_rail != path->remote_rail;
    }
    return ours + theirs;
}

/* Whether the path is in a tunnel, and the peer can be reached over that tunnel's own cable. */
static bool is_detour(const weft_engine *engine, const weft_peer *peer, const weft_path *path)
{
    uint32_t carriers = attr_of(engine, path)->carriers;

    for (const weft_path *other = peer->paths; carriers && other; other = other->next)
        if (carriers >> other->device_id & 1 && weft_path_usable(other))
            return true;
    return false;
}

/* How much a lane round this path would add; 0 for nothing. One new rail is enough, if there are
 * not two: a fast NIC can feed two slow ones. But a path between unlike networks often goes out by
 * one cable and comes back by another, and so fails with either. An unlikely one that floats
 * adds no cable at all. */
static unsigned merit(const weft_engine *engine, const weft_activity *activity,
                      const weft_path *path)
{
    if (!weft_path_usable(path) || is_detour(engine, activity->peer, path))
        return 0;

    unsigned rails = new_rails(engine, activity, path);
    if (path->probe_time == WEFT_PROBE_LAST)
        return attr_of(engine, path)->floating ? activity->lanes.count == 0 : rails == 2;
    return 2 * rails;
}

static weft_path *next_bulk(const weft_engine *engine, const weft_activity *activity)
{
    weft_path *best = NULL;
    unsigned most = 1;

    WEFT_EACH_PATH (path, activity->peer) {
        unsigned worth = merit(engine, activity, path);
        if (worth > most || (worth == most && (!best || attr_of(engine, path)->bulk_cost <
                                                            attr_of(engine, best)->bulk_cost))) {
            best = path;
            most = worth;
        }
    }
    return best;
}

uint32_t weft_lanes_cost(const weft_engine *engine, const weft_path *path, unsigned role)
{
    const weft_device_attr *attr = attr_of(engine, path);

    return role == WEFT_ROLE_TINY    ? attr->quick_cost
           : role == WEFT_ROLE_SMALL ? attr->bulk_cost
                                     : attr->large_cost;
}

/* A flow ties with its path, which comes first. */
static weft_path *best_beside(const weft_engine *engine, const weft_activity *activity,
                              weft_path *bulk, unsigned role)
{
    weft_path *best = bulk;

    WEFT_EACH_PATH (path, activity->peer) {
        if (!weft_path_usable(path) || !weft_paths_share_rails(engine, path, bulk))
            continue;
        if (path == activity->lanes.rival && role == activity->lanes.rival_role)
            return path;
        if (path->best_for & role ||
            (!(best->best_for & role) &&
             weft_lanes_cost(engine, path, role) < weft_lanes_cost(engine, best, role)))
            best = path;
    }
    return best;
}

void weft_lanes_choose(weft_engine *engine, weft_activity *activity)
{
    weft_path *bulk;

    WEFT_EACH_PATH (path, activity->peer)
        if (path->state != WEFT_PATH_PROBING && !weft_paths_wake(engine, activity->peer, path))
            return;
    activity->lanes.count = 0;
    activity->lanes.quick = NULL;
    while (activity->lanes.count < WEFT_LANES_MAX && (bulk = next_bulk(engine, activity))) {
        weft_lane lane = {.quick = best_beside(engine, activity, bulk, WEFT_ROLE_TINY),
                          .bulk = bulk,
                          .small = best_beside(engine, activity, bulk, WEFT_ROLE_SMALL),
                          .large = best_beside(engine, activity, bulk, WEFT_ROLE_LARGE)};
        activity->lanes.items[activity->lanes.count++] = lane;
        if (!activity->lanes.quick || lane.quick->best_for & WEFT_ROLE_TINY)
            activity->lanes.quick = lane.quick;
    }
}

void weft_lanes_prefer(weft_engine *engine, weft_activity *activity, weft_path *best,
                       unsigned roles)
{
    WEFT_EACH_PATH (path, activity->peer)
        path->best_for &=
            ~(weft_paths_share_rails(engine, path, best) ? roles : roles & WEFT_ROLE_TINY);
    best->best_for |= roles;
    weft_lanes_choose(engine, activity);
}

const weft_lane *weft_lanes_of(const weft_engine *engine, const weft_activity *activity,
                               const weft_path *path)
{
    WEFT_EACH_LANE (lane, activity)
        if (weft_paths_share_rails(engine, lane->bulk, path))
            return lane;
    return NULL;
}

/* A path that is better for large transfers is opened by the first of them. Until it is there, and
 * whenever its backend has no connection to spare, they go with the rest. */
static weft_path *path_of(const weft_engine *engine, const weft_lane *lane, bool large)
{
    weft_path *best = large ? lane->large : lane->small;

    return best == lane->bulk || weft_paths_reaches(engine, best) ? best : lane->bulk;
}

/* What one lane would make of the next piece. */
typedef struct {
    weft_path *path;
    uint64_t megabits;
    uint64_t piece;
    weft_time done_in;
    bool open;
} offer;

static uint64_t rate_now(weft_traffic *traffic, weft_time now)
{
    if (traffic->lane.striped == 0 && traffic->lane.passed_over_at &&
        now > traffic->lane.passed_over_at + (FORGET_AFTER << traffic->lane.forgotten)) {
        weft_rate_init(&traffic->lane.rate, 0);
        traffic->lane.forgotten += traffic->lane.forgotten < FORGOTTEN_MAX;
        traffic->lane.passed_over_at = 0;
    }
    return weft_meter_megabits(&traffic->lane.rate);
}

static void price(offer *offered, uint64_t guess, uint64_t backlog)
{
    const weft_traffic *traffic = offered->path->traffic;
    uint64_t trusted = weft_max(2 * traffic->lane.rate.bytes, PIECE_MIN);

    if (offered->megabits == 0)
        offered->megabits = guess;
    offered->piece = weft_clamp(
        weft_min(weft_rate_bytes_in(offered->megabits, PIECE_TIME), trusted), PIECE_MIN, PIECE_MAX);
    offered->done_in = weft_rate_time_for(offered->megabits, traffic->lane.striped +
                                                                 weft_min(offered->piece, backlog));
    offered->open = weft_traffic_has_room(traffic) && traffic->lane.striped < trusted;
}

static const offer *soonest(const offer *offers, unsigned count, bool only_open)
{
    const offer *best = NULL;

    for (const offer *at = offers; at < offers + count; at++)
        if ((at->open || !only_open) && (!best || at->done_in + STICKINESS < best->done_in))
            best = at;
    return best;
}

static void note_pick(const offer *offers, unsigned count, const offer *picked, weft_time now)
{
    weft_traffic *chosen = picked->path->traffic;

    for (const offer *at = offers; at < offers + count; at++)
        if (!at->path->traffic->lane.passed_over_at)
            at->path->traffic->lane.passed_over_at = now;
    chosen->lane.passed_over_at = 0;
    if (chosen->lane.rate.bytes > PIECE_MAX)
        chosen->lane.forgotten = 0;
}

static weft_path *stripe(offer *offers, unsigned count, uint64_t backlog, uint64_t *piece,
                         weft_time now)
{
    uint64_t fastest = 0;

    for (offer *at = offers; at < offers + count; at++) {
        at->megabits = rate_now(at->path->traffic, now);
        fastest = weft_max(fastest, at->megabits);
    }
    for (offer *at = offers; at < offers + count; at++)
        price(at, weft_max(OPTIMISM * fastest, FIRST_GUESS), backlog);

    const offer *best = soonest(offers, count, false);
    const offer *picked = best->open ? best : soonest(offers, count, true);
    if (!picked)
        return NULL;
    /* Waiting for the other lanes may be sooner, even for the whole backlog. A guess is no reason.
     */
    uint64_t share = weft_max(backlog / (count - 1), weft_min(backlog, best->piece));
    if (picked != best && best->path->traffic->lane.rate.time > 0 &&
        picked->done_in >
            weft_rate_time_for(best->megabits, best->path->traffic->lane.striped + share))
        return NULL;
    note_pick(offers, count, picked, now);
    *piece = picked->piece;
    return picked->path;
}

weft_path *weft_lanes_pick(weft_engine *engine, weft_activity *activity, bool large,
                           uint64_t backlog, uint64_t *piece, weft_time now)
{
    offer offers[WEFT_LANES_MAX + WEFT_CARRYING_MAX];
    unsigned count = 0;

    offers[0].path = NULL;
    WEFT_EACH_LANE (lane, activity)
        offers[count++].path = path_of(engine, lane, large);
    WEFT_EACH_FLOW (path, activity) {
        const weft_lane *lane = weft_flows_carries(path) && weft_path_usable(path)
                                    ? weft_lanes_of(engine, activity, path)
                                    : NULL;
        if (!lane || count == WEFT_COUNT_OF(offers))
            continue;
        offers[count++].path = path;
        /* A stream beside them would hold every chunk up with its own pauses. */
        if (weft_path_usable(path->traffic->flow.parent))
            offers[lane - activity->lanes.items].path = path->traffic->flow.parent;
    }
    *piece = UINT64_MAX;
    weft_path *picked = count <= 1 ? offers[0].path : stripe(offers, count, backlog, piece, now);
    /* Many slow flows finish a transfer together only if its last pieces are short. */
    if (count > activity->lanes.count)
        *piece = weft_min(*piece, weft_max(backlog / count, LAST_PIECE_MIN));
    return picked;
}
