/* hello.c: proving paths. An address is only a candidate until the right process answers on it.
 *
 * A hello tells the receiver our name for the path. Any packet that bears that name, the answering
 * hello first of all, thus shows that packets pass both ways. */
#include "common/engine/internal.h"

#define FIRST_INTERVAL (2 * WEFT_MS)
#define LIKELY_ROUNDS  5  /* 62 ms for the likely candidates, before the others are tried too */
#define PATIENT_ROUNDS 7  /* a quarter of a second, for one who greets a peer and waits */
#define SPARE_ROUNDS   10 /* about a second, for paths that nothing is waiting for */

/* While there is bulk data, so that a rail that was dead at first is found when it is repaired. */
#define WIDEN_EVERY (500 * WEFT_MS)

static void send_hello(weft_engine *engine, weft_activity *activity, weft_path *path)
{
    const weft_engine_config *config = &engine->config;
    const weft_peer *peer = activity->peer;
    weft_header header = {
        .token = (uint32_t)peer->secret, .route = path->route, .flags = WEFT_WIRE_CHECKED};
    weft_hello hello = {
        .wants_answer = !path->proven,
        .wants_checksums = config->checksum,
        .unlikely = path->probe_time == WEFT_PROBE_LAST,
        .receiver_secret = peer->secret,
        .name = config->name,
        .secret = config->secret,
        .route = weft_path_route(peer, path),
        .carrier = path->carrier,
        .rail = config->carriers[path->carrier].rail,
        .max_packet = config->carriers[path->carrier].max_packet,
        .capacity = config->carriers[path->carrier].capacity,
        /* Later grants must not depend on a hello, which nobody acknowledges. */
        .credit =
            peer->granted > config->origin ? peer->granted : weft_messages_grant(engine, activity),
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
    activity->probe_at = now + weft_backoff(FIRST_INTERVAL, activity->probe_round++);
    weft_schedule(engine, activity, activity->probe_at);
}

static void probe_from(weft_engine *engine, weft_activity *activity, unsigned round, weft_time now)
{
    activity->probe_round = round;
    activity->widened_at = now;
    weft_hello_probe(engine, activity, now);
}

void weft_hello_start(weft_engine *engine, weft_activity *activity, weft_time now)
{
    if (activity->stalled_since)
        return;
    activity->stalled_since = now;
    probe_from(engine, activity, 0, now);
}

static bool has_unproven_spare(const weft_peer *peer)
{
    WEFT_EACH_PATH (path, peer)
        if (path->probe_time == WEFT_PROBE_ON_DEMAND && !path->proven)
            return true;
    return false;
}

void weft_hello_widen(weft_engine *engine, weft_activity *activity, bool large, weft_time now)
{
    bool first = large && !activity->wants_large;

    activity->wants_large |= large;
    if (first && has_unproven_spare(activity->peer))
        probe_from(engine, activity, 0, now);
    else if (now >= activity->widened_at + WIDEN_EVERY && !activity->probe_at)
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
        weft_health_ping_all(engine, activity);
    } else if (activity) {
        activity->wants_large = true;
        weft_hello_start(engine, activity, now);
    }
}

bool weft_engine_greeted(const weft_peer *peer)
{
    const weft_activity *activity = peer->activity;

    if (!peer->contacted || !activity)
        return peer->contacted || peer->state != WEFT_PEER_OPEN;
    /* With no memory for its paths' traffic, the engine is about to fail. */
    if (!activity->quick || activity->lanes[0].large->probe_time == WEFT_PROBE_ON_DEMAND ||
        activity->probe_round > PATIENT_ROUNDS)
        return true;
    WEFT_EACH_PATH (path, peer)
        if (path->probe_time == WEFT_PROBE_ON_DEMAND)
            return !activity->probe_at;
    return true;
}

static bool is_due(const weft_activity *activity, const weft_path *path, bool needed)
{
    if (activity->peer->contacted ? needed : activity->probe_round >= LIKELY_ROUNDS)
        return true;
    return path->probe_time == WEFT_PROBE_AT_ONCE || path->route != WEFT_WIRE_UNROUTED ||
           (path->probe_time == WEFT_PROBE_ON_DEMAND && activity->wants_large);
}

void weft_hello_probe(weft_engine *engine, weft_activity *activity, weft_time now)
{
    bool needed =
        activity->peer->contacted ? weft_is_alarmed(activity) : activity->stalled_since != 0;
    bool probed = false;

    activity->probe_at = 0;
    if (!needed && activity->probe_round >= SPARE_ROUNDS)
        return;
    engine->counters.searches += needed && activity->probe_round == LIKELY_ROUNDS;
    WEFT_EACH_PATH (path, activity->peer) {
        if (path->proven || !is_due(activity, path, needed))
            continue;
        send_hello(engine, activity, path);
        path->probes += path->probes < UINT8_MAX;
        probed = true;
    }
    if (probed || (needed && !activity->peer->contacted))
        plan_round(engine, activity, now);
}

void weft_hello_prove(weft_engine *engine, weft_activity *activity, weft_path *path)
{
    weft_peer *peer = activity->peer;

    path->proven = true;
    if (!peer->contacted) {
        peer->contacted = true;
        engine->contacted++;
        activity->stalled_since = 0;
        /* Rounds spent waiting for the peer to start say nothing about its other paths. */
        if (activity->probe_at) {
            activity->probe_round = 0;
            plan_round(engine, activity, activity->active_at);
        }
    }
    weft_lanes_choose(engine, activity);
    weft_make_ready(engine, activity);
}

static void learn(const weft_engine *engine, weft_path *path, const weft_address *from,
                  const weft_hello *hello)
{
    /* Where the hello came from is better than what the launcher said: it works. */
    path->address = *from;
    path->route = hello->route;
    path->remote_rail = hello->rail;
    if (hello->unlikely)
        path->probe_time = WEFT_PROBE_LAST;
    path->mtu.current = path->mtu.allowed =
        (uint16_t)weft_min(engine->config.carriers[path->carrier].max_packet, hello->max_packet);
    path->capacity = (uint16_t)weft_min(hello->capacity, UINT16_MAX);
}

bool weft_hello_receive(weft_engine *engine, unsigned carrier, const weft_address *from,
                        const weft_frames *frames, weft_time now)
{
    const weft_hello *hello = &frames->hello;

    if (!(frames->header.flags & WEFT_WIRE_CHECKED) ||
        hello->receiver_secret != engine->config.secret ||
        (hello->route & 0xff) >= WEFT_WIRE_PATHS_MAX || hello->max_packet < WEFT_PACKET_MIN)
        return false;
    weft_peer *peer = weft_engine_add_peer(engine, hello->name, hello->secret, hello->host);
    if (!peer || peer->secret != hello->secret || peer->state == WEFT_PEER_CLOSED ||
        peer->state == WEFT_PEER_SELF)
        return false;
    weft_path *path = weft_path_open(engine, peer, carrier, hello->carrier, from);
    weft_activity *activity = path ? weft_peer_wake(engine, peer, now) : NULL;
    if (!activity)
        return false;

    peer->checked = engine->config.checksum || hello->wants_checksums;
    if (!path->proven) {
        learn(engine, path, from, hello);
        weft_messages_on_credit(engine, activity, hello->credit);
        if (frames->header.route == weft_path_route(peer, path))
            weft_hello_prove(engine, activity, path);
    }
    if (hello->wants_answer)
        send_hello(engine, activity, path);
    if (!path->proven && !activity->probe_at) {
        activity->probe_round = 0;
        plan_round(engine, activity, now);
    }
    return true;
}
