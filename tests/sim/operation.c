#include "tests/sim/operation.h"

#include "tests/sim/buffer.h"
#include "tests/sim/harness.h"
#include "tests/sim/stream.h"

#define WATCHED_MAX 16

typedef struct {
    weft_request request;
    weft_request header; /* the message of an offer */
    weft_link link;      /* in `live` or `watched` */
    weft_link order;     /* in `undelivered` */
    sim_operations *owner;
    sim_flow *flow;
    weft_time begun_at;
    size_t length;
    uint64_t pattern; /* of the data */
    uint8_t tag;
    sim_buffer local;
    sim_buffer remote;
    weft_key key;
    unsigned awaited; /* of completion, delivery and withdrawal */
    bool completed;
    bool withdrawn;
    bool placed; /* a put's data was all there when its region was withdrawn */
} operation;

static sim_world *world_of(const operation *op)
{
    return op->flow->from->world;
}

static void scribble(operation *op, sim_buffer *buffer)
{
    sim_buffer_fill(buffer, sim_next(&world_of(op)->random));
}

static void unpin(const operation *op, const sim_buffer *buffer)
{
    sim_stream_unpin(&world_of(op)->network, buffer->bytes, buffer->length);
}

static void discard(operation *op)
{
    unpin(op, &op->local);
    unpin(op, &op->remote);
    weft_list_remove(&op->link);
    sim_buffer_free(&op->local);
    sim_buffer_free(&op->remote);
    free(op);
}

static void stop_watching(operation *op)
{
    if (!sim_buffer_holds(&op->local, op->local.pattern) ||
        !sim_buffer_holds(&op->remote, op->remote.pattern))
        SIM_FAIL("a buffer of %zu bytes was written after its transfer had ended", op->length);
    if (op->flow->kind != SIM_OFFERS)
        weft_regions_remove(&op->flow->to->engine.regions, op->key);
    op->owner->watched_count--;
    discard(op);
}

static void one_less_awaited(operation *op)
{
    sim_operations *owner = op->owner;

    if (--op->awaited > 0)
        return;
    world_of(op)->unfinished--;
    if (op->flow->kind == SIM_MESSAGES) {
        discard(op);
        return;
    }
    weft_list_remove(&op->link);
    weft_list_append(&owner->watched, &op->link);
    if (++owner->watched_count > WATCHED_MAX)
        stop_watching(WEFT_CONTAINER(weft_list_pop(&owner->watched), operation, link));
}

static void note_done(const operation *op)
{
    sim_flow *flow = op->flow;

    flow->done++;
    flow->bytes += op->length;
    flow->done_at = world_of(op)->clock.now;
    flow->slowest = weft_max(flow->slowest, flow->done_at - op->begun_at);
}

static void check_transfer(operation *op, weft_status status)
{
    sim_flaw flaw = op->length > 0 ? op->flow->flaw : SIM_SOUND;
    bool get = op->flow->kind == SIM_GETS;
    const sim_buffer *target = get ? &op->local : &op->remote;

    if (!get)
        SIM_REQUIRE(sim_buffer_holds(&op->local, op->pattern));
    if (status == WEFT_OK) {
        SIM_REQUIRE(flaw == SIM_SOUND || flaw == SIM_WITHDRAWN);
        if (!(op->withdrawn && !get ? op->placed : sim_buffer_holds(target, op->pattern)))
            SIM_FAIL("a %s of %zu bytes has the wrong data", get ? "get" : "put", op->length);
        note_done(op);
        return;
    }
    if (status == WEFT_ERR_ACCESS)
        SIM_REQUIRE(flaw == SIM_WITHDRAWN ? op->withdrawn : flaw != SIM_SOUND);
    /* A get is refused chunk by chunk, but a put as a whole, and never after it is withdrawn. */
    if (!get && (op->withdrawn || status == WEFT_ERR_ACCESS))
        SIM_REQUIRE(sim_buffer_holds(target, target->pattern));
    else
        SIM_REQUIRE(sim_pattern_mixes(target->bytes, op->length, op->pattern, target->pattern));
}

static void complete(operation *op, weft_status status)
{
    sim_flow *flow = op->flow;

    SIM_REQUIRE(!op->completed);
    op->completed = true;
    flow->completed++;
    if (status == WEFT_ERR_ACCESS) {
        flow->refused++;
    } else if (status != WEFT_OK) {
        flow->failed++;
        flow->failure = status;
    }
    if (flow->kind != SIM_MESSAGES)
        check_transfer(op, status);
    /* A peer that was cut off may go on with a put. Otherwise a put's region stays, so that a late
     * write would be allowed, and seen. */
    if (flow->kind == SIM_GETS || (status != WEFT_OK && status != WEFT_ERR_ACCESS))
        weft_regions_remove(&flow->to->engine.regions, op->key);
    scribble(op, &op->local);
    scribble(op, &op->remote);
    one_less_awaited(op);
}

