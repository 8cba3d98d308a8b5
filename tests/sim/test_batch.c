/* A backend that has no room for all of a batch. */
#include "tests/sim/scenario.h"

static void refused_packets_are_offered_again_and_are_not_losses(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    world->network.faults.refusal = 0.4;
    sim_start_mix(a, b, 100, 128 * WEFT_KIB);
    sim_settle(world);
    assert_true(world->network.tally.refused > 0);
    assert_int_equal(sim_counters(world).resends, 0);
    assert_int_equal(sim_counters(world).duplicates, 0);
    assert_int_equal(sim_counters(world).packets_sent, world->network.tally.sent);
}

static void send_completes_only_once_the_backend_has_it(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    a->links[0].send_queue = 0;
    a->links[0].up_free_at = world->clock.now + 10 * WEFT_MS;
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 4, .size = 8});
    sim_run_for(world, 9 * WEFT_MS);
    assert_int_equal(flow->completed, 0);
    /* The link is free in a millisecond, the next try comes within another, and then they travel.
     */
    sim_run_for(world, 2 * WEFT_MS + 100 * WEFT_US);
    assert_int_equal(flow->done, 4);
    sim_settle(world);
}

static void short_send_queue_still_fills_the_link(sim_world *world)
{
    world->settings.link.send_queue = 64 * WEFT_KIB;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_flow *flow = sim_start((sim_flow){SIM_GETS, a, b, 8, .size = WEFT_MIB});

    sim_settle(world);
    assert_true(world->network.tally.refused > 0);
    assert_in_range(sim_goodput(flow), 90, 100);
}

static void backend_that_never_has_room_ends_in_a_timeout(sim_world *world)
{
    world->settings.engine.peer_timeout = WEFT_S;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    world->network.faults.refusal = 1;
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_run_for(world, 2 * WEFT_S);
    assert_int_equal(a->failure, WEFT_ERR_TIMEOUT);
    assert_int_equal(flow->failure, WEFT_ERR_TIMEOUT);
}

int test_batch(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(refused_packets_are_offered_again_and_are_not_losses, 5),
        SIM_SCENARIO(send_completes_only_once_the_backend_has_it, 3),
        SIM_SCENARIO(short_send_queue_still_fills_the_link, 2),
        SIM_SCENARIO(backend_that_never_has_room_ends_in_a_timeout, 1),
    };
    return cmocka_run_group_tests_name("batch", tests, NULL, NULL);
}
