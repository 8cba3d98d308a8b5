/* gets.c: pulling bulk data. The receiver asks for it chunk by chunk, from one budget that its
 * peers share in turn, and places each packet at its final address. */
#include "common/engine/internal.h"

/* With puts.c's limit, this bounds the control stream. */
#define CHUNKS_MAX 256

typedef struct {
    weft_link link;
    weft_request *request;
    uint64_t position; /* in the request */
    weft_ranges arrived;
    weft_link loans;
    weft_status outcome; /* once it is `over` */
    bool over;           /* and waits only for its loans */
    uint32_t length;
    uint32_t missing;
    uint32_t id;
} chunk;

/* No peer gets more than half of the budget, so one that is slow cannot stop the others. */
static uint64_t share(const weft_engine *engine)
{
    return engine->config.transfer_budget / 2;
}

/* A share holds two chunks: the next is asked for while one is still arriving. */
static uint32_t next_length(const weft_engine *engine, const weft_request *request)
{
    return (uint32_t)weft_min(request->span.length - request->position, share(engine) / 2);
}

static void queue_for_budget(weft_engine *engine, weft_activity *activity)
{
    const weft_request *next = WEFT_LIST_FIRST(&activity->gets, weft_request, link);

    if (!next || activity->chunk_count == CHUNKS_MAX ||
        activity->asked + next_length(engine, next) > share(engine))
        weft_list_remove(&activity->pulling);
    else if (!weft_list_linked(&activity->pulling))
        weft_list_append(&engine->pulling, &activity->pulling);
}

static bool ask(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    uint32_t length = next_length(engine, request);
    chunk *asked = engine->asked + length <= engine->config.transfer_budget
                       ? weft_pool_get(&engine->pool, sizeof *asked)
                       : NULL;

    if (!asked)
        return false;
    *asked = (chunk){.request = request,
                     .position = request->position,
                     .length = length,
                     .missing = length,
                     .id = activity->peer->next_id++};
    weft_list_init(&asked->loans);
    weft_list_append(&activity->chunks, &asked->link);
    activity->chunk_count++;
    activity->asked += length;
    engine->asked += length;
    request->chunks++;
    request->position += length;
    if (request->position == request->span.length)
        weft_list_remove(&request->link);
    weft_control_send(engine, activity,
                      &(weft_record){.type = WEFT_RECORD_READ,
                                     .id = asked->id,
                                     .key = request->span.key,
                                     .offset = request->span.offset + asked->position,
                                     .length = length,
                                     .whole = request->span.length,
                                     .position = asked->position});
    return true;
}

static void spend_budget(weft_engine *engine)
{
    weft_activity *activity;

    while ((activity = WEFT_LIST_FIRST(&engine->pulling, weft_activity, pulling)) &&
           ask(engine, activity, weft_request_of(activity->gets.next))) {
        weft_list_remove(&activity->pulling);
        queue_for_budget(engine, activity);
    }
}

static void finish_request(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    if (!request->on_behalf) {
        weft_request_complete(engine, request, request->status);
        return;
    }
    weft_control_answer(engine, activity, request->id, request->status == WEFT_OK);
    weft_pool_put(&engine->pool, request, sizeof *request);
}

/* The request asks for nothing more, and fails once its other chunks are in. */
static void cut_short(weft_request *request, weft_status status)
{
    request->status = status;
    request->position = request->span.length;
    weft_list_remove(&request->link);
}

/* An adapter may yet write a late copy of the data, unless its connection ends. */
static void recall_loans(const weft_engine *engine, const chunk *lender)
{
    WEFT_LIST_EACH (at, &lender->loans) {
        const weft_path *path = WEFT_CONTAINER(at, weft_loan, link)->path;
        engine->config.disconnect(engine->config.context, path->carrier, &path->address);
    }
}

static void drop_chunk(weft_engine *engine, weft_activity *activity, chunk *dropped,
                       weft_status status)
{
    weft_request *request = dropped->request;

    recall_loans(engine, dropped);
    while (weft_list_pop(&dropped->loans))
        continue;
    activity->chunk_count--;
    activity->asked -= dropped->length;
    engine->asked -= dropped->length;
    weft_list_remove(&dropped->link);
    weft_ranges_clear(&dropped->arrived, &engine->pool);
    weft_pool_put(&engine->pool, dropped, sizeof *dropped);
    if (status != WEFT_OK)
        cut_short(request, status);
    if (--request->chunks == 0 && request->position == request->span.length)
        finish_request(engine, activity, request);
}

