#include "common/engine/hello.h"

#include "common/engine/batch.h"
#include "common/engine/failover.h"
#include "common/engine/paths.h"
#include "common/engine/peer.h"
#include "common/engine/state.h"

#define FIRST_INTERVAL  (2 * WEFT_MS) /* as rtt.c's first timeout; it doubles each round */
#define LIKELY_ROUNDS   5  /* 62 ms for the likely candidates, before the others are tried too */
#define GREETING_ROUNDS 7  /* a quarter of a second, for which weft_engine_greeted waits */
#define SPARE_ROUNDS    10 /* about a second, for paths that nothing is waiting for */

/* While there is bulk data, so that a rail that was dead at first is found when it is repaired. */
#define WIDEN_EVERY (500 * WEFT_MS)

/* A rank that sends one large message to each of many peers would spend more on connecting than on
 * sending. So a peer must first have been sent this much for each active peer beyond a few. */
#define FEW_PEERS        4
#define CONNECTION_BYTES (16 * WEFT_KIB)

/* The longest packet that we know the path to be meant for. */
static uint16_t max_packet(const weft_engine *engine, weft_path *path)
{
    const weft_engine_config *config = &engine->config;

    if (path->mtu.allowed == 0)
        path->mtu.current = path->mtu.allowed =
            (uint16_t)(config->max_packet
                           ? config->max_packet(config->context, path->device_id, &path->address)
                           : config->devices[path->device_id].max_packet);
    return path->mtu.allowed;
}

static void send_hello(weft_engine *engine, weft_peer *peer, weft_path *path, bool wants_answer)
{
    const weft_engine_config *config = &engine->config;
    weft_header header = {.token = weft_wire_token(peer->secret, path->remote_device),
                          .route = path->route,
                          .flags = WEFT_WIRE_CHECKED};
    weft_hello hello = {
        .wants_answer = wants_answer,
        .checking = config->checking,
        .unlikely = path->probe_time == WEFT_PROBE_LAST,
        .name = config->name,
        .masked_secret = config->secret ^ weft_wire_mask(peer->secret, config->name),
        .route = weft_paths_route(peer, path),
        .device_id = path->device_id,
        .rail = config->devices[path->device_id].rail,
        .max_packet = max_packet(engine, path),
        .capacity = config->devices[path->device_id].capacity,
        /* Later grants must not depend on a hello, which nobody acknowledges. */
        .credit = peer->granted > config->origin ? peer->granted
                                                 : weft_credit_grant(engine, peer->activity),
    };
    uint8_t bytes[WEFT_WIRE_HELLO_MAX];

    memcpy(hello.host, config->host, sizeof hello.host);
    uint8_t *end = weft_wire_put_hello(weft_wire_put_header(bytes, &header), &hello);
    /* Nobody knows yet whether the other wants checksums, so a hello always has one. */
    weft_wire_seal(bytes, (size_t)(end - bytes), (weft_slice){0});
    weft_emit(engine, path, &(weft_packet){.head = bytes, .head_length = (uint32_t)(end - bytes)},
              1);
}

static void plan_round(weft_engine *engine, weft_activity *activity, weft_time now)
{
    /* Rounds for a path that nothing waits for end at their usual time, however few they were. */
    while (activity->peer->contacted && !weft_is_alarmed(activity) &&
           activity->probing.round < SPARE_ROUNDS &&
           weft_backoff(FIRST_INTERVAL, activity->probing.round) < activity->silence.least_wait)
        activity->probing.round++;
    activity->probing.sent_at = now;
    activity->probing.due = now + weft_backoff(FIRST_INTERVAL, activity->probing.round++);
    weft_schedule(engine, activity, activity->probing.due);
}

static void probe_from(weft_engine *engine, weft_activity *activity, unsigned round, weft_time now)
{
    activity->probing.round = round;
    activity->probing.widened_at = now;
    weft_hello_probe(engine, activity, now);
}

void weft_hello_start(weft_engine *engine, weft_activity *activity, weft_time now)
{
    if (activity->silence.since)
        return;
    activity->silence.since = now;
    probe_from(engine, activity, 0, now);
}

