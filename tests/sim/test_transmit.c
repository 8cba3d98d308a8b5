/* What is sent first, and on which path. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

static void one_packet_takes_the_quick_path(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule udp = {.match = sim_is_udp};

    sim_connect(a, b);
    sim_apply(world, &udp);
    sim_start_ping_pong(a, b, 100, 1400);
    sim_settle(world);
    assert_int_equal(udp.seen, 0);
}

static void bulk_data_takes_the_bulk_path(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule udp = {sim_is_udp, b, .drop = 0};

    sim_connect(a, b);
    sim_apply(world, &udp);
    sim_start((sim_flow){SIM_GETS, a, b, 1, .size = 1000 * 1450});
    sim_settle(world);
    assert_in_range(udp.seen, 990, 1010);
}

/* Runs a little of one kind against a flood of another, which keeps the window full. */
static void check_not_starved(sim_world *world, sim_kind flooding, size_t size, sim_kind modest)
{
    world->settings.engine.devices[SIM_UDP].capacity = 64;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_flow *flood = sim_start(
        (sim_flow){flooding, a, b, 12 * WEFT_MIB / size, size, .outstanding = WEFT_MIB / size});

    sim_run_for(world, WEFT_MS);
    sim_flow *flow = sim_start((sim_flow){modest, a, b, 4, .size = 60000});
    sim_settle(world);
    assert_in_range(flow->slowest, 0, 2 * WEFT_MS);
    assert_true(flow->done_at < flood->done_at);
}

static void flood_of_messages_does_not_starve_bulk_data(sim_world *world)
{
    check_not_starved(world, SIM_MESSAGES, 60000, SIM_PUTS);
}

static void flood_of_bulk_data_does_not_starve_messages(sim_world *world)
{
    check_not_starved(world, SIM_PUTS, 60000, SIM_MESSAGES);
}

static void flood_of_short_puts_does_not_starve_messages(sim_world *world)
{
    check_not_starved(world, SIM_PUTS, 1000, SIM_MESSAGES);
}

static void host_can_be_its_own_peer(sim_world *world)
{
    sim_host *host = sim_add_host(world);

    world->network.faults.loss = 0.02;
    sim_start_mix(host, host, 50, 64 * WEFT_KIB);
    sim_settle(world);
    assert_int_equal(host->engine.contacted, 1);
}

int test_transmit(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(one_packet_takes_the_quick_path, 2),
        SIM_SCENARIO(bulk_data_takes_the_bulk_path, 2),
        SIM_SCENARIO(flood_of_messages_does_not_starve_bulk_data, 3),
        SIM_SCENARIO(flood_of_bulk_data_does_not_starve_messages, 3),
        SIM_SCENARIO(flood_of_short_puts_does_not_starve_messages, 3),
        SIM_SCENARIO(host_can_be_its_own_peer, 3),
    };
    return cmocka_run_group_tests_name("transmit", tests, NULL, NULL);
}
