/* What slow, stopped and idle peers cost a healthy one. Host 0 receives. */
#include "tests/sim/scenario.h"

#define CROWD 200

typedef enum {
    SLOW,
    STOPPED,
    STOPPED_MIDWAY,
    UNREACHABLE,
} ailment;

/* Leaves host 0 wanting more from the ailing hosts than its budget allows. */
static void add_ailing(sim_world *world, ailment kind, unsigned count)
{
    sim_host *sink = world->hosts[0];
    uint64_t rate = world->settings.link.rate;
    unsigned first = world->host_count;

    /* Together, slow peers could use a fiftieth of the link. */
    world->settings.link.rate = kind == SLOW ? rate / 50 / count : rate;
    sim_add_hosts(world, count);
    world->settings.link.rate = rate;
    for (unsigned i = first; i < world->host_count; i++) {
        if (kind != UNREACHABLE)
            sim_connect(sink, world->hosts[i]);
        if (kind == STOPPED || kind == UNREACHABLE)
            sim_pause(world->hosts[i], WEFT_NEVER);
    }
    for (unsigned i = first; i < world->host_count; i++)
        sim_start((sim_flow){SIM_GETS, sink, world->hosts[i], 1,
                             .size = count < CROWD ? 8 * WEFT_MIB : 128 * WEFT_KIB});
    sim_run_for(world, WEFT_MS);
    for (unsigned i = first; kind == STOPPED_MIDWAY && i < world->host_count; i++)
        sim_pause(world->hosts[i], WEFT_NEVER);
    sim_run_for(world, 5 * WEFT_MS);
    assert_true(sink->engine.budget.asked >= sink->engine.config.transfer_budget * 3 / 4);
}

/* Runs the model between host 0 and each of some new hosts. They begin it, unless it has a `from`.
 * Returns the goodput of them all. */
static uint64_t run_with_healthy(sim_world *world, unsigned peers, sim_flow model)
{
    weft_time start = world->clock.now;
    const sim_flow *flows[CROWD];

    for (unsigned i = 0; i < peers; i++) {
        sim_flow flow = model;
        sim_host *healthy = sim_add_host(world);
        flow.from = model.from ? model.from : healthy;
        flow.to = model.from ? healthy : world->hosts[0];
        flows[i] = sim_start(flow);
    }
    for (unsigned i = 0; i < peers; i++)
        while (flows[i]->done < model.count)
            SIM_REQUIRE(sim_clock_step(&world->clock, start + WEFT_S));
    return sim_percent_of_link(world->hosts[0], peers * model.count * model.size,
                               world->clock.now - start);
}

static uint64_t get_from_healthy(sim_world *world, unsigned peers, size_t size)
{
    return run_with_healthy(world, peers,
                            (sim_flow){SIM_GETS, world->hosts[0], .count = 1, .size = size});
}

/* A simulated connection takes no time from datagrams, so the two may exceed the link. */
static void check_fills_the_link(sim_world *world, sim_flow model)
{
    assert_in_range(run_with_healthy(world, 1, model), 85, 200);
}

static void check_one_healthy(sim_world *world, ailment kind)
{
    static const unsigned counts[] = {2, CROWD, 5};
    unsigned count = counts[world->seed % WEFT_COUNT_OF(counts)];

    if (world->seed % 2)
        sim_add_tcp(world);
    sim_host *sink = sim_add_host(world);
    add_ailing(world, kind, count);
    check_fills_the_link(world, (sim_flow){SIM_GETS, sink, .count = 1, .size = 8 * WEFT_MIB});
    check_fills_the_link(
        world, (sim_flow){SIM_GETS, sink, .count = 8, .size = WEFT_MIB, .outstanding = 1});
    check_fills_the_link(world, (sim_flow){SIM_PUTS, .count = 1, .size = 8 * WEFT_MIB});
    check_fills_the_link(world, (sim_flow){SIM_MESSAGES, .count = 256, .size = 32 * WEFT_KIB});

    /* Host 0 now has more for the ailing than they take, too. */
    for (unsigned i = 1; i <= count; i++) {
        sim_start((sim_flow){SIM_MESSAGES, sink, world->hosts[i], 4, .size = 32 * WEFT_KIB});
        sim_start((sim_flow){SIM_PUTS, sink, world->hosts[i], 1, .size = 128 * WEFT_KIB});
    }
    sim_run_for(world, 20 * WEFT_MS);
    check_fills_the_link(world, (sim_flow){SIM_PUTS, sink, .count = 1, .size = 8 * WEFT_MIB});
    check_fills_the_link(world,
                         (sim_flow){SIM_MESSAGES, sink, .count = 256, .size = 32 * WEFT_KIB});
}

static void slow_peers_cost_a_healthy_one_nothing(sim_world *world)
{
    check_one_healthy(world, SLOW);
}

static void stopped_peers_cost_a_healthy_one_nothing(sim_world *world)
{
    check_one_healthy(world, STOPPED);
}

static void peers_that_stop_midway_cost_a_healthy_one_nothing(sim_world *world)
{
    check_one_healthy(world, STOPPED_MIDWAY);
}

static void unreachable_peers_cost_a_healthy_one_nothing(sim_world *world)
{
    check_one_healthy(world, UNREACHABLE);
}

