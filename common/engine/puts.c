/* puts.c: changing a peer's memory. An atomic operation or a short put rides in its record, which
 * the control stream delivers exactly once. A long put asks the target to get the data, so that the
 * receiver paces all bulk data, and a late packet can never overwrite what came after it. */
#include "common/engine/internal.h"

/* With gets.c's limit, this bounds the control stream. */
#define PUTS_MAX 256

static void announce(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    const weft_span *span = &request->span;
    weft_record record = {.type = WEFT_RECORD_WRITE_INLINE,
                          .id = activity->peer->next_id++,
                          .key = span->key,
                          .offset = span->offset,
                          .length = span->length,
                          .data = span->local};

    if (request->is_atomic) {
        record.type = WEFT_RECORD_ATOMIC;
        record.atomic = request->atomic;
    } else if (span->length > WEFT_RECORD_INLINE_MAX) {
        record.type = WEFT_RECORD_WRITE;
        record.source =
            weft_regions_add(&engine->regions, span->local, span->length, WEFT_ACCESS_READ);
        if (!record.source) {
            weft_request_complete(engine, request, WEFT_ERR_NO_MEMORY);
            return;
        }
    }
    request->id = record.id;
    request->local_key = record.source;
    weft_list_append(&activity->puts, &request->link);
    activity->put_count++;
    weft_control_send(engine, activity, &record);
}

static void announce_queued(weft_engine *engine, weft_activity *activity)
{
    while (activity->put_count < PUTS_MAX && !weft_list_empty(&activity->queued_puts))
        announce(engine, activity, weft_request_of(weft_list_pop(&activity->queued_puts)));
}

static void finish(weft_engine *engine, weft_activity *activity, weft_request *request,
                   weft_status status)
{
    weft_regions_remove(&engine->regions, request->local_key);
    weft_list_remove(&request->link);
    activity->put_count--;
    weft_request_complete(engine, request, status);
}

void weft_puts_start(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    weft_list_append(&activity->queued_puts, &request->link);
    announce_queued(engine, activity);
}

void weft_puts_serve(weft_engine *engine, weft_activity *activity, const weft_record *record)
{
    uint8_t *target = weft_regions_find(&engine->regions, record->key, record->offset,
                                        record->length, WEFT_ACCESS_WRITE);

    if (!target || record->type == WEFT_RECORD_WRITE_INLINE) {
        if (target)
            memcpy(target, record->data, record->length);
        weft_control_answer(engine, activity, record->id, target != NULL);
        return;
    }

    weft_request *get = weft_pool_get(&engine->pool, sizeof *get);
    if (!get)
        return;
    *get = (weft_request){
        .span = {.local = target, .length = record->length, .key = record->source},
        .on_behalf = true,
        .id = record->id,
        .local_key = record->key,
    };
    weft_gets_start(engine, activity, get);
}

void weft_puts_serve_atomic(weft_engine *engine, weft_activity *activity, const weft_record *record)
{
    uint8_t *word = weft_regions_find(&engine->regions, record->key, record->offset, record->length,
                                      WEFT_ACCESS_ATOMIC);
    weft_record answer = {.type = word ? WEFT_RECORD_RESULT : WEFT_RECORD_REFUSED,
                          .id = record->id};

    if (word)
        answer.value = weft_atomic_apply(&record->atomic, word, record->length);
    weft_control_send(engine, activity, &answer);
}

void weft_puts_keep_result(const weft_request *request, uint64_t value)
{
    if (request->span.local)
        weft_atomic_store_result(request->span.local, request->span.length, value);
}

bool weft_puts_on_answer(weft_engine *engine, weft_activity *activity, const weft_record *answer)
{
    WEFT_LIST_EACH (at, &activity->puts) {
        weft_request *request = weft_request_of(at);
        if (request->id != answer->id)
            continue;
        bool done = answer->type == (request->is_atomic ? WEFT_RECORD_RESULT : WEFT_RECORD_DONE);
        if (done && request->is_atomic)
            weft_puts_keep_result(request, answer->value);
        finish(engine, activity, request, done ? WEFT_OK : WEFT_ERR_ACCESS);
        announce_queued(engine, activity);
        return true;
    }
    return false;
}

void weft_puts_abandon(weft_engine *engine, weft_activity *activity, weft_status status)
{
    weft_link *link;

    while ((link = weft_list_pop(&activity->puts)))
        finish(engine, activity, weft_request_of(link), status);
    while ((link = weft_list_pop(&activity->queued_puts)))
        weft_request_complete(engine, weft_request_of(link), status);
}
