#include "common/engine/peer.h"

#include "common/engine/paths.h"
#include "common/engine/rma/stash.h"
#include "common/engine/state.h"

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
    peer->next_id = peer->offers_made = peer->offers_seen = (uint32_t)origin;
    for (int stream = 0; stream < WEFT_STREAMS; stream++)
        peer->sent[stream] = peer->received[stream] = origin;
    return peer;
}

void weft_engine_add_path(weft_engine *engine, weft_peer *peer, unsigned device_id,
                          unsigned remote_device, const weft_address *address, weft_probe_time when)
{
    weft_path *path = weft_paths_open(engine, peer, device_id, remote_device, address);

    if (path && path->route == WEFT_WIRE_UNROUTED)
        path->probe_time = when;
}

weft_activity *weft_peer_wake(weft_engine *engine, weft_peer *peer, weft_time now)
{
    weft_activity *activity = peer->activity;

    if (activity) {
        activity->active_at = now;
        return activity;
    }
    activity = weft_pool_get(&engine->pool, sizeof *activity);
    if (!activity)
        return NULL;
    *activity = (weft_activity){
        .peer = peer, .active_at = now, .credit.consumed = peer->received[WEFT_CONTENT_MESSAGES]};
    for (int stream = 0; stream < WEFT_STREAMS; stream++) {
        weft_outbox_init(&activity->outboxes[stream], peer->sent[stream]);
        weft_inbox_init(&activity->inboxes[stream], peer, peer->received[stream]);
    }
    weft_link *links[] = {
        &activity->ready,          &activity->sends.waiting,  &activity->sends.leaving,
        &activity->gets.requests,  &activity->gets.chunks,    &activity->gets.pulling,
        &activity->puts.queued,    &activity->puts.announced, &activity->sources.serving,
        &activity->sources.served, &activity->gets.resting,   &activity->gets.stashes,
        &activity->offers.made};
    for (size_t i = 0; i < WEFT_COUNT_OF(links); i++)
        weft_list_init(links[i]);
    /* A job that keeps pausing gets its trials too. */
    activity->trials.changes[WEFT_OTHER_BACKEND].waited = engine->untried;
    activity->trials.all_bytes = engine->delivered;
    engine->untried = 0;
    activity->gauge = weft_directory_find_gauge(&engine->directory, peer);
    peer->activity = activity;
    weft_lanes_choose(engine, activity);
    weft_schedule(engine, activity, now + WEFT_IDLE_AFTER);
    /* Its paths may not have woken, and callers count on a lane. */
    if (engine->pool.exhausted)
        weft_peer_sleep(engine, peer);
    return peer->activity;
}

bool weft_peer_settled(const weft_activity *activity)
{
    WEFT_EACH_PATH (path, activity->peer)
        if (path->traffic &&
            ((!weft_flight_empty(&path->traffic->flight) && path->state != WEFT_PATH_DOWN) ||
             weft_acks_pending(&path->traffic->acks)))
            return false;
    for (int stream = 0; stream < WEFT_STREAMS; stream++)
        if (!weft_outbox_empty(&activity->outboxes[stream]) ||
            weft_inbox_waiting(&activity->inboxes[stream]))
            return false;
    if (activity->peer->state != WEFT_PEER_OPEN)
        return activity->peer->state == WEFT_PEER_CLOSED;
    return activity->credit.consumed == activity->inboxes[WEFT_CONTENT_MESSAGES].received &&
           !activity->probing.due && !activity->credit.urgent &&
           weft_list_empty(&activity->sends.waiting) && weft_list_empty(&activity->gets.requests) &&
           weft_list_empty(&activity->gets.chunks) && weft_list_empty(&activity->puts.announced) &&
           weft_list_empty(&activity->sources.serving) &&
           weft_list_empty(&activity->gets.stashes) && activity->offers.count == 0;
}

/* Forgets everything but what is needed to go on acknowledging. */
static void abandon(weft_engine *engine, weft_activity *activity, weft_status status)
{
    weft_status failure = status == WEFT_OK ? WEFT_ERR_CLOSED : status;

    weft_messages_abandon(engine, activity, status);
    weft_gets_abandon(engine, activity, failure);
    weft_stash_abandon(engine, activity);
    weft_puts_abandon(engine, activity, failure);
    weft_offers_abandon(engine, activity);
    weft_sources_abandon(engine, activity);
    for (int stream = 0; stream < WEFT_STREAMS; stream++) {
        weft_outbox_clear(&activity->outboxes[stream], &engine->pool);
        weft_inbox_destroy(&activity->inboxes[stream], &engine->pool);
    }
    WEFT_EACH_PATH (path, activity->peer) {
        if (path->traffic) {
            weft_flight_destroy(&path->traffic->flight, &engine->pool);
            path->traffic->loss.loss_time = path->traffic->full_since =
                path->traffic->pmtu_search.round_at = 0;
            path->traffic->liveness.ping_due = false;
        }
    }
    activity->silence.since = 0;
    activity->probing.due = 0;
}

void weft_peer_sleep(weft_engine *engine, weft_peer *peer)
{
    weft_activity *activity = peer->activity;

    if (!activity)
        return;
    abandon(engine, activity, WEFT_ERR_CLOSED);
    for (int stream = 0; stream < WEFT_STREAMS; stream++) {
        peer->sent[stream] = activity->outboxes[stream].backlog.end;
        peer->received[stream] = activity->inboxes[stream].received;
    }
    engine->untried =
        weft_max(engine->untried, activity->trials.changes[WEFT_OTHER_BACKEND].waited);
    weft_flows_drop_all(engine, activity);
    WEFT_EACH_PATH (path, peer)
        weft_paths_sleep(engine, peer, path);
    weft_list_remove(&activity->ready);
    weft_timers_stop(&engine->timers, &activity->timer);
    weft_pool_put(&engine->pool, activity, sizeof *activity);
    peer->activity = NULL;
}

void weft_peer_close(weft_engine *engine, weft_peer *peer, weft_status status)
{
    engine->closing -= peer->state == WEFT_PEER_CLOSING;
    peer->state = WEFT_PEER_CLOSED;
    if (peer->activity)
        abandon(engine, peer->activity, status);
}

void weft_peer_fail(weft_engine *engine, weft_peer *peer, weft_status status)
{
    /* Once we are finalizing, nothing that a peer does is worth a word. */
    if (peer->state == WEFT_PEER_OPEN) {
        peer->lost = true;
        engine->config.fail(engine->config.context, peer, status);
    }
    weft_peer_close(engine, peer, status);
}

void weft_engine_lose(weft_engine *engine, weft_peer *peer)
{
    if (peer->state == WEFT_PEER_SELF)
        return;
    peer->lost = true;
    weft_peer_close(engine, peer, WEFT_ERR_UNREACHABLE);
}