static bool has_unproven_spare(const weft_peer *peer)
{
    WEFT_EACH_PATH (path, peer)
        if (path->probe_time == WEFT_PROBE_ON_DEMAND && path->state == WEFT_PATH_PROBING)
            return true;
    return false;
}

static bool is_worth_connecting(const weft_engine *engine, const weft_activity *activity)
{
    uint64_t others = engine->timers.count - weft_min(engine->timers.count, FEW_PEERS);
    return activity->lanes.items[0].bulk->bytes_sent >= others * CONNECTION_BYTES;
}

void weft_hello_widen(weft_engine *engine, weft_activity *activity, bool large, weft_time now)
{
    bool first = large && !activity->probing.wants_large && is_worth_connecting(engine, activity);

    activity->probing.wants_large |= first;
    if (first && has_unproven_spare(activity->peer))
        probe_from(engine, activity, 0, now);
    else if (now >= activity->probing.widened_at + WIDEN_EVERY && !activity->probing.due)
        probe_from(engine, activity, SPARE_ROUNDS - 1, now);
}

void weft_hello_search(weft_engine *engine, weft_activity *activity, weft_time now)
{
    /* At a slow pace: most often the peer is only short of a CPU, and so are many others. */
    if (activity->peer->contacted)
        probe_from(engine, activity, LIKELY_ROUNDS, now);
}

void weft_engine_greet(weft_engine *engine, weft_peer *peer, weft_time now)
{
    weft_activity *activity =
        peer->state == WEFT_PEER_OPEN ? weft_peer_wake(engine, peer, now) : NULL;

    if (activity && peer->contacted) {
        weft_hello_widen(engine, activity, true, now);
        weft_failover_ping_all(engine, activity);
    } else if (activity) {
        activity->probing.wants_large = true;
        weft_hello_start(engine, activity, now);
    }
}

void weft_engine_refresh(weft_engine *engine, weft_peer *peer)
{
    if (peer->state != WEFT_PEER_OPEN || peer->host->callable)
        return;
    WEFT_EACH_PATH (path, peer)
        if (weft_path_usable(path) && !engine->config.devices[path->device_id].lossless)
            send_hello(engine, peer, path, true);
}

bool weft_engine_greeted(const weft_peer *peer)
{
    const weft_activity *activity = peer->activity;

    if (!peer->contacted || !activity)
        return peer->contacted || peer->state != WEFT_PEER_OPEN;
    /* With no memory for its paths' traffic, the engine is about to fail. */
    if (!activity->lanes.quick ||
        activity->lanes.items[0].large->probe_time == WEFT_PROBE_ON_DEMAND ||
        activity->probing.round > GREETING_ROUNDS)
        return true;
    WEFT_EACH_PATH (path, peer)
        if (path->probe_time == WEFT_PROBE_ON_DEMAND)
            return !activity->probing.due;
    return true;
}

static bool is_due(const weft_activity *activity, const weft_path *path, bool needed)
{
    if (activity->peer->contacted ? needed : activity->probing.round >= LIKELY_ROUNDS)
        return true;
    return path->probe_time == WEFT_PROBE_AT_ONCE || path->route != WEFT_WIRE_UNROUTED ||
           (path->probe_time == WEFT_PROBE_ON_DEMAND && activity->probing.wants_large);
}

weft_time weft_hello_deadline(const weft_activity *activity)
{
    return activity->probing.due ? weft_max(activity->probing.due, activity->probing.sent_at +
                                                                       activity->silence.least_wait)
                                 : WEFT_NEVER;
}

