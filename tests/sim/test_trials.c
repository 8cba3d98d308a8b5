/* Choosing between the backends of one rail by measurement. */
#include "tests/sim/scenario.h"

#define MEGABIT (SIM_GIGABIT / 1000)

static sim_host *add_pair(sim_world *world)
{
    sim_add_tcp(world);
    world->settings.link.rate = 100 * MEGABIT;
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);
    return world->hosts[0];
}

static void set_delay(sim_world *world, unsigned device_id, weft_time delay)
{
    world->hosts[0]->ports[device_id].delay = world->hosts[1]->ports[device_id].delay = delay;
}

static unsigned roles_of(sim_host *host, unsigned device_id)
{
    WEFT_EACH_PATH_INFO (path, sim_introduce(host, host->world->hosts[1]))
        if (path.device_id == device_id)
            return path.roles;
    return 0;
}

static void put(sim_host *host, uint64_t count, size_t size)
{
    sim_start(
        (sim_flow){SIM_PUTS, host, host->world->hosts[1], count, .size = size, .outstanding = 1});
    sim_finish(host->world);
}

static void ping_pong(sim_host *host, uint64_t count)
{
    sim_start_ping_pong(host, host->world->hosts[1], count, 8);
    sim_finish(host->world);
}

static void equal_backends_keep_their_ranks(sim_world *world)
{
    sim_host *host = add_pair(world);

    put(host, 200, 128 * WEFT_KIB);
    put(host, 1000, 16 * WEFT_KIB);
    ping_pong(host, 20000);
    assert_int_equal(sim_counters(world).backend_changes, 0);
    assert_true(sim_path(host, world->hosts[1], SIM_UDP)->bytes_sent > 16000 * WEFT_KIB);
}

/* A connection's few packets are acknowledged lazily. The pauses must not count against it. */
static void pauses_between_messages_do_not_make_a_connection_seem_slow(sim_world *world)
{
    sim_add_tcp(world);
    world->settings.link.rate = 25 * SIM_GIGABIT;
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);

    sim_host *one = world->hosts[0];
    sim_host *other = world->hosts[1];
    sim_flow *large = sim_start((sim_flow){SIM_OFFERS, one, other, 1000, .size = 128 * WEFT_KIB,
                                           .outstanding = 1, .gap = 200 * WEFT_US, .burst = 1});
    sim_start((sim_flow){SIM_MESSAGES, other, one, 1000, .size = 8, .answers = large});
    sim_finish(world);
    assert_true(sim_path(one, other, SIM_TCP)->bytes_sent > 100 * WEFT_MIB);
    assert_in_range(sim_introduce(one, other)->activity->trials.before, 12500, 25000);
}

static void large_transfers_leave_a_slower_backend_and_return_when_it_mends(sim_world *world)
{
    sim_host *host = add_pair(world);

    set_delay(world, SIM_TCP, 5 * WEFT_MS);
    put(host, 100, 128 * WEFT_KIB);
    sim_settle(world);
    put(host, 1, 128 * WEFT_KIB);
    assert_true(roles_of(host, SIM_UDP) & WEFT_ROLE_LARGE);

    uint64_t before = sim_path(host, world->hosts[1], SIM_TCP)->bytes_sent;
    set_delay(world, SIM_TCP, 12 * WEFT_US);
    put(host, 200, 128 * WEFT_KIB);
    assert_true(sim_path(host, world->hosts[1], SIM_TCP)->bytes_sent > before + 10 * WEFT_MIB);
}

static void middle_sizes_move_to_a_connection_in_a_job_that_keeps_pausing(sim_world *world)
{
    sim_host *host = add_pair(world);

    set_delay(world, SIM_UDP, 2 * WEFT_MS);
    for (int i = 0; i < 30; i++) {
        sim_settle(world);
        put(host, 60, 16 * WEFT_KIB);
    }
    assert_true(sim_path(host, world->hosts[1], SIM_TCP)->best_for & WEFT_ROLE_SMALL);
    assert_true(sim_path(host, world->hosts[1], SIM_TCP)->bytes_sent > 10 * WEFT_MIB);
}

static void tiny_messages_leave_slow_raw_frames_and_return(sim_world *world)
{
    sim_host *host = add_pair(world);

    set_delay(world, SIM_ETH, 100 * WEFT_US);
    ping_pong(host, 6000);
    sim_settle(world);
    ping_pong(host, 1);
    assert_true(roles_of(host, SIM_UDP) & WEFT_ROLE_TINY);
    set_delay(world, SIM_ETH, 2 * WEFT_US);
    ping_pong(host, 10000);
    assert_true(roles_of(host, SIM_ETH) & WEFT_ROLE_TINY);
}

static void adapter_that_is_slower_than_datagrams_loses_every_size(sim_world *world)
{
    sim_add_tcp(world);
    weft_device_attr *devices = world->settings.engine.devices;
    devices[SIM_ETH].quick_cost = devices[SIM_UDP].bulk_cost = 1;
    devices[SIM_UDP].quick_cost = 2;
    devices[SIM_TCP].quick_cost = devices[SIM_TCP].bulk_cost = 0;
    devices[SIM_TCP].can_probe = false;
    world->settings.probe_times[SIM_TCP] = WEFT_PROBE_AT_ONCE;
    world->settings.link.rate = SIM_GIGABIT;
    world->settings.delays[SIM_TCP] = WEFT_MS;
    sim_add_hosts(world, 2);

    sim_host *host = world->hosts[0];
    sim_connect(host, world->hosts[1]);
    assert_int_equal(roles_of(host, SIM_TCP), WEFT_ROLE_TINY | WEFT_ROLE_SMALL | WEFT_ROLE_LARGE);
    ping_pong(host, 2000);
    put(host, 1000, 16 * WEFT_KIB);
    put(host, 1500, 128 * WEFT_KIB);
    assert_int_equal(sim_path(host, world->hosts[1], SIM_UDP)->best_for,
                     WEFT_ROLE_SMALL | WEFT_ROLE_LARGE);
    assert_int_equal(sim_path(host, world->hosts[1], SIM_ETH)->best_for, WEFT_ROLE_TINY);
}

static void stalled_connection_holds_a_transfer_up_for_under_100_ms(sim_world *world)
{
    sim_host *host = add_pair(world);
    sim_flow *flow = sim_start(
        (sim_flow){SIM_PUTS, host, world->hosts[1], 50, .size = 128 * WEFT_KIB, .outstanding = 1});

    sim_run_for(world, sim_between(&world->random, 50 * WEFT_MS, 100 * WEFT_MS));
    assert_true(world->network.tally.long_packets > 0);
    sim_set_link(host, 0, (sim_link_faults){.frame_mtu = 100});
    sim_finish(world);
    assert_in_range(flow->slowest, 20 * WEFT_MS, 100 * WEFT_MS);
}

int test_trials(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(equal_backends_keep_their_ranks, 1),
        SIM_SCENARIO(pauses_between_messages_do_not_make_a_connection_seem_slow, 1),
        SIM_SCENARIO(large_transfers_leave_a_slower_backend_and_return_when_it_mends, 1),
        SIM_SCENARIO(middle_sizes_move_to_a_connection_in_a_job_that_keeps_pausing, 1),
        SIM_SCENARIO(tiny_messages_leave_slow_raw_frames_and_return, 1),
        SIM_SCENARIO(adapter_that_is_slower_than_datagrams_loses_every_size, 1),
        SIM_SCENARIO(stalled_connection_holds_a_transfer_up_for_under_100_ms, 3),
    };
    return cmocka_run_group_tests_name("trials", tests, NULL, NULL);
}
