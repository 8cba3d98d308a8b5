#include "common/engine/stream/messages.h"

#include "common/engine/state.h"

/* The outbox runs this far ahead of the packets, to keep batches full. Beyond it a message stays
 * in the user's memory. */
#define COPY_AHEAD (128 * WEFT_KIB)

static weft_outbox *outbox_of(weft_activity *activity)
{
    return &activity->outboxes[WEFT_CONTENT_MESSAGES];
}

bool weft_messages_fit_packet(const weft_activity *activity, uint64_t bytes_of_stream)
{
    size_t overhead = WEFT_WIRE_TINY_OVERHEAD - WEFT_WIRE_PREFIX +
                      (activity->lanes.quick->checked ? WEFT_WIRE_CHECKSUM : 0);
    return overhead + bytes_of_stream <= activity->lanes.quick->mtu.current;
}

bool weft_messages_append(weft_engine *engine, weft_activity *activity,
                          const weft_outgoing *message)
{
    if (weft_messages_fit_packet(activity, weft_outbox_bytes(message)))
        engine->counters.tiny_messages++;
    else
        engine->counters.small_messages++;
    engine->counters.large_messages += message->begins_large;
    if (message->offer)
        weft_offers_make(engine, activity, message->offer);
    return weft_outbox_append(outbox_of(activity), &engine->pool, message);
}

void weft_messages_admit(weft_engine *engine, weft_activity *activity)
{
    const weft_backlog *backlog = &outbox_of(activity)->backlog;
    weft_request *request;

    while ((request = WEFT_LIST_FIRST(&activity->sends.waiting, weft_request, link)) &&
           backlog->end - backlog->sent < COPY_AHEAD) {
        if (backlog->end >= activity->peer->limit) {
            engine->counters.credit_stalls += !activity->credit.blocked;
            activity->credit.blocked = true;
            return;
        }
        if (!weft_messages_append(engine, activity, &request->message))
            return;
        request->position = backlog->end;
        activity->sends.waiting_bytes -= weft_outbox_bytes(&request->message);
        weft_list_remove(&request->link);
        weft_list_append(&activity->sends.leaving, &request->link);
    }
}

void weft_messages_on_sent(weft_engine *engine, weft_activity *activity)
{
    uint64_t unsent = weft_backlog_next(&outbox_of(activity)->backlog).start;
    weft_request *request;

    while ((request = WEFT_LIST_FIRST(&activity->sends.leaving, weft_request, link)) &&
           request->position <= unsent) {
        weft_list_remove(&request->link);
        weft_request_complete(engine, request, WEFT_OK);
    }
}

void weft_messages_abandon(weft_engine *engine, weft_activity *activity, weft_status status)
{
    weft_link *link;

    if (status == WEFT_OK && !weft_list_empty(&activity->sends.waiting))
        weft_notify(engine, activity->peer, (weft_notice){.kind = WEFT_NOTICE_UNDELIVERED});
    while ((link = weft_list_pop(&activity->sends.leaving)) ||
           (link = weft_list_pop(&activity->sends.waiting)))
        weft_request_complete(engine, weft_request_of(link), status);
    activity->sends.waiting_bytes = 0;
    weft_credit_abandon(engine, activity);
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
    if (activity)
        weft_credit_on_consumed(engine, activity, end);
}
