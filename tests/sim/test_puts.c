/* Writing to a peer's memory. */
#include "common/engine/rma/records.h"
#include "tests/sim/buffer.h"
#include "tests/sim/scenario.h"

static void on_put(weft_request *request)
{
    assert_int_equal(request->status, WEFT_OK);
}

static void put_and_wait(sim_host *host, weft_peer *peer, weft_span span)
{
    sim_clock *clock = &host->world->clock;
    weft_request request = {.done = on_put, .span = span};

    weft_engine_put(&host->engine, peer, &request, clock->now);
    sim_wake(host);
    while (!request.complete)
        SIM_REQUIRE(sim_clock_step(clock, clock->now + WEFT_S));
}

static void late_duplicate_put_leaves_newer_data_alone(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    size_t length = sim_chance(&world->random, 0.5) ? WEFT_RECORD_INLINE_MAX : 50000;
    sim_buffer source = sim_buffer_make(length, 0);
    sim_buffer target = sim_buffer_make(length, 0);
    weft_key key = weft_regions_add(&b->engine.regions, target.bytes, length, WEFT_ACCESS_WRITE);
    weft_span span = {.local = source.bytes, .length = length, .key = key};

    world->network.faults = (sim_faults){.duplicate = 1, .duplicate_delay = 5 * WEFT_S};
    for (uint64_t version = 1; version <= 20; version++) {
        sim_buffer_fill(&source, version);
        put_and_wait(a, sim_introduce(a, b), span);
        assert_true(sim_buffer_holds(&target, version));
    }

    uint64_t duplicates = b->engine.counters.duplicates;
    sim_settle(world);
    assert_true(b->engine.counters.duplicates > duplicates);
    assert_true(sim_buffer_holds(&target, 20));
    sim_buffer_free(&source);
    sim_buffer_free(&target);
}

static void sizes_around_the_inline_limit_are_placed(sim_world *world)
{
    world->network.faults.loss = 0.05;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    for (size_t size = WEFT_RECORD_INLINE_MAX - 2; size <= WEFT_RECORD_INLINE_MAX + 2; size++) {
        b->peak_asked = 0;
        sim_start((sim_flow){SIM_PUTS, a, b, 10, .size = size});
        sim_settle(world);
        assert_int_equal(b->peak_asked > 0, size > WEFT_RECORD_INLINE_MAX);
    }
}

static void empty_transfers_complete_without_a_packet(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_start((sim_flow){SIM_PUTS, a, b, .count = 3});
    sim_start((sim_flow){SIM_GETS, a, b, .count = 3});
    sim_settle(world);
    assert_int_equal(world->network.tally.sent, 0);
}

static void flawed_put_is_refused_and_writes_nothing(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    world->network.faults.loss = 0.05;
    for (sim_flaw flaw = SIM_DEAD_KEY; flaw <= SIM_NO_ACCESS; flaw++) {
        sim_flow *flawed = sim_start((sim_flow){SIM_PUTS, a, b, 20, 1, 50000, .flaw = flaw});
        sim_settle(world);
        assert_int_equal(flawed->refused, 20);
    }
}

static void region_removed_during_a_put_is_not_written_again(sim_world *world)
{
    world->settings.engine.transfer_budget = 64 * WEFT_KIB;
    world->network.faults.loss = 0.02;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_flow *flow = sim_start((sim_flow){SIM_PUTS, a, b, 100, 50000, .outstanding = 2,
                                          .flaw = SIM_WITHDRAWN, .withdraw_within = WEFT_MS});

    sim_settle(world);
    assert_in_range(flow->refused, 1, 99);
    assert_int_equal(flow->refused + flow->done, 100);
}

static void thousands_of_puts_each_way_fit_the_control_stream(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    world->network.faults.loss = 0.05;
    sim_start((sim_flow){SIM_PUTS, a, b, 3000, WEFT_RECORD_INLINE_MAX, .outstanding = 3000});
    sim_start((sim_flow){SIM_PUTS, b, a, 3000, 1, 2 * WEFT_KIB, .outstanding = 3000});
    sim_settle(world);
    assert_int_equal(sim_counters(world).rejected, 0);
    assert_in_range(a->peak_bytes + b->peak_bytes, 0, 2 * WEFT_MIB);
}

int test_puts(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(late_duplicate_put_leaves_newer_data_alone, 20),
        SIM_SCENARIO(sizes_around_the_inline_limit_are_placed, 3),
        SIM_SCENARIO(empty_transfers_complete_without_a_packet, 1),
        SIM_SCENARIO(flawed_put_is_refused_and_writes_nothing, 5),
        SIM_SCENARIO(region_removed_during_a_put_is_not_written_again, 5),
        SIM_SCENARIO(thousands_of_puts_each_way_fit_the_control_stream, 2),
    };
    return cmocka_run_group_tests_name("puts", tests, NULL, NULL);
}
