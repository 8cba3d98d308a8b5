#include "common/engine/retransmit.h"

#include "common/engine/state.h"

void weft_retransmit_requeue(weft_engine *engine, weft_activity *activity, weft_traffic *traffic,
                             const weft_sent *sent)
{
    weft_range range = {sent->offset, sent->offset + sent->length};

    if (sent->content == WEFT_CONTENT_DATA)
        weft_sources_settle(engine, activity, sent->source, range);
    else if (sent->content != WEFT_CONTENT_NONE)
        weft_ranges_add(&activity->outboxes[sent->content].backlog.lost, &engine->pool, range.start,
                        range.end);
    if (sent->is_striped)
        traffic->lane.striped -= sent->length;
    if (sent->has_credit)
        activity->credit.due = activity->credit.urgent = true;
    if (sent->has_close)
        activity->sender.close_sent = false;
}

void weft_retransmit_on_probe(weft_engine *engine, weft_activity *activity, weft_path *path,
                              uint16_t size, bool passed, weft_time now)
{
    weft_traffic *traffic = path->traffic;

    if (!weft_pmtu_on_probe(&traffic->pmtu_search, &path->mtu, size, passed, now))
        return;
    /* The losses that led here were not of congestion. */
    weft_congestion_init(&traffic->congestion, traffic->congestion.ceiling, 0, now);
    engine->counters.mtu_drops++;
    WEFT_TRACE(mtu, engine, activity->peer, path, now);
    weft_notify(engine, activity->peer,
                (weft_notice){.kind = WEFT_NOTICE_MTU,
                              .device_id = path->device_id,
                              .mtu = path->mtu.current});
}

void weft_retransmit_oldest(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now)
{
    weft_flight *flight = &path->traffic->flight;

    WEFT_TRACE(packet_lost, engine, activity->peer, path, now);
    const weft_sent *sent = weft_flight_settle(flight, flight->first);
    if (sent->content == WEFT_CONTENT_DATA)
        engine->counters.resends += weft_sources_on_loss(engine, sent->source);
    else
        engine->counters.resends += sent->content != WEFT_CONTENT_NONE;
    if (sent->is_probe)
        weft_retransmit_on_probe(engine, activity, path, sent->size, false, now);
    weft_retransmit_requeue(engine, activity, path->traffic, sent);
    weft_make_ready(engine, activity);
}

void weft_retransmit_all(weft_engine *engine, weft_activity *activity, weft_path *path,
                         weft_time now)
{
    weft_traffic *traffic = path->traffic;

    while (!weft_flight_empty(&traffic->flight))
        weft_retransmit_oldest(engine, activity, path, now);
    weft_loss_forget(&traffic->loss);
    weft_liveness_forget(&traffic->liveness);
    weft_move_path(engine, activity->peer, path, WEFT_PATH_CLEARED, now);
    traffic->full_since = 0;
    weft_make_ready(engine, activity);
}

bool weft_retransmit_has_content(const weft_activity *activity)
{
    return !weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_MESSAGES]) ||
           !weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_CONTROL]) ||
           !weft_list_empty(&activity->sources.serving) ||
           !weft_list_empty(&activity->sources.served);
}

bool weft_retransmit_is_idle(const weft_activity *activity)
{
    WEFT_EACH_PATH (path, activity->peer)
        if (path->traffic && path->state != WEFT_PATH_DOWN &&
            !weft_flight_empty(&path->traffic->flight))
            return false;
    return !weft_retransmit_has_content(activity);
}
