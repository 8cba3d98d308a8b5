/* send.c: a request that the user hands in leaves at once, is held with its burst, or is queued. */
#include "common/engine/peer.h"
#include "common/engine/rma/stash.h"
#include "common/engine/self.h"
#include "common/engine/state.h"
#include "common/engine/transmit.h"

/* Matching this many messages takes the receiver as long as a system call takes the sender. */
#define HEAD_START_MESSAGES 32

/* A few long messages are held further, until they make a run that travels as a large transfer. */
#define LONG_RUN_MESSAGES 16
#define LONG_RUN_BYTES    (320 * WEFT_KIB)

/* Whether the message fills a burst's first packet with so many that the peer had better begin on
 * them, while the program sends the rest. */
static bool fills_head_start(const weft_activity *activity, const weft_outgoing *message)
{
    uint64_t with_it = activity->sends.waiting_bytes + weft_outbox_bytes(message);

    return activity->sends.burst.held >= HEAD_START_MESSAGES &&
           activity->sends.burst.held * weft_outbox_bytes(message) <=
               activity->sends.waiting_bytes &&
           weft_messages_fit_packet(activity, with_it) &&
           !weft_messages_fit_packet(activity, with_it + weft_outbox_bytes(message));
}

static bool may_join_burst(weft_engine *engine, weft_activity *activity, weft_time now)
{
    return engine->config.coalesce &&
           weft_burst_may_hold(&engine->burst, &activity->sends.burst, now) &&
           activity->lanes.quick;
}

/* Holding pays until there is enough for the most that one system call sends cheaply. */
static uint64_t worth_holding(const weft_engine *engine, const weft_activity *activity)
{
    const weft_device_attr *attr =
        &engine->config.devices[activity->lanes.items[0].bulk->device_id];
    uint64_t run = weft_min(attr->run_bytes, (uint64_t)attr->run_count * attr->max_packet);

    return run - run / 16;
}

static bool should_hold(weft_engine *engine, weft_activity *activity, const weft_outgoing *message,
                        weft_time now)
{
    uint64_t bytes = weft_outbox_bytes(message);

    return may_join_burst(engine, activity, now) && !fills_head_start(activity, message) &&
           activity->sends.waiting_bytes + 2 * bytes <=
               weft_max(worth_holding(engine, activity),
                        weft_min(LONG_RUN_MESSAGES * bytes, LONG_RUN_BYTES));
}

weft_send_result weft_engine_send(weft_engine *engine, weft_peer *peer, weft_request *request,
                                  bool may_hold, weft_time now)
{
    if (peer->state == WEFT_PEER_SELF)
        weft_self_send(engine, peer, &request->message);
    if (peer->state == WEFT_PEER_CLOSED)
        weft_notify(engine, peer, (weft_notice){.kind = WEFT_NOTICE_UNDELIVERED});
    if (peer->state == WEFT_PEER_SELF || peer->state == WEFT_PEER_CLOSED)
        return WEFT_SEND_DONE;

    weft_activity *activity = weft_peer_wake(engine, peer, now);
    if (!activity) {
        weft_request_complete(engine, request, WEFT_ERR_NO_MEMORY);
        return WEFT_SEND_QUEUED;
    }
    bool held = may_hold && should_hold(engine, activity, &request->message, now);
    if (may_hold)
        weft_burst_on_send(&engine->burst, &activity->sends.burst, held, now);
    bool offered = request->message.offer;
    request->complete = false;
    weft_list_append(&activity->sends.waiting, &request->link);
    activity->sends.waiting_bytes += weft_outbox_bytes(&request->message);
    if (held) {
        engine->counters.held_messages++;
        weft_make_ready(engine, activity);
        return WEFT_SEND_HELD;
    }
    weft_transmit(engine, activity, now);
    if (!request->complete)
        return offered || (may_hold && engine->burst.polled == 0) ? WEFT_SEND_UNATTENDED
                                                                  : WEFT_SEND_QUEUED;
    weft_list_remove(&request->link);
    return offered && weft_offers_need_serving(activity) ? WEFT_SEND_OFFERED : WEFT_SEND_DONE;
}

