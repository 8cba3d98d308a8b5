/* puts.c: a short put rides in its record. A long one asks the target to get the data, so that the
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

    if (span->length > WEFT_RECORD_INLINE_MAX) {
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

bool weft_puts_on_answer(weft_engine *engine, weft_activity *activity, uint32_t id, bool done)
{
    WEFT_LIST_EACH (at, &activity->puts) {
        if (weft_request_of(at)->id == id) {
            finish(engine, activity, weft_request_of(at), done ? WEFT_OK : WEFT_ERR_ACCESS);
            announce_queued(engine, activity);
            return true;
        }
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
