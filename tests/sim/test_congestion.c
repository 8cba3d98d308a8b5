/* Goodput, and what it costs, where the network or the receiver is the bottleneck. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

#define SENDERS 16

static uint64_t run_flow(sim_world *world, sim_kind kind, size_t size)
{
    sim_flow *flow = sim_start(
        (sim_flow){kind, world->hosts[0], world->hosts[1], 16 * WEFT_MIB / size, .size = size});

    sim_settle(world);
    return sim_goodput(flow);
}

static void check_drops(const sim_world *world, uint64_t most_percent)
{
    uint64_t drops = sim_network_drops(&world->network);

    assert_in_range(drops, 1, world->network.tally.sent * most_percent / 100);
    assert_in_range(sim_counters(world).resends, 1, drops + drops / 10);
}

static void every_kind_fills_the_link(sim_world *world)
{
    sim_add_hosts(world, 2);
    assert_in_range(run_flow(world, SIM_MESSAGES, 32 * WEFT_KIB), 90, 100);
    assert_in_range(run_flow(world, SIM_GETS, WEFT_MIB), 90, 100);
    assert_in_range(run_flow(world, SIM_PUTS, WEFT_MIB), 90, 100);
    assert_int_equal(sim_counters(world).resends, 0);
    assert_in_range(sim_counters(world).lone_acks, 1, world->network.tally.sent / 20);
}

static void both_directions_fill_their_links_at_once(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_flow *there = sim_start((sim_flow){SIM_GETS, a, b, 32, .size = WEFT_MIB, .outstanding = 8});
    sim_flow *back = sim_start((sim_flow){SIM_GETS, b, a, 32, .size = WEFT_MIB, .outstanding = 8});

    sim_settle(world);
    assert_in_range(sim_goodput(there), 75, 100);
    assert_in_range(sim_goodput(back), 75, 100);
    assert_int_equal(sim_counters(world).resends, 0);
}

static void long_link_is_filled(sim_world *world)
{
    world->settings.link.rate = SIM_GIGABIT;
    world->settings.delays[SIM_ETH] = world->settings.delays[SIM_UDP] = WEFT_MS;
    sim_add_hosts(world, 2);
    assert_in_range(run_flow(world, SIM_GETS, WEFT_MIB), 80, 100);
    assert_int_equal(sim_counters(world).resends, 0);
}

/* The window is over three times the queue, so one burst of it would overflow that. */
static void message_after_a_pause_is_paced_on_a_long_link(sim_world *world)
{
    world->settings.delays[SIM_ETH] = world->settings.delays[SIM_UDP] = 2 * WEFT_MS;
    world->settings.link.rate = 100 * SIM_GIGABIT;
    sim_host *a = sim_add_host(world);
    world->settings.link.rate = 10 * SIM_GIGABIT;
    sim_host *b = sim_add_host(world);

    sim_start((sim_flow){SIM_GETS, b, a, 16, .size = WEFT_MIB});
    sim_finish(world);
    sim_run_for(world, 10 * WEFT_MS);
    assert_in_range(sim_path(a, b, SIM_UDP)->traffic->congestion.cwnd, 900, 1024);
    b->links[0].switch_queue = 400 * WEFT_KIB;
    sim_start((sim_flow){SIM_GETS, b, a, 1, .size = WEFT_MIB});
    sim_settle(world);
    assert_int_equal(sim_network_drops(&world->network), 0);
}

static void peer_that_was_stopped_is_not_paced_by_the_length_of_its_pause(sim_world *world)
{
    sim_add_hosts(world, 2);
    sim_flow flow = {SIM_MESSAGES, world->hosts[0], world->hosts[1], 64, .size = 256 * WEFT_KIB};
    weft_time pause = sim_spread(&world->random, 10 * WEFT_MS, 100 * WEFT_S);

    sim_start(flow);
    sim_settle(world);
    sim_pause(flow.to, pause);
    const sim_flow *late = sim_start(flow);
    sim_settle(world);
    assert_in_range(late->done_at - late->started_at, pause, pause + 20 * WEFT_MS);
}

static void slow_link_behind_a_short_queue_is_filled(sim_world *world)
{
    sim_add_host(world);
    world->settings.link.rate = SIM_GIGABIT;
    world->settings.link.switch_queue = 64 * WEFT_KIB;
    sim_add_host(world);
    assert_in_range(run_flow(world, SIM_PUTS, WEFT_MIB), 88, 100);
    check_drops(world, 3);
}

