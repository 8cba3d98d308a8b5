/* Rails that fail and come back. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

static const sim_link_faults sound = {0};
static const sim_link_faults dead = {.mute = true, .deaf = true};

/* Two hosts on two gigabit rails, with any of the sets of backends that a user can ask for. */
static void add_pair(sim_world *world)
{
    world->settings.link =
        (sim_link){.rate = SIM_GIGABIT, .send_queue = 2 * WEFT_MIB, .switch_queue = WEFT_MIB};
    if (world->seed % 4 == 1)
        sim_add_tcp(world);
    if (world->seed % 4 >= 2)
        sim_use_only_tcp(world);
    world->settings.engine.devices[0].must_pin = world->seed % 4 == 3;
    sim_add_rail(world);
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);
}

static sim_link_faults any_cut(sim_random *random)
{
    uint64_t kind = sim_between(random, 1, 3);
    return (sim_link_faults){.mute = kind & 1, .deaf = kind & 2};
}

static sim_flow *start_bulk(sim_world *world, uint64_t count)
{
    return sim_start((sim_flow){.kind = sim_chance(&world->random, 0.5) ? SIM_GETS : SIM_PUTS,
                                .from = world->hosts[0],
                                .to = world->hosts[1],
                                .count = count,
                                .size = 256 * WEFT_KIB,
                                .outstanding = 2});
}

static sim_flow *start_pings(sim_world *world, weft_time gap, uint64_t count)
{
    return sim_start((sim_flow){.from = world->hosts[0],
                                .to = world->hosts[1],
                                .count = count,
                                .size = 8,
                                .burst = 1,
                                .gap = gap});
}

static uint64_t bytes_on_rail(sim_world *world, unsigned rail)
{
    uint64_t bytes = 0;

    WEFT_EACH_PATH (path, sim_introduce(world->hosts[0], world->hosts[1]))
        if (world->settings.rails[path->device_id] == rail)
            bytes += path->bytes_sent + path->bytes_received;
    return bytes;
}

static unsigned notices(const sim_world *world, weft_notice_kind notice)
{
    return world->hosts[0]->notices[notice] + world->hosts[1]->notices[notice];
}

static void ping_pong_stalls_under_26_ms_when_its_rail_is_cut(sim_world *world)
{
    add_pair(world);
    sim_flow *pings = sim_start_ping_pong(world->hosts[0], world->hosts[1], 5000, 8);
    sim_run_for(world, sim_between(&world->random, WEFT_MS, 20 * WEFT_MS));
    sim_set_link(world->hosts[sim_between(&world->random, 0, 1)], 0, any_cut(&world->random));

    sim_settle(world);
    /* On a lossless device: 10 ms to the first ping, 3 for each of four misses, and 3 more if the
     * path brings a packet after that ping. */
    assert_in_range(pings->slowest, 0, 26 * WEFT_MS);
    assert_true(sim_counters(world).failovers > 0);
    assert_true(notices(world, WEFT_NOTICE_DOWN) > 0);
    assert_int_equal(notices(world, WEFT_NOTICE_BACK) + notices(world, WEFT_NOTICE_STALLED), 0);
}

static void bulk_data_stalls_under_60_ms_when_either_rail_is_cut(sim_world *world)
{
    sim_random *random = &world->random;

    add_pair(world);
    sim_flow *bulk = start_bulk(world, 100);
    sim_run_for(world, sim_between(random, 0, 30 * WEFT_MS));
    sim_host *host = world->hosts[sim_between(random, 0, 1)];
    unsigned rail = (unsigned)sim_between(random, 0, 1);
    sim_set_link(host, rail, any_cut(random));

    sim_settle(world);
    assert_in_range(bulk->slowest, 0, 60 * WEFT_MS);
    assert_true(sim_counters(world).failovers > 0);
}

static void repaired_rail_carries_data_within_a_second(sim_world *world)
{
    bool from_the_start = sim_chance(&world->random, 0.5);

    world->settings.link.faults = from_the_start ? dead : sound;
    world->settings.link.rate = SIM_GIGABIT / 10;
    sim_add_tcp(world);
    sim_add_rail(world);
    sim_add_hosts(world, 2);
    for (unsigned i = 0; i < 2; i++)
        sim_set_link(world->hosts[i], 0, sound);
    sim_set_link(world->hosts[0], 1, sound);
    start_bulk(world, 300);
    sim_run_for(world, 200 * WEFT_MS);
    sim_set_link(world->hosts[1], 1, dead);
    sim_run_for(world, sim_between(&world->random, WEFT_S, 3 * WEFT_S));

    uint64_t before = bytes_on_rail(world, 1);
    sim_set_link(world->hosts[1], 1, sound);
    sim_run_for(world, WEFT_S);
    assert_true(bytes_on_rail(world, 1) > before + 2 * WEFT_MIB);
    assert_int_equal(notices(world, WEFT_NOTICE_DOWN) > 0, !from_the_start);
    assert_int_equal(notices(world, WEFT_NOTICE_BACK), notices(world, WEFT_NOTICE_DOWN));
    sim_settle(world);
}