static void healthy_crowd_fills_the_link_beside_stopped_peers_with_no_incast(sim_world *world)
{
    uint64_t budget = world->settings.engine.transfer_budget;

    world->settings.link.switch_queue = budget;
    sim_host *sink = sim_add_host(world);
    add_ailing(world, STOPPED, 5);
    uint64_t stuck = sink->engine.budget.asked;
    assert_in_range(get_from_healthy(world, CROWD, 256 * WEFT_KIB), 88, 100);
    assert_in_range(sink->peak_asked - stuck, 0, budget);
    assert_int_equal(world->network.tally.queue_drops, 0);
}

static void newcomer_gets_a_fair_part_beside_stopped_peers(sim_world *world)
{
    sim_host *sink = sim_add_host(world);

    add_ailing(world, STOPPED, 2);
    sim_start(
        (sim_flow){SIM_GETS, sink, sim_add_host(world), 100, .size = WEFT_MIB, .outstanding = 4});
    sim_run_for(world, 10 * WEFT_MS);
    assert_in_range(get_from_healthy(world, 1, 8 * WEFT_MIB), 20, 100);
}

static void slow_peers_do_not_wait_for_each_other(sim_world *world)
{
    const unsigned peers = 20;

    sim_add_host(world);
    world->settings.link.rate /= 100;
    assert_in_range(get_from_healthy(world, peers, WEFT_MIB), peers * 3 / 4, peers);
}

static sim_flow *start_stream(sim_world *world, unsigned from, uint64_t count)
{
    return sim_start((sim_flow){SIM_MESSAGES, world->hosts[from], world->hosts[0], count,
                                .size = 32 * WEFT_KIB});
}

static void check_stream_fills_the_link(sim_world *world)
{
    sim_flow *flow = start_stream(world, world->host_count - 1, 500);

    while (flow->done < flow->count)
        SIM_REQUIRE(sim_clock_step(&world->clock, flow->started_at + WEFT_S));
    assert_in_range(sim_goodput(flow), 90, 100);
}

static void peers_that_say_little_take_no_credit_from_a_stream(sim_world *world)
{
    world->settings.delays[SIM_ETH] = world->settings.delays[SIM_UDP] = 25 * WEFT_US;
    sim_add_hosts(world, 2 + 512);
    for (unsigned i = 1; i <= 512; i++)
        sim_start((sim_flow){SIM_MESSAGES, world->hosts[i], world->hosts[0], 1, .size = 8});
    sim_finish(world);
    check_stream_fills_the_link(world);
    sim_settle(world);
}

static void senders_that_end_or_stop_leave_their_credit_to_a_stream(sim_world *world)
{
    world->settings.engine.credit_window = 256 * WEFT_KIB;
    world->settings.delays[SIM_ETH] = world->settings.delays[SIM_UDP] = 25 * WEFT_US;
    sim_add_hosts(world, 2 + CROWD);
    for (unsigned i = 1; i <= CROWD; i++)
        start_stream(world, i, 3);
    sim_finish(world);
    for (unsigned i = 1; i <= CROWD; i += 2)
        sim_pause(world->hosts[i], 2 * WEFT_S);
    sim_run_for(world, WEFT_S);
    check_stream_fills_the_link(world);
    sim_settle(world);
}

/* Each has had a full window, when it was the only sender. */
static void credit_that_senders_had_in_turn_does_not_add_up(sim_world *world)
{
    const uint64_t window = 256 * WEFT_KIB;

    world->settings.engine.credit_window = window;
    world->network.faults = (sim_faults){.loss = 0.02, .reorder = 0.1, .reorder_delay = WEFT_MS};
    sim_add_hosts(world, 1 + CROWD);
    for (unsigned i = 1; i <= CROWD; i++)
        sim_connect(world->hosts[i], world->hosts[0]);
    for (unsigned i = 1; i <= CROWD; i++) {
        start_stream(world, i, 8);
        sim_run_for(world, 100 * WEFT_MS);
    }
    sim_settle(world);
    sim_compute(world->hosts[0], 2 * WEFT_S);
    for (unsigned i = 1; i <= CROWD; i++)
        start_stream(world, i, 8);
    sim_run_for(world, WEFT_S);

    uint64_t held = 0;
    WEFT_LIST_EACH (at, &world->hosts[0]->engine.messages)
        held += WEFT_CONTAINER(at, weft_message, link)->length;
    assert_in_range(held, 16 * window, CROWD * window / 2);
    sim_settle(world);
}

int test_fairness(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(slow_peers_cost_a_healthy_one_nothing, 6),
        SIM_SCENARIO(stopped_peers_cost_a_healthy_one_nothing, 6),
        SIM_SCENARIO(peers_that_stop_midway_cost_a_healthy_one_nothing, 6),
        SIM_SCENARIO(unreachable_peers_cost_a_healthy_one_nothing, 6),
        SIM_SCENARIO(healthy_crowd_fills_the_link_beside_stopped_peers_with_no_incast, 3),
        SIM_SCENARIO(newcomer_gets_a_fair_part_beside_stopped_peers, 3),
        SIM_SCENARIO(slow_peers_do_not_wait_for_each_other, 3),
        SIM_SCENARIO(peers_that_say_little_take_no_credit_from_a_stream, 3),
        SIM_SCENARIO(senders_that_end_or_stop_leave_their_credit_to_a_stream, 3),
        SIM_SCENARIO(credit_that_senders_had_in_turn_does_not_add_up, 2),
    };
    return cmocka_run_group_tests_name("fairness", tests, NULL, NULL);
}
