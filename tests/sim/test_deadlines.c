/* When a peer is given up, and when it must not be. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

#define TIMEOUT (3 * WEFT_S)

static void add_connected_pair(sim_world *world, weft_time timeout)
{
    world->settings.engine.peer_timeout = timeout;
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);
}

/* Checks that the host gives up once, `timeout` from now or at most `slack` later. */
static void check_gives_up(sim_host *host, weft_status status, weft_time timeout, weft_time slack)
{
    weft_time due = host->world->clock.now + timeout;

    sim_run_for(host->world, 2 * timeout + slack);
    assert_int_equal(host->failures, 1);
    assert_int_equal(host->failure, status);
    assert_in_range(host->failed_at, due - 10 * WEFT_MS, due + slack);
}

static void absent_peer_on_a_host_that_was_called_before_has_the_peer_timeout(sim_world *world)
{
    world->settings.engine.outlasts_outages = true;
    add_connected_pair(world, 10 * TIMEOUT);

    sim_host *a = world->hosts[0];
    sim_host *absent = sim_add_host(world);
    memcpy(absent->engine.config.host, world->hosts[1]->engine.config.host, WEFT_HOST_MAX);
    sim_pause(absent, WEFT_NEVER);
    sim_start((sim_flow){SIM_MESSAGES, a, absent, 1, .size = 8});
    check_gives_up(a, WEFT_ERR_UNREACHABLE, 10 * TIMEOUT, WEFT_MS);
}

static void absent_peer_ends_in_a_connect_timeout(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_kind kind = (sim_kind)sim_between(&world->random, SIM_MESSAGES, SIM_PUTS);
    sim_flow *flow = sim_start((sim_flow){kind, a, b, 5, .size = 5000});

    sim_pause(b, WEFT_NEVER);
    check_gives_up(a, WEFT_ERR_UNREACHABLE, a->engine.config.connect_timeout, WEFT_MS);
    assert_int_equal(flow->failed, 5);
    assert_int_equal(flow->failure, WEFT_ERR_UNREACHABLE);
    assert_in_range(world->network.tally.sent, 20, 200);
}

static void vanished_peer_ends_in_a_peer_timeout_for_every_kind(sim_world *world)
{
    sim_flow *flows[3];

    add_connected_pair(world, TIMEOUT);
    sim_pause(world->hosts[1], WEFT_NEVER);
    for (sim_kind kind = SIM_MESSAGES; kind <= SIM_PUTS; kind++)
        flows[kind] =
            sim_start((sim_flow){kind, world->hosts[0], world->hosts[1], 8, .size = 300000});
    check_gives_up(world->hosts[0], WEFT_ERR_TIMEOUT, TIMEOUT, WEFT_MS);
    for (sim_kind kind = SIM_MESSAGES; kind <= SIM_PUTS; kind++) {
        assert_int_equal(flows[kind]->failed, 8);
        assert_int_equal(flows[kind]->failure, WEFT_ERR_TIMEOUT);
    }
}

static void peer_that_vanishes_while_we_only_wait_is_noticed(sim_world *world)
{
    sim_kind kind = (sim_kind)sim_between(&world->random, SIM_MESSAGES, SIM_GETS);

    world->settings.engine.credit_window = WEFT_KIB;
    add_connected_pair(world, TIMEOUT);
    sim_compute(world->hosts[1], kind == SIM_MESSAGES ? WEFT_NEVER : 0);
    sim_start((sim_flow){kind, world->hosts[0], world->hosts[1], 2, .size = 300000});
    sim_run_for(world, kind == SIM_MESSAGES ? 100 * WEFT_MS : 100 * WEFT_US);
    sim_pause(world->hosts[1], WEFT_NEVER);
    check_gives_up(world->hosts[0], WEFT_ERR_TIMEOUT, TIMEOUT, WEFT_S + WEFT_MS);
}

static void timeouts_of_zero_are_never(sim_world *world)
{
    world->settings.engine.connect_timeout = 0;
    add_connected_pair(world, 0);
    world->network.faults.outage = true;
    sim_start_mix(world->hosts[0], world->hosts[1], 3, 10000);
    sim_start_mix(world->hosts[0], sim_add_host(world), 3, 10000);
    sim_run_for(world, 1000 * WEFT_S);
    assert_true(world->unfinished > 0);
    world->network.faults.outage = false;
    sim_settle(world);
}

