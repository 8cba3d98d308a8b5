/* messages.c: the user's messages, from a request to the outbox, and the credit that governs them.
 *
 * Credit is an offset in the stream, and a message may be sent if it begins below it. So any
 * message fits any window, and ranks with different settings need agree on nothing. */
#include "common/engine/internal.h"

/* The outbox runs this far ahead of the packets, to keep batches full. Beyond it a message stays
 * in the user's memory. */
#define COPY_AHEAD (128 * WEFT_KIB)

/* Matching this many messages takes the receiver as long as a system call takes the sender. */
#define HEAD_START_MESSAGES 32

/* With many peers in contact each gets a smaller window, down to the least. */
#define FULL_WINDOWS 16
#define LEAST_WINDOW (32 * WEFT_KIB)

static weft_outbox *outbox_of(weft_activity *activity)
{
    return &activity->outboxes[WEFT_CONTENT_MESSAGES];
}

static uint64_t stream_bytes(const weft_outgoing *message)
{
    return WEFT_WIRE_PREFIX + weft_outgoing_length(message);
}

static bool fits_packet(const weft_activity *activity, uint64_t bytes_of_stream)
{
    size_t overhead = WEFT_WIRE_TINY_OVERHEAD - WEFT_WIRE_PREFIX +
                      (activity->peer->checked ? WEFT_WIRE_CHECKSUM : 0);
    return overhead + bytes_of_stream <= activity->quick->mtu.current;
}

static bool is_tiny(const weft_activity *activity, const weft_outgoing *message)
{
    return fits_packet(activity, stream_bytes(message));
}

static bool append(weft_engine *engine, weft_activity *activity, const weft_outgoing *message)
{
    if (is_tiny(activity, message))
        engine->counters.tiny_messages++;
    else
        engine->counters.small_messages++;
    engine->counters.large_messages += message->begins_large;
    return weft_outbox_append(outbox_of(activity), &engine->pool, message);
}

void weft_messages_admit(weft_engine *engine, weft_activity *activity)
{
    const weft_backlog *backlog = &outbox_of(activity)->backlog;
    weft_request *request;

    while ((request = WEFT_LIST_FIRST(&activity->waiting, weft_request, link)) &&
           backlog->end - backlog->sent < COPY_AHEAD) {
        if (backlog->end >= activity->peer->limit) {
            engine->counters.credit_stalls += !activity->out_of_credit;
            activity->out_of_credit = true;
            return;
        }
        if (!append(engine, activity, &request->message))
            return;
        request->position = backlog->end;
        activity->waiting_bytes -= stream_bytes(&request->message);
        weft_list_remove(&request->link);
        weft_list_append(&activity->leaving, &request->link);
    }
}

void weft_messages_on_sent(weft_engine *engine, weft_activity *activity)
{
    uint64_t unsent = weft_backlog_next(&outbox_of(activity)->backlog).start;
    weft_request *request;

    while ((request = WEFT_LIST_FIRST(&activity->leaving, weft_request, link)) &&
           request->position <= unsent) {
        weft_list_remove(&request->link);
        weft_request_complete(engine, request, WEFT_OK);
    }
}

void weft_messages_abandon(weft_engine *engine, weft_activity *activity, weft_status status)
{
    weft_link *link;

    while ((link = weft_list_pop(&activity->leaving)) || (link = weft_list_pop(&activity->waiting)))
        weft_request_complete(engine, weft_request_of(link), status);
    activity->waiting_bytes = 0;
    activity->out_of_credit = activity->credit_due = activity->credit_urgent = false;
}

/* Whether the message fills a burst's first packet with so many that the peer had better begin on
 * them, while the program sends the rest. */
static bool fills_head_start(const weft_activity *activity, const weft_outgoing *message)
{
    uint64_t with_it = activity->waiting_bytes + stream_bytes(message);

    return activity->burst.held >= HEAD_START_MESSAGES &&
           activity->burst.held * stream_bytes(message) <= activity->waiting_bytes &&
           fits_packet(activity, with_it) &&
           !fits_packet(activity, with_it + stream_bytes(message));
}

/* Holding pays until there is enough for the most that one system call sends cheaply. */
static bool should_hold(weft_engine *engine, weft_activity *activity, const weft_outgoing *message,
                        weft_time now)
{
    if (!engine->config.coalesce || !weft_burst_continues(&activity->burst, &engine->burst, now) ||
        fills_head_start(activity, message))
        return false;

    const weft_carrier *carrier = &engine->config.carriers[activity->lanes[0].bulk->carrier];
    uint64_t run = weft_min(carrier->run_bytes, (uint64_t)carrier->run_count * carrier->max_packet);
    return activity->waiting_bytes + 2 * stream_bytes(message) <= run - run / 16;
}

