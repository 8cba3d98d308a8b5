/* Connections that stall: in outages, in MTU black holes, and behind one-way firewalls. */
#include "tests/sim/scenario.h"
#include "tests/sim/stream.h"

static void connect_two(sim_world *world)
{
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);
}

static void connect_by_tcp(sim_world *world)
{
    sim_use_only_tcp(world);
    connect_two(world);
}

/* A message each 10 ms, for so many seconds. */
static sim_flow *start_sending(sim_world *world, unsigned from, unsigned seconds)
{
    return sim_start((sim_flow){SIM_MESSAGES, world->hosts[from], world->hosts[!from],
                                100 * (uint64_t)seconds, .size = 60000, .outstanding = 1,
                                .gap = 10 * WEFT_MS});
}

static void set_link(sim_world *world, sim_link_faults faults)
{
    sim_set_link(world->hosts[1], 0, faults);
}

static unsigned mtu_in_use(sim_world *world)
{
    return sim_stream_mtu(&world->hosts[0]->ports[0], &world->hosts[1]->ports[0]);
}

static void stuck_connection_is_replaced_once_a_new_one_can_be_made(sim_world *world)
{
    weft_time outage = sim_between(&world->random, 100 * WEFT_MS, 4 * WEFT_S);

    connect_by_tcp(world);
    world->network.faults.backs_off = true;
    sim_flow *flow = start_sending(world, 0, 1);
    set_link(world, (sim_link_faults){.deaf = true});
    sim_run_for(world, outage);
    assert_int_equal(world->network.tally.resets, 0);
    set_link(world, (sim_link_faults){0});
    sim_settle(world);
    assert_int_equal(world->network.tally.resets, 1);
    assert_in_range(flow->slowest, outage, weft_max(outage, 600 * WEFT_MS) + 400 * WEFT_MS);
    assert_int_equal(sim_counters(world).mtu_drops, 0);
}

static void connection_that_recovers_by_itself_is_kept(sim_world *world)
{
    connect_by_tcp(world);
    start_sending(world, 0, 1);
    set_link(world, (sim_link_faults){.deaf = true});
    sim_run_for(world, sim_between(&world->random, 400 * WEFT_MS, 4 * WEFT_S));
    set_link(world, (sim_link_faults){0});
    sim_settle(world);
    assert_true(world->network.tally.probes > 0);
    assert_int_equal(world->network.tally.resets + sim_counters(world).mtu_drops, 0);
}

static void stopped_peer_is_neither_probed_nor_reset(sim_world *world)
{
    connect_by_tcp(world);
    sim_pause(world->hosts[1], 3 * WEFT_S);
    start_sending(world, 0, 1);
    sim_settle(world);
    assert_int_equal(world->network.tally.resets + world->network.tally.probes, 0);
}

static void stuck_connection_is_replaced_if_there_is_no_descriptor_for_a_probe(sim_world *world)
{
    connect_by_tcp(world);
    world->network.faults.backs_off = world->network.faults.no_probes = true;
    start_sending(world, 0, 1);
    set_link(world, (sim_link_faults){.deaf = true});
    sim_run_for(world, 100 * WEFT_MS);
    set_link(world, (sim_link_faults){0});
    sim_settle(world);
    assert_int_equal(world->network.tally.resets, 1);
}

static void connection_that_sticks_before_the_first_hello_is_replaced(sim_world *world)
{
    sim_use_only_tcp(world);
    sim_add_hosts(world, 2);
    world->network.faults.backs_off = true;
    set_link(world, (sim_link_faults){.deaf = true});
    start_sending(world, 0, 1);
    sim_run_for(world, 100 * WEFT_MS);
    set_link(world, (sim_link_faults){0});
    sim_settle(world);
    assert_int_equal(world->network.tally.resets, 1);
}

static void black_hole_lowers_the_mtu_to_the_highest_plateau_that_passes(sim_world *world)
{
    static const unsigned holes[][2] = {{4000, 1500}, {1500, 1500}, {1300, 1280}, {600, 576}};
    const unsigned *hole = holes[world->seed % WEFT_COUNT_OF(holes)];

    connect_by_tcp(world);
    sim_flow *flow = start_sending(world, 0, 8);
    sim_run_for(world, sim_between(&world->random, 0, 100 * WEFT_MS));
    set_link(world, (sim_link_faults){.frame_mtu = hole[0]});
    sim_settle(world);
    assert_int_equal(mtu_in_use(world), hole[1]);
    assert_in_range(flow->slowest, 0, WEFT_S);
    /* Later searches find the same, and disturb nothing. */
    assert_int_equal(world->hosts[0]->notices[WEFT_NOTICE_MTU], 1);
    assert_int_equal(world->network.tally.resets, 1);
}

static void full_frames_return_with_nothing_lost_when_the_hole_closes(sim_world *world)
{
    connect_by_tcp(world);
    start_sending(world, 0, 4);
    set_link(world, (sim_link_faults){.frame_mtu = 1300});
    sim_run_for(world, WEFT_S);
    assert_int_equal(mtu_in_use(world), 1280);
    set_link(world, (sim_link_faults){0});
    sim_settle(world);
    assert_int_equal(mtu_in_use(world), SIM_FRAME_MTU);
    assert_int_equal(world->network.tally.resets, 1);
}