static void deep_queue_is_kept_short_and_the_link_full(sim_world *world)
{
    sim_add_host(world);
    world->settings.link.rate = SIM_GIGABIT;
    sim_add_host(world);
    sim_flow *flow = sim_start(
        (sim_flow){SIM_MESSAGES, world->hosts[0], world->hosts[1], 1000, .size = 32 * WEFT_KIB});

    sim_run_for(world, 100 * WEFT_MS);
    for (int i = 0; i < 100; i++) {
        sim_run_for(world, WEFT_MS);
        assert_in_range(world->hosts[1]->links[0].down_free_at - world->clock.now, 0, 2 * WEFT_MS);
    }
    sim_settle(world);
    assert_in_range(sim_goodput(flow), 93, 100);
}

static void window_stays_within_a_small_pool(sim_world *world)
{
    sim_add_host(world);
    world->settings.engine.devices[SIM_ETH].capacity = 16;
    world->settings.engine.devices[SIM_UDP].capacity = 16;
    world->settings.lag = 100 * WEFT_US;
    sim_add_host(world);
    sim_connect(world->hosts[0], world->hosts[1]);
    run_flow(world, SIM_MESSAGES, 32 * WEFT_KIB);
    assert_int_equal(sim_counters(world).resends, 0);
}

/* Returns the goodput of all the senders together. */
static uint64_t run_incast(sim_world *world, sim_kind kind, size_t size)
{
    sim_host *sink = sim_add_host(world);
    weft_time start = world->clock.now;

    for (int i = 0; i < SENDERS; i++)
        sim_start((sim_flow){kind, sim_add_host(world), sink, 2 * WEFT_MIB / size, .size = size});
    sim_finish(world);

    uint64_t goodput = sim_percent_of_link(sink, 2 * WEFT_MIB * SENDERS, world->clock.now - start);
    sim_settle(world);
    assert_in_range(sink->peak_bytes, 0, 4 * WEFT_MIB);
    return goodput;
}

static void incast_of_messages_keeps_the_link_busy(sim_world *world)
{
    world->settings.link.switch_queue = 256 * WEFT_KIB;
    assert_in_range(run_incast(world, SIM_MESSAGES, 32 * WEFT_KIB), 85, 100);
    check_drops(world, 10);
}

static void incast_of_puts_keeps_the_link_busy(sim_world *world)
{
    world->settings.link.switch_queue = 256 * WEFT_KIB;
    assert_in_range(run_incast(world, SIM_PUTS, 256 * WEFT_KIB), 85, 100);
    check_drops(world, 10);
}

static void incast_survives_overrunning_the_pool(sim_world *world)
{
    world->settings.engine.devices[SIM_UDP].capacity = 64;
    world->settings.lag = 200 * WEFT_US;
    assert_in_range(run_incast(world, SIM_MESSAGES, 32 * WEFT_KIB), 25, 100);
    assert_true(world->network.tally.pool_drops > 0);
    check_drops(world, 40);
}

static bool is_not_hello(const sim_packet *packet, const weft_frames *frames)
{
    return !sim_is_hello(packet, frames);
}

/* The fate of the unluckiest in an incast. It has no round trip to time its pings by, and the link
 * stands idle from when the others finish until its next one. */
static void sender_that_loses_its_first_window_and_pings_is_not_left_behind(sim_world *world)
{
    sim_host *sink = sim_add_host(world);

    for (weft_time jam = 10 * WEFT_MS; jam < 200 * WEFT_MS; jam += jam / 8) {
        sim_host *sender = sim_add_host(world);
        sim_rule rule = {is_not_hello, sender, .drop = SIM_ALL};
        sim_apply(world, &rule);
        sim_flow *flow =
            sim_start((sim_flow){SIM_MESSAGES, sender, sink, 1, .size = 16 * WEFT_KIB});
        sim_run_for(world, jam);
        rule.drop = 0;
        sim_settle(world);
        assert_in_range(flow->slowest, jam, jam + 2 * jam / 3);
    }
}

int test_congestion(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(every_kind_fills_the_link, 1),
        SIM_SCENARIO(both_directions_fill_their_links_at_once, 2),
        SIM_SCENARIO(long_link_is_filled, 1),
        SIM_SCENARIO(message_after_a_pause_is_paced_on_a_long_link, 2),
        SIM_SCENARIO(peer_that_was_stopped_is_not_paced_by_the_length_of_its_pause, 8),
        SIM_SCENARIO(slow_link_behind_a_short_queue_is_filled, 3),
        SIM_SCENARIO(deep_queue_is_kept_short_and_the_link_full, 2),
        SIM_SCENARIO(window_stays_within_a_small_pool, 3),
        SIM_SCENARIO(incast_of_messages_keeps_the_link_busy, 2),
        SIM_SCENARIO(incast_of_puts_keeps_the_link_busy, 2),
        SIM_SCENARIO(incast_survives_overrunning_the_pool, 2),
        SIM_SCENARIO(sender_that_loses_its_first_window_and_pings_is_not_left_behind, 1),
    };
    return cmocka_run_group_tests_name("congestion", tests, NULL, NULL);
}