static void on_completed(weft_request *request)
{
    SIM_REQUIRE(request->complete);
    complete(WEFT_CONTAINER(request, operation, request), request->status);
}

static void begin_message(operation *op)
{
    sim_flow *flow = op->flow;
    sim_world *world = world_of(op);
    weft_engine *engine = &flow->from->engine;
    size_t head = sim_between(&world->random, 0, weft_min(op->length, 64));
    bool hold = sim_chance(&world->random, flow->hold);

    op->tag = (uint8_t)(sim_next(&world->random) % WEFT_TAG_OFFER);
    op->local = sim_buffer_make(op->length, op->pattern);
    op->request.message = (weft_outgoing){
        .parts = {{op->local.bytes, head}, {op->local.bytes + head, op->length - head}},
        .tag = op->tag};
    op->awaited++;
    weft_list_append(&op->owner->undelivered[flow->to->index], &op->order);
    if (sim_chance(&world->random, flow->try_first) &&
        weft_engine_try_send(engine, flow->peer, &op->request.message, hold, op->begun_at)) {
        flow->tried++;
        complete(op, WEFT_OK);
        return;
    }
    weft_send_result result =
        weft_engine_send(engine, flow->peer, &op->request, hold, op->begun_at);
    SIM_REQUIRE(hold || result != WEFT_SEND_HELD);
    flow->held += result == WEFT_SEND_HELD;
    if (result == WEFT_SEND_DONE)
        complete(op, WEFT_OK);
}

/* The receiver's answer, which ob1 sends, takes no time here. */
static void end_offer(operation *op)
{
    sim_flow *flow = op->flow;

    flow->completed++;
    weft_engine_withdraw(&flow->from->engine, flow->peer, op->key);
    sim_wake(flow->from);
    scribble(op, &op->local);
    scribble(op, &op->remote);
    one_less_awaited(op);
}

static void on_offer_taken(weft_request *request)
{
    operation *op = WEFT_CONTAINER(request, operation, request);
    size_t length = request->span.length;
    sim_buffer before = sim_buffer_make(op->length, op->local.pattern);

    SIM_REQUIRE(request->status != WEFT_ERR_ACCESS);
    if (request->status == WEFT_OK && !sim_pattern_holds(op->local.bytes, length, op->pattern))
        SIM_FAIL("a get of %zu bytes, of %zu on offer, has the wrong data", length, op->length);
    SIM_REQUIRE(memcmp(op->local.bytes + length, before.bytes + length, op->length - length) == 0);
    sim_buffer_free(&before);
    if (request->status == WEFT_OK)
        note_done(op);
    end_offer(op);
}

static void match_offer(void *subject)
{
    operation *op = subject;
    sim_flow *flow = op->flow;
    sim_random *random = &world_of(op)->random;

    if (sim_chance(random, flow->decline)) {
        flow->declined++;
        end_offer(op);
        return;
    }
    size_t length =
        sim_chance(random, flow->truncate) ? sim_between(random, 0, op->length) : op->length;
    op->request.done = on_offer_taken;
    op->request.span = (weft_span){op->local.bytes, length, op->key, 0};
    weft_engine_get(&flow->to->engine, sim_introduce(flow->to, flow->from), &op->request,
                    world_of(op)->clock.now);
    sim_wake(flow->to);
}

static void on_header_sent(weft_request *request)
{
    one_less_awaited(WEFT_CONTAINER(request, operation, header));
}

static void begin_offer(operation *op)
{
    sim_flow *flow = op->flow;
    weft_engine *engine = &flow->from->engine;

    op->local = sim_buffer_make(op->length, ~op->pattern);
    op->remote = sim_buffer_make(op->length, op->pattern);
    op->key = weft_regions_add(&engine->regions, op->remote.bytes, op->length, WEFT_ACCESS_READ);
    op->header = (weft_request){.done = on_header_sent, .message.offer = op->key};
    weft_list_append(&op->owner->undelivered[flow->to->index], &op->order);
    weft_send_result result =
        weft_engine_send(engine, flow->peer, &op->header, false, op->begun_at);
    op->awaited += result != WEFT_SEND_DONE && result != WEFT_SEND_OFFERED;
}

static void deliver_offer(operation *op, const weft_message *message)
{
    sim_world *world = world_of(op);
    weft_time wait = sim_between(&world->random, 0, op->flow->match_within);

    SIM_REQUIRE(message->length == 0 && message->tag == 0);
    if (wait == 0)
        match_offer(op);
    else
        sim_clock_plan(&world->clock, world->clock.now + wait, match_offer, op);
}

