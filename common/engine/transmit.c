#include "common/engine/transmit.h"

#include "common/engine/batch.h"
#include "common/engine/invariants.h"
#include "common/engine/paths.h"
#include "common/engine/retransmit.h"
#include "common/engine/state.h"

/* Batches for one peer, before other peers and arriving packets get their turn. */
#define TURN 2

/* What there is of one kind of content. */
typedef struct {
    weft_content content;
    const weft_backlog *backlog;
    uint64_t behind; /* bytes that will follow the backlog */
    bool large;
} load;

/* Begins a batch: on the path with the least delay if one packet will do, and otherwise on the lane
 * that will deliver it first. False if there is no room. */
static bool aim(weft_batch *batch, weft_engine *engine, weft_activity *activity, const load *what,
                weft_time now)
{
    weft_batch_begin(batch, engine, activity, now);
    if (!what->behind &&
        weft_backlog_fits(what->backlog,
                          weft_batch_room(batch, activity->lanes.quick, what->content))) {
        weft_batch_aim(batch, activity->lanes.quick, UINT64_MAX);
        return weft_batch_may_begin(batch);
    }
    uint64_t piece;
    weft_hello_widen(engine, activity, what->large, now);
    if (!activity->flows.restored)
        weft_flows_restore(engine, activity, now);
    weft_path *path =
        weft_lanes_pick(engine, activity, what->large,
                        weft_backlog_bytes(what->backlog) + what->behind, &piece, now);
    if (!path)
        return false;
    weft_batch_aim(batch, path, piece);
    batch->role = what->large ? WEFT_ROLE_LARGE : WEFT_ROLE_SMALL;
    return weft_batch_may_begin(batch);
}

/* A long run of messages travels as a large transfer does, and stays on that path as it shrinks.
 * But not where packets are being lost: we mend that far sooner than TCP. */
static bool is_long_run(const weft_engine *engine, weft_activity *activity,
                        const weft_backlog *backlog, weft_time now)
{
    activity->sender.in_long_run |= weft_backlog_bytes(backlog) >= engine->config.large_threshold;
    if (!activity->sender.in_long_run)
        return false;
    WEFT_EACH_PATH (path, activity->peer)
        if (path->traffic && weft_congestion_is_recent(&path->traffic->congestion, now))
            return false;
    return true;
}

static bool send_stream(weft_engine *engine, weft_activity *activity, weft_content content,
                        weft_time now)
{
    weft_outbox *outbox = &activity->outboxes[content];
    load what = {.content = content,
                 .backlog = &outbox->backlog,
                 .large = content == WEFT_CONTENT_MESSAGES &&
                          is_long_run(engine, activity, &outbox->backlog, now)};
    weft_batch batch;

    if (!aim(&batch, engine, activity, &what, now))
        return false;
    do {
        weft_range range = weft_backlog_next(&outbox->backlog);
        weft_slice payload = weft_outbox_view(outbox, range.start, range.end - range.start);
        size_t framed = weft_batch_add(&batch, content, NULL, range.start, payload);
        weft_backlog_advance(&outbox->backlog, range.start + framed);
    } while (!weft_backlog_empty(&outbox->backlog) && weft_batch_open(&batch));
    if (content == WEFT_CONTENT_MESSAGES && weft_backlog_empty(what.backlog))
        activity->sender.in_long_run = false;
    activity->lanes.tiny_size = batch.count == 1 ? (uint16_t)weft_packet_length(batch.packets) : 0;
    return weft_batch_send(&batch);
}

/* An adapter stores a body in its own time, perhaps over bytes that have been verified since. So it
 * gets no long packet that is to be checked. */
static void allow_long(weft_batch *batch, const weft_source *source, const uint8_t *memory)
{
    const weft_engine_config *config = &batch->engine->config;
    const weft_path *path = batch->path;
    const weft_device_attr *attr = &config->devices[path->device_id];
    weft_range range = weft_backlog_next(&source->backlog);
    weft_slice piece = {memory + range.start,
                        weft_min(weft_min(range.end - range.start, attr->max_long), batch->left)};

    if (!attr->must_pin)
        weft_batch_allow_long(batch, attr->max_long, SIZE_MAX);
    else if (!path->checked && source->whole >= attr->pin_threshold &&
             piece.length > path->mtu.current &&
             config->pin(config->context, path->device_id, &path->address,
                         weft_sources_whole(batch->engine, source, memory), piece))
        weft_batch_allow_long(batch, piece.length, 1);
}

static bool send_data(weft_engine *engine, weft_activity *activity, weft_time now)
{
    const uint8_t *memory = NULL;
    weft_source *source = weft_sources_next(engine, activity, &memory);
    weft_batch batch;

    if (!source)
        return false;
    load what = {.content = WEFT_CONTENT_DATA,
                 .backlog = &source->backlog,
                 .behind = source->link.next != &activity->sources.serving,
                 .large = source->whole >= engine->config.large_threshold};
    if (!aim(&batch, engine, activity, &what, now))
        return false;
    allow_long(&batch, source, memory);
    /* Whether to pin is decided for each chunk. */
    bool one_chunk = engine->config.devices[batch.path->device_id].must_pin;
    do {
        weft_range range = weft_backlog_next(&source->backlog);
        size_t framed = weft_batch_add(&batch, WEFT_CONTENT_DATA, source, range.start,
                                       (weft_slice){memory + range.start, range.end - range.start});
        weft_backlog_advance(&source->backlog, range.start + framed);
        if (weft_backlog_empty(&source->backlog)) {
            source = weft_sources_next(engine, activity, &memory);
            source = one_chunk ? NULL : source;
        }
    } while (source && weft_batch_open(&batch));
    return weft_batch_send(&batch);
}