void weft_hello_probe(weft_engine *engine, weft_activity *activity, weft_time now)
{
    bool needed =
        activity->peer->contacted ? weft_is_alarmed(activity) : activity->silence.since != 0;
    bool probed = false;

    activity->probing.due = 0;
    if (!needed && activity->probing.round >= SPARE_ROUNDS)
        return;
    engine->counters.searches += needed && activity->probing.round == LIKELY_ROUNDS;
    WEFT_EACH_PATH (path, activity->peer) {
        if (path->state != WEFT_PATH_PROBING || !is_due(activity, path, needed))
            continue;
        send_hello(engine, activity->peer, path, true);
        path->probes += path->probes < UINT8_MAX;
        probed = true;
    }
    if (probed || (needed && !activity->peer->contacted))
        plan_round(engine, activity, now);
}

void weft_hello_validate(weft_engine *engine, weft_activity *activity, weft_path *path)
{
    weft_peer *peer = activity->peer;

    weft_move_path(engine, peer, path, WEFT_PATH_VALIDATED, activity->active_at);
    if (!peer->contacted) {
        peer->contacted = true;
        engine->contacted++;
        activity->silence.since = 0;
        /* Rounds spent waiting for the peer to start say nothing about its other paths. */
        if (activity->probing.due) {
            activity->probing.round = 0;
            plan_round(engine, activity, activity->active_at);
        }
    }
    weft_lanes_choose(engine, activity);
    weft_make_ready(engine, activity);
}

/* Both ends come to the same answer. No byte is summed twice by a CPU. */
static bool needs_checksums(const weft_engine *engine, const weft_path *path,
                            const weft_hello *hello)
{
    weft_guard guard = engine->config.devices[path->device_id].guard;
    uint64_t wish = weft_max(engine->config.checking, hello->checking);

    if (guard == WEFT_GUARD_NONE)
        return wish != WEFT_CHECK_NONE;
    return guard == WEFT_GUARD_ADAPTER && wish == WEFT_CHECK_ALL;
}

static void learn(const weft_engine *engine, weft_path *path, const weft_address *from,
                  const weft_hello *hello)
{
    /* Where the hello came from is better than what the launcher said: it works. */
    path->address = *from;
    path->route = hello->route;
    path->remote_rail = hello->rail;
    path->checked = needs_checksums(engine, path, hello);
    if (hello->unlikely)
        path->probe_time = WEFT_PROBE_LAST;
    path->mtu.current = path->mtu.allowed =
        (uint16_t)weft_min(max_packet(engine, path), hello->max_packet);
    path->capacity = (uint16_t)weft_min(hello->capacity, UINT16_MAX);
}

bool weft_hello_receive(weft_engine *engine, unsigned device_id, const weft_address *from,
                        const weft_frames *frames, weft_time now)
{
    const weft_hello *hello = &frames->hello;

    if (!(frames->header.flags & WEFT_WIRE_CHECKED) || (hello->route & 0xff) >= WEFT_PATHS_MAX ||
        hello->max_packet < WEFT_PACKET_MIN)
        return false;
    uint64_t secret = hello->masked_secret ^ weft_wire_mask(engine->config.secret, hello->name);
    weft_peer *peer = weft_engine_add_peer(engine, hello->name, secret, hello->host);
    if (!peer || peer->secret != secret || peer->state == WEFT_PEER_CLOSED ||
        peer->state == WEFT_PEER_SELF)
        return false;
    weft_path *path = weft_paths_open(engine, peer, device_id, hello->device_id, from);
    weft_activity *activity = path ? weft_peer_wake(engine, peer, now) : NULL;
    if (!activity)
        return false;

    if (path->state == WEFT_PATH_PROBING) {
        bool answers = frames->header.route == weft_paths_route(peer, path);
        /* Had the peer begun, its own hello would have opened the way for ours. */
        peer->host->callable |= answers && !peer->contacted && path->route == WEFT_WIRE_UNROUTED;
        learn(engine, path, from, hello);
        weft_credit_on_grant(engine, activity, hello->credit);
        if (answers)
            weft_hello_validate(engine, activity, path);
    }
    if (hello->wants_answer)
        send_hello(engine, peer, path, path->state == WEFT_PATH_PROBING);
    if (path->state == WEFT_PATH_PROBING && !activity->probing.due) {
        activity->probing.round = 0;
        plan_round(engine, activity, now);
    }
    return true;
}
