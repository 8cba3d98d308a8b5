/* control.c: the control stream. It gives records the delivery that messages have, once and in
 * order, but needs no credit: each end acts on a record at once, and has few outstanding. */
#include "common/engine/internal.h"

void weft_control_send(weft_engine *engine, weft_activity *activity, const weft_record *record)
{
    uint8_t head[WEFT_RECORD_HEAD_MAX];
    weft_outgoing message = {.tag = (uint8_t)record->type};

    if (activity->peer->state == WEFT_PEER_CLOSED)
        return;
    message.parts[0] = (weft_slice){head, (size_t)(weft_record_put(head, record) - head)};
    if (record->type == WEFT_RECORD_WRITE_INLINE)
        message.parts[1] = (weft_slice){record->data, record->length};
    weft_outbox_append(&activity->outboxes[WEFT_CONTENT_CONTROL], &engine->pool, &message);
    weft_make_ready(engine, activity);
}

void weft_control_answer(weft_engine *engine, weft_activity *activity, uint32_t id, bool done)
{
    weft_record answer = {.type = done ? WEFT_RECORD_DONE : WEFT_RECORD_REFUSED, .id = id};
    weft_control_send(engine, activity, &answer);
}

bool weft_control_receive(weft_engine *engine, weft_activity *activity, const weft_message *message)
{
    weft_record record;

    if (!weft_record_decode(message->tag, message->data, message->length, &record))
        return false;
    switch (record.type) {
    case WEFT_RECORD_READ:
        weft_sources_add(engine, activity, &record);
        break;
    case WEFT_RECORD_WRITE:
    case WEFT_RECORD_WRITE_INLINE:
        weft_puts_serve(engine, activity, &record);
        break;
    case WEFT_RECORD_ATOMIC:
        weft_puts_serve_atomic(engine, activity, &record);
        break;
    case WEFT_RECORD_DONE:
    case WEFT_RECORD_RESULT:
        weft_puts_on_answer(engine, activity, &record);
        break;
    case WEFT_RECORD_REFUSED:
        if (!weft_puts_on_answer(engine, activity, &record))
            weft_gets_on_refusal(engine, activity, record.id);
        break;
    }
    return true;
}
