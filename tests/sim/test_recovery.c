/* Packets that are lost, repeated or late, and peers that only look that way. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

static void run_mix(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_start_mix(a, b, 150, 256 * WEFT_KIB);
    sim_settle(world);
}

/* Returns the goodput of 16 MiB of gets. */
static uint64_t run_bulk(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_flow *gets = sim_start((sim_flow){SIM_GETS, a, b, 16, .size = WEFT_MIB, .outstanding = 4});

    sim_settle(world);
    return sim_goodput(gets);
}

static void check_nothing_resent(const sim_world *world)
{
    assert_int_equal(sim_counters(world).resends, 0);
    assert_int_equal(sim_counters(world).duplicates, 0);
}

/* Data arrives twice only where every report of it was lost. */
static void check_only_losses_resent(const sim_world *world)
{
    uint64_t lost = world->network.tally.lost;

    assert_in_range(sim_counters(world).resends, 1, lost + lost / 10);
    assert_in_range(sim_counters(world).duplicates, 0, lost / 10);
}

static void clean_network_needs_no_resends(sim_world *world)
{
    run_mix(world);
    check_nothing_resent(world);
}

static void random_loss_is_repaired(sim_world *world)
{
    world->network.faults.loss = 0.03;
    run_mix(world);
    check_only_losses_resent(world);
}

static void heavy_loss_is_repaired(sim_world *world)
{
    world->network.faults.loss = 0.3;
    run_mix(world);
    check_only_losses_resent(world);
}

static void bursts_of_loss_are_repaired(sim_world *world)
{
    world->network.faults = (sim_faults){.burst = 0.003, .burst_length = 40};
    run_mix(world);
    check_only_losses_resent(world);
}

static void light_loss_leaves_most_of_the_link(sim_world *world)
{
    world->network.faults.loss = 0.001;
    assert_in_range(run_bulk(world), 70, 100);
    assert_true(world->network.tally.lost > 0);
}

static void one_percent_of_loss_leaves_half_of_the_link(sim_world *world)
{
    world->network.faults.loss = 0.01;
    assert_in_range(run_bulk(world), 50, 100);
    assert_true(world->network.tally.lost > 0);
}

static void three_percent_of_loss_leaves_a_quarter_of_the_link(sim_world *world)
{
    world->network.faults.loss = 0.03;
    assert_in_range(run_bulk(world), 25, 100);
    assert_true(world->network.tally.lost > 0);
}

static void duplicates_are_delivered_once_however_late(sim_world *world)
{
    world->network.faults = (sim_faults){.duplicate = 0.3, .duplicate_delay = 5 * WEFT_S};
    run_mix(world);
    assert_true(sim_counters(world).duplicates > 0);
    assert_int_equal(sim_counters(world).resends, 0);
}

static void reordering_brings_few_resends(sim_world *world)
{
    world->network.faults = (sim_faults){.reorder = 0.2, .reorder_delay = 100 * WEFT_US};
    run_mix(world);
    assert_true(world->network.tally.reordered > 1000);
    assert_in_range(sim_counters(world).resends, 0, world->network.tally.sent / 50);
}

static void reordering_leaves_most_of_the_link(sim_world *world)
{
    world->network.faults = (sim_faults){.reorder = 0.05, .reorder_delay = 100 * WEFT_US};
    assert_in_range(run_bulk(world), 80, 100);
    assert_true(world->network.tally.reordered > 0);
}

static void paused_peer_brings_no_resends(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_start_mix(a, b, 150, 128 * WEFT_KIB);
    for (int i = 0; i < 8; i++) {
        weft_time span = sim_spread(&world->random, 2 * WEFT_MS, 3 * WEFT_S);
        sim_run_for(world, sim_between(&world->random, 100, 400) * WEFT_US);
        sim_pause(sim_chance(&world->random, 0.5) ? a : b, span);
        sim_run_for(world, span);
    }
    sim_settle(world);
    assert_true(sim_counters(world).pings > 0);
    assert_int_equal(sim_counters(world).failovers, 0);
    check_nothing_resent(world);
}

static void late_polls_bring_no_resends(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    b->settings.lag = 5 * WEFT_MS;
    sim_start_mix(a, b, 150, 256 * WEFT_KIB);
    sim_settle(world);
    assert_true(sim_counters(world).pings > 0);
    assert_int_equal(sim_counters(world).failovers, 0);
    check_nothing_resent(world);
}

static void traffic_resumes_soon_after_an_outage(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 400, .size = 10000});

    sim_run_for(world, WEFT_MS);
    world->network.faults.outage = true;
    sim_run_for(world, 10 * WEFT_S);

    size_t used = a->engine.pool.used_bytes;
    sim_run_for(world, 100 * WEFT_S);
    assert_int_equal(a->engine.pool.used_bytes, used);
    assert_true(flow->done < flow->count);
    world->network.faults.outage = false;
    sim_run_for(world, 300 * WEFT_MS);
    assert_int_equal(flow->done, flow->count);
    sim_settle(world);
}

