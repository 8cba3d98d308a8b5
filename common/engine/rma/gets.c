#include "common/engine/rma/gets.h"

#include "common/base/crc32c.h"
#include "common/engine/rma/chunk.h"
#include "common/engine/rma/control.h"
#include "common/engine/state.h"

/* With puts.c's limit, this bounds the control stream. */
#define CHUNKS_MAX 256

/* Among many senders an allowance is too small to be worth its packets. Such a peer rests, and is
 * asked for nothing beyond the budget. The rest lasts this long for each active peer, or until
 * others deliver chunks of 1 / REST_SHARE of a share. */
#define REST_PER_PEER (100 * WEFT_US)
#define REST_SHARE    64

/* The most for one peer, and for all the allowances together. */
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
    const weft_request *next = WEFT_LIST_FIRST(&activity->gets.requests, weft_request, link);

    if (!next || activity->gets.chunk_count >= CHUNKS_MAX ||
        activity->gets.asked + next_length(engine, next) > share(engine))
        weft_list_remove(&activity->gets.pulling);
    else if (!weft_list_linked(&activity->gets.pulling))
        weft_list_append(&engine->budget.pulling, &activity->gets.pulling);
}

static weft_arrivals arrivals(const weft_engine *engine, const weft_activity *activity)
{
    return (weft_arrivals){.own = activity->gets.arrived, .all = engine->budget.arrived};
}

/* One that is pushed is not paid for from the budget. */
static uint32_t cost_of(const weft_chunk *chunk)
{
    return chunk->id & WEFT_OFFER_BIT ? 0 : chunk->length;
}

weft_chunk *weft_chunk_add(weft_engine *engine, weft_activity *activity, weft_request *request,
                           uint32_t id, uint32_t length)
{
    weft_chunk *added = weft_pool_get(&engine->pool, sizeof *added);

    if (!added)
        return NULL;
    *added = (weft_chunk){.request = request,
                          .position = request->position,
                          .asked_at = arrivals(engine, activity),
                          .length = length,
                          .missing = length,
                          .id = id};
    weft_list_init(&added->loans);
    weft_list_append(&activity->gets.chunks, &added->link);
    activity->gets.chunk_count++;
    activity->gets.asked += cost_of(added);
    engine->budget.asked += cost_of(added);
    request->chunks++;
    request->position += length;
    if (request->position == request->span.length)
        weft_list_remove(&request->link);
    return added;
}

static bool ask(weft_engine *engine, weft_activity *activity, weft_request *request,
                uint32_t length)
{
    const weft_chunk *asked =
        weft_chunk_add(engine, activity, request, weft_peer_next_id(activity->peer), length);

    if (!asked)
        return false;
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

    while ((activity = WEFT_LIST_FIRST(&engine->budget.pulling, weft_activity, gets.pulling))) {
        weft_request *request = weft_request_of(activity->gets.requests.next);
        uint32_t length = next_length(engine, request);
        if (engine->budget.asked + length > engine->config.transfer_budget ||
            !ask(engine, activity, request, length))
            return;
        weft_list_remove(&activity->gets.pulling);
        queue_for_budget(engine, activity);
    }
}

/* The peer keeps its place in the queue. An allowance holds two chunks, as a share does. */
static void spend_allowance(weft_engine *engine, weft_activity *activity)
{
    uint64_t allowance = weft_allowance_bytes(&activity->gets.allowance, engine->budget.arrived);
    uint64_t longest = weft_max(allowance / 2, WEFT_ALLOWANCE_MIN);

    while (weft_list_linked(&activity->gets.pulling) && !activity->gets.rest_until) {
        weft_request *request = weft_request_of(activity->gets.requests.next);
        uint32_t length = (uint32_t)weft_min(next_length(engine, request), longest);
        if (activity->gets.asked + length > allowance || !ask(engine, activity, request, length))
            return;
        queue_for_budget(engine, activity);
    }
}

static void pull(weft_engine *engine, weft_activity *activity)
{
    queue_for_budget(engine, activity);
    spend_budget(engine);
    spend_allowance(engine, activity);
}

static void stop_resting(weft_engine *engine, weft_activity *activity)
{
    weft_list_remove(&activity->gets.resting);
    activity->gets.rest_until = 0;
    spend_allowance(engine, activity);
}

