#include "common/engine/rma/stash.h"

#include "common/engine/rma/chunk.h"
#include "common/engine/rma/control.h"
#include "common/engine/state.h"

/* What a rank fetches ahead of its program, for all peers together: 32 MiB by default. */
#define BUDGETS_AHEAD 8

/* Of a chunk whose offer has not come: more than can arrive, so it is never whole. */
#define LENGTH_UNKNOWN (WEFT_PUSH_MAX + 1)

static weft_stash *stash_of(weft_link *link)
{
    return WEFT_CONTAINER(link, weft_stash, link);
}

static weft_stash *find(weft_activity *activity, uint32_t id)
{
    WEFT_LIST_EACH (at, &activity->gets.stashes)
        if (stash_of(at)->id == id)
            return stash_of(at);
    return NULL;
}

static weft_stash *add(weft_engine *engine, weft_activity *activity, uint32_t id, uint32_t pushed)
{
    weft_stash *added = weft_pool_get(&engine->pool, sizeof *added);

    if (!added)
        return NULL;
    *added = (weft_stash){.request = {.span.length = pushed, .is_early = true}, .id = id};
    weft_list_init(&added->request.link);
    weft_list_init(&added->kept);
    weft_list_append(&activity->gets.stashes, &added->link);
    if (pushed > 0)
        weft_chunk_add(engine, activity, &added->request, id, pushed);
    return added;
}

void weft_stash_anticipate(weft_engine *engine, weft_activity *activity, uint32_t id)
{
    uint32_t ahead = (id - activity->peer->offers_seen) & ~WEFT_OFFER_BIT;

    if (id & WEFT_OFFER_BIT && ahead < WEFT_OFFERS_MAX &&
        activity->peer->state != WEFT_PEER_CLOSED && !find(activity, id))
        add(engine, activity, id, LENGTH_UNKNOWN);
}

/* Tells a chunk that came before its offer how long it is. */
static bool set_length(weft_engine *engine, weft_activity *activity, weft_stash *early,
                       uint32_t length)
{
    weft_chunk *pushed = weft_chunk_with_id(activity, early->id);

    /* Even its refusal may overtake an offer. */
    if (early->request.status != WEFT_OK)
        return true;
    if (!pushed || length == 0 || weft_ranges_overlap(&pushed->arrived, length, LENGTH_UNKNOWN))
        return false;
    pushed->missing -= LENGTH_UNKNOWN - length;
    pushed->length = length;
    early->request.span.length = early->request.position = length;
    if (pushed->missing == 0)
        weft_chunk_finish(engine, activity, pushed, WEFT_OK);
    return true;
}

bool weft_stash_on_offer(weft_engine *engine, weft_activity *activity, const weft_record *record)
{
    weft_stash *offered = find(activity, record->id);

    if (record->id != (activity->peer->offers_seen++ | WEFT_OFFER_BIT) || record->whole == 0 ||
        record->length > weft_min(record->whole, WEFT_PUSH_MAX))
        return false;
    if (offered && !set_length(engine, activity, offered, (uint32_t)record->length))
        return false;
    if (offered || (offered = add(engine, activity, record->id, (uint32_t)record->length))) {
        offered->request.span.key = record->key;
        offered->whole = record->whole;
    }
    return true;
}

/* It is freed with its last chunk, which an adapter may still be writing. */
static void discard(weft_engine *engine, weft_activity *activity, weft_stash *unwanted)
{
    weft_request *request = &unwanted->request;

    weft_list_remove(&unwanted->link);
    weft_gets_cut_short(engine, activity, request);
    request->chunks++;
    for (weft_link *at = activity->gets.chunks.next, *next; at != &activity->gets.chunks;
         at = next) {
        next = at->next;
        if (weft_chunk_of(at)->request == request)
            weft_chunk_finish(engine, activity, weft_chunk_of(at), WEFT_ERR_CLOSED);
    }
    if (--request->chunks == 0)
        weft_stash_free(engine, unwanted);
}

void weft_stash_on_withdrawn(weft_engine *engine, weft_activity *activity, uint32_t id)
{
    weft_stash *unwanted = find(activity, id);

    if (!unwanted)
        return;
    discard(engine, activity, unwanted);
    weft_control_send(engine, activity, &(weft_record){.type = WEFT_RECORD_DECLINED, .id = id});
}

static void hand_over(weft_engine *engine, weft_activity *activity, weft_stash *claimed,
                      weft_request *request)
{
    weft_stash_empty(engine, claimed, request);
    WEFT_LIST_EACH (at, &activity->gets.chunks) {
        weft_chunk *chunk = weft_chunk_of(at);
        /* A receive may be shorter than its message. */
        if (chunk->request != &claimed->request ||
            (chunk->position + chunk->length > request->span.length &&
             !weft_chunk_stash(engine, chunk)))
            continue;
        chunk->request = request;
        request->chunks++;
        claimed->request.chunks--;
    }
    request->position = weft_min(claimed->request.position, request->span.length);
}

static void claim(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    WEFT_LIST_EACH (at, &activity->gets.stashes) {
        weft_stash *offered = stash_of(at);
        if (offered->request.span.key != request->span.key || request->span.offset != 0 ||
            request->span.length > offered->whole)
            continue;
        if (offered->request.status == WEFT_OK)
            hand_over(engine, activity, offered, request);
        discard(engine, activity, offered);
        return;
    }
}

void weft_stash_start_get(weft_engine *engine, weft_activity *activity, weft_request *request)
{
    weft_gets_prepare(request);
    claim(engine, activity, request);
    if (request->position < request->span.length)
        weft_gets_queue(engine, activity, request);
    else if (request->chunks == 0)
        weft_request_complete(engine, request, WEFT_OK);
}

static void fetch_ahead(weft_engine *engine, weft_activity *activity, weft_stash *offered)
{
    weft_request *request = &offered->request;
    uint64_t room = BUDGETS_AHEAD * engine->config.transfer_budget - engine->budget.stashed;
    uint64_t more = weft_min(offered->whole - weft_min(offered->whole, request->span.length), room);

    if (more == 0 || request->status != WEFT_OK)
        return;
    request->span.length += more;
    offered->fetched += more;
    engine->budget.stashed += more;
    weft_gets_queue(engine, activity, request);
}

void weft_engine_fetch_ahead(weft_engine *engine)
{
    for (uint32_t i = 1; i <= engine->timers.count; i++) {
        weft_activity *activity = weft_activity_at(engine, i);
        WEFT_LIST_EACH (at, &activity->gets.stashes)
            fetch_ahead(engine, activity, stash_of(at));
    }
}

void weft_stash_abandon(weft_engine *engine, weft_activity *activity)
{
    while (!weft_list_empty(&activity->gets.stashes))
        discard(engine, activity, stash_of(activity->gets.stashes.next));
}