static void rail_repaired_while_the_peers_are_idle_is_used_again(sim_world *world)
{
    add_pair(world);
    sim_set_link(world->hosts[1], 0, dead);
    start_bulk(world, 40);
    sim_settle(world);
    assert_true(sim_counters(world).failovers > 0);
    sim_set_link(world->hosts[1], 0, sound);
    sim_run_for(world, 3600 * WEFT_S);

    uint64_t before = bytes_on_rail(world, 0);
    start_bulk(world, 40);
    sim_settle(world);
    assert_true(bytes_on_rail(world, 0) > before + 3 * WEFT_MIB);
}

static void flapping_rail_is_tried_ever_more_rarely(sim_world *world)
{
    const unsigned flaps = 100;

    add_pair(world);
    sim_flow *pings = start_pings(world, 500 * WEFT_US, 20000);
    for (unsigned i = 0; i < 2 * flaps; i++) {
        sim_set_link(world->hosts[1], 0, i % 2 ? sound : dead);
        sim_run_for(world, 50 * WEFT_MS);
    }
    sim_settle(world);
    assert_in_range(pings->slowest, 0, 30 * WEFT_MS);
    /* Of each path on the rail. */
    assert_in_range(world->hosts[0]->engine.counters.failovers, 3, 2 * 15);
}

static void lossy_rail_is_left_for_a_sound_one(sim_world *world)
{
    sim_add_rail(world);
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);
    sim_set_link(world->hosts[0], 0, (sim_link_faults){.loss = 0.3});

    sim_flow *pings = sim_start_ping_pong(world->hosts[0], world->hosts[1], 20000, 8);
    sim_settle(world);
    assert_true(bytes_on_rail(world, 1) > 10 * bytes_on_rail(world, 0));
    assert_in_range(pings->slowest, 0, 100 * WEFT_MS);
}

static void rails_may_fail_in_turn(sim_world *world)
{
    add_pair(world);
    sim_flow *pings = start_pings(world, WEFT_MS, 6000);
    for (unsigned i = 0; i < 4; i++) {
        sim_set_link(world->hosts[0], i % 2, any_cut(&world->random));
        sim_set_link(world->hosts[0], (i + 1) % 2, sound);
        uint64_t done = pings->done;
        sim_run_for(world, WEFT_S);
        assert_true(pings->done > done + 500);
    }
    sim_settle(world);
    assert_true(sim_counters(world).failovers >= 4);
}

static void outage_of_every_rail_is_survived_with_one_warning(sim_world *world)
{
    add_pair(world);
    sim_flow *pings = start_pings(world, WEFT_MS, 100);
    sim_run_for(world, 20 * WEFT_MS);
    for (unsigned rail = 0; rail < 2; rail++)
        sim_set_link(world->hosts[1], rail, dead);
    sim_run_for(world, 200 * WEFT_S);
    assert_true(pings->done < pings->count);
    assert_int_equal(world->hosts[0]->notices[WEFT_NOTICE_STALLED], 1);
    assert_int_equal(notices(world, WEFT_NOTICE_DOWN), 0);

    sim_set_link(world->hosts[1], (unsigned)sim_between(&world->random, 0, 1), sound);
    sim_run_for(world, WEFT_S);
    assert_int_equal(pings->done, pings->count);
    sim_settle(world);
}

static void peer_that_computes_or_is_stopped_loses_no_path(sim_world *world)
{
    add_pair(world);
    start_bulk(world, 100);
    start_pings(world, WEFT_MS, 300);
    for (int i = 0; i < 10; i++) {
        sim_run_for(world, sim_between(&world->random, 0, 10 * WEFT_MS));
        (i % 2 ? sim_pause : sim_compute)(world->hosts[i / 2 % 2],
                                          sim_spread(&world->random, 1, 2 * WEFT_S));
    }
    sim_settle(world);
    assert_int_equal(sim_counters(world).failovers, 0);
    assert_int_equal(notices(world, WEFT_NOTICE_STALLED), 0);
}

static void backend_that_was_never_needed_takes_over_from_the_rest(sim_world *world)
{
    sim_rule datagrams = {.match = sim_is_datagram, .drop = SIM_ALL};

    sim_add_tcp(world);
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);
    assert_int_equal(sim_path(world->hosts[0], world->hosts[1], SIM_TCP)->state, WEFT_PATH_PROBING);
    sim_apply(world, &datagrams);

    sim_flow *pings = sim_start_ping_pong(world->hosts[0], world->hosts[1], 100, 8);
    sim_settle(world);
    assert_true(datagrams.seen > 0);
    assert_true(sim_counters(world).searches > 0);
    assert_in_range(pings->slowest, 0, WEFT_S);
}