void weft_gets_on_timer(weft_engine *engine, weft_activity *activity, weft_time now)
{
    if (activity->gets.rest_until && now >= activity->gets.rest_until)
        stop_resting(engine, activity);
}

/* Some of a crowd rest, so that the others have enough each: not all, or the link might stand idle.
 * They return one by one as the others get on, or by the clock if those do not. */
static void review_allowance(weft_engine *engine, weft_activity *activity,
                             const weft_chunk *complete)
{
    uint32_t peers = engine->timers.count;
    bool crowded = !weft_allowance_update(&activity->gets.allowance, complete->asked_at,
                                          arrivals(engine, activity), share(engine), peers);
    weft_activity *rested = WEFT_LIST_FIRST(&engine->budget.resting, weft_activity, gets.resting);

    if (!weft_list_linked(&activity->gets.pulling) ||
        complete->length >= share(engine) / REST_SHARE) {
        if (rested)
            stop_resting(engine, rested);
    } else if (crowded && !activity->gets.rest_until && engine->budget.crowded_chunks++ % 2) {
        activity->gets.rest_until = activity->active_at + peers * REST_PER_PEER;
        weft_list_append(&engine->budget.resting, &activity->gets.resting);
        weft_schedule(engine, activity, activity->gets.rest_until);
    }
}

/* What it has stashed goes to `taker`, unless that is NULL. */
static void free_chunk(weft_engine *engine, weft_chunk *chunk, const weft_request *taker)
{
    if (chunk->stash && taker && chunk->position < taker->span.length) {
        size_t length = weft_min(chunk->length, taker->span.length - chunk->position);
        memcpy((uint8_t *)taker->span.local + chunk->position, chunk->stash, length);
        engine->counters.stashed_bytes += length;
    }
    weft_pool_put(&engine->pool, chunk->stash, chunk->stash_size);
    weft_pool_put(&engine->pool, chunk, sizeof *chunk);
}

static weft_stash *stash_with(weft_request *request)
{
    return WEFT_CONTAINER(request, weft_stash, request);
}

void weft_stash_empty(weft_engine *engine, weft_stash *stash, const weft_request *taker)
{
    for (weft_link *link; (link = weft_list_pop(&stash->kept));)
        free_chunk(engine, weft_chunk_of(link), taker);
}

void weft_stash_free(weft_engine *engine, weft_stash *stash)
{
    weft_stash_empty(engine, stash, NULL);
    engine->budget.stashed -= stash->fetched;
    weft_pool_put(&engine->pool, stash, sizeof *stash);
}

static void finish_request(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    if (request->is_early) {
        if (!weft_list_linked(&stash_with(request)->link))
            weft_stash_free(engine, stash_with(request));
    } else if (request->on_behalf) {
        weft_control_answer(engine, activity, request->id, request->status == WEFT_OK);
        weft_pool_put(&engine->pool, request, sizeof *request);
    } else {
        weft_request_complete(engine, request, request->status);
    }
}

/* The request asks for nothing more, and fails once its other chunks are in. */
static void cut_short(weft_request *request, weft_status status)
{
    request->status = status;
    request->position = request->span.length;
    weft_list_remove(&request->link);
}

void weft_gets_cut_short(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    cut_short(request, WEFT_ERR_CLOSED);
    queue_for_budget(engine, activity);
}

uint8_t *weft_chunk_stash(weft_engine *engine, weft_chunk *chunk)
{
    if (!chunk->stash) {
        chunk->stash_size = chunk->length;
        chunk->stash = weft_pool_get(&engine->pool, chunk->stash_size);
    }
    return chunk->stash;
}

/* An adapter may yet write a late copy of the data, unless its connection ends. */
static void recall_loans(const weft_engine *engine, const weft_chunk *lender)
{
    WEFT_LIST_EACH (at, &lender->loans) {
        const weft_path *path = WEFT_CONTAINER(at, weft_loan, link)->path;
        engine->config.disconnect(engine->config.context, path->device_id, &path->address);
    }
}

