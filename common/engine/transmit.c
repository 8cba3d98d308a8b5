/* transmit.c: what to send to a peer next, and on which path. */
#include "common/engine/batch.h"

/* Batches in one turn. Then other peers, and arriving packets, have theirs. */
#define TURN 2

#define SILENT_AFTER WEFT_S

/* What fits one packet takes the path with the least delay, and the rest takes `bulk`. False if the
 * chosen one has no room. */
static bool aim(weft_batch *batch, const weft_backlog *backlog, weft_content content, bool more,
                weft_path *bulk)
{
    const weft_activity *activity = batch->activity;
    bool fits =
        !more && weft_backlog_fits(backlog, weft_batch_room(batch, activity->quick, content));

    weft_batch_aim(batch, fits ? activity->quick : bulk);
    return weft_batch_open(batch);
}

static bool send_stream(weft_engine *engine, weft_activity *activity, weft_content content,
                        weft_time now)
{
    weft_outbox *outbox = &activity->outboxes[content];
    weft_batch batch;

    weft_batch_begin(&batch, engine, activity, false, now);
    if (!aim(&batch, &outbox->backlog, content, false, activity->bulk))
        return false;
    do {
        weft_range range = weft_backlog_next(&outbox->backlog);
        weft_slice payload = weft_outbox_view(outbox, range.start, range.end - range.start);
        size_t framed = weft_batch_add(&batch, content, NULL, range.start, payload);
        weft_backlog_advance(&outbox->backlog, range.start + framed);
    } while (!weft_backlog_empty(&outbox->backlog) && weft_batch_open(&batch));
    return weft_batch_send(&batch);
}

static bool reaches(const weft_engine *engine, const weft_path *path)
{
    return engine->config.reach(engine->config.context, path->carrier, &path->address);
}

/* A path that is better for large transfers is opened by the first of them. Until it is there, and
 * whenever its backend has no connection to spare, they go with the rest. */
static weft_path *path_for(weft_engine *engine, weft_activity *activity, const weft_source *source,
                           weft_time now)
{
    weft_path *large = activity->large;

    if (source->whole < engine->config.large_threshold)
        return activity->bulk;
    if (large == activity->bulk) {
        weft_hello_demand(engine, activity, now);
        return large;
    }
    return reaches(engine, large) ? large : activity->bulk;
}

static bool send_data(weft_engine *engine, weft_activity *activity, weft_time now)
{
    const uint8_t *memory = NULL;
    weft_source *source = weft_sources_next(engine, activity, &memory);
    weft_batch batch;

    if (!source)
        return false;
    weft_path *bulk = path_for(engine, activity, source, now);
    weft_batch_begin(&batch, engine, activity, false, now);
    if (!aim(&batch, &source->backlog, WEFT_CONTENT_DATA, source->link.next != &activity->serving,
             bulk))
        return false;
    do {
        weft_range range = weft_backlog_next(&source->backlog);
        size_t framed = weft_batch_add(&batch, WEFT_CONTENT_DATA, source, range.start,
                                       (weft_slice){memory + range.start, range.end - range.start});
        weft_backlog_advance(&source->backlog, range.start + framed);
        if (weft_backlog_empty(&source->backlog))
            source = weft_sources_next(engine, activity, &memory);
    } while (source && weft_batch_open(&batch));
    return weft_batch_send(&batch);
}

static bool has_backlog(const weft_activity *activity, weft_content content)
{
    return content == WEFT_CONTENT_DATA ? !weft_list_empty(&activity->serving)
                                        : !weft_backlog_empty(&activity->outboxes[content].backlog);
}

/* Sends one batch of each kind that has some. Returns whether any left. A kind that finds the
 * window used up by the others goes first the next time, so that no flood starves it. */
