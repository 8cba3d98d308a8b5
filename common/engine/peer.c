#include "common/engine/internal.h"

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
        .peer = peer, .active_at = now, .consumed = peer->received[WEFT_CONTENT_MESSAGES]};
    for (int stream = 0; stream < WEFT_STREAMS; stream++) {
        weft_outbox_init(&activity->outboxes[stream], peer->sent[stream]);
        weft_inbox_init(&activity->inboxes[stream], peer, peer->received[stream]);
    }
    weft_link *links[] = {&activity->ready,       &activity->waiting, &activity->leaving,
                          &activity->gets,        &activity->chunks,  &activity->pulling,
                          &activity->queued_puts, &activity->puts,    &activity->serving,
                          &activity->served};
    for (size_t i = 0; i < WEFT_COUNT_OF(links); i++)
        weft_list_init(links[i]);
    peer->activity = activity;
    weft_lanes_choose(engine, activity);
    weft_schedule(engine, activity, now + WEFT_IDLE_AFTER);
    return activity;
}

bool weft_peer_settled(const weft_activity *activity)
{
    WEFT_EACH_PATH (path, activity->peer)
        if (path->traffic && ((!weft_flight_empty(&path->traffic->flight) && !path->down) ||
                              weft_acks_pending(&path->traffic->acks)))
            return false;
    for (int stream = 0; stream < WEFT_STREAMS; stream++)
        if (!weft_outbox_empty(&activity->outboxes[stream]) ||
            weft_inbox_waiting(&activity->inboxes[stream]))
            return false;
    if (activity->peer->state != WEFT_PEER_OPEN)
        return activity->peer->state == WEFT_PEER_CLOSED;
    return activity->consumed == activity->inboxes[WEFT_CONTENT_MESSAGES].received &&
           !activity->probe_at && !activity->credit_urgent && weft_list_empty(&activity->waiting) &&
           weft_list_empty(&activity->gets) && weft_list_empty(&activity->chunks) &&
           weft_list_empty(&activity->puts) && weft_list_empty(&activity->serving);
}

/* Forgets everything but what is needed to go on acknowledging. */
static void abandon(weft_engine *engine, weft_activity *activity, weft_status status)
{
    weft_status failure = status == WEFT_OK ? WEFT_ERR_CLOSED : status;

    weft_messages_abandon(engine, activity, status);
    weft_gets_abandon(engine, activity, failure);
    weft_puts_abandon(engine, activity, failure);
    weft_sources_abandon(engine, activity);
    for (int stream = 0; stream < WEFT_STREAMS; stream++) {
        weft_outbox_clear(&activity->outboxes[stream], &engine->pool);
        weft_inbox_destroy(&activity->inboxes[stream], &engine->pool);
    }
    WEFT_EACH_PATH (path, activity->peer) {
        if (path->traffic) {
            weft_flight_destroy(&path->traffic->flight, &engine->pool);
            path->traffic->loss_at = path->traffic->full_since = path->traffic->search.round_at = 0;
            path->traffic->ping_due = false;
        }
    }
    activity->stalled_since = 0;
    activity->probe_at = 0;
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
    WEFT_EACH_PATH (path, peer)
        weft_path_sleep(engine, peer, path);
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
    if (peer->state == WEFT_PEER_OPEN)
        engine->config.fail(engine->config.context, peer, status);
    weft_peer_close(engine, peer, status);
}
