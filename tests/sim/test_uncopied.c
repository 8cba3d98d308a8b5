/* Long messages that are sent from the user's memory. The workload overwrites a buffer the moment
 * that its send completes, so one that completes too soon arrives wrong. */
#include "tests/sim/scenario.h"

#define LONG 60000

static sim_flow *start_stream(sim_world *world, uint64_t count, size_t size)
{
    return sim_start((sim_flow){SIM_MESSAGES, world->hosts[0], world->hosts[1], count, size,
                                .max_size = weft_max(size, LONG), .outstanding = 32, .hold = 1});
}

/* Two hosts with three carriers, and the on-demand path open. */
static sim_host *connect_two_hosts(sim_world *world)
{
    sim_add_tcp(world);
    sim_add_hosts(world, 2);
    start_stream(world, 20, LONG);
    sim_settle(world);
    return world->hosts[0];
}

static void long_message_is_sent_uncopied(sim_world *world)
{
    connect_two_hosts(world);

    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, world->hosts[0], world->hosts[1], 20,
                                          SIM_LARGE, .outstanding = 1, .gap = WEFT_MS});
    sim_settle(world);
    assert_int_equal(flow->uncopied, flow->count);
}

static void uncopied_send_does_not_wait_for_the_peer(sim_world *world)
{
    sim_host *a = connect_two_hosts(world);

    sim_pause(world->hosts[1], WEFT_S);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, world->hosts[1], 1, .size = SIM_LARGE});
    sim_run_for(world, WEFT_MS);
    assert_int_equal(flow->uncopied, 1);
    assert_int_equal(flow->completed, 1);
    assert_int_equal(flow->done, 0);
    sim_settle(world);
}

static void datagrams_are_never_sent_uncopied(sim_world *world)
{
    sim_add_hosts(world, 2);

    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, world->hosts[0], world->hosts[1], 20,
                                          SIM_LARGE, .outstanding = 1, .gap = WEFT_MS});
    sim_settle(world);
    assert_int_equal(flow->uncopied, 0);
}

static void uncopied_messages_are_sent_again_after_resets(sim_world *world)
{
    sim_host *a = connect_two_hosts(world);

    world->network.faults.reset = 0.05;
    world->network.faults.silent_resets = sim_chance(&world->random, 0.5);
    start_stream(world, 200, 8);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, world->hosts[1], 200, SIM_LARGE,
                                          .outstanding = 1, .gap = 20 * WEFT_MS});
    sim_settle(world);
    assert_true(flow->uncopied > 0);
    assert_true(sim_counters(world).resends > 0);
}

int test_uncopied(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(long_message_is_sent_uncopied, 2),
        SIM_SCENARIO(uncopied_send_does_not_wait_for_the_peer, 2),
        SIM_SCENARIO(datagrams_are_never_sent_uncopied, 1),
        SIM_SCENARIO(uncopied_messages_are_sent_again_after_resets, 5),
    };
    return cmocka_run_group_tests_name("uncopied", tests, NULL, NULL);
}
