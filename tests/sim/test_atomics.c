/* Atomic operations, and requests to the process itself. */
#include "tests/sim/scenario.h"

#define ADDERS 3
#define ADDS   600 /* by each; more than may be outstanding */

typedef struct {
    weft_request request;
    sim_world *world;
    uint64_t before;
} operation;

static void on_done(weft_request *request)
{
    WEFT_CONTAINER(request, operation, request)->world->unfinished--;
}

static void begin(operation *op, sim_host *host, weft_peer *peer, weft_span span,
                  weft_atomic atomic)
{
    *op = (operation){.request = {.done = on_done, .span = span, .atomic = atomic},
                      .world = host->world};
    op->request.span.local = &op->before;
    host->world->unfinished++;
    weft_engine_atomic(&host->engine, peer, &op->request, host->world->clock.now);
    sim_wake(host);
}

static weft_key expose(sim_host *host, void *memory, size_t length, unsigned access)
{
    return weft_regions_add(&host->engine.regions, memory, length, access);
}

static void each_add_happens_once_whatever_the_network_does(sim_world *world)
{
    static operation adds[ADDERS * ADDS];
    bool seen[ADDERS * ADDS] = {0};
    uint64_t counter = 0;

    sim_add_rail(world);
    sim_add_hosts(world, ADDERS);
    world->network.faults = (sim_faults){.loss = 0.1,
                                         .duplicate = 0.3,
                                         .duplicate_delay = 10 * WEFT_MS,
                                         .reorder = 0.3,
                                         .reorder_delay = WEFT_MS};
    sim_host *target = world->hosts[0];
    weft_span span = {.length = 8, .key = expose(target, &counter, 8, WEFT_ACCESS_ATOMIC)};
    for (unsigned i = 0; i < ADDERS * ADDS; i++) {
        sim_host *host = world->hosts[i % ADDERS];
        begin(&adds[i], host,
              host == target ? weft_engine_add_self(&host->engine) : sim_introduce(host, target),
              span, (weft_atomic){.kind = WEFT_ATOMIC_ADD, .operand = 1});
        if (i == ADDS) {
            sim_run_for(world, sim_between(&world->random, 0, WEFT_MS));
            sim_set_link(target, 0, (sim_link_faults){.mute = true});
        }
    }
    sim_settle(world);
    assert_true(world->network.tally.duplicated > 0 && sim_counters(world).resends > 0);
    assert_int_equal(counter, ADDERS * ADDS);
    for (unsigned i = 0; i < ADDERS * ADDS; i++) {
        SIM_REQUIRE(adds[i].before < counter && !seen[adds[i].before]);
        seen[adds[i].before] = true;
    }
}

static uint64_t model(weft_atomic atomic, uint64_t before, uint64_t mask)
{
    const uint64_t results[] = {[WEFT_ATOMIC_ADD] = before + atomic.operand,
                                [WEFT_ATOMIC_AND] = before & atomic.operand,
                                [WEFT_ATOMIC_OR] = before | atomic.operand,
                                [WEFT_ATOMIC_XOR] = before ^ atomic.operand,
                                [WEFT_ATOMIC_SWAP] = atomic.operand,
                                [WEFT_ATOMIC_COMPARE_SWAP] =
                                    ((before ^ atomic.compare) & mask) ? before : atomic.operand};
    return results[atomic.kind] & mask;
}

