/* Networks that drop long packets, and say nothing. */
#include "tests/sim/scenario.h"

#define JUMBO 8970

static sim_flow *start_jumbo(sim_world *world, uint64_t count)
{
    world->settings.engine.devices[SIM_ETH].max_packet = JUMBO;
    world->settings.engine.devices[SIM_UDP].max_packet = JUMBO;
    sim_add_hosts(world, 2);
    return sim_start(
        (sim_flow){.kind = (sim_kind)sim_between(&world->random, SIM_MESSAGES, SIM_PUTS),
                   .from = world->hosts[0],
                   .to = world->hosts[1],
                   .count = count,
                   .size = 60000,
                   .outstanding = 2,
                   .burst = 2,
                   .gap = WEFT_MS});
}

static sim_host *sender_of(const sim_flow *flow)
{
    return flow->kind == SIM_GETS ? flow->to : flow->from;
}

static size_t found(const sim_flow *flow)
{
    sim_host *sender = sender_of(flow);
    return sim_path(sender, sender == flow->to ? flow->from : flow->to, SIM_UDP)->mtu.current;
}

static void black_hole_is_measured_to_the_byte_whenever_it_opens(sim_world *world)
{
    sim_random *random = &world->random;
    sim_flow *flow = start_jumbo(world, 400);
    size_t mtu = sim_spread(random, WEFT_PACKET_MIN, JUMBO - 1);

    if (sim_chance(random, 0.7))
        sim_run_for(world, sim_between(random, 0, 50 * WEFT_MS));
    sim_set_link(world->hosts[1], 0, (sim_link_faults){.mtu = mtu});
    sim_settle(world);
    assert_true(world->network.tally.link_drops > 0);
    assert_int_equal(found(flow), mtu);
    assert_in_range(flow->slowest, 0, 100 * WEFT_MS);
    /* The tail of a message may take the other backend. */
    assert_in_range(sender_of(flow)->notices[WEFT_NOTICE_MTU], 1, 2);
    assert_int_equal(sender_of(flow)->notices[WEFT_NOTICE_DOWN], 0);
}

static void black_hole_is_found_amid_loss(sim_world *world)
{
    sim_flow *flow = start_jumbo(world, 200);

    sim_set_link(world->hosts[1], 0, (sim_link_faults){.mtu = 1470, .loss = 0.03});
    sim_settle(world);
    assert_in_range(found(flow), 1400, 1470);
}

static void long_packets_return_when_the_hole_closes(sim_world *world)
{
    sim_flow *flow = start_jumbo(world, 1000);

    sim_set_link(world->hosts[1], 0, (sim_link_faults){.mtu = 1470});
    sim_run_for(world, 50 * WEFT_MS);
    assert_int_equal(found(flow), 1470);
    sim_set_link(world->hosts[1], 0, (sim_link_faults){0});
    sim_settle(world);
    assert_int_equal(found(flow), JUMBO);
}

static void chance_loss_does_not_lower_the_mtu(sim_world *world)
{
    sim_flow *flow = start_jumbo(world, 500);

    world->network.faults.loss = 0.1;
    sim_settle(world);
    assert_int_equal(found(flow), JUMBO);
    assert_int_equal(sim_counters(world).mtu_drops, 0);
}

int test_mtu(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(black_hole_is_measured_to_the_byte_whenever_it_opens, 8),
        SIM_SCENARIO(black_hole_is_found_amid_loss, 4),
        SIM_SCENARIO(long_packets_return_when_the_hole_closes, 2),
        SIM_SCENARIO(chance_loss_does_not_lower_the_mtu, 3),
    };
    return cmocka_run_group_tests_name("mtu", tests, NULL, NULL);
}