static bool send_content(weft_engine *engine, weft_activity *activity, weft_time now)
{
    static const weft_content order[] = {WEFT_CONTENT_CONTROL, WEFT_CONTENT_MESSAGES,
                                         WEFT_CONTENT_DATA};
    const unsigned kinds = WEFT_COUNT_OF(order);
    unsigned passed_over = kinds;
    bool sent = false;

    weft_messages_admit(engine, activity);
    for (unsigned i = 0; i < kinds; i++) {
        unsigned place = (activity->first_kind + i) % kinds;
        weft_content content = order[place];
        if (!has_backlog(activity, content))
            continue;
        if (content == WEFT_CONTENT_DATA ? send_data(engine, activity, now)
                                         : send_stream(engine, activity, content, now))
            sent = true;
        else if (sent && passed_over == kinds)
            passed_over = place;
    }
    if (sent)
        activity->first_kind = (uint8_t)(passed_over % kinds);
    weft_messages_on_sent(engine, activity);
    return sent;
}

static bool has_content(const weft_activity *activity)
{
    return !weft_list_empty(&activity->waiting) || has_backlog(activity, WEFT_CONTENT_MESSAGES) ||
           has_backlog(activity, WEFT_CONTENT_CONTROL) || has_backlog(activity, WEFT_CONTENT_DATA);
}

static bool close_is_due(const weft_activity *activity)
{
    return activity->peer->state == WEFT_PEER_CLOSING && !activity->close_sent &&
           weft_list_empty(&activity->waiting) &&
           weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_MESSAGES]) &&
           weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_CONTROL]);
}

/* Whether a ping would wait for a connection that the path's data can do without. */
static bool is_stranded(const weft_engine *engine, const weft_activity *activity,
                        const weft_path *path)
{
    return path->traffic->ping_due && path->traffic->lossless && path != activity->quick &&
           path != activity->bulk && !reaches(engine, path);
}

/* Whether the path for large transfers has long taken nothing, while the peer is heard on others: a
 * firewall may have forgotten the connection. */
static bool is_silent(const weft_activity *activity, weft_time now)
{
    const weft_path *path = activity->large;
    const weft_flight *flight = &path->traffic->flight;

    if (path == activity->bulk || path == activity->quick || weft_flight_empty(flight))
        return false;
    weft_time sent_at = weft_flight_at(flight, flight->first)->sent_at;
    return now > sent_at + SILENT_AFTER && activity->active_at > sent_at + SILENT_AFTER / 2;
}

/* The path has to be proven again before it is trusted. */
static void demote_large(weft_engine *engine, weft_activity *activity)
{
    weft_recovery_write_off(engine, activity, activity->large);
    activity->large->proven = false;
    weft_path_choose(engine, activity);
}

/* Sends what cannot wait for payload to ride on. */
static void send_bare(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    weft_traffic *traffic = path->traffic;
    bool quick = path == activity->quick;
    bool ping = traffic->ping_due;
    bool close = quick && close_is_due(activity);
    weft_batch batch;

    if (!ping && !close && !(quick && activity->credit_urgent) && now < traffic->acks.due)
        return;
    weft_batch_begin(&batch, engine, activity, true, now);
    /* A mere acknowledgement is no reason to keep a connection open, or to open it again. */
    weft_batch_aim(&batch, traffic->lossless && !ping ? activity->quick : path);
    weft_batch_add_bare(&batch, ping, close);
    traffic->ping_due = false;
    activity->close_sent |= close;
    if (weft_batch_send(&batch))
        engine->counters.pings += ping;
    else
        traffic->ping_due = ping;
}

WEFT_FAST_PATH void weft_transmit(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_list_remove(&activity->ready);
    activity->retry_at = 0;
    if (!activity->quick) {
        if (has_content(activity))
            weft_hello_start(engine, activity, now);
        return;
    }
    if (is_silent(activity, now))
        demote_large(engine, activity);
    else if (is_stranded(engine, activity, activity->large))
        weft_recovery_write_off(engine, activity, activity->large);
    for (unsigned turn = 0; has_content(activity) && !activity->retry_at; turn++) {
        if (turn == TURN) {
            weft_make_ready(engine, activity);
            break;
        }
        if (!send_content(engine, activity, now))
            break;
    }
    WEFT_EACH_PATH (path, activity->peer)
        if (path->traffic)
            send_bare(engine, activity, path, now);
}
