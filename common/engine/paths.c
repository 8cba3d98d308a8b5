#include "common/engine/paths.h"

#include "common/engine/state.h"

weft_path *weft_paths_open(weft_engine *engine, weft_peer *peer, unsigned device_id,
                           unsigned remote_device, const weft_address *address)
{
    weft_path **end = &peer->paths;
    unsigned count = 0;

    for (; *end; end = &(*end)->next) {
        if ((*end)->device_id == device_id && (*end)->remote_device == remote_device)
            return *end;
        count += !weft_path_flow(*end);
    }
    if (count == WEFT_PATHS_MAX)
        return NULL;
    *end = weft_directory_new_path(&engine->directory);
    if (!*end) {
        engine->pool.exhausted = true;
        return NULL;
    }
    **end = (weft_path){.next_number = (uint32_t)engine->config.origin,
                        .address = *address,
                        .route = WEFT_WIRE_UNROUTED,
                        .id = (uint8_t)count,
                        .device_id = (uint8_t)device_id,
                        .remote_device = (uint8_t)remote_device};
    return *end;
}

weft_path *weft_paths_with_id(const weft_peer *peer, unsigned id, unsigned flow)
{
    WEFT_EACH_PATH (path, peer)
        if (path->id == id && weft_path_flow(path) == flow)
            return path;
    return NULL;
}

/* It is only a first guess, so where devices are many some share a place. */
static uint16_t *host_window(weft_host *host, unsigned device_id)
{
    return &host->windows[device_id % WEFT_COUNT_OF(host->windows)];
}

bool weft_paths_wake(weft_engine *engine, weft_peer *peer, weft_path *path)
{
    if (path->traffic)
        return true;

    weft_traffic *traffic = weft_pool_get(&engine->pool, sizeof *traffic);
    if (!traffic)
        return false;
    weft_time now = peer->activity->active_at;
    *traffic = (weft_traffic){.liveness = {.changed_at = now, .fresh_from = path->next_number},
                              .lane.forgotten = 2 * path->forgotten};
    traffic->token = weft_wire_token(peer->secret, path->remote_device);
    weft_rate_init(&traffic->lane.rate, path->megabits);
    weft_pmtu_init(&traffic->pmtu_search, &path->mtu, now);
    path->raise_period = weft_plateau_on_wake(&traffic->plateau_search, path->raise_period, now);
    weft_flight_init(&traffic->flight, path->next_number);
    weft_acks_init(&traffic->acks);
    traffic->lossless = engine->config.devices[path->device_id].lossless;
    if (traffic->lossless)
        traffic->acks.delay = WEFT_LAZY_ACK_DELAY;
    uint32_t ceiling = weft_paths_ceiling(path);
    weft_congestion_init(&traffic->congestion, ceiling,
                         traffic->lossless ? ceiling : *host_window(peer->host, path->device_id),
                         now);
    path->traffic = traffic;
    if (path->state == WEFT_PATH_DOWN || path->connection_mtu)
        weft_schedule(engine, peer->activity, now);
    return true;
}

void weft_paths_share_window(const weft_peer *peer, const weft_path *path)
{
    if (!path->traffic->lossless && path->state != WEFT_PATH_DOWN)
        *host_window(peer->host, path->device_id) =
            (uint16_t)weft_min(path->traffic->congestion.cwnd, UINT16_MAX);
}

void weft_paths_sleep(weft_engine *engine, weft_peer *peer, weft_path *path)
{
    weft_traffic *traffic = path->traffic;

    if (!traffic)
        return;
    weft_move_path(engine, peer, path, WEFT_PATH_CLEARED, engine->advanced_at);
    weft_congestion_validate(&traffic->congestion, engine->advanced_at);
    if (traffic->loss.acked_end > 0)
        weft_paths_share_window(peer, path);
    path->next_number = (uint32_t)traffic->flight.next;
    path->forgotten = (traffic->lane.forgotten + 1U) / 2;
    path->megabits = (uint16_t)weft_min(weft_meter_megabits(&traffic->lane.rate), UINT16_MAX);
    weft_flight_destroy(&traffic->flight, &engine->pool);
    weft_acks_destroy(&traffic->acks, &engine->pool);
    weft_pool_put(&engine->pool, traffic, sizeof *traffic);
    path->traffic = NULL;
}

void weft_engine_redirect(weft_engine *engine, unsigned device_id, const weft_address *was,
                          const weft_address *now)
{
    for (uint32_t i = 0; i < engine->directory.count; i++)
        WEFT_EACH_PATH (path, engine->directory.peers[i])
            if (path->device_id == device_id && memcmp(&path->address, was, sizeof *was) == 0)
                path->address = *now;
}

weft_liveness_view weft_paths_view(const weft_activity *activity, const weft_path *path)
{
    const weft_traffic *traffic = path->traffic;
    const weft_flight *flight = &traffic->flight;

    return (weft_liveness_view){
        .rtt = &path->rtt,
        .waiting_since = weft_flight_empty(flight) ? traffic->full_since
                                                   : weft_flight_at(flight, flight->first)->sent_at,
        .peer_answered_at = activity->silence.answered_at,
        .least_wait = activity->silence.least_wait,
        .bytes_received = path->bytes_received,
        .down = path->state == WEFT_PATH_DOWN,
        .lossless = traffic->lossless,
        .congested = weft_congestion_is_recent(&traffic->congestion, activity->active_at),
        .other_rails = activity->lanes.count > 1};
}

weft_time weft_paths_probe_deadline(const weft_activity *activity, const weft_path *path)
{
    weft_liveness_view view = weft_paths_view(activity, path);
    const weft_flow *flow = &path->traffic->flow;

    if (view.down && (activity->peer->state == WEFT_PEER_CLOSED ||
                      (flow->number && flow->duty == WEFT_FLOW_GUEST)))
        return WEFT_NEVER;
    return weft_liveness_deadline(&path->traffic->liveness, &view);
}

bool weft_paths_share_rails(const weft_engine *engine, const weft_path *a, const weft_path *b)
{
    const weft_device_attr *devices = engine->config.devices;
    return devices[a->device_id].rail == devices[b->device_id].rail &&
           a->remote_rail == b->remote_rail;
}

bool weft_paths_reaches(const weft_engine *engine, const weft_path *path)
{
    return engine->config.reach(engine->config.context, path->device_id, &path->address);
}