static void peer_that_only_computes_is_not_given_up(sim_world *world)
{
    add_connected_pair(world, TIMEOUT);
    sim_compute(world->hosts[1], 10 * TIMEOUT);
    sim_flow *flow =
        sim_start((sim_flow){SIM_MESSAGES, world->hosts[0], world->hosts[1], 100, .size = 50000});
    sim_run_for(world, 9 * TIMEOUT);
    assert_true(flow->completed < flow->count);
    sim_settle(world);
}

static void our_own_absence_is_not_the_peers(sim_world *world)
{
    add_connected_pair(world, TIMEOUT);
    world->network.faults.outage = true;
    sim_start((sim_flow){SIM_MESSAGES, world->hosts[0], world->hosts[1], 1, .size = 8});
    sim_run_for(world, WEFT_MS);
    sim_pause(world->hosts[0], 10 * TIMEOUT);
    world->network.faults.outage = false;
    sim_settle(world);
    assert_int_equal(sim_counters(world).resends, 1);
}

static void one_way_traffic_outlasts_the_timeout_after_a_lost_ping(sim_world *world)
{
    add_connected_pair(world, TIMEOUT);

    sim_host *a = world->hosts[0];
    sim_host *b = world->hosts[1];
    sim_rule acks = {sim_is_ack, a, .drop = 1};
    sim_rule pings = {sim_is_ping, b, .drop = 1};

    sim_apply(world, &acks);
    sim_start((sim_flow){SIM_MESSAGES, b, a, 1, .size = 8});
    while (acks.drop > 0)
        SIM_REQUIRE(sim_clock_step(&world->clock, WEFT_NEVER));
    sim_apply(world, &pings);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 100, .size = 8, .gap = TIMEOUT / 30});
    sim_run_for(world, WEFT_MS);
    assert_int_equal(pings.drop, 0);
    sim_settle(world);
}

/* With a queue before it, the receiver has sent new credit before the last is acknowledged. */
static void one_way_flood_outlasts_the_timeout(sim_world *world)
{
    const weft_time timeout = 100 * WEFT_MS;

    world->settings.link.rate = SIM_GIGABIT;
    add_connected_pair(world, timeout);
    sim_flow *flow =
        sim_start((sim_flow){SIM_MESSAGES, world->hosts[0], world->hosts[1], 1000, .size = 32000});
    sim_settle(world);
    assert_true(flow->done_at - flow->started_at > 2 * timeout);
}

static bool has_payload(const sim_packet *packet, const weft_frames *frames)
{
    (void)packet;
    return frames->content != WEFT_CONTENT_NONE;
}

static void network_that_passes_only_pings_ends_in_a_timeout(sim_world *world)
{
    sim_kind kind = sim_chance(&world->random, 0.5) ? SIM_MESSAGES : SIM_PUTS;
    sim_rule rule = {has_payload, .drop = SIM_ALL};

    add_connected_pair(world, TIMEOUT);
    sim_apply(world, &rule);
    sim_flow *flow =
        sim_start((sim_flow){kind, world->hosts[0], world->hosts[1], 4, .size = 100000});
    check_gives_up(world->hosts[0], WEFT_ERR_TIMEOUT, TIMEOUT, 10 * WEFT_MS);
    assert_int_equal(flow->failure, WEFT_ERR_TIMEOUT);
    assert_true(rule.seen > 0);
}

int test_deadlines(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(absent_peer_on_a_host_that_was_called_before_has_the_peer_timeout, 2),
        SIM_SCENARIO(absent_peer_ends_in_a_connect_timeout, 3),
        SIM_SCENARIO(vanished_peer_ends_in_a_peer_timeout_for_every_kind, 3),
        SIM_SCENARIO(peer_that_vanishes_while_we_only_wait_is_noticed, 9),
        SIM_SCENARIO(timeouts_of_zero_are_never, 1),
        SIM_SCENARIO(peer_that_only_computes_is_not_given_up, 3),
        SIM_SCENARIO(our_own_absence_is_not_the_peers, 3),
        SIM_SCENARIO(one_way_traffic_outlasts_the_timeout_after_a_lost_ping, 3),
        SIM_SCENARIO(one_way_flood_outlasts_the_timeout, 3),
        SIM_SCENARIO(network_that_passes_only_pings_ends_in_a_timeout, 4),
    };
    return cmocka_run_group_tests_name("deadlines", tests, NULL, NULL);
}
