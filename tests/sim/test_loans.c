/* Devices whose adapter moves the data, as verbs' does. */
#include "tests/sim/scenario.h"

#define THRESHOLD (128 * WEFT_KIB)

static void use_adapter(sim_world *world)
{
    sim_use_only_tcp(world);
    world->settings.engine.devices[0].must_pin = true;
    world->settings.engine.devices[0].pin_threshold = THRESHOLD;
}

static void get(sim_world *world, size_t size, uint64_t count)
{
    sim_start((sim_flow){.kind = SIM_GETS,
                         .from = world->hosts[0],
                         .to = world->hosts[1],
                         .count = count,
                         .size = size});
}

static void data_is_copied_below_the_threshold_and_pinned_from_it(sim_world *world)
{
    use_adapter(world);
    sim_add_hosts(world, 2);
    get(world, THRESHOLD - 1, 5);
    sim_settle(world);
    assert_int_equal(world->network.tally.long_packets, 0);
    get(world, THRESHOLD, 5);
    sim_settle(world);
    assert_int_equal(world->network.tally.loans, 5);
}

static void data_that_cannot_be_pinned_is_copied(sim_world *world)
{
    use_adapter(world);
    sim_add_hosts(world, 2);
    world->network.faults.unpinnable = 1;
    get(world, WEFT_MIB, 3);
    sim_settle(world);
    assert_true(world->network.tally.unpinned > 0);
    assert_int_equal(world->network.tally.long_packets, 0);
}

/* The workload's regions are longer than its transfers. */
static void whole_transfer_may_be_registered_and_no_more_of_its_region(sim_world *world)
{
    use_adapter(world);
    sim_add_hosts(world, 2);
    sim_start((sim_flow){world->seed % 2 ? SIM_GETS : SIM_PUTS, world->hosts[0], world->hosts[1], 2,
                         .size = 3 * WEFT_MIB});
    sim_settle(world);
    assert_int_equal(world->network.tally.longest_pin, 3 * WEFT_MIB);
}

/* The workload overwrites each buffer as its get completes, and watches it for late writes. */
static void get_waits_for_an_adapter_that_may_still_write(sim_world *world)
{
    use_adapter(world);
    world->settings.link.rate = SIM_GIGABIT;
    sim_add_rail(world);
    sim_add_hosts(world, 2);
    world->network.faults.straggle = 50 * WEFT_MS;
    get(world, WEFT_MIB, 12);
    sim_run_for(world, sim_between(&world->random, 10 * WEFT_MS, 20 * WEFT_MS));
    sim_set_link(world->hosts[0], 1, (sim_link_faults){.deaf = true});
    sim_settle(world);
    assert_true(world->network.tally.resets > 0);
    assert_true(world->hosts[1]->engine.counters.failovers > 0);
}

int test_loans(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(data_is_copied_below_the_threshold_and_pinned_from_it, 1),
        SIM_SCENARIO(data_that_cannot_be_pinned_is_copied, 1),
        SIM_SCENARIO(whole_transfer_may_be_registered_and_no_more_of_its_region, 2),
        SIM_SCENARIO(get_waits_for_an_adapter_that_may_still_write, 10),
    };
    return cmocka_run_group_tests_name("loans", tests, NULL, NULL);
}