static void lowered_mtu_outlasts_idleness_and_its_connection(sim_world *world)
{
    connect_by_tcp(world);
    set_link(world, (sim_link_faults){.frame_mtu = 1500});
    start_sending(world, 0, 1);
    sim_settle(world);
    sim_run_for(world, 10 * WEFT_S);
    sim_stream_reset(&world->hosts[0]->ports[0], &world->hosts[1]->ports[0]);
    sim_flow *flow = start_sending(world, 0, 1);
    sim_settle(world);
    assert_in_range(flow->slowest, 0, 10 * WEFT_MS);
}

static void full_frames_return_to_a_program_that_is_mostly_idle(sim_world *world)
{
    sim_use_only_tcp(world);
    connect_two(world);
    sim_flow flow = {SIM_MESSAGES, world->hosts[0], world->hosts[1], 2, .size = 60000};

    set_link(world, (sim_link_faults){.frame_mtu = 600});
    sim_start(flow);
    sim_settle(world);
    assert_int_equal(mtu_in_use(world), 576);
    set_link(world, (sim_link_faults){0});
    for (int i = 0; i < 12; i++) {
        sim_run_for(world, 1500 * WEFT_MS);
        sim_start(flow);
        sim_finish(world);
    }
    assert_int_equal(mtu_in_use(world), SIM_FRAME_MTU);
}

/* The path is left long before its connection is seen to stall, and its pings pass. */
static void path_that_fails_in_a_black_hole_finds_its_mtu_and_returns(sim_world *world)
{
    sim_use_only_tcp(world);
    sim_add_rail(world);
    connect_two(world);
    start_sending(world, 0, 3);
    set_link(world, (sim_link_faults){.frame_mtu = 1300});
    sim_settle(world);
    assert_true(sim_counters(world).failovers > 0);
    assert_int_equal(mtu_in_use(world), 1280);
    assert_true(weft_path_usable(sim_path(world->hosts[0], world->hosts[1], 0)));
}

static void end_that_cannot_call_has_the_other_find_a_black_hole(sim_world *world)
{
    sim_use_only_tcp(world);
    sim_add_hosts(world, 2);
    world->hosts[0]->ports[0].uncallable = true;
    sim_connect(world->hosts[0], world->hosts[1]);
    sim_run_for(world, sim_between(&world->random, 0, WEFT_S));
    set_link(world, (sim_link_faults){.frame_mtu = 1300});
    start_sending(world, 1, 1);
    sim_settle(world);
    assert_int_equal(mtu_in_use(world), 1280);
    assert_int_equal(world->hosts[0]->notices[WEFT_NOTICE_MTU], 1);
}

static void device_without_probes_steps_down_by_timeouts_and_starts_afresh_later(sim_world *world)
{
    static const uint16_t infiniband[] = {1024, 512, 256, 0};
    weft_device_attr *verbs = &world->settings.engine.devices[0];

    sim_use_only_tcp(world);
    verbs->can_probe = false;
    verbs->plateaus = infiniband;
    connect_two(world);
    start_sending(world, 0, 5);
    set_link(world, (sim_link_faults){.frame_mtu = 600});
    sim_run_for(world, 4 * WEFT_S);
    assert_int_equal(mtu_in_use(world), 512);
    assert_int_equal(sim_counters(world).mtu_drops, 2);
    set_link(world, (sim_link_faults){0});
    sim_stream_reset(&world->hosts[0]->ports[0], &world->hosts[1]->ports[0]);
    sim_settle(world);
    assert_int_equal(mtu_in_use(world), SIM_FRAME_MTU);
}

static void device_without_probes_replaces_a_connection_that_stays_silent(sim_world *world)
{
    weft_time outage = sim_between(&world->random, 100 * WEFT_MS, 10 * WEFT_S);

    sim_use_only_tcp(world);
    world->settings.engine.devices[0].can_probe = false;
    connect_two(world);
    world->network.faults.backs_off = true;
    sim_flow *flow = start_sending(world, 0, 1);
    set_link(world, (sim_link_faults){.deaf = true});
    sim_run_for(world, outage);
    set_link(world, (sim_link_faults){0});
    sim_settle(world);
    assert_in_range(world->network.tally.resets, 1, 3);
    assert_in_range(flow->slowest, outage, outage + 5 * WEFT_S);
}

int test_connections(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(stuck_connection_is_replaced_once_a_new_one_can_be_made, 4),
        SIM_SCENARIO(connection_that_recovers_by_itself_is_kept, 4),
        SIM_SCENARIO(stopped_peer_is_neither_probed_nor_reset, 1),
        SIM_SCENARIO(stuck_connection_is_replaced_if_there_is_no_descriptor_for_a_probe, 1),
        SIM_SCENARIO(connection_that_sticks_before_the_first_hello_is_replaced, 1),
        SIM_SCENARIO(black_hole_lowers_the_mtu_to_the_highest_plateau_that_passes, 4),
        SIM_SCENARIO(full_frames_return_with_nothing_lost_when_the_hole_closes, 1),
        SIM_SCENARIO(full_frames_return_to_a_program_that_is_mostly_idle, 2),
        SIM_SCENARIO(lowered_mtu_outlasts_idleness_and_its_connection, 1),
        SIM_SCENARIO(path_that_fails_in_a_black_hole_finds_its_mtu_and_returns, 2),
        SIM_SCENARIO(end_that_cannot_call_has_the_other_find_a_black_hole, 4),
        SIM_SCENARIO(device_without_probes_steps_down_by_timeouts_and_starts_afresh_later, 1),
        SIM_SCENARIO(device_without_probes_replaces_a_connection_that_stays_silent, 4),
    };
    return cmocka_run_group_tests_name("connections", tests, NULL, NULL);
}