static bool has_backlog(const weft_activity *activity, weft_content content)
{
    return content == WEFT_CONTENT_DATA ? !weft_list_empty(&activity->sources.serving)
                                        : !weft_backlog_empty(&activity->outboxes[content].backlog);
}

/* When one lane's backend turns out to be full, another may not be. */
static bool send_kind(weft_engine *engine, weft_activity *activity, weft_content content,
                      weft_time now)
{
    unsigned refusals;

    do {
        refusals = activity->sender.refusals;
        if (content == WEFT_CONTENT_DATA ? send_data(engine, activity, now)
                                         : send_stream(engine, activity, content, now))
            return true;
    } while (activity->sender.refusals > refusals &&
             (activity->lanes.count > 1 || activity->flows.count > 0) &&
             has_backlog(activity, content));
    return false;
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
        unsigned place = (activity->sender.first_kind + i) % kinds;
        if (!has_backlog(activity, order[place]))
            continue;
        if (send_kind(engine, activity, order[place], now))
            sent = true;
        else if (sent && passed_over == kinds)
            passed_over = place;
    }
    if (sent)
        activity->sender.first_kind = (uint8_t)(passed_over % kinds);
    weft_messages_on_sent(engine, activity);
    return sent;
}

static bool has_content(const weft_activity *activity)
{
    return !weft_list_empty(&activity->sends.waiting) ||
           has_backlog(activity, WEFT_CONTENT_MESSAGES) ||
           has_backlog(activity, WEFT_CONTENT_CONTROL) || has_backlog(activity, WEFT_CONTENT_DATA);
}

static bool close_is_due(const weft_activity *activity)
{
    return activity->peer->state == WEFT_PEER_CLOSING && !activity->sender.close_sent &&
           weft_is_drained(activity);
}

/* Whether a ping would wait for a connection that the peer's traffic can do without. */
static bool is_stranded(const weft_engine *engine, const weft_activity *activity,
                        const weft_path *path)
{
    if (!path->traffic->lossless)
        return false;
    WEFT_EACH_LANE (lane, activity)
        if (path == lane->quick || path == lane->bulk)
            return false;
    return !weft_paths_reaches(engine, path);
}

/* Sends the acknowledgements, credit, pings and closes that cannot wait to be piggybacked. */
static void send_bare(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    weft_traffic *traffic = path->traffic;
    bool quick = path == activity->lanes.quick;
    bool close = quick && close_is_due(activity);
    weft_batch batch;

    if (traffic->liveness.ping_due && is_stranded(engine, activity, path)) {
        if (path->state != WEFT_PATH_DOWN)
            weft_retransmit_all(engine, activity, path, now);
        traffic->liveness.ping_due = false;
    }
    bool ping = traffic->liveness.ping_due;
    bool about_path = ping || traffic->echo_due;
    if (!about_path && !close && !(quick && activity->credit.urgent) && now < traffic->acks.due)
        return;
    /* A mere acknowledgement is no reason to keep a connection open, or to open it again. */
    bool elsewhere = !about_path && !traffic->flow.number &&
                     (traffic->lossless || path->state == WEFT_PATH_DOWN);
    /* A packet that tests a path may well be lost, so it takes nothing else with it. */
    weft_batch_begin_bare(&batch, engine, activity, path, quick || !about_path, now);
    weft_batch_aim(&batch, elsewhere ? activity->lanes.quick : path, UINT64_MAX);
    weft_batch_add_bare(&batch, ping, close);
    activity->sender.close_sent |= close;
    if (weft_batch_send(&batch)) {
        engine->counters.pings += ping;
        traffic->liveness.ping_due = traffic->echo_due = false;
    }
}

static void forget_refusals(weft_activity *activity)
{
    WEFT_EACH_PATH (path, activity->peer)
        if (path->traffic)
            path->traffic->refusing = false;
    activity->sender.refusals = 0;
    activity->sender.retry_at = 0;
}

WEFT_FAST_PATH void weft_transmit(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_list_remove(&activity->ready);
    if (activity->sender.refusals)
        forget_refusals(activity);
    if (!activity->lanes.quick) {
        if (has_content(activity))
            weft_hello_start(engine, activity, now);
        return;
    }
    for (unsigned turn = 0; has_content(activity); turn++) {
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
    if (engine->config.check_invariants)
        weft_invariants_check(engine, activity);
}

WEFT_FAST_PATH bool weft_transmit_tiny(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_outbox *outbox = &activity->outboxes[WEFT_CONTENT_MESSAGES];
    weft_backlog *backlog = &outbox->backlog;
    size_t length = backlog->end - backlog->sent;
    weft_slice payload = weft_outbox_view(outbox, backlog->sent, length);
    weft_batch batch;

    if (weft_list_linked(&activity->ready) || payload.length < length)
        return false;
    weft_batch_begin(&batch, engine, activity, now);
    if (!weft_batch_add_only(&batch, activity->lanes.quick, backlog->sent, payload))
        return false;
    backlog->sent = backlog->end;
    activity->lanes.tiny_size = (uint16_t)weft_packet_length(batch.packets);
    weft_batch_send(&batch);
    return true;
}
