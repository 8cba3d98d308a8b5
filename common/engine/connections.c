#include "common/engine/connections.h"

#include "common/engine/state.h"
#include "common/engine/trace.h"

static void reconnect(const weft_engine *engine, const weft_path *path, bool reset)
{
    engine->config.reconnect(engine->config.context, path->device_id, &path->address, reset);
}

static void send_probe(const weft_engine *engine, const weft_path *path)
{
    weft_plateau_search *search = &path->traffic->plateau_search;

    search->probing = engine->config.probe(engine->config.context, path->device_id, &path->address,
                                           search->trying);
}

bool weft_connections_probe(weft_engine *engine, weft_path *path)
{
    weft_plateau_search *search = &path->traffic->plateau_search;

    if (!search->probing && engine->config.devices[path->device_id].can_probe) {
        weft_plateau_begin(search);
        send_probe(engine, path);
    }
    return search->probing;
}

void weft_connections_on_silence(weft_engine *engine, weft_path *path, weft_time now)
{
    if (!engine->config.devices[path->device_id].can_probe &&
        weft_liveness_take_reset(&path->traffic->liveness, now))
        reconnect(engine, path, true);
}

void weft_connections_on_timer(weft_engine *engine, weft_path *path, weft_time now)
{
    if (!weft_plateau_take_raise(&path->traffic->plateau_search, now))
        return;
    /* Without probes, the only test of the full size is the next connection. */
    if (!engine->config.devices[path->device_id].can_probe)
        path->connection_mtu = 0;
    weft_connections_probe(engine, path);
}

static void lower_mtu(weft_engine *engine, weft_peer *peer, weft_path *path, uint16_t mtu,
                      weft_time now)
{
    path->connection_mtu = mtu;
    weft_plateau_init(&path->traffic->plateau_search, now);
    engine->counters.mtu_drops++;
    WEFT_TRACE(mtu, engine, peer, path, now);
    reconnect(engine, path, true);
    weft_notify(engine, peer,
                (weft_notice){.kind = WEFT_NOTICE_MTU, .device_id = path->device_id, .mtu = mtu});
}

static void on_too_big(weft_engine *engine, weft_peer *peer, weft_path *path, unsigned mtu,
                       weft_time now)
{
    uint16_t lower = weft_plateau_below(
        engine->config.devices[path->device_id].plateaus,
        weft_plateau_is_lower(path->connection_mtu, mtu) ? path->connection_mtu : mtu);

    if (lower)
        lower_mtu(engine, peer, path, lower, now);
}

static void on_probe(weft_engine *engine, weft_peer *peer, weft_path *path, const weft_event *event,
                     weft_time now)
{
    weft_plateau_search *search = &path->traffic->plateau_search;
    weft_plateau_step step = weft_plateau_on_probe(
        search, engine->config.devices[path->device_id].plateaus, path->connection_mtu, event);
    bool changed = step == WEFT_PLATEAU_FOUND && search->trying != path->connection_mtu;

    if (step == WEFT_PLATEAU_PROBE) {
        send_probe(engine, path);
    } else if (changed && weft_plateau_is_lower(search->trying, path->connection_mtu)) {
        lower_mtu(engine, peer, path, search->trying, now);
    } else if (changed) {
        path->connection_mtu = search->trying;
        WEFT_TRACE(mtu, engine, peer, path, now);
        reconnect(engine, path, weft_liveness_is_stuck(event));
    } else if (weft_liveness_is_stuck(event)) {
        reconnect(engine, path, true);
    }
}

static void on_stall(weft_engine *engine, weft_path *path, const weft_event *event, weft_time now)
{
    if (path->traffic && (!weft_liveness_on_stall(&path->traffic->liveness, event, now) ||
                          weft_connections_probe(engine, path)))
        return;
    /* No probe is out. Either the connection holds only hellos, which are repeated anyway, or it
     * has to give up its descriptor for there to be another. */
    if (weft_liveness_is_stuck(event))
        reconnect(engine, path, true);
}

static void on_reset(weft_engine *engine, weft_activity *activity, weft_path *path, bool by_callee)
{
    weft_traffic *traffic = path->traffic;

    /* A peer that cannot call us cannot probe either, so it resets a connection that is stuck. */
    if (by_callee)
        weft_connections_probe(engine, path);
    /* A ping shows what was lost. If it breaks the connection too, the next waits for its timer. */
    if (path->state == WEFT_PATH_DOWN || traffic->liveness.reset_seen ||
        weft_flight_empty(&traffic->flight))
        return;
    traffic->liveness.ping_due = traffic->liveness.reset_seen = true;
    weft_make_ready(engine, activity);
}

void weft_connections_on_event(weft_engine *engine, weft_peer *peer, weft_path *path,
                               const weft_event *event, weft_time now)
{
    if (event->kind == WEFT_EVENT_STALLED)
        on_stall(engine, path, event, now);
    else if (!peer->activity || !path->traffic)
        return;
    else if (event->kind == WEFT_EVENT_RESET)
        on_reset(engine, peer->activity, path, event->by_callee);
    else if (event->kind == WEFT_EVENT_TOO_BIG)
        on_too_big(engine, peer, path, event->mtu, now);
    else if (path->traffic->plateau_search.probing)
        on_probe(engine, peer, path, event, now);
}