static void lost_last_message_is_resent_within_a_millisecond(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_message, a, .drop = 1};

    sim_connect(a, b);
    sim_apply(world, &rule);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_settle(world);
    assert_int_equal(rule.seen, 2);
    assert_in_range(flow->slowest, 0, WEFT_MS);
}

static void lost_last_acknowledgement_is_asked_for_again(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_ack, b, .drop = 3};

    sim_connect(a, b);
    sim_apply(world, &rule);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_settle(world);
    assert_int_equal(rule.drop, 0);
    assert_int_equal(sim_counters(world).resends, 0);
}

static void acknowledgement_lost_until_the_receiver_is_idle_delivers_once(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_ack, b, .drop = 1};

    sim_connect(a, b);
    sim_apply(world, &rule);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_finish(world);
    sim_pause(a, 2 * WEFT_S);
    sim_run_for(world, WEFT_S);
    assert_null(sim_introduce(b, a)->activity);
    sim_settle(world);
    assert_int_equal(b->engine.counters.duplicates, 1);
}

static void computing_sender_repairs_its_last_burst(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    world->network.faults.loss = 0.1;
    sim_flow *flow =
        sim_start((sim_flow){SIM_MESSAGES, a, b, 200, .size = 1000, .outstanding = 200, .hold = 1});
    sim_run_for(world, 5 * WEFT_US);
    sim_compute(a, 5 * WEFT_S);
    sim_settle(world);
    assert_true(world->network.tally.lost > 0);
    assert_in_range(flow->slowest, 0, WEFT_S);
}

/* By then pings repeat a number, which must not be that of the packet with the credit. */
static void credit_lost_late_in_an_outage_is_sent_again(sim_world *world)
{
    world->settings.engine.credit_window = WEFT_KIB;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule credit = {sim_is_credit, b, .drop = 0};

    sim_connect(a, b);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 2, .size = 2000});
    sim_start((sim_flow){SIM_MESSAGES, b, a, 1, .size = 8});
    sim_run_for(world, 4 * WEFT_US);
    sim_compute(b, 10 * WEFT_S);
    world->network.faults.outage = true;
    sim_apply(world, &credit);
    sim_run_for(world, 12 * WEFT_S);
    assert_int_equal(credit.seen, 1);
    world->network.faults.outage = false;
    sim_settle(world);
}

static void own_long_pause_does_not_slow_later_repairs(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_message, a, .drop = 1};

    sim_connect(a, b);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_finish(world);
    sim_pause(a, 400 * WEFT_MS);
    sim_run_for(world, 401 * WEFT_MS);
    sim_apply(world, &rule);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_settle(world);
    assert_int_equal(rule.seen, 2);
    assert_in_range(flow->slowest, 0, 3 * WEFT_MS);
}

int test_recovery(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(clean_network_needs_no_resends, 5),
        SIM_SCENARIO(random_loss_is_repaired, 5),
        SIM_SCENARIO(heavy_loss_is_repaired, 5),
        SIM_SCENARIO(bursts_of_loss_are_repaired, 5),
        SIM_SCENARIO(light_loss_leaves_most_of_the_link, 3),
        SIM_SCENARIO(one_percent_of_loss_leaves_half_of_the_link, 3),
        SIM_SCENARIO(three_percent_of_loss_leaves_a_quarter_of_the_link, 3),
        SIM_SCENARIO(duplicates_are_delivered_once_however_late, 5),
        SIM_SCENARIO(reordering_brings_few_resends, 5),
        SIM_SCENARIO(reordering_leaves_most_of_the_link, 5),
        SIM_SCENARIO(paused_peer_brings_no_resends, 5),
        SIM_SCENARIO(late_polls_bring_no_resends, 5),
        SIM_SCENARIO(traffic_resumes_soon_after_an_outage, 5),
        SIM_SCENARIO(lost_last_message_is_resent_within_a_millisecond, 5),
        SIM_SCENARIO(lost_last_acknowledgement_is_asked_for_again, 5),
        SIM_SCENARIO(acknowledgement_lost_until_the_receiver_is_idle_delivers_once, 3),
        SIM_SCENARIO(computing_sender_repairs_its_last_burst, 20),
        SIM_SCENARIO(credit_lost_late_in_an_outage_is_sent_again, 3),
        SIM_SCENARIO(own_long_pause_does_not_slow_later_repairs, 3),
    };
    return cmocka_run_group_tests_name("recovery", tests, NULL, NULL);
}
