#include "common/engine/rma/control.h"

#include "common/engine/state.h"

void weft_record_append(weft_outbox *outbox, weft_pool *pool, const weft_record *record,
                        uint8_t tag)
{
    uint8_t head[WEFT_RECORD_HEAD_MAX];
    weft_outgoing message = {.tag = tag};

    message.parts[0] = (weft_slice){head, (size_t)(weft_record_put(head, record) - head)};
    if (record->type == WEFT_RECORD_WRITE_INLINE || record->type == WEFT_RECORD_DATA)
        message.parts[1] = (weft_slice){record->data, record->length};
    weft_outbox_append(outbox, pool, &message);
}

void weft_control_send(weft_engine *engine, weft_activity *activity, const weft_record *record)
{
    if (activity->peer->state == WEFT_PEER_CLOSED)
        return;
    weft_record_append(&activity->outboxes[WEFT_CONTENT_CONTROL], &engine->pool, record,
                       (uint8_t)record->type);
    weft_make_ready(engine, activity);
}

void weft_control_answer(weft_engine *engine, weft_activity *activity, uint32_t id, bool done)
{
    weft_record answer = {.type = done ? WEFT_RECORD_DONE : WEFT_RECORD_REFUSED, .id = id};
    weft_control_send(engine, activity, &answer);
}
