/* Three devices, the last of which is opened on demand: by a large transfer, or by a greeting. */
#include "tests/sim/allocator.h"
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"
#include "tests/sim/stream.h"

static sim_host *add_two_hosts(sim_world *world)
{
    sim_add_tcp(world);
    sim_add_hosts(world, 2);
    return world->hosts[0];
}

static weft_peer *greet(sim_host *host, const sim_host *other)
{
    weft_peer *peer = sim_introduce(host, other);

    weft_engine_greet(&host->engine, peer, host->world->clock.now);
    sim_wake(host);
    return peer;
}

/* Returns how long it takes. */
static weft_time await_greeted(sim_world *world, const weft_peer *peer)
{
    weft_time start = world->clock.now;

    while (!weft_engine_greeted(peer))
        SIM_REQUIRE(sim_clock_step(&world->clock, start + 60 * WEFT_S));
    return world->clock.now - start;
}

static uint64_t bytes_on(sim_world *world, unsigned device_id)
{
    return sim_path(world->hosts[0], world->hosts[1], device_id)->bytes_sent +
           sim_path(world->hosts[1], world->hosts[0], device_id)->bytes_sent;
}

static void check_carried_by(sim_world *world, unsigned device_id, sim_kind kind, size_t size)
{
    uint64_t before = bytes_on(world, device_id);

    sim_start((sim_flow){kind, world->hosts[0], world->hosts[1], 10, size, .outstanding = 1,
                         .gap = WEFT_MS});
    sim_finish(world);
    assert_in_range(bytes_on(world, device_id) - before, 10 * size, 12 * size);
}

static void device_is_chosen_by_size(sim_world *world)
{
    sim_host *a = add_two_hosts(world);

    greet(a, world->hosts[1]);
    sim_settle(world);
    for (sim_kind kind = SIM_MESSAGES; kind <= SIM_PUTS; kind++) {
        check_carried_by(world, SIM_ETH, kind, 1000);
        check_carried_by(world, SIM_UDP, kind, 8000);
        check_carried_by(world, SIM_UDP, kind,
                         SIM_LARGE - 1 - (kind == SIM_MESSAGES ? WEFT_WIRE_PREFIX : 0));
        check_carried_by(world, SIM_TCP, kind, SIM_LARGE);
    }
    sim_settle(world);
}

static void long_run_of_messages_keeps_off_tcp_while_packets_are_lost(sim_world *world)
{
    sim_host *a = add_two_hosts(world);

    greet(a, world->hosts[1]);
    sim_settle(world);
    world->network.faults.loss = 0.05;
    sim_start((sim_flow){SIM_MESSAGES, a, world->hosts[1], 50, 8000, .outstanding = 1});
    sim_finish(world);
    assert_true(sim_counters(world).resends > 0);
    world->network.faults.loss = 0;
    sim_run_for(world, 10 * WEFT_MS);
    check_carried_by(world, SIM_UDP, SIM_MESSAGES, SIM_LARGE);
    sim_start((sim_flow){SIM_MESSAGES, a, world->hosts[1], 12, 8, .gap = 100 * WEFT_MS});
    sim_finish(world);
    check_carried_by(world, SIM_TCP, SIM_MESSAGES, SIM_LARGE);
    sim_settle(world);
}

static void size_is_that_of_the_transfer_and_not_of_its_chunks(sim_world *world)
{
    world->settings.engine.transfer_budget = SIM_LARGE;
    sim_host *a = add_two_hosts(world);

    greet(a, world->hosts[1]);
    sim_settle(world);
    check_carried_by(world, SIM_TCP, SIM_GETS, 4 * SIM_LARGE);
    assert_int_equal(world->network.tally.pinned, world->network.tally.long_packets);
}

static void on_demand_path_is_not_probed_until_a_transfer_is_large(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_host *b = world->hosts[1];
    sim_rule tcp = {.match = sim_is_tcp};

    sim_apply(world, &tcp);
    for (sim_kind kind = SIM_GETS; kind <= SIM_PUTS; kind++)
        sim_start((sim_flow){kind, a, b, 50, SIM_LARGE - 1, .outstanding = 1});
    sim_start((sim_flow){SIM_MESSAGES, a, b, 50, SIM_LARGE / 2, .outstanding = 1, .gap = WEFT_MS});
    sim_settle(world);
    assert_int_equal(tcp.seen, 0);

    sim_start((sim_flow){SIM_GETS, a, b, 1, .size = 8 * WEFT_MIB});
    sim_settle(world);
    assert_in_range(bytes_on(world, SIM_TCP), 7 * WEFT_MIB, 8 * WEFT_MIB + WEFT_KIB);
}

