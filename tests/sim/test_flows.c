/* Further flows: where each is capped, where a link is shared, and where a route is dark. */
#include "tests/sim/scenario.h"

#define MEGABIT (SIM_GIGABIT / 1000)

/* Two hosts with udp alone, on 200 Mbit/s. */
static sim_host *add_pair(sim_world *world, unsigned routes, uint64_t route_rate)
{
    sim_settings *settings = &world->settings;

    settings->engine.devices[0] = settings->engine.devices[SIM_UDP];
    settings->engine.large_threshold = SIM_LARGE;
    settings->device_count = 1;
    settings->link = (sim_link){.rate = 200 * MEGABIT,
                                .send_queue = WEFT_MIB,
                                .switch_queue = WEFT_MIB,
                                .routes = routes,
                                .route_rate = route_rate};
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);
    return world->hosts[0];
}

static sim_flow *start_stream(sim_host *from, sim_kind kind, uint64_t bytes)
{
    size_t size = kind == SIM_MESSAGES ? 16 * WEFT_KIB : 256 * WEFT_KIB;

    return sim_start((sim_flow){kind, from, from->world->hosts[1], bytes / size, .size = size});
}

static uint64_t goodput_of(sim_host *from, sim_kind kind, uint64_t bytes)
{
    sim_flow *flow = start_stream(from, kind, bytes);

    sim_finish(from->world);
    return sim_goodput(flow);
}

static unsigned width_of(sim_host *host)
{
    return sim_path(host, host->world->hosts[1], 0)->width;
}

static void capped_flows_are_added_until_the_port_is_full(sim_world *world)
{
    sim_host *host = add_pair(world, SIM_ROUTES_MAX, 20 * MEGABIT);
    sim_kind kind = world->seed % 2 ? SIM_PUTS : SIM_MESSAGES;
    weft_time start = world->clock.now;

    goodput_of(host, kind, 24 * WEFT_MIB);
    assert_in_range(world->clock.now - start, 0, 3 * WEFT_S);
    assert_in_range(goodput_of(host, kind, 16 * WEFT_MIB), 85, 100);
    assert_int_equal(sim_counters(world).failovers, 0);
    sim_settle(world);
}

static void flows_are_dropped_in_a_pause_and_back_at_once_after_it(sim_world *world)
{
    sim_host *host = add_pair(world, SIM_ROUTES_MAX, 50 * MEGABIT);

    goodput_of(host, SIM_PUTS, 16 * WEFT_MIB);
    sim_settle(world);
    assert_null(sim_path(host, world->hosts[1], 0)->next);
    assert_in_range(goodput_of(host, SIM_PUTS, 2 * WEFT_MIB), 45, 100);
    sim_settle(world);
}

static void flows_that_are_no_longer_needed_go(sim_world *world)
{
    sim_host *host = add_pair(world, SIM_ROUTES_MAX, 100 * MEGABIT);

    goodput_of(host, SIM_PUTS, 8 * WEFT_MIB);
    assert_true(width_of(host) > 0);
    world->hosts[1]->links[0].routes = 0;
    goodput_of(host, SIM_PUTS, 128 * WEFT_MIB);
    assert_int_equal(width_of(host), 0);
}

static void plain_link_gets_no_further_flow_and_loses_nothing(sim_world *world)
{
    sim_host *host = add_pair(world, 0, 0);

    assert_in_range(goodput_of(host, SIM_PUTS, 16 * WEFT_MIB), 94, 100);
    assert_int_equal(sim_counters(world).flows_added, 0);
    sim_settle(world);
}

static void senders_that_share_a_port_add_no_flows(sim_world *world)
{
    add_pair(world, 0, 0);
    world->hosts[1]->links[0].switch_queue = world->seed % 2 ? 64 * WEFT_KIB : WEFT_MIB;
    start_stream(world->hosts[0], SIM_PUTS, 4 * WEFT_MIB);
    for (unsigned i = 0; i < 4; i++)
        start_stream(sim_add_host(world), SIM_PUTS, 4 * WEFT_MIB);
    sim_settle(world);
    /* One may seem to help, if another sender ends during its trial. */
    assert_in_range(sim_counters(world).flows_added, 0, 1);
}

/* Darkens the route that the host's own flow takes to the other. */
static void darken(sim_host *from, sim_host *to)
{
    sim_set_link(to, 0,
                 (sim_link_faults){.dark_routes = 1U << sim_route_of(from->ports, to->ports, 0)});
}

/* In one direction, in the other, or in both. */
static void darken_by_seed(sim_world *world)
{
    if (world->seed % 3 != 0)
        darken(world->hosts[0], world->hosts[1]);
    if (world->seed % 3 != 1)
        darken(world->hosts[1], world->hosts[0]);
}

