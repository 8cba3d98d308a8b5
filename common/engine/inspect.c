/* inspect.c: what the engine's owner may know of its state. */
#include "common/engine/state.h"

weft_counters *weft_engine_counters(weft_engine *engine)
{
    return &engine->counters;
}

weft_regions *weft_engine_regions(weft_engine *engine)
{
    return &engine->regions;
}

weft_engine_info weft_engine_describe(const weft_engine *engine)
{
    return (weft_engine_info){.config = &engine->config,
                              .peers = engine->directory.count,
                              .contacted = engine->contacted,
                              .closing = engine->closing,
                              .has_completed = !weft_list_empty(&engine->completed),
                              .out_of_memory = engine->pool.exhausted};
}

weft_time weft_engine_deadline(const weft_engine *engine)
{
    return weft_list_empty(&engine->ready) ? weft_timers_next(&engine->timers) : 0;
}

const weft_message *weft_engine_peek_message(const weft_engine *engine)
{
    return weft_list_empty(&engine->messages)
               ? NULL
               : WEFT_CONTAINER(engine->messages.next, weft_message, link);
}

weft_peer *weft_engine_peer(const weft_engine *engine, uint32_t index)
{
    return engine->directory.peers[index];
}

weft_peer *weft_engine_find_peer(const weft_engine *engine, uint64_t name)
{
    return weft_directory_find(&engine->directory, name);
}

bool weft_engine_has_used(const weft_engine *engine, const weft_peer *peer)
{
    const weft_activity *activity = peer->activity;
    for (int stream = 0; stream < WEFT_STREAMS; stream++) {
        uint64_t sent = activity ? activity->outboxes[stream].backlog.end : peer->sent[stream];
        uint64_t received = activity ? activity->inboxes[stream].received : peer->received[stream];
        if (weft_max(sent, received) > engine->config.origin)
            return true;
    }
    return false;
}

weft_peer_info weft_peer_describe(const weft_peer *peer)
{
    const weft_activity *activity = peer->state == WEFT_PEER_OPEN ? peer->activity : NULL;

    return (weft_peer_info){.name = peer->name,
                            .host = peer->host->name,
                            .index = peer->index,
                            .state = peer->state,
                            .contacted = peer->contacted,
                            .lost = peer->lost,
                            .active = activity != NULL,
                            .awaited = activity && activity->silence.since,
                            .silent = activity && weft_is_alarmed(activity),
                            .unacknowledged = activity && !weft_is_drained(activity),
                            .answered_at = activity ? activity->silence.answered_at : 0};
}

bool weft_engine_describe_link(const weft_engine *engine, const weft_peer *peer,
                               weft_link_info *info)
{
    const weft_gauge *gauge = weft_directory_find_gauge(&engine->directory, peer);

    if (!gauge || gauge->first != peer)
        return false;
    *info = gauge->info;
    return true;
}

static unsigned roles_of(const weft_activity *activity, const weft_path *path)
{
    const weft_path *quick = activity->lanes.quick;
    unsigned roles = quick && path->id == quick->id ? WEFT_ROLE_TINY : 0;

    WEFT_EACH_LANE (lane, activity)
        roles |= (path->id == lane->small->id ? WEFT_ROLE_SMALL : 0) |
                 (path->id == lane->large->id ? WEFT_ROLE_LARGE : 0);
    return roles;
}

bool weft_peer_next_path(const weft_peer *peer, weft_path_info *info)
{
    const weft_path *path = info->cursor ? info->cursor->next : peer->paths;

    while (path && weft_path_flow(path))
        path = path->next;
    if (!path)
        return false;
    *info = (weft_path_info){.cursor = path,
                             .address = &path->address,
                             .id = path->id,
                             .device_id = path->device_id,
                             .state = path->state,
                             .probe_time = path->probe_time,
                             .roles = peer->activity ? roles_of(peer->activity, path) : 0,
                             .probes = path->probes,
                             .pto_count = path->traffic ? path->traffic->liveness.pto_count : 0,
                             .mtu = path->mtu.current,
                             .mtu_allowed = path->mtu.allowed,
                             .smoothed_rtt = path->rtt.smoothed,
                             .bytes_sent = path->bytes_sent,
                             .bytes_received = path->bytes_received};
    for (weft_path *flow = weft_flows_from(path->next); flow; flow = weft_flows_from(flow->next)) {
        info->bytes_sent += flow->id == path->id ? flow->bytes_sent : 0;
        info->bytes_received += flow->id == path->id ? flow->bytes_received : 0;
    }
    return true;
}
