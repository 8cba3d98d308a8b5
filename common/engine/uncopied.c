/* uncopied.c: long messages that are sent from the user's memory.
 *
 * The copy that is kept for resending costs a sixth of all that a long message does. So the outbox
 * only makes room for the payload, and the send stays incomplete. In a stream the acknowledgement
 * comes first, and no copy is ever made. Otherwise it is made by the first poll that has nothing to
 * send: a send must not wait for a peer that may be computing. */
#include "common/engine/internal.h"

#define LEAST_PAYLOAD (16 * WEFT_KIB)

static uint64_t payload_start(const weft_request *request)
{
    return request->position - request->message.parts[1].length;
}

/* A packet ends where such a payload begins. That is nothing to a byte stream, but would break a
 * run of equal datagrams. */
bool weft_uncopied_suits(const weft_engine *engine, const weft_activity *activity,
                         const weft_outgoing *message, weft_time now)
{
    return message->parts[1].length >= LEAST_PAYLOAD && now >= activity->lossy_until &&
           activity->lanes[0].large->traffic->lossless &&
           (activity->in_long_run || activity->waiting_bytes >= engine->config.large_threshold);
}

weft_slice weft_uncopied_view(const weft_activity *activity, weft_range range)
{
    WEFT_LIST_EACH (at, &activity->uncopied) {
        const weft_request *request = weft_request_of(at);
        uint64_t start = payload_start(request);

        if (range.start >= request->position)
            continue;
        if (range.start >= start)
            return (weft_slice){(const uint8_t *)request->message.parts[1].data +
                                    (range.start - start),
                                weft_min(range.end, request->position) - range.start};
        range.end = weft_min(range.end, start);
        break;
    }
    return weft_outbox_view(&activity->outboxes[WEFT_CONTENT_MESSAGES], range.start,
                            range.end - range.start);
}

void weft_uncopied_watch(weft_engine *engine, weft_activity *activity)
{
    if (!weft_list_empty(&activity->uncopied) && !weft_list_linked(&activity->copying))
        weft_list_append(&engine->copying, &activity->copying);
}

/* Returns whether the next send has left, and so waits only for its acknowledgement or its copy. */
static bool finish_some(weft_engine *engine, weft_activity *activity, bool may_copy)
{
    weft_outbox *outbox = &activity->outboxes[WEFT_CONTENT_MESSAGES];
    weft_request *request;

    while ((request = WEFT_LIST_FIRST(&activity->uncopied, weft_request, link))) {
        if (request->position > outbox->acked) {
            bool has_left = weft_outbox_has_sent(outbox, request->position);
            if (!has_left || !may_copy)
                return has_left;
            weft_outbox_fill(outbox, payload_start(request), request->message.parts[1]);
        }
        /* One at most: the next poll may bring the acknowledgement of the rest. */
        may_copy = false;
        weft_list_remove(&request->link);
        weft_request_complete(engine, request, WEFT_OK);
    }
    return false;
}

void weft_uncopied_advance(weft_engine *engine, bool idle)
{
    for (weft_link *at = engine->copying.next, *next; at != &engine->copying; at = next) {
        next = at->next;
        if (!finish_some(engine, WEFT_CONTAINER(at, weft_activity, copying), idle))
            weft_list_remove(at);
    }
}