weft_send_result weft_engine_send(weft_engine *engine, weft_peer *peer, weft_request *request,
                                  bool may_hold, weft_time now)
{
    if (peer->state == WEFT_PEER_SELF)
        weft_self_send(engine, peer, &request->message);
    if (peer->state == WEFT_PEER_SELF || peer->state == WEFT_PEER_CLOSED)
        return WEFT_SEND_DONE;

    weft_activity *activity = weft_peer_wake(engine, peer, now);
    if (!activity) {
        weft_request_complete(engine, request, WEFT_ERR_NO_MEMORY);
        return WEFT_SEND_QUEUED;
    }
    bool held =
        may_hold && activity->quick && should_hold(engine, activity, &request->message, now);
    if (may_hold)
        weft_burst_note(&activity->burst, &engine->burst, held, now);
    request->complete = false;
    weft_list_append(&activity->waiting, &request->link);
    activity->waiting_bytes += stream_bytes(&request->message);
    if (held) {
        engine->counters.held_messages++;
        weft_make_ready(engine, activity);
        return WEFT_SEND_HELD;
    }
    weft_transmit(engine, activity, now);
    if (!request->complete)
        return WEFT_SEND_QUEUED;
    weft_list_remove(&request->link);
    return WEFT_SEND_DONE;
}

/* Whether the message would be wholly with a backend after one batch. */
static bool has_clear_way(weft_activity *activity, const weft_outgoing *message)
{
    const weft_backlog *backlog = &outbox_of(activity)->backlog;
    const weft_path *path = activity->quick;

    return weft_list_empty(&activity->waiting) && weft_backlog_empty(backlog) &&
           backlog->end < activity->peer->limit && !activity->retry_at &&
           is_tiny(activity, message) &&
           path->traffic->flight.count + 1 < path->traffic->congestion.window;
}

bool weft_engine_try_send(weft_engine *engine, weft_peer *peer, const weft_outgoing *message,
                          bool may_hold, weft_time now)
{
    weft_activity *activity = peer->activity;

    if (!activity || !activity->quick || peer->state == WEFT_PEER_CLOSED ||
        !has_clear_way(activity, message))
        return false;
    if (may_hold && should_hold(engine, activity, message, now))
        return false;
    if (!append(engine, activity, message))
        return false;
    if (may_hold)
        weft_burst_note(&activity->burst, &engine->burst, false, now);
    activity->active_at = now;
    if (!weft_transmit_tiny(engine, activity, now))
        weft_transmit(engine, activity, now);
    return true;
}

static uint64_t window(const weft_engine *engine)
{
    uint64_t full = engine->config.credit_window;

    if (engine->contacted <= FULL_WINDOWS)
        return full;
    return weft_min(full, weft_max(full * FULL_WINDOWS / engine->contacted, LEAST_WINDOW));
}

uint64_t weft_messages_grant(const weft_engine *engine, weft_activity *activity)
{
    weft_peer *peer = activity->peer;

    peer->granted = weft_max(peer->granted, activity->consumed + window(engine));
    activity->credit_due = activity->credit_urgent = false;
    return peer->granted;
}

void weft_messages_on_credit(weft_engine *engine, weft_activity *activity, uint64_t limit)
{
    if (limit <= activity->peer->limit)
        return;
    activity->peer->limit = limit;
    if (activity->out_of_credit)
        weft_make_ready(engine, activity);
    activity->out_of_credit = false;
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

weft_message *weft_engine_take_message(weft_engine *engine)
{
    weft_link *link = weft_list_pop(&engine->messages);
    return link ? WEFT_CONTAINER(link, weft_message, link) : NULL;
}

void weft_engine_release(weft_engine *engine, weft_message *message)
{
    weft_peer *peer = message->peer;
    weft_activity *activity = peer->activity;
    uint64_t end = message->end;

    weft_message_free(message, &engine->pool);
    if (!activity)
        return;
    activity->consumed = weft_max(activity->consumed, end);

    uint64_t full = window(engine);
    uint64_t left = peer->granted - weft_min(peer->granted, activity->consumed);
    if (left > full - full / 4 || peer->state == WEFT_PEER_CLOSED)
        return;
    activity->credit_due = true;
    if (left <= full / 2) {
        activity->credit_urgent = true;
        weft_make_ready(engine, activity);
    }
}