static void every_kind_changes_only_its_word_at_any_width_and_alignment(sim_world *world)
{
    sim_random *random = &world->random;
    _Alignas(8) uint8_t memory[24] = {0};
    uint8_t expected[sizeof memory] = {0};
    operation op;

    sim_add_hosts(world, 2);
    weft_key key = expose(world->hosts[1], memory, sizeof memory, WEFT_ACCESS_ATOMIC);
    for (int i = 0; i < 500; i++) {
        weft_span span = {.key = key, .length = sim_chance(random, 0.5) ? 4 : 8};
        uint64_t mask = span.length == 4 ? UINT32_MAX : UINT64_MAX;
        span.offset = sim_chance(random, 0.5) ? 8 : sim_between(random, 0, 16);
        uint64_t before = weft_peek(expected + span.offset, span.length);
        weft_atomic atomic = {.kind = (weft_atomic_kind)(i % WEFT_ATOMIC_KINDS)};
        atomic.operand = sim_next(random);
        /* Open MPI may pass a narrow value with its sign extended. */
        atomic.compare = sim_chance(random, 0.5) ? before | ~mask : sim_next(random);

        begin(&op, world->hosts[0], sim_introduce(world->hosts[0], world->hosts[1]), span, atomic);
        sim_finish(world);
        weft_put(expected + span.offset, model(atomic, before, mask), span.length);
        assert_int_equal(op.request.status, WEFT_OK);
        assert_int_equal(op.before, before);
        assert_memory_equal(memory, expected, sizeof memory);
    }
}

static void word_out_of_bounds_or_without_the_right_is_refused(sim_world *world)
{
    uint64_t word = 0;
    operation op;

    sim_add_hosts(world, 2);
    sim_host *target = world->hosts[1];
    const weft_span spans[] = {
        {.length = 8, .key = expose(target, &word, 8, WEFT_ACCESS_READ | WEFT_ACCESS_WRITE)},
        {.length = 8, .key = expose(target, &word, 8, WEFT_ACCESS_ATOMIC), .offset = 1}};
    for (unsigned i = 0; i < 2 * WEFT_COUNT_OF(spans); i++) {
        sim_host *host = world->hosts[i % 2];
        begin(&op, host,
              host == target ? weft_engine_add_self(&host->engine) : sim_introduce(host, target),
              spans[i / 2], (weft_atomic){.kind = WEFT_ATOMIC_SWAP, .operand = 7});
        sim_finish(world);
        assert_int_equal(op.request.status, WEFT_ERR_ACCESS);
        assert_int_equal(word, 0);
    }
}

static void target_that_computes_still_answers(sim_world *world)
{
    uint64_t word = 5;
    operation op;

    sim_add_hosts(world, 2);
    sim_compute(world->hosts[1], WEFT_NEVER);
    weft_span span = {.length = 8, .key = expose(world->hosts[1], &word, 8, WEFT_ACCESS_ATOMIC)};
    begin(&op, world->hosts[0], sim_introduce(world->hosts[0], world->hosts[1]), span,
          (weft_atomic){.kind = WEFT_ATOMIC_ADD, .operand = 2});
    sim_finish(world);
    assert_int_equal(op.before, 5);
    assert_int_equal(word, 7);
}

static void self_is_served_without_a_packet(sim_world *world)
{
    sim_host *host = sim_add_host(world);

    /* The workload's flows find this peer by its name. */
    weft_engine_add_self(&host->engine);
    for (sim_kind kind = SIM_MESSAGES; kind <= SIM_PUTS; kind++)
        sim_start((sim_flow){kind, host, host, 50, .max_size = 200000});
    sim_flow *wild =
        sim_start((sim_flow){SIM_PUTS, host, host, 5, .size = 9, .flaw = SIM_PAST_THE_END});
    sim_settle(world);
    assert_int_equal(wild->refused, 5);
    assert_int_equal(world->network.tally.sent, 0);
}

int test_atomics(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(each_add_happens_once_whatever_the_network_does, 6),
        SIM_SCENARIO(every_kind_changes_only_its_word_at_any_width_and_alignment, 2),
        SIM_SCENARIO(word_out_of_bounds_or_without_the_right_is_refused, 1),
        SIM_SCENARIO(target_that_computes_still_answers, 1),
        SIM_SCENARIO(self_is_served_without_a_packet, 2),
    };
    return cmocka_run_group_tests_name("atomics", tests, NULL, NULL);
}