/* Linux answers for any of its addresses on any interface, so such pairs often work. */
static void paths_across_the_rails_do_not_slow_a_failover(sim_world *world)
{
    add_pair(world);
    sim_host *a = world->hosts[0];
    sim_host *b = world->hosts[1];
    unsigned per_rail = world->settings.device_count / 2;
    for (unsigned ours = 0; ours < 2 * per_rail; ours++) {
        unsigned theirs = (ours + per_rail) % (2 * per_rail);
        weft_address address = sim_address(b, theirs);
        weft_engine_add_path(&a->engine, sim_introduce(a, b), ours, theirs, &address,
                             WEFT_PROBE_LAST);
    }
    start_pings(world, 0, 1);
    sim_pause(b, WEFT_S);
    sim_settle(world);
    assert_int_equal(sim_proven_paths(sim_introduce(b, a)), 4 * per_rail);

    sim_flow *bulk = start_bulk(world, 100);
    sim_run_for(world, 30 * WEFT_MS);
    sim_set_link(a, 0, dead);
    sim_set_link(b, 0, dead);
    sim_settle(world);
    assert_in_range(bulk->slowest, 0, 60 * WEFT_MS);
}

static void deep_queue_on_a_slow_rail_is_no_failure(sim_world *world)
{
    add_pair(world);
    unsigned slow = (unsigned)sim_between(&world->random, 0, 1);
    for (unsigned i = 0; i < 2; i++)
        world->hosts[i]->links[slow].rate = SIM_GIGABIT / sim_between(&world->random, 4, 40);
    start_bulk(world, 200);
    start_pings(world, 100 * WEFT_US, 4000);
    /* Nothing foretells the first burst, so a path may be left for a moment then. */
    sim_run_for(world, 30 * WEFT_MS);
    uint64_t at_first = world->hosts[0]->engine.counters.failovers;
    sim_settle(world);
    assert_true(bytes_on_rail(world, slow) > 0);
    assert_int_equal(notices(world, WEFT_NOTICE_DOWN), 0);
    assert_int_equal(world->hosts[0]->engine.counters.failovers, at_first);
}

/* The peer's packets still arrive on it, as they would if ours were only queued. */
static void rail_that_is_cut_one_way_is_reported_within_two_seconds(sim_world *world)
{
    add_pair(world);
    sim_start_ping_pong(world->hosts[0], world->hosts[1], 100000, 8);
    sim_run_for(world, 20 * WEFT_MS);
    sim_set_link(world->hosts[0], 0, (sim_link_faults){.mute = true});
    sim_run_for(world, 2 * WEFT_S);
    assert_true(world->hosts[0]->notices[WEFT_NOTICE_DOWN] > 0);
    sim_settle(world);
}

static void one_percent_of_loss_is_no_news(sim_world *world)
{
    sim_add_rail(world);
    sim_add_hosts(world, 2);
    world->network.faults.loss = 0.01;
    sim_start_ping_pong(world->hosts[0], world->hosts[1], 20000, 1000);
    start_bulk(world, 50);
    sim_settle(world);
    assert_true(world->network.tally.lost > 100);
    for (weft_notice_kind notice = 0; notice <= WEFT_NOTICE_STALLED; notice++)
        assert_int_equal(notices(world, notice), 0);
}

int test_failover(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(ping_pong_stalls_under_26_ms_when_its_rail_is_cut, 16),
        SIM_SCENARIO(bulk_data_stalls_under_60_ms_when_either_rail_is_cut, 12),
        SIM_SCENARIO(repaired_rail_carries_data_within_a_second, 3),
        SIM_SCENARIO(rail_repaired_while_the_peers_are_idle_is_used_again, 4),
        SIM_SCENARIO(flapping_rail_is_tried_ever_more_rarely, 4),
        SIM_SCENARIO(lossy_rail_is_left_for_a_sound_one, 3),
        SIM_SCENARIO(rails_may_fail_in_turn, 8),
        SIM_SCENARIO(outage_of_every_rail_is_survived_with_one_warning, 8),
        SIM_SCENARIO(peer_that_computes_or_is_stopped_loses_no_path, 4),
        SIM_SCENARIO(backend_that_was_never_needed_takes_over_from_the_rest, 4),
        SIM_SCENARIO(paths_across_the_rails_do_not_slow_a_failover, 8),
        SIM_SCENARIO(deep_queue_on_a_slow_rail_is_no_failure, 12),
        SIM_SCENARIO(rail_that_is_cut_one_way_is_reported_within_two_seconds, 2),
        SIM_SCENARIO(one_percent_of_loss_is_no_news, 2),
    };
    return cmocka_run_group_tests_name("failover", tests, NULL, NULL);
}
