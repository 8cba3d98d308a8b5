#include "common/engine/rma/puts.h"

#include "common/engine/rma/control.h"
#include "common/engine/state.h"

/* What unanswered operations may take of the control streams, in either direction. With gets.c's
 * limit, this bounds those. */
#define BYTES_MAX (384 * WEFT_KIB)

static uint32_t cost_of(const weft_request *request)
{
    return WEFT_WIRE_PREFIX + WEFT_RECORD_HEAD_MAX +
           (uint32_t)weft_min(request->span.length, WEFT_RECORD_INLINE_MAX);
}

static void announce(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    const weft_span *span = &request->span;
    weft_record record = {.type = WEFT_RECORD_WRITE_INLINE,
                          .id = weft_peer_next_id(activity->peer),
                          .key = span->key,
                          .offset = span->offset,
                          .length = span->length,
                          .data = span->local};

    if (request->is_read) {
        record.type = WEFT_RECORD_READ_INLINE;
    } else if (request->is_atomic) {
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
    weft_list_append(&activity->puts.announced, &request->link);
    activity->puts.bytes += cost_of(request);
    weft_control_send(engine, activity, &record);
}

static void announce_queued(weft_engine *engine, weft_activity *activity)
{
    while (activity->puts.bytes < BYTES_MAX && !weft_list_empty(&activity->puts.queued))
        announce(engine, activity, weft_request_of(weft_list_pop(&activity->puts.queued)));
}

static void finish(weft_engine *engine, weft_activity *activity, weft_request *request,
                   weft_status status)
{
    weft_regions_remove(&engine->regions, request->local_key);
    weft_list_remove(&request->link);
    activity->puts.bytes -= cost_of(request);
    weft_request_complete(engine, request, status);
}

void weft_puts_start(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    weft_list_append(&activity->puts.queued, &request->link);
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
    weft_gets_prepare(get);
    weft_gets_queue(engine, activity, get);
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

void weft_puts_serve_read(weft_engine *engine, weft_activity *activity, const weft_record *record)
{
    const uint8_t *bytes = weft_regions_find(&engine->regions, record->key, record->offset,
                                             record->length, WEFT_ACCESS_READ);

    weft_control_send(engine, activity,
                      &(weft_record){.type = bytes ? WEFT_RECORD_DATA : WEFT_RECORD_REFUSED,
                                     .id = record->id,
                                     .length = record->length,
                                     .data = bytes});
}

static bool fulfils(const weft_record *answer, const weft_request *request)
{
    if (request->is_read)
        return answer->type == WEFT_RECORD_DATA && answer->length == request->span.length;
    return answer->type == (request->is_atomic ? WEFT_RECORD_RESULT : WEFT_RECORD_DONE);
}

void weft_puts_keep_result(const weft_request *request, uint64_t value)
{
    if (request->span.local)
        weft_atomic_store_result(request->span.local, request->span.length, value);
}

bool weft_puts_on_answer(weft_engine *engine, weft_activity *activity, const weft_record *answer)
{
    WEFT_LIST_EACH (at, &activity->puts.announced) {
        weft_request *request = weft_request_of(at);
        if (request->id != answer->id)
            continue;
        bool done = fulfils(answer, request);
        if (done && request->is_read)
            memcpy(request->span.local, answer->data, answer->length);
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

    while ((link = weft_list_pop(&activity->puts.announced)))
        finish(engine, activity, weft_request_of(link), status);
    while ((link = weft_list_pop(&activity->puts.queued)))
        weft_request_complete(engine, weft_request_of(link), status);
}