static void drop_chunk(weft_engine *engine, weft_activity *activity, weft_chunk *dropped,
                       weft_status status)
{
    weft_request *request = dropped->request;

    recall_loans(engine, dropped);
    while (weft_list_pop(&dropped->loans))
        continue;
    activity->gets.chunk_count--;
    activity->gets.asked -= cost_of(dropped);
    engine->budget.asked -= cost_of(dropped);
    weft_list_remove(&dropped->link);
    weft_ranges_clear(&dropped->arrived, &engine->pool);
    weft_ranges_clear(&dropped->lent, &engine->pool);
    if (status == WEFT_OK && request->is_early)
        weft_list_append(&stash_with(request)->kept, &dropped->link);
    else
        free_chunk(engine, dropped, status == WEFT_OK ? request : NULL);
    if (status != WEFT_OK)
        cut_short(request, status);
    if (--request->chunks == 0 && request->position == request->span.length)
        finish_request(engine, activity, request);
}

void weft_chunk_finish(weft_engine *engine, weft_activity *activity, weft_chunk *finished,
                       weft_status status)
{
    if (!weft_list_empty(&finished->loans)) {
        finished->over = true;
        finished->outcome = status;
        recall_loans(engine, finished);
        return;
    }
    drop_chunk(engine, activity, finished, status);
    pull(engine, activity);
}

weft_chunk *weft_chunk_with_id(weft_activity *activity, uint32_t id)
{
    WEFT_LIST_EACH (at, &activity->gets.chunks) {
        weft_chunk *candidate = weft_chunk_of(at);
        if (candidate->id == id)
            return candidate;
    }
    return NULL;
}

/* What the program waits for goes before what is only fetched ahead of it. */
void weft_gets_queue(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    weft_link *last = activity->gets.requests.previous;

    while (!request->is_early && last != &activity->gets.requests &&
           weft_request_of(last)->is_early)
        last = last->previous;
    if (!weft_list_linked(&request->link))
        weft_list_insert_after(last, &request->link);
    pull(engine, activity);
}

void weft_gets_prepare(weft_request *request)
{
    request->status = WEFT_OK;
    request->position = 0;
    request->chunks = 0;
    weft_list_init(&request->link);
}

/* A finished chunk is forgotten, so a late copy of its data can touch nothing. */
static weft_chunk *chunk_holding(weft_activity *activity, uint32_t id, uint64_t offset,
                                 size_t length)
{
    weft_chunk *found = weft_chunk_with_id(activity, id);
    return found && !found->over && offset + length <= found->length ? found : NULL;
}

/* NULL if the chunk is of a peer's put, into memory that has since been taken away. */
static uint8_t *memory_of(weft_engine *engine, weft_chunk *target)
{
    const weft_request *request = target->request;

    if (target->stash || request->is_early)
        return weft_chunk_stash(engine, target);

    uint8_t *memory = (uint8_t *)request->span.local + target->position;

    if (request->on_behalf &&
        !weft_regions_still_hold(&engine->regions, request->local_key, memory, target->length))
        return NULL;
    return memory;
}

/* Whether unverified bytes may be stored here: not over any that count as arrived, nor over any
 * that an adapter writes, which will count unseen. Once false, this stays so. */
static bool is_vacant(const weft_chunk *target, const weft_frames *frames)
{
    uint64_t end = frames->offset + frames->payload.length;

    return weft_ranges_overlap(&target->arrived, frames->offset, end) == 0 &&
           weft_ranges_overlap(&target->lent, frames->offset, end) == 0;
}

uint8_t *weft_gets_locate(weft_engine *engine, weft_activity *activity, const weft_frames *frames)
{
    weft_chunk *target =
        chunk_holding(activity, frames->chunk, frames->offset, frames->payload.length);
    uint8_t *memory = target ? memory_of(engine, target) : NULL;

    if (!memory || (frames->header.flags & WEFT_WIRE_CHECKED && !is_vacant(target, frames)))
        return NULL;
    return memory + frames->offset;
}

/* Whether another get is to fill some of the same memory. MPI forbids that, but benchmarks do it.
 */
static bool is_contested(const weft_engine *engine, const weft_request *request)
{
    uintptr_t start = (uintptr_t)request->span.local;

    for (uint32_t i = 1; i <= engine->timers.count; i++) {
        WEFT_LIST_EACH (at, &weft_activity_at(engine, i)->gets.chunks) {
            const weft_request *other = weft_chunk_of(at)->request;
            uintptr_t other_start = (uintptr_t)other->span.local;
            if (other != request && !other->is_early &&
                other_start < start + request->span.length &&
                start < other_start + other->span.length)
                return true;
        }
    }
    return false;
}

