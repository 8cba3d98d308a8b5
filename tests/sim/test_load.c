/* Ranks that are short of CPUs, or stopped. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

#define RANKS 40
#define PAIRS (RANKS * (RANKS - 1))

#define SLICE (5 * WEFT_MS)

/* Each rank runs for a slice at a time, and then waits up to `most_wait` for its next. */
static void send_to_all(sim_world *world, sim_kind kind, size_t size, weft_time most_wait)
{
    weft_time limit = world->clock.now + 60 * WEFT_S;

    for (unsigned from = 0; from < RANKS; from++)
        for (unsigned to = 0; to < RANKS; to++)
            if (from != to)
                sim_start((sim_flow){kind, world->hosts[from], world->hosts[to], 1, .size = size});
    while (most_wait && world->unfinished > 0 && world->clock.now < limit) {
        for (sim_host **host = world->hosts; host < world->hosts + RANKS; host++)
            if (world->clock.now >= (*host)->paused_until + SLICE)
                sim_pause(*host, sim_between(&world->random, 0, most_wait));
        sim_run_for(world, SLICE / 5);
    }
    sim_finish(world);
}

/* Each rank gets a CPU about five times a second, and no packet is lost. */
static void overload_is_not_fed_with_pings_probes_or_connections(sim_world *world)
{
    const weft_time most_wait = 400 * WEFT_MS;
    sim_rule connections = {.match = sim_is_tcp};

    sim_add_tcp(world);
    for (unsigned i = 0; i < world->settings.device_count; i++)
        world->settings.engine.devices[i].capacity = 4096;
    sim_add_hosts(world, RANKS);
    sim_run_for(world, SLICE);
    send_to_all(world, SIM_MESSAGES, 4096, most_wait);
    send_to_all(world, SIM_MESSAGES, 4096, most_wait);

    weft_counters before = sim_counters(world);
    sim_apply(world, &connections);
    send_to_all(world, SIM_GETS, SIM_LARGE, most_wait);
    weft_counters after = sim_counters(world);
    assert_int_equal(after.failovers, 0);
    assert_in_range(after.pings - before.pings, 0, 2 * PAIRS);
    assert_in_range(after.searches - before.searches, 0, PAIRS / 10);
    assert_in_range(connections.seen, 0, PAIRS);
    sim_settle(world);
}

static void loss_is_still_mended_at_once_among_many_quick_peers(sim_world *world)
{
    sim_add_hosts(world, RANKS);
    send_to_all(world, SIM_MESSAGES, 8, 0);
    sim_run_for(world, 10 * WEFT_MS);

    sim_rule rule = {sim_is_message, world->hosts[0], .drop = 1};
    sim_apply(world, &rule);
    sim_flow *flow =
        sim_start((sim_flow){SIM_MESSAGES, world->hosts[0], world->hosts[1], 1, .size = 8});
    sim_settle(world);
    assert_int_equal(rule.drop, 0);
    assert_in_range(flow->slowest, 0, 2 * WEFT_MS);
}

static void slow_hosts_do_not_delay_the_mending_of_a_loss_to_a_quick_one(sim_world *world)
{
    sim_add_hosts(world, RANKS);
    send_to_all(world, SIM_MESSAGES, 8, 0);
    sim_run_for(world, 10 * WEFT_MS);

    sim_host *sender = world->hosts[0];
    for (unsigned i = 2; i < RANKS; i++) {
        sim_pause(world->hosts[i], 200 * WEFT_MS);
        sim_start((sim_flow){SIM_MESSAGES, sender, world->hosts[i], 1, .size = 8});
    }
    sim_run_for(world, 210 * WEFT_MS);

    sim_rule rule = {sim_is_message, sender, .drop = 1};
    sim_apply(world, &rule);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, sender, world->hosts[1], 1, .size = 8});
    sim_settle(world);
    assert_int_equal(rule.drop, 0);
    assert_in_range(flow->slowest, 0, 2 * WEFT_MS);
}

static void excused_silence_brings_no_warning_and_only_the_rest_counts(sim_world *world)
{
    const weft_time timeout = 10 * WEFT_S;
    const weft_time step = 100 * WEFT_MS;

    world->settings.engine.peer_timeout = world->settings.engine.connect_timeout = timeout;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    if (sim_chance(&world->random, 0.5))
        sim_connect(a, b);
    sim_pause(b, WEFT_NEVER);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_run_for(world, WEFT_S);
    for (weft_time excused = 0; excused < 10 * timeout; excused += step) {
        sim_run_for(world, step);
        assert_true(weft_peer_describe(sim_introduce(a, b)).silent);
        weft_engine_excuse(&a->engine, sim_introduce(a, b), step, world->clock.now);
    }
    assert_int_equal(a->notices[WEFT_NOTICE_STALLED] + a->failures, 0);

    weft_time due = world->clock.now + timeout - WEFT_S;
    sim_run_for(world, timeout);
    assert_int_equal(a->notices[WEFT_NOTICE_STALLED], 1);
    assert_in_range(a->failed_at, due - WEFT_MS, due + WEFT_MS);
}

static void only_the_end_that_was_called_refreshes_the_way(sim_world *world)
{
    sim_host *caller = sim_add_host(world);
    sim_host *called = sim_add_host(world);

    sim_start((sim_flow){SIM_MESSAGES, caller, called, 1, 8, .unannounced = true});
    sim_settle(world);

    uint64_t sent = world->network.tally.sent;
    weft_engine_refresh(&caller->engine, sim_introduce(caller, called));
    assert_int_equal(world->network.tally.sent, sent);
    weft_engine_refresh(&called->engine, sim_introduce(called, caller));
    sim_settle(world);
    /* A hello and its answer, on each of two paths. */
    assert_int_equal(world->network.tally.sent, sent + 4);
}

int test_load(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(overload_is_not_fed_with_pings_probes_or_connections, 1),
        SIM_SCENARIO(loss_is_still_mended_at_once_among_many_quick_peers, 2),
        SIM_SCENARIO(slow_hosts_do_not_delay_the_mending_of_a_loss_to_a_quick_one, 2),
        SIM_SCENARIO(excused_silence_brings_no_warning_and_only_the_rest_counts, 6),
        SIM_SCENARIO(only_the_end_that_was_called_refreshes_the_way, 2),
    };
    return cmocka_run_group_tests_name("load", tests, NULL, NULL);
}