static void acknowledgements_keep_off_the_on_demand_path(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_host *b = world->hosts[1];

    greet(a, b);
    sim_settle(world);

    uint64_t hellos = sim_path(a, b, SIM_TCP)->bytes_sent;
    check_carried_by(world, SIM_TCP, SIM_GETS, WEFT_MIB);
    sim_settle(world);
    assert_int_equal(sim_path(a, b, SIM_TCP)->bytes_sent, hellos);
    assert_int_equal(sim_counters(world).pings, 0);
}

static void large_transfers_take_the_bulk_path_while_reach_says_no(sim_world *world)
{
    sim_host *a = add_two_hosts(world);

    greet(a, world->hosts[1]);
    sim_settle(world);
    world->network.faults.unreachable = 1;
    check_carried_by(world, SIM_UDP, SIM_GETS, WEFT_MIB);
    assert_true(world->network.tally.unreached > 0);
    assert_int_equal(world->network.tally.long_packets, 0);
    world->network.faults.unreachable = 0;
    check_carried_by(world, SIM_TCP, SIM_GETS, WEFT_MIB);

    world->network.faults = (sim_faults){.unreachable = 0.7, .reset = 0.1, .loss = 0.01};
    sim_start_mix(a, world->hosts[1], 20, WEFT_MIB);
    sim_settle(world);
}

static void large_transfers_take_the_bulk_path_if_the_on_demand_one_is_blocked(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_rule tcp = {sim_is_tcp, sim_chance(&world->random, 0.5) ? a : NULL, .drop = SIM_ALL};

    sim_apply(world, &tcp);
    sim_flow *flow = sim_start((sim_flow){SIM_GETS, a, world->hosts[1], 8, .size = WEFT_MIB});
    sim_settle(world);
    assert_in_range(tcp.seen, 1, 30);
    assert_in_range(sim_goodput(flow), 85, 100);
    assert_int_equal(sim_counters(world).resends, 0);
}

static void transfer_ends_on_the_bulk_path_if_its_connection_cannot_be_reopened(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_host *b = world->hosts[1];
    sim_rule tcp = {sim_is_tcp, .drop = SIM_ALL};

    greet(a, b);
    sim_settle(world);
    sim_flow *flow = sim_start((sim_flow){SIM_GETS, a, b, 1, .size = 8 * WEFT_MIB});
    sim_run_for(world, sim_between(&world->random, 100 * WEFT_US, 3 * WEFT_MS));
    sim_apply(world, &tcp);
    while (tcp.seen == 0)
        SIM_REQUIRE(sim_clock_step(&world->clock, WEFT_NEVER));
    world->network.faults.unreachable = 1;
    world->network.faults.silent_resets = sim_chance(&world->random, 0.5);
    sim_stream_reset(&a->ports[SIM_TCP], &b->ports[SIM_TCP]);
    sim_settle(world);
    assert_true(b->engine.counters.resends > 0);
    assert_in_range(flow->slowest, 0, 200 * WEFT_MS);

    tcp.drop = 0;
    world->network.faults.unreachable = 0;
    check_carried_by(world, SIM_TCP, SIM_GETS, WEFT_MIB);
}

static void first_contact_is_made_when_only_the_on_demand_path_works(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_host *b = world->hosts[1];
    sim_rule datagrams = {sim_is_datagram, .drop = SIM_ALL};

    sim_apply(world, &datagrams);
    sim_flow *flow = sim_start(
        (sim_flow){SIM_MESSAGES, a, b, 1, 8, .unannounced = sim_chance(&world->random, 0.5)});
    sim_finish(world);
    assert_in_range(flow->slowest, 50 * WEFT_MS, 100 * WEFT_MS);
    sim_start_mix(a, b, 20, WEFT_MIB);
    sim_settle(world);
    assert_int_equal(sim_proven_paths(flow->peer), 1);
    assert_int_equal(sim_counters(world).resends, 0);
}

static void greeting_proves_every_path_and_sends_no_message(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_host *b = world->hosts[1];
    weft_peer *peer = greet(a, b);

    if (sim_chance(&world->random, 0.5))
        greet(b, a);
    assert_false(weft_engine_greeted(peer));
    assert_in_range(await_greeted(world, peer), 0, 100 * WEFT_US);
    assert_int_equal(sim_proven_paths(peer), 3);
    sim_settle(world);
    assert_true(weft_engine_greeted(peer));
    assert_false(weft_engine_has_used(&a->engine, peer));
    assert_int_equal(sim_proven_paths(sim_introduce(b, a)), 3);
}

static void greeting_a_peer_in_contact_opens_the_on_demand_path(sim_world *world)
{
    sim_host *a = add_two_hosts(world);

    sim_connect(a, world->hosts[1]);
    sim_run_for(world, sim_chance(&world->random, 0.5) ? WEFT_S : 0);

    weft_peer *peer = greet(a, world->hosts[1]);
    assert_int_equal(sim_proven_paths(peer), 2);
    await_greeted(world, peer);
    assert_int_equal(sim_proven_paths(peer), 3);
}