/* Whether the message would be wholly with a backend after one batch. */
static bool has_clear_way(weft_activity *activity, const weft_outgoing *message)
{
    const weft_backlog *backlog = &activity->outboxes[WEFT_CONTENT_MESSAGES].backlog;
    const weft_path *path = activity->lanes.quick;

    return weft_list_empty(&activity->sends.waiting) && weft_backlog_empty(backlog) &&
           backlog->end < activity->peer->limit && !activity->sender.retry_at &&
           weft_messages_fit_packet(activity, weft_outbox_bytes(message)) &&
           path->traffic->flight.count + 1 < path->traffic->congestion.cwnd;
}

bool weft_engine_try_send(weft_engine *engine, weft_peer *peer, const weft_outgoing *message,
                          bool may_hold, weft_time now)
{
    weft_activity *activity = peer->activity;

    if (!activity || !activity->lanes.quick || peer->state == WEFT_PEER_CLOSED ||
        !has_clear_way(activity, message))
        return false;
    if (may_hold && should_hold(engine, activity, message, now))
        return false;
    if (!weft_messages_append(engine, activity, message))
        return false;
    if (may_hold)
        weft_burst_on_send(&engine->burst, &activity->sends.burst, false, now);
    activity->active_at = now;
    if (!weft_transmit_tiny(engine, activity, now))
        weft_transmit(engine, activity, now);
    return true;
}

/* A short one is a record, which is in the control stream already. */
static bool hold_record(weft_engine *engine, weft_activity *activity, weft_time now)
{
    const weft_backlog *control = &activity->outboxes[WEFT_CONTENT_CONTROL].backlog;
    bool held = may_join_burst(engine, activity, now) &&
                control->end - control->sent <= worth_holding(engine, activity);

    weft_burst_on_send(&engine->burst, &activity->sends.burst, held, now);
    return held;
}

/* Whether the user would have an adapter pin even this little. */
static bool is_pinned(const weft_engine *engine, const weft_activity *activity, size_t length)
{
    const weft_path *path = activity->lanes.quick;
    const weft_device_attr *attr = path ? &engine->config.devices[path->device_id] : NULL;

    return attr && attr->must_pin && length >= attr->pin_threshold;
}

static bool start_transfer(weft_engine *engine, weft_peer *peer, weft_request *request,
                           unsigned access, weft_time now)
{
    bool closed = peer->state == WEFT_PEER_CLOSED;
    bool is_short = request->span.length <= WEFT_RECORD_INLINE_MAX;
    weft_activity *activity = NULL;

    request->complete = request->on_behalf = request->is_early = false;
    request->is_atomic = access == WEFT_ACCESS_ATOMIC;
    if (closed || request->span.length == 0)
        weft_request_complete(engine, request, closed ? WEFT_ERR_CLOSED : WEFT_OK);
    else if (request->span.length > UINT64_MAX - request->span.offset)
        weft_request_complete(engine, request, WEFT_ERR_ACCESS); /* later chunks would wrap to 0 */
    else if (peer->state == WEFT_PEER_SELF)
        weft_self_transfer(engine, request, access);
    else if (!(activity = weft_peer_wake(engine, peer, now)))
        weft_request_complete(engine, request, WEFT_ERR_NO_MEMORY);
    if (!activity)
        return false;
    request->is_read = access == WEFT_ACCESS_READ && is_short &&
                       !is_pinned(engine, activity, request->span.length);
    if (access == WEFT_ACCESS_READ && !request->is_read)
        weft_stash_start_get(engine, activity, request);
    else
        weft_puts_start(engine, activity, request);
    if (is_short && hold_record(engine, activity, now))
        return true;
    weft_transmit(engine, activity, now);
    return false;
}

bool weft_engine_get(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now)
{
    engine->counters.gets++;
    return start_transfer(engine, peer, request, WEFT_ACCESS_READ, now);
}

bool weft_engine_put(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now)
{
    engine->counters.puts++;
    return start_transfer(engine, peer, request, WEFT_ACCESS_WRITE, now);
}

bool weft_engine_atomic(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now)
{
    engine->counters.atomics++;
    return start_transfer(engine, peer, request, WEFT_ACCESS_ATOMIC, now);
}

void weft_engine_note_return(weft_engine *engine, weft_time now)
{
    engine->burst.sent_at = now;
}

void weft_engine_note_poll(weft_engine *engine, weft_time now)
{
    weft_burst_on_poll(&engine->burst, now);
}

weft_time weft_engine_flush_delay(const weft_engine *engine)
{
    return weft_burst_flush_delay(&engine->burst);
}