static void finish_chunk(weft_engine *engine, weft_activity *activity, chunk *finished,
                         weft_status status)
{
    if (!weft_list_empty(&finished->loans)) {
        finished->over = true;
        finished->outcome = status;
        recall_loans(engine, finished);
        return;
    }
    drop_chunk(engine, activity, finished, status);
    queue_for_budget(engine, activity);
    spend_budget(engine);
}

static chunk *chunk_with_id(weft_activity *activity, uint32_t id)
{
    WEFT_LIST_EACH (at, &activity->chunks) {
        chunk *candidate = WEFT_CONTAINER(at, chunk, link);
        if (candidate->id == id)
            return candidate;
    }
    return NULL;
}

void weft_gets_start(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    request->status = WEFT_OK;
    request->position = 0;
    request->chunks = 0;
    weft_list_append(&activity->gets, &request->link);
    queue_for_budget(engine, activity);
    spend_budget(engine);
}

/* A finished chunk is forgotten, so a late copy of its data can touch nothing. */
static chunk *chunk_holding(weft_activity *activity, uint32_t id, uint64_t offset, size_t length)
{
    chunk *found = chunk_with_id(activity, id);
    return found && !found->over && offset + length <= found->length ? found : NULL;
}

/* NULL if the chunk is of a peer's put, into a region that has since been removed. */
static uint8_t *memory_of(const weft_engine *engine, const chunk *target)
{
    const weft_request *request = target->request;

    if (request->on_behalf && !weft_regions_find(&engine->regions, request->local_key, 0, 0, 0))
        return NULL;
    return (uint8_t *)request->span.local + target->position;
}

uint8_t *weft_gets_locate(const weft_engine *engine, weft_activity *activity, uint32_t id,
                          uint64_t offset, size_t length)
{
    const chunk *target = chunk_holding(activity, id, offset, length);
    uint8_t *memory = target ? memory_of(engine, target) : NULL;

    return memory ? memory + offset : NULL;
}

bool weft_gets_lend(const weft_engine *engine, weft_activity *activity, weft_path *path,
                    const weft_frames *frames, weft_loan *loan)
{
    chunk *target = chunk_holding(activity, frames->chunk, frames->offset, frames->payload.length);
    uint8_t *memory = target ? memory_of(engine, target) : NULL;

    if (!memory)
        return false;
    const weft_request *request = target->request;
    *loan = (weft_loan){.memory = memory + frames->offset,
                        .whole = {request->span.local, request->span.length},
                        .is_put = request->on_behalf,
                        .path = path};
    weft_list_append(&target->loans, &loan->link);
    return true;
}

void weft_gets_on_repaid(weft_engine *engine, weft_activity *activity, uint32_t id)
{
    chunk *lender = chunk_with_id(activity, id);

    if (lender && lender->over && weft_list_empty(&lender->loans))
        finish_chunk(engine, activity, lender, lender->outcome);
}

bool weft_gets_on_data(weft_engine *engine, weft_activity *activity, uint32_t id, uint64_t offset,
                       weft_slice bytes)
{
    chunk *target = chunk_holding(activity, id, offset, bytes.length);
    if (!target)
        return false;

    uint8_t *memory = memory_of(engine, target);
    if (!memory) {
        finish_chunk(engine, activity, target, WEFT_ERR_ACCESS);
        return false;
    }
    uint64_t fresh =
        weft_ranges_add(&target->arrived, &engine->pool, offset, offset + bytes.length);
    if (fresh == 0)
        return false;
    if (bytes.data)
        memcpy(memory + offset, bytes.data, bytes.length);
    target->missing -= (uint32_t)fresh;
    if (target->missing == 0)
        finish_chunk(engine, activity, target, WEFT_OK);
    return true;
}

void weft_gets_on_refusal(weft_engine *engine, weft_activity *activity, uint32_t id)
{
    chunk *refused = chunk_with_id(activity, id);

    if (refused && !refused->over)
        finish_chunk(engine, activity, refused, WEFT_ERR_ACCESS);
}

void weft_gets_abandon(weft_engine *engine, weft_activity *activity, weft_status status)
{
    weft_link *link;

    weft_list_remove(&activity->pulling);
    while ((link = weft_list_pop(&activity->chunks)))
        drop_chunk(engine, activity, WEFT_CONTAINER(link, chunk, link), status);
    while ((link = weft_list_pop(&activity->gets))) {
        cut_short(weft_request_of(link), status);
        finish_request(engine, activity, weft_request_of(link));
    }
    spend_budget(engine);
}
