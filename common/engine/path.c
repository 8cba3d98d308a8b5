/* path.c: a peer's paths, and the state that each has while the peer is active. */
#include <stdlib.h>

#include "common/engine/internal.h"

weft_path *weft_path_open(weft_engine *engine, weft_peer *peer, unsigned carrier,
                          unsigned remote_carrier, const weft_address *address)
{
    weft_path **end = &peer->paths;
    unsigned count = 0;

    for (; *end; end = &(*end)->next, count++)
        if ((*end)->carrier == carrier && (*end)->remote_carrier == remote_carrier)
            return *end;
    if (count == WEFT_WIRE_PATHS_MAX)
        return NULL;
    *end = malloc(sizeof **end);
    if (!*end) {
        engine->pool.exhausted = true;
        return NULL;
    }
    **end = (weft_path){.next_number = (uint32_t)engine->config.origin,
                        .address = *address,
                        .route = WEFT_WIRE_UNROUTED,
                        .id = (uint8_t)count,
                        .carrier = (uint8_t)carrier,
                        .remote_carrier = (uint8_t)remote_carrier};
    return *end;
}

weft_path *weft_path_with_id(const weft_peer *peer, unsigned id)
{
    WEFT_EACH_PATH (path, peer)
        if (path->id == id)
            return path;
    return NULL;
}

bool weft_path_wake(weft_engine *engine, weft_peer *peer, weft_path *path)
{
    if (path->traffic)
        return true;

    weft_traffic *traffic = weft_pool_get(&engine->pool, sizeof *traffic);
    if (!traffic)
        return false;
    weft_time now = peer->activity->active_at;
    *traffic = (weft_traffic){
        .changed_at = now, .fresh_from = path->next_number, .forgotten = 2 * path->forgotten};
    weft_rate_init(&traffic->rate, path->megabits);
    weft_mtu_init(&traffic->search, &path->mtu, now);
    weft_flight_init(&traffic->flight, path->next_number);
    weft_acks_init(&traffic->acks);
    traffic->lossless = engine->config.carriers[path->carrier].lossless;
    if (traffic->lossless)
        traffic->acks.delay = WEFT_LAZY_ACK_DELAY;
    /* Acknowledgements, credit and pings ignore the window, but take envelopes too. */
    uint32_t ceiling = path->capacity - path->capacity / 16;
    weft_congestion_init(&traffic->congestion, ceiling,
                         traffic->lossless ? ceiling
                                           : *weft_host_window(peer->host, path->carrier));
    path->traffic = traffic;
    if (path->down)
        weft_schedule(engine, peer->activity, now);
    return true;
}

void weft_path_share_window(const weft_peer *peer, const weft_path *path)
{
    if (!path->traffic->lossless && !path->down)
        *weft_host_window(peer->host, path->carrier) =
            (uint16_t)weft_min(path->traffic->congestion.window, UINT16_MAX);
}

void weft_path_sleep(weft_engine *engine, weft_peer *peer, weft_path *path)
{
    weft_traffic *traffic = path->traffic;

    if (!traffic)
        return;
    if (traffic->acked_end > 0)
        weft_path_share_window(peer, path);
    path->next_number = (uint32_t)traffic->flight.next;
    path->forgotten = (traffic->forgotten + 1U) / 2;
    path->megabits = (uint16_t)weft_min(weft_rate_megabits(&traffic->rate), UINT16_MAX);
    weft_flight_destroy(&traffic->flight, &engine->pool);
    weft_acks_destroy(&traffic->acks, &engine->pool);
    weft_pool_put(&engine->pool, traffic, sizeof *traffic);
    path->traffic = NULL;
}

weft_path *weft_path_at(const weft_engine *engine, unsigned carrier, const weft_address *address,
                        weft_activity **activity)
{
    for (uint32_t i = 1; i <= engine->timers.count; i++) {
        *activity = WEFT_CONTAINER(engine->timers.heap[i], weft_activity, timer);
        WEFT_EACH_PATH (path, (*activity)->peer)
            if (path->carrier == carrier && path->traffic &&
                memcmp(&path->address, address, sizeof *address) == 0)
                return path;
    }
    return NULL;
}

const weft_peer *weft_engine_peer_at(const weft_engine *engine, unsigned carrier,
                                     const weft_address *address)
{
    weft_activity *activity;
    return weft_path_at(engine, carrier, address, &activity) ? activity->peer : NULL;
}
