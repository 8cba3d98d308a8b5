#include "common/engine/stream/credit.h"

#include "common/engine/rma/control.h"
#include "common/engine/state.h"

/* With more peers to share them, each gets a smaller window, down to the least. */
#define FULL_WINDOWS 16
#define WINDOW_MIN   (32 * WEFT_KIB)

/* A stream that has needed no credit for this long has stopped. It has no deadline of its own: an
 * activity's timer runs often enough, and once more before the activity is dropped. */
#define STOPPED_AFTER (WEFT_IDLE_AFTER / 2)

/* In less than this, even a quick sender fills little of a window. */
#define LONG_ABSENCE (250 * WEFT_US)

static uint64_t window(const weft_engine *engine, const weft_activity *activity)
{
    uint64_t full = engine->config.credit_window;
    uint64_t most = activity->credit.piled >= full / 2 ? full * WEFT_CREDIT_WIDEST : full;
    uint32_t peers = activity->credit.is_sender ? engine->senders : engine->contacted;

    if (peers <= FULL_WINDOWS / WEFT_CREDIT_WIDEST)
        return most;
    return weft_min(most, weft_max(full * FULL_WINDOWS / peers, weft_min(full, WINDOW_MIN)));
}

static void count_as_sender(weft_engine *engine, weft_activity *activity, bool is_sender)
{
    engine->senders -= activity->credit.is_sender;
    engine->senders += is_sender;
    activity->credit.is_sender = is_sender;
    if (!is_sender)
        activity->credit.piled = 0;
}

uint64_t weft_credit_grant(const weft_engine *engine, weft_activity *activity)
{
    weft_peer *peer = activity->peer;

    peer->granted = weft_max(peer->granted, activity->credit.consumed + window(engine, activity));
    activity->credit.due = activity->credit.urgent = false;
    return peer->granted;
}

static void renew_if_low(weft_engine *engine, weft_activity *activity)
{
    const weft_peer *peer = activity->peer;
    uint64_t full = window(engine, activity);
    uint64_t left = peer->granted - weft_min(peer->granted, activity->credit.consumed);

    if (left > full - full / 4 || peer->state == WEFT_PEER_CLOSED)
        return;
    count_as_sender(engine, activity, true);
    activity->credit.renewed_at = activity->active_at;
    activity->credit.due = true;
    if (left <= window(engine, activity) / 2) {
        activity->credit.urgent = true;
        weft_make_ready(engine, activity);
    }
}

void weft_engine_note_absence(weft_engine *engine, weft_time absence, weft_time now)
{
    engine->back_at = absence >= LONG_ABSENCE ? now : 0;
}

void weft_credit_on_consumed(weft_engine *engine, weft_activity *activity, uint64_t end)
{
    weft_credit *credit = &activity->credit;
    uint64_t bytes = weft_max(credit->consumed, end) - credit->consumed;
    uint64_t before = credit->piled_at == engine->back_at ? credit->piled : 0;

    credit->consumed += bytes;
    credit->piled = engine->back_at ? before + bytes : 0;
    credit->piled_at = engine->back_at;
    renew_if_low(engine, activity);
}

void weft_credit_on_grant(weft_engine *engine, weft_activity *activity, uint64_t limit)
{
    weft_peer *peer = activity->peer;

    if (limit <= peer->limit)
        return;
    if (!peer->first_window)
        peer->first_window = (uint32_t)weft_min(limit - peer->limit, UINT32_MAX);
    peer->limit = limit;
    activity->credit.granted_at = activity->active_at;
    if (activity->credit.blocked)
        weft_make_ready(engine, activity);
    activity->credit.blocked = false;
}

/* A grant may cross the record, and leave the peer with more than we think. That does no harm. */
void weft_credit_on_return(weft_engine *engine, weft_activity *activity, uint64_t limit)
{
    activity->peer->granted = weft_min(activity->peer->granted, limit);
    count_as_sender(engine, activity, false);
    renew_if_low(engine, activity);
}

void weft_credit_on_timer(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_peer *peer = activity->peer;
    uint64_t kept = activity->outboxes[WEFT_CONTENT_MESSAGES].backlog.end + peer->first_window;

    if (now >= activity->credit.renewed_at + STOPPED_AFTER)
        count_as_sender(engine, activity, false);
    if (now >= activity->credit.granted_at + STOPPED_AFTER && peer->limit > kept &&
        peer->state == WEFT_PEER_OPEN) {
        peer->limit = kept;
        weft_control_send(engine, activity,
                          &(weft_record){.type = WEFT_RECORD_CREDIT, .value = kept});
    }
}

void weft_credit_abandon(weft_engine *engine, weft_activity *activity)
{
    count_as_sender(engine, activity, false);
    activity->credit.blocked = activity->credit.due = activity->credit.urgent = false;
}