void sim_operation_deliver(sim_operations *operations, const sim_host *receiver,
                           const weft_message *message)
{
    weft_link *link = weft_list_pop(&operations->undelivered[receiver->index]);

    if (!link)
        SIM_FAIL("host %u got a message that was not sent, or got it twice", receiver->index);

    operation *op = WEFT_CONTAINER(link, operation, order);
    if (op->flow->kind == SIM_OFFERS) {
        deliver_offer(op, message);
        return;
    }
    if (message->length != op->length || message->tag != op->tag ||
        !sim_pattern_holds(message->data, op->length, op->pattern))
        SIM_FAIL("host %u got a wrong message, of %u bytes, where one of %zu was next",
                 receiver->index, message->length, op->length);
    note_done(op);
    one_less_awaited(op);
}

static void withdraw(void *subject)
{
    operation *op = subject;

    weft_regions_remove(&op->flow->to->engine.regions, op->key);
    op->withdrawn = true;
    op->placed = sim_buffer_holds(&op->remote, op->pattern);
    /* Pages that are with the kernel cannot be called back. So a region that is taken from under a
     * get may be unmapped, but not written to. */
    if (!op->completed)
        unpin(op, &op->remote);
    scribble(op, &op->remote);
    one_less_awaited(op);
}

/* The region takes in the first guard, so that the offset is not 0. */
static weft_span expose(operation *op)
{
    const sim_flow *flow = op->flow;
    weft_regions *regions = &flow->to->engine.regions;
    bool reads = (flow->kind == SIM_GETS) != (flow->flaw == SIM_NO_ACCESS);
    unsigned access = reads ? WEFT_ACCESS_READ : WEFT_ACCESS_WRITE;
    uint8_t *base = op->remote.bytes - SIM_GUARD;
    size_t length = SIM_GUARD + op->length - (flow->flaw == SIM_PAST_THE_END);
    weft_span span = {.local = op->local.bytes, .length = op->length, .offset = SIM_GUARD};

    span.key = op->key = weft_regions_add(regions, base, length, access);
    if (flow->flaw == SIM_DEAD_KEY) {
        weft_regions_remove(regions, op->key);
        op->key = weft_regions_add(regions, base, length, access);
    } else if (flow->flaw == SIM_WILD_KEY) {
        span.key = sim_next(&world_of(op)->random);
    } else if (flow->flaw == SIM_WRAPPING_OFFSET) {
        span.offset = UINT64_MAX - sim_between(&world_of(op)->random, 0, op->length);
    }
    return span;
}

static void begin_transfer(operation *op)
{
    sim_flow *flow = op->flow;
    sim_world *world = world_of(op);
    bool get = flow->kind == SIM_GETS;

    op->local = sim_buffer_make(op->length, get ? ~op->pattern : op->pattern);
    op->remote = sim_buffer_make(op->length, get ? op->pattern : ~op->pattern);
    op->request.span = expose(op);
    if (flow->flaw == SIM_WITHDRAWN) {
        weft_time wait = sim_between(&world->random, 0, flow->withdraw_within);
        op->awaited++;
        sim_clock_plan(&world->clock, op->begun_at + wait, withdraw, op);
    }
    (get ? weft_engine_get : weft_engine_put)(&flow->from->engine, flow->peer, &op->request,
                                              op->begun_at);
}

void sim_operation_begin(sim_operations *operations, sim_flow *flow)
{
    sim_world *world = flow->from->world;
    operation *op = sim_allocate(sizeof *op);

    /* The engine may rely on nothing in a request that is not the caller's to set. */
    memset(&op->request, 0x01, sizeof op->request);
    op->request.done = on_completed;
    op->owner = operations;
    op->flow = flow;
    op->begun_at = world->clock.now;
    op->length = sim_spread(&world->random, flow->size, flow->max_size);
    op->pattern = sim_next(&world->random);
    op->awaited = 1;
    weft_list_append(&operations->live, &op->link);
    flow->begun++;
    (flow->kind == SIM_MESSAGES ? begin_message
     : flow->kind == SIM_OFFERS ? begin_offer
                                : begin_transfer)(op);
}

void sim_operations_init(sim_operations *operations)
{
    *operations = (sim_operations){.undelivered = sim_allocate(SIM_HOSTS_MAX * sizeof(weft_link))};
    weft_list_init(&operations->live);
    weft_list_init(&operations->watched);
    for (size_t i = 0; i < SIM_HOSTS_MAX; i++)
        weft_list_init(&operations->undelivered[i]);
}

void sim_operations_destroy(sim_operations *operations)
{
    weft_link *link;

    while ((link = weft_list_pop(&operations->watched)))
        stop_watching(WEFT_CONTAINER(link, operation, link));
    while ((link = weft_list_pop(&operations->live)))
        discard(WEFT_CONTAINER(link, operation, link));
    free(operations->undelivered);
}
