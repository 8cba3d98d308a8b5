/* transmit.c: what to send to a peer next. */
#include "common/engine/batch.h"

/* Batches in one turn. Then other peers, and arriving packets, have theirs. */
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
        weft_backlog_fits(what->backlog, weft_batch_room(batch, activity->quick, what->content))) {
        weft_batch_aim(batch, activity->quick, UINT64_MAX);
        return weft_batch_open(batch);
    }
    uint64_t piece;
    weft_path *path =
        weft_lanes_pick(engine, activity, what->large,
                        weft_backlog_bytes(what->backlog) + what->behind, &piece, now);
    if (path)
        weft_batch_aim(batch, path, piece);
    return path && weft_batch_open(batch);
}

/* A long run of messages travels as a large transfer does, and stays on that path as it shrinks.
 * But not where packets are being lost: we mend that far sooner than TCP. */
static bool is_long_run(const weft_engine *engine, weft_activity *activity,
                        const weft_backlog *backlog, weft_time now)
{
    activity->in_long_run |= weft_backlog_bytes(backlog) >= engine->config.large_threshold;
    return activity->in_long_run && now >= activity->lossy_until;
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
        activity->in_long_run = false;
    activity->tiny_size = batch.count == 1 ? (uint16_t)weft_packet_length(batch.packets) : 0;
    return weft_batch_send(&batch);
}

/* Long packets are stored before they can be checked, so a peer with checksums gets none. */
static void allow_long(weft_batch *batch, const weft_source *source, const uint8_t *memory)
{
    const weft_engine_config *config = &batch->engine->config;
    const weft_path *path = batch->path;
    const weft_carrier *carrier = &config->carriers[path->carrier];
    weft_range range = weft_backlog_next(&source->backlog);
    weft_slice piece = {
        memory + range.start,
        weft_min(weft_min(range.end - range.start, carrier->max_long), batch->left)};

    if (batch->activity->peer->checked)
        return;
    if (!carrier->must_pin)
        weft_batch_allow_long(batch, carrier->max_long, SIZE_MAX);
    else if (source->whole >= carrier->pin_threshold && piece.length > path->mtu.current &&
             config->pin(config->context, path->carrier, &path->address,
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
                 .behind = source->link.next != &activity->serving,
                 .large = source->whole >= engine->config.large_threshold};
    if (!aim(&batch, engine, activity, &what, now))
        return false;
    allow_long(&batch, source, memory);
    /* Whether to pin is decided for each chunk. */
    bool one_chunk = engine->config.carriers[batch.path->carrier].must_pin;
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
    return content == WEFT_CONTENT_DATA ? !weft_list_empty(&activity->serving)
                                        : !weft_backlog_empty(&activity->outboxes[content].backlog);
}

/* When one lane's backend turns out to be full, another may not be. */
static bool send_kind(weft_engine *engine, weft_activity *activity, weft_content content,
                      weft_time now)
{
    unsigned refusals;

    do {
        refusals = activity->refusals;
        if (content == WEFT_CONTENT_DATA ? send_data(engine, activity, now)
                                         : send_stream(engine, activity, content, now))
            return true;
    } while (activity->refusals > refusals && activity->lane_count > 1 &&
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
        unsigned place = (activity->first_kind + i) % kinds;
        if (!has_backlog(activity, order[place]))
            continue;
        if (send_kind(engine, activity, order[place], now))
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

/* Whether a ping would wait for a connection that the peer's traffic can do without. */
static bool is_stranded(const weft_engine *engine, const weft_activity *activity,
                        const weft_path *path)
{
    if (!path->traffic->lossless)
        return false;
    WEFT_EACH_LANE (lane, activity)
        if (path == lane->quick || path == lane->bulk)
            return false;
    return !weft_path_reaches(engine, path);
}

/* Sends what cannot wait for payload to ride on. */
static void send_bare(weft_engine *engine, weft_activity *activity, weft_path *path, weft_time now)
{
    weft_traffic *traffic = path->traffic;
    bool quick = path == activity->quick;
    bool close = quick && close_is_due(activity);
    weft_batch batch;

    if (traffic->ping_due && is_stranded(engine, activity, path)) {
        if (!path->down)
            weft_recovery_write_off(engine, activity, path, now);
        traffic->ping_due = false;
    }
    bool ping = traffic->ping_due;
    bool about_path = ping || traffic->echo_due;
    if (!about_path && !close && !(quick && activity->credit_urgent) && now < traffic->acks.due)
        return;
    /* A mere acknowledgement is no reason to keep a connection open, or to open it again. */
    bool elsewhere = !about_path && (traffic->lossless || path->down);
    /* A packet that tests a path may well be lost, so it takes nothing else with it. */
    weft_batch_begin_bare(&batch, engine, activity, path, quick || !about_path, now);
    weft_batch_aim(&batch, elsewhere ? activity->quick : path, UINT64_MAX);
    weft_batch_add_bare(&batch, ping, close);
    activity->close_sent |= close;
    if (weft_batch_send(&batch)) {
        engine->counters.pings += ping;
        traffic->ping_due = traffic->echo_due = false;
    }
}

bool weft_transmit_padded(weft_engine *engine, weft_activity *activity, weft_path *path,
                          uint16_t size, bool is_probe, weft_time now)
{
    weft_batch batch;

    weft_batch_begin_bare(&batch, engine, activity, NULL, false, now);
    weft_batch_aim(&batch, path, UINT64_MAX);
    weft_batch_add_padded(&batch, size, is_probe);
    return weft_batch_send(&batch);
}

static void forget_refusals(weft_activity *activity)
{
    WEFT_EACH_PATH (path, activity->peer)
        if (path->traffic)
            path->traffic->refusing = false;
    activity->refusals = 0;
    activity->retry_at = 0;
}

WEFT_FAST_PATH void weft_transmit(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_list_remove(&activity->ready);
    if (activity->refusals)
        forget_refusals(activity);
    if (!activity->quick) {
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
    if (!weft_batch_add_only(&batch, activity->quick, backlog->sent, payload))
        return false;
    backlog->sent = backlog->end;
    activity->tiny_size = (uint16_t)weft_packet_length(batch.packets);
    weft_batch_send(&batch);
    return true;
}