static void greeting_a_peer_that_starts_late_still_waits_for_every_path(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_rule tcp = {sim_is_tcp, .drop = SIM_ALL};

    /* A connection is only set up once the peer runs, and so after its datagrams are answered. */
    sim_apply(world, &tcp);
    sim_pause(world->hosts[1], 3 * WEFT_S);
    weft_peer *peer = greet(a, world->hosts[1]);
    sim_run_for(world, 3 * WEFT_S);
    tcp.drop = 0;
    await_greeted(world, peer);
    assert_int_equal(sim_proven_paths(peer), 3);
}

static void greeting_waits_only_so_long_for_a_blocked_path(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_rule tcp = {sim_is_tcp, .drop = SIM_ALL};

    sim_apply(world, &tcp);
    weft_peer *peer = greet(a, world->hosts[1]);
    assert_in_range(await_greeted(world, peer), 200 * WEFT_MS, 300 * WEFT_MS);
    assert_int_equal(sim_proven_paths(peer), 2);
    sim_settle(world);
}

static void greeting_an_unreachable_peer_ends_at_the_connect_timeout(sim_world *world)
{
    sim_host *a = add_two_hosts(world);

    world->network.faults.outage = true;
    weft_peer *peer = greet(a, world->hosts[1]);
    assert_in_range(await_greeted(world, peer), 20 * WEFT_S, 21 * WEFT_S);
    assert_int_equal(a->failure, WEFT_ERR_UNREACHABLE);

    uint64_t sent = world->network.tally.sent;
    assert_true(weft_engine_greeted(greet(a, world->hosts[1])));
    assert_int_equal(world->network.tally.sent, sent);
}

static void greeting_survives_running_out_of_memory(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    weft_peer *peer = sim_introduce(a, world->hosts[1]);

    sim_introduce(world->hosts[1], a);
    sim_allocator.fail_at = sim_allocator.calls + sim_between(&world->random, 1, 8);
    greet(a, world->hosts[1]);
    while (!weft_engine_greeted(peer) && sim_counters(world).packets_sent < 1000 &&
           sim_clock_step(&world->clock, WEFT_NEVER))
        continue;
    sim_run_for(world, WEFT_S);
    assert_true(a->failure == WEFT_ERR_NO_MEMORY || world->hosts[1]->failure == WEFT_ERR_NO_MEMORY);
}

static void waking_a_peer_survives_running_out_of_memory(sim_world *world)
{
    sim_host *a = add_two_hosts(world);
    sim_host *b = world->hosts[1];

    sim_connect(a, b);
    sim_settle(world);
    weft_pool_destroy(&a->engine.pool);
    /* The peer's activity, or the traffic of one of its two proven paths. */
    sim_allocator.fail_at = sim_allocator.calls + sim_between(&world->random, 1, 3);
    if (sim_chance(&world->random, 0.3))
        greet(a, b);
    else
        sim_start((sim_flow){sim_between(&world->random, SIM_MESSAGES, SIM_OFFERS), a, b, 3, 1,
                             .max_size = 256 * WEFT_KIB});
    sim_run_for(world, WEFT_S);
    assert_int_equal(a->failure, WEFT_ERR_NO_MEMORY);
}

int test_demand(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(device_is_chosen_by_size, 2),
        SIM_SCENARIO(long_run_of_messages_keeps_off_tcp_while_packets_are_lost, 5),
        SIM_SCENARIO(size_is_that_of_the_transfer_and_not_of_its_chunks, 1),
        SIM_SCENARIO(on_demand_path_is_not_probed_until_a_transfer_is_large, 3),
        SIM_SCENARIO(acknowledgements_keep_off_the_on_demand_path, 2),
        SIM_SCENARIO(large_transfers_take_the_bulk_path_while_reach_says_no, 3),
        SIM_SCENARIO(large_transfers_take_the_bulk_path_if_the_on_demand_one_is_blocked, 4),
        SIM_SCENARIO(transfer_ends_on_the_bulk_path_if_its_connection_cannot_be_reopened, 10),
        SIM_SCENARIO(first_contact_is_made_when_only_the_on_demand_path_works, 4),
        SIM_SCENARIO(greeting_proves_every_path_and_sends_no_message, 6),
        SIM_SCENARIO(greeting_a_peer_in_contact_opens_the_on_demand_path, 6),
        SIM_SCENARIO(greeting_a_peer_that_starts_late_still_waits_for_every_path, 2),
        SIM_SCENARIO(greeting_waits_only_so_long_for_a_blocked_path, 2),
        SIM_SCENARIO(greeting_an_unreachable_peer_ends_at_the_connect_timeout, 1),
        SIM_SCENARIO(greeting_survives_running_out_of_memory, 40),
        SIM_SCENARIO(waking_a_peer_survives_running_out_of_memory, 60),
    };
    return cmocka_run_group_tests_name("demand", tests, NULL, NULL);
}
