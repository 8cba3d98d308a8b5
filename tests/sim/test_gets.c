/* Pulling bulk data, serving it, and the budget. */
#include "tests/sim/scenario.h"

#define BUDGET (256 * WEFT_KIB)

static void flawed_get_is_refused_and_the_next_succeeds(sim_world *world)
{
    world->settings.engine.transfer_budget = 16 * WEFT_KIB;
    world->network.faults.loss = 0.05;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    for (sim_flaw flaw = SIM_DEAD_KEY; flaw <= SIM_NO_ACCESS; flaw++) {
        sim_flow *flawed = sim_start((sim_flow){SIM_GETS, a, b, 10, 1, 50000, .flaw = flaw});
        sim_flow *sound = sim_start((sim_flow){SIM_GETS, a, b, 10, 1, .max_size = 50000});
        sim_settle(world);
        assert_int_equal(flawed->refused, 10);
        assert_int_equal(sound->done, 10);
    }
}

static void region_removed_during_a_get_is_not_read_again(sim_world *world)
{
    world->settings.engine.transfer_budget = BUDGET;
    world->network.faults.loss = 0.02;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_flow *flow =
        sim_start((sim_flow){SIM_GETS, a, b, 60, 200000, .outstanding = 1, .flaw = SIM_WITHDRAWN,
                             .withdraw_within = 1500 * WEFT_US});

    sim_settle(world);
    assert_in_range(flow->refused, 1, 59);
    assert_int_equal(flow->refused + flow->done, 60);
}

static void bulk_data_is_never_buffered(sim_world *world)
{
    world->network.faults = (sim_faults){.loss = 0.01, .reorder = 0.1, .reorder_delay = WEFT_MS};
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_start((sim_flow){SIM_GETS, a, b, 1, .size = 10 * WEFT_MIB + 1});
    sim_settle(world);
    assert_in_range(a->peak_bytes + b->peak_bytes, 0, 128 * WEFT_KIB);
}

static void thousands_of_small_gets_wait_their_turn(sim_world *world)
{
    world->network.faults.loss = 0.02;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_start((sim_flow){SIM_GETS, a, b, 5000, 1100, .outstanding = 5000});
    sim_settle(world);
    assert_int_equal(a->peak_asked, 256 * 1100);
}

static void short_gets_and_puts_travel_packed(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    for (sim_kind kind = SIM_GETS; kind <= SIM_PUTS; kind++) {
        uint64_t before = sim_counters(world).packets_sent;
        sim_start((sim_flow){kind, a, b, 20000, 8, .outstanding = 20000});
        sim_settle(world);
        assert_in_range(sim_counters(world).packets_sent - before, 1, 20000 / 20);
    }
}

static void one_peer_gets_half_of_the_budget(sim_world *world)
{
    world->settings.engine.transfer_budget = BUDGET;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_start((sim_flow){SIM_GETS, a, b, 4, .size = WEFT_MIB});
    sim_settle(world);
    assert_int_equal(a->peak_asked, BUDGET / 2);
}

static void peers_share_the_budget_in_turn(sim_world *world)
{
    sim_flow *flows[8];

    world->settings.engine.transfer_budget = BUDGET;
    world->settings.link.switch_queue = 2 * BUDGET;
    sim_host *sink = sim_add_host(world);
    for (size_t i = 0; i < WEFT_COUNT_OF(flows); i++)
        flows[i] = sim_start((sim_flow){SIM_GETS, sink, sim_add_host(world), 1, .size = WEFT_MIB});
    sim_settle(world);
    /* Those that wait for their turn share half as much again. */
    assert_in_range(sink->peak_asked, BUDGET, BUDGET + BUDGET / 2);
    assert_int_equal(world->network.tally.queue_drops, 0);
    /* A fair share is an eighth of the link. */
    for (size_t i = 0; i < WEFT_COUNT_OF(flows); i++)
        assert_in_range(sim_goodput(flows[i]), 11, 15);
}

static void paused_peer_does_not_stop_gets_from_others(sim_world *world)
{
    world->settings.engine.transfer_budget = BUDGET;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_pause(b, 10 * WEFT_S);
    sim_flow *stuck = sim_start((sim_flow){SIM_GETS, a, b, 4, .size = WEFT_MIB});
    sim_run_for(world, WEFT_MS);
    sim_flow *flow = sim_start((sim_flow){SIM_GETS, a, sim_add_host(world), 4, .size = WEFT_MIB});
    sim_run_for(world, 10 * WEFT_MS);
    assert_int_equal(stuck->done, 0);
    assert_int_equal(flow->done, 4);
    sim_settle(world);
}

static void exhausted_budget_blocks_nothing_and_returns_when_peers_close(sim_world *world)
{
    world->settings.engine.transfer_budget = BUDGET;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_add_hosts(world, 2);
    for (unsigned i = 2; i < 4; i++) {
        sim_connect(a, world->hosts[i]);
        sim_pause(world->hosts[i], WEFT_S);
    }
    for (unsigned i = 2; i < 4; i++)
        sim_start((sim_flow){SIM_GETS, a, world->hosts[i], 1, .size = 8 * WEFT_MIB});
    sim_run_for(world, WEFT_MS);
    sim_flow *get = sim_start((sim_flow){SIM_GETS, a, b, 1, .size = WEFT_MIB});
    sim_flow *pings = sim_start_ping_pong(a, b, 50, 5000);
    sim_run_for(world, 10 * WEFT_MS);
    assert_int_equal(a->engine.budget.asked, BUDGET);
    assert_int_equal(pings->done, 50);
    assert_int_equal(get->done, 1);
    for (unsigned i = 2; i < 4; i++)
        sim_close(world->hosts[i]);
    sim_settle(world);
}

int test_gets(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(flawed_get_is_refused_and_the_next_succeeds, 5),
        SIM_SCENARIO(region_removed_during_a_get_is_not_read_again, 5),
        SIM_SCENARIO(bulk_data_is_never_buffered, 2),
        SIM_SCENARIO(thousands_of_small_gets_wait_their_turn, 2),
        SIM_SCENARIO(short_gets_and_puts_travel_packed, 1),
        SIM_SCENARIO(one_peer_gets_half_of_the_budget, 2),
        SIM_SCENARIO(peers_share_the_budget_in_turn, 2),
        SIM_SCENARIO(paused_peer_does_not_stop_gets_from_others, 2),
        SIM_SCENARIO(exhausted_budget_blocks_nothing_and_returns_when_peers_close, 2),
    };
    return cmocka_run_group_tests_name("gets", tests, NULL, NULL);
}