bool weft_gets_verify(weft_engine *engine, weft_activity *activity, const weft_frames *frames)
{
    size_t length = frames->payload.length;
    weft_chunk *target = chunk_holding(activity, frames->chunk, frames->offset, length);
    const uint8_t *memory = target ? memory_of(engine, target) : NULL;

    if (!memory)
        return true;
    /* It was not stored, so it is a harmless duplicate or else lost. */
    if (!is_vacant(target, frames))
        return weft_ranges_overlap(&target->arrived, frames->offset, frames->offset + length) ==
               length;
    if (weft_crc32c(0, memory + frames->offset, length) == frames->body_checksum)
        return true;

    /* A write to a window, at either end, would do the same, and so would one to a buffer whose
     * offer is withdrawn. The resend will tell. */
    const weft_request *request = target->request;
    engine->counters.damaged +=
        !(frames->header.flags & WEFT_WIRE_LIVE) && !request->is_early &&
        (target->stash || !is_contested(engine, request)) &&
        !(request->on_behalf && weft_regions_is_window(&engine->regions, request->local_key));
    return false;
}

bool weft_gets_lend(weft_engine *engine, weft_activity *activity, weft_path *path,
                    const weft_frames *frames, weft_loan *loan)
{
    weft_chunk *target =
        chunk_holding(activity, frames->chunk, frames->offset, frames->payload.length);
    uint8_t *memory = target ? memory_of(engine, target) : NULL;

    if (!memory)
        return false;
    const weft_request *request = target->request;
    *loan = (weft_loan){.memory = memory + frames->offset,
                        .whole = target->stash
                                     ? (weft_slice){memory, target->stash_size}
                                     : (weft_slice){request->span.local, request->span.length},
                        .is_put = request->on_behalf,
                        .path = path};
    weft_list_append(&target->loans, &loan->link);
    weft_ranges_add(&target->lent, &engine->pool, frames->offset,
                    frames->offset + frames->payload.length);
    return true;
}

void weft_gets_on_repaid(weft_engine *engine, weft_activity *activity, uint32_t id)
{
    weft_chunk *lender = weft_chunk_with_id(activity, id);

    if (lender && lender->over && weft_list_empty(&lender->loans))
        weft_chunk_finish(engine, activity, lender, lender->outcome);
}

bool weft_gets_on_data(weft_engine *engine, weft_activity *activity, uint32_t id, uint64_t offset,
                       weft_slice bytes)
{
    weft_chunk *target = chunk_holding(activity, id, offset, bytes.length);
    if (!target)
        return false;

    uint8_t *memory = memory_of(engine, target);
    if (!memory) {
        weft_chunk_finish(engine, activity, target, WEFT_ERR_ACCESS);
        return false;
    }
    uint64_t fresh =
        weft_ranges_add(&target->arrived, &engine->pool, offset, offset + bytes.length);
    if (fresh == 0)
        return false;
    if (bytes.data)
        memcpy(memory + offset, bytes.data, bytes.length);
    target->missing -= (uint32_t)fresh;
    activity->gets.arrived += fresh;
    engine->budget.arrived += fresh;
    if (target->missing == 0) {
        if (cost_of(target) > 0)
            review_allowance(engine, activity, target);
        weft_chunk_finish(engine, activity, target, WEFT_OK);
    }
    return true;
}

void weft_gets_on_refusal(weft_engine *engine, weft_activity *activity, uint32_t id)
{
    weft_chunk *refused = weft_chunk_with_id(activity, id);

    if (refused && !refused->over)
        weft_chunk_finish(engine, activity, refused, WEFT_ERR_ACCESS);
}

void weft_gets_abandon(weft_engine *engine, weft_activity *activity, weft_status status)
{
    weft_link *link;

    weft_list_remove(&activity->gets.pulling);
    weft_list_remove(&activity->gets.resting);
    while ((link = weft_list_pop(&activity->gets.chunks)))
        drop_chunk(engine, activity, weft_chunk_of(link), status);
    while ((link = weft_list_pop(&activity->gets.requests))) {
        cut_short(weft_request_of(link), status);
        finish_request(engine, activity, weft_request_of(link));
    }
    spend_budget(engine);
}
