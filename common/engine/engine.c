#include "common/engine/internal.h"

#define POOL_SPARE (4 * WEFT_MIB)

/* A longer pause between two advances means that this process was stopped. */
#define ABSENCE (2 * WEFT_S)

void weft_engine_init(weft_engine *engine, const weft_engine_config *config)
{
    *engine = (weft_engine){.config = *config, .burst.round = 1};
    weft_list_init(&engine->ready);
    weft_list_init(&engine->messages);
    weft_list_init(&engine->completed);
    weft_list_init(&engine->pulling);
    weft_pool_init(&engine->pool, POOL_SPARE);
}

void weft_engine_destroy(weft_engine *engine)
{
    weft_message *message;

    for (uint32_t i = 0; i < engine->directory.count; i++)
        engine->directory.peers[i]->state = WEFT_PEER_CLOSED;
    for (uint32_t i = 0; i < engine->directory.count; i++)
        weft_peer_sleep(engine, engine->directory.peers[i]);
    while ((message = weft_engine_take_message(engine)))
        weft_engine_release(engine, message);
    weft_directory_destroy(&engine->directory);
    weft_timers_destroy(&engine->timers, &engine->pool);
    weft_regions_destroy(&engine->regions);
    weft_pool_destroy(&engine->pool);
}

weft_peer *weft_engine_add_peer(weft_engine *engine, uint64_t name, uint64_t secret,
                                const char *host)
{
    uint64_t origin = engine->config.origin;
    weft_peer *peer = weft_directory_find(&engine->directory, name);

    if (peer)
        return peer;
    peer = weft_directory_add(&engine->directory, name, host);
    if (!peer)
        return NULL;
    peer->secret = secret;
    peer->limit = peer->granted = origin;
    peer->next_id = (uint32_t)origin;
    for (int stream = 0; stream < WEFT_STREAMS; stream++)
        peer->sent[stream] = peer->received[stream] = origin;
    return peer;
}

void weft_engine_add_path(weft_engine *engine, weft_peer *peer, unsigned carrier,
                          unsigned remote_carrier, const weft_address *address,
                          weft_probe_time when)
{
    weft_path *path = weft_path_open(engine, peer, carrier, remote_carrier, address);

    if (path && path->route == WEFT_WIRE_UNROUTED)
        path->probe_time = when;
}

static void start_transfer(weft_engine *engine, weft_peer *peer, weft_request *request,
                           unsigned access, weft_time now)
{
    bool closed = peer->state == WEFT_PEER_CLOSED;
    weft_activity *activity = NULL;

    request->complete = request->on_behalf = false;
    request->is_atomic = access == WEFT_ACCESS_ATOMIC;
    if (closed || request->span.length == 0)
        weft_request_complete(engine, request, closed ? WEFT_ERR_CLOSED : WEFT_OK);
    else if (request->span.length > UINT64_MAX - request->span.offset)
        weft_request_complete(engine, request, WEFT_ERR_ACCESS); /* later chunks would wrap to 0 */
    else if (peer->state == WEFT_PEER_SELF)
        weft_self_transfer(engine, request, access);
    else if (!(activity = weft_peer_wake(engine, peer, now)))
        weft_request_complete(engine, request, WEFT_ERR_NO_MEMORY);
    if (!activity)
        return;
    (access == WEFT_ACCESS_READ ? weft_gets_start : weft_puts_start)(engine, activity, request);
    weft_transmit(engine, activity, now);
}

void weft_engine_get(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now)
{
    engine->counters.gets++;
    start_transfer(engine, peer, request, WEFT_ACCESS_READ, now);
}

void weft_engine_put(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now)
{
    engine->counters.puts++;
    start_transfer(engine, peer, request, WEFT_ACCESS_WRITE, now);
}

void weft_engine_atomic(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now)
{
    engine->counters.atomics++;
    start_transfer(engine, peer, request, WEFT_ACCESS_ATOMIC, now);
}

/* One turn for each activity that is ready now. Those that want another go to the back. */
static void transmit_ready(weft_engine *engine, weft_time now)
{
    const weft_link *last = engine->ready.previous;
    const weft_link *link = &engine->ready;

    while (link != last) {
        link = engine->ready.next;
        weft_transmit(engine, WEFT_CONTAINER(link, weft_activity, ready), now);
    }
}

void weft_engine_advance(weft_engine *engine, weft_time now)
{
    weft_timer *timer;

    if (now - engine->advanced_at > ABSENCE)
        engine->awake_since = now;
    engine->advanced_at = now;
    engine->burst.round++;
    while ((timer = weft_timers_pop(&engine->timers, now)))
        weft_deadlines_run(engine, WEFT_CONTAINER(timer, weft_activity, timer), now);
    transmit_ready(engine, now);

    /* A failed allocation may have lost track of data, so there is no going on. */
    if (engine->pool.exhausted && !engine->failed) {
        engine->failed = true;
        engine->config.fail(engine->config.context, NULL, WEFT_ERR_NO_MEMORY);
    }
}

weft_request *weft_engine_take_completed(weft_engine *engine)
{
    return weft_request_of(weft_list_pop(&engine->completed));
}

void weft_engine_close(weft_engine *engine, weft_time now)
{
    for (uint32_t i = 0; i < engine->directory.count; i++) {
        weft_peer *peer = engine->directory.peers[i];
        if (peer->state != WEFT_PEER_OPEN)
            continue;
        if (!peer->contacted || !weft_peer_wake(engine, peer, now)) {
            weft_peer_close(engine, peer, WEFT_ERR_CLOSED);
            continue;
        }
        peer->state = WEFT_PEER_CLOSING;
        engine->closing++;
        weft_make_ready(engine, peer->activity);
    }
}