static void dark_route_stalls_an_exchange_for_under_100_ms(sim_world *world)
{
    sim_host *host = add_pair(world, 4, 0);
    sim_flow *pings = sim_start_ping_pong(host, world->hosts[1], 3000, world->seed % 2 ? 8 : 8000);

    sim_run_for(world, 20 * WEFT_MS);
    darken_by_seed(world);
    sim_settle(world);
    assert_true(world->network.tally.link_drops > 0 && sim_counters(world).failovers > 0);
    assert_in_range(pings->slowest, 0, 100 * WEFT_MS);
    assert_int_equal(host->notices[WEFT_NOTICE_DOWN], 0);
}

static void route_that_stays_dark_is_gone_round_after_each_pause(sim_world *world)
{
    sim_host *host = add_pair(world, 4, 0);

    darken_by_seed(world);
    for (int i = 0; i < 4; i++) {
        sim_flow *flow = start_stream(host, i % 2 ? SIM_PUTS : SIM_MESSAGES, WEFT_MIB);
        sim_settle(world);
        assert_in_range(flow->done_at - flow->started_at, 0, 200 * WEFT_MS);
    }
    assert_true(world->network.tally.link_drops > 0);
}

static void close_goes_round_a_dark_route(sim_world *world)
{
    sim_host *host = add_pair(world, 4, 0);

    sim_settle(world);
    darken(host, world->hosts[1]);
    weft_time start = world->clock.now;
    sim_close(host);
    sim_settle(world);
    assert_true(world->network.tally.link_drops > 0);
    assert_int_equal(sim_introduce(world->hosts[1], host)->state, WEFT_PEER_CLOSED);
    assert_in_range(host->left_at - start, 0, 100 * WEFT_MS);
}

static void rail_that_dies_with_its_flows_is_reported(sim_world *world)
{
    sim_settings *settings = &world->settings;

    settings->engine.devices[0] = settings->engine.devices[SIM_UDP];
    settings->device_count = 1;
    settings->link = (sim_link){.rate = 100 * MEGABIT,
                                .send_queue = WEFT_MIB,
                                .switch_queue = WEFT_MIB,
                                .routes = SIM_ROUTES_MAX,
                                .route_rate = 20 * MEGABIT};
    sim_add_rail(world);
    sim_add_hosts(world, 2);
    start_stream(world->hosts[0], SIM_PUTS, 48 * WEFT_MIB);
    sim_run_for(world, sim_between(&world->random, WEFT_S, 3 * WEFT_S / 2));
    assert_true(sim_path(world->hosts[0], world->hosts[1], 1)->width > 0);
    sim_set_link(world->hosts[1], 1, (sim_link_faults){.mute = true, .deaf = true});
    sim_finish(world);
    assert_int_equal(world->hosts[0]->notices[WEFT_NOTICE_DOWN], 1);
}

static void flows_that_come_and_go_on_a_bad_network_lose_nothing(sim_world *world)
{
    sim_host *host = add_pair(world, 8, 60 * MEGABIT);

    world->network.faults =
        (sim_faults){.loss = 0.002, .duplicate = 0.01, .duplicate_delay = WEFT_S, .refusal = 0.01};
    for (int i = 0; i < 6; i++) {
        sim_start_mix(host, world->hosts[1], 20, WEFT_MIB);
        for (int k = 0; k < 4; k++) {
            sim_run_for(world, sim_spread(&world->random, WEFT_MS, 700 * WEFT_MS));
            sim_set_link(
                world->hosts[k % 2], 0,
                (sim_link_faults){.dark_routes = UINT64_C(1) << sim_between(&world->random, 0, 7)});
        }
        sim_finish(world);
    }
    sim_settle(world);
    assert_true(sim_counters(world).flows_added > 0 && world->network.tally.link_drops > 0);
}

int test_flows(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(capped_flows_are_added_until_the_port_is_full, 4),
        SIM_SCENARIO(flows_are_dropped_in_a_pause_and_back_at_once_after_it, 2),
        SIM_SCENARIO(flows_that_are_no_longer_needed_go, 1),
        SIM_SCENARIO(plain_link_gets_no_further_flow_and_loses_nothing, 1),
        SIM_SCENARIO(senders_that_share_a_port_add_no_flows, 2),
        SIM_SCENARIO(dark_route_stalls_an_exchange_for_under_100_ms, 6),
        SIM_SCENARIO(route_that_stays_dark_is_gone_round_after_each_pause, 6),
        SIM_SCENARIO(close_goes_round_a_dark_route, 2),
        SIM_SCENARIO(rail_that_dies_with_its_flows_is_reported, 3),
        SIM_SCENARIO(flows_that_come_and_go_on_a_bad_network_lose_nothing, 3),
    };
    return cmocka_run_group_tests_name("flows", tests, NULL, NULL);
}
