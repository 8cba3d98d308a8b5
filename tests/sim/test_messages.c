/* Sizes, the ping-pong, bursts and credit. */
#include "tests/sim/allocator.h"
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

static void every_size_around_the_packet_boundaries_arrives(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    for (size_t size = 0; size < 3100; size++) {
        sim_start((sim_flow){SIM_MESSAGES, a, b, 1, size, .try_first = 0.5});
        sim_finish(world);
    }
    sim_settle(world);
    assert_true(a->engine.counters.tiny_messages > 0 && a->engine.counters.small_messages > 0);
}

static void largest_message_passes_the_least_window(sim_world *world)
{
    world->settings.engine.credit_window = WEFT_KIB;
    world->network.faults.loss = 0.01;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_start((sim_flow){SIM_MESSAGES, a, b, 2, .size = WEFT_MESSAGE_MAX});
    sim_settle(world);
    assert_int_equal(sim_counters(world).rejected, 0);
}

static bool has_long_header(const sim_packet *packet, const weft_frames *frames)
{
    /* Credit is renewed once in a quarter of a window, and is not the usual case. */
    return frames->content != WEFT_CONTENT_NONE &&
           packet->length - (frames->has_credit ? WEFT_WIRE_CREDIT : 0) > 36 + 8;
}

static void ping_pong_costs_one_short_packet_a_message_and_no_allocation(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule long_headers = {.match = has_long_header};
    sim_flow *pings = sim_start_ping_pong(a, b, 30000, 8);

    /* Past the first time that the other backend is timed. */
    sim_run_for(world, 110 * WEFT_MS);
    sim_apply(world, &long_headers);

    weft_counters before = sim_counters(world);
    uint64_t allocations = sim_allocator.calls;
    sim_finish(world);

    weft_counters after = sim_counters(world);
    assert_true(allocations > 0);
    assert_int_equal(sim_allocator.calls, allocations);
    /* Each end times it ten times a second, with a ping and its answer. */
    uint64_t answers = after.lone_acks - before.lone_acks;
    assert_in_range(answers, 0, 2 * (pings->done_at - pings->started_at) / (100 * WEFT_MS));
    assert_int_equal(after.packets_sent - before.packets_sent,
                     after.tiny_messages - before.tiny_messages + 2 * answers);
    assert_int_equal(after.held_messages, 0);
    assert_int_equal(long_headers.seen, 0);
    assert_in_range(pings->tried, 10000, 20000);
}

/* Returns the packets that 100 bursts of 64 tiny messages take. */
static uint64_t run_bursts(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule packets = {.match = sim_is_message};

    sim_connect(a, b);
    sim_apply(world, &packets);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 6400, 8, .outstanding = 64, .hold = 1,
                                          .try_first = 1, .burst = 64, .gap = WEFT_MS});
    sim_settle(world);
    assert_in_range(flow->slowest, 0, 50 * WEFT_US);
    return packets.seen;
}

static void burst_leaves_as_its_first_message_and_one_packet(sim_world *world)
{
    assert_int_equal(run_bursts(world), 200);
}

static void full_packet_of_a_long_burst_leaves_before_the_sender_polls(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    sim_flow *flow =
        sim_start((sim_flow){SIM_MESSAGES, a, b, 64, 26, .outstanding = 64, .hold = 1});
    sim_settle(world);
    assert_int_equal(flow->held, flow->count - 2); /* all but the first, and the one that fills */
}

static void nothing_is_held_with_coalescing_off(sim_world *world)
{
    world->settings.engine.coalesce = false;
    assert_true(run_bursts(world) > 6000);
    assert_int_equal(sim_counters(world).held_messages, 0);
}

static void blocking_sender_is_hardly_ever_held(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 8000, 8, .outstanding = 1, .hold = 1,
                                          .try_first = 1, .burst = 8, .gap = 100 * WEFT_US});
    sim_settle(world);
    assert_in_range(flow->held, 1, flow->count / 100);
    assert_in_range(flow->slowest, 0, 20 * WEFT_US);
}

static void message_that_may_not_be_held_takes_the_held_ones_along(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    sim_flow *urgent = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_flow *first = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8, .hold = 1});
    sim_flow *second = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8, .hold = 1});
    while (urgent->begun == 0)
        SIM_REQUIRE(sim_clock_step(&world->clock, WEFT_NEVER));
    sim_pause(a, WEFT_S);
    sim_run_for(world, WEFT_MS);
    assert_int_equal(first->held + second->held, 1);
    assert_int_equal(urgent->done + first->done + second->done, 3);
}

/* Returns how many messages are held, of 100 bursts of 8 that are each followed by `leave`. */
static uint64_t run_bursts_and(sim_world *world, void (*leave)(sim_host *, weft_time))
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    for (int i = 0; i < 100; i++) {
        sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 8, .size = 8, .hold = 1});
        while (flow->begun == 0)
            SIM_REQUIRE(sim_clock_step(&world->clock, WEFT_NEVER));
        leave(a, WEFT_MS);
        sim_run_for(world, 2 * WEFT_MS);
    }
    sim_settle(world);
    return sim_counters(world).held_messages;
}

static void program_that_computes_after_its_bursts_has_only_the_first_held(sim_world *world)
{
    assert_int_equal(run_bursts_and(world, sim_compute), 7);
}

static void program_that_loses_its_core_after_its_bursts_still_has_them_held(sim_world *world)
{
    assert_in_range(run_bursts_and(world, sim_pause), 680, 700);
}

static void credit_bounds_what_a_computing_receiver_holds(sim_world *world)
{
    world->settings.engine.credit_window = 64 * WEFT_KIB;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_compute(b, WEFT_S);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 5000, 1020, .try_first = 0.5});
    sim_run_for(world, WEFT_S / 2);
    assert_int_equal(flow->completed, 64);
    assert_int_equal(a->engine.counters.credit_stalls, 1);
    assert_in_range(a->peak_bytes, 0, 160 * WEFT_KIB);
    sim_settle(world);
    /* The receiver's return has widened one window, by three times 64 KiB. */
    assert_in_range(a->peak_bytes, 0, (160 + 192) * WEFT_KIB);
    assert_in_range(b->peak_bytes, 0, 160 * WEFT_KIB);
}

/* How many messages leave while the receiver computes. It then polls once. */
static unsigned sent_in_one_absence(sim_world *world, sim_host *receiver, const sim_flow *flow)
{
    unsigned before = flow->completed;

    sim_compute(receiver, 100 * WEFT_MS);
    while (receiver->absence > 0)
        assert_true(sim_clock_step(&world->clock, WEFT_NEVER));
    return flow->completed - before;
}

static void window_is_wider_only_while_the_receiver_polls_seldom(sim_world *world)
{
    world->settings.engine.credit_window = 64 * WEFT_KIB;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 50000, .size = 1020});

    assert_int_equal(sent_in_one_absence(world, b, flow), 64);
    for (int i = 0; i < 3; i++)
        assert_int_equal(sent_in_one_absence(world, b, flow), 4 * 64);
    sim_run_for(world, 5 * WEFT_MS);
    assert_in_range(sent_in_one_absence(world, b, flow), 0, 64);
    assert_true(flow->completed < 50000);
    sim_settle(world);
}

static void wider_window_is_no_more_than_its_share(sim_world *world)
{
    const sim_flow *flows[8];

    world->settings.engine.credit_window = 64 * WEFT_KIB;
    sim_add_hosts(world, 1 + WEFT_COUNT_OF(flows));
    for (unsigned i = 0; i < WEFT_COUNT_OF(flows); i++)
        flows[i] = sim_start(
            (sim_flow){SIM_MESSAGES, world->hosts[1 + i], world->hosts[0], 2000, .size = 1020});
    for (int i = 0; i < 2; i++)
        sent_in_one_absence(world, world->hosts[0], flows[0]);
    for (unsigned i = 0; i < WEFT_COUNT_OF(flows); i++)
        assert_int_equal(sent_in_one_absence(world, world->hosts[0], flows[i]), 2 * 64);
    sim_settle(world);
}

static void windows_shrink_as_peers_multiply(sim_world *world)
{
    const unsigned senders = 64;

    world->settings.engine.credit_window = 256 * WEFT_KIB;
    sim_add_hosts(world, 1 + senders);
    for (unsigned i = 1; i <= senders; i++)
        sim_connect(world->hosts[i], world->hosts[0]);
    for (unsigned i = 1; i <= senders; i++)
        sim_start((sim_flow){SIM_MESSAGES, world->hosts[i], world->hosts[0], 20, .size = 16000});
    sim_finish(world);
    sim_compute(world->hosts[0], WEFT_S);
    for (unsigned i = 1; i <= senders; i++)
        sim_start((sim_flow){SIM_MESSAGES, world->hosts[i], world->hosts[0], 20, .size = 16000});
    sim_settle(world);
    assert_in_range(world->hosts[0]->peak_bytes, 2 * WEFT_MIB, 6 * WEFT_MIB);
}

static void lost_credit_is_sent_again(sim_world *world)
{
    world->settings.engine.credit_window = WEFT_KIB;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_credit, b, .drop = 5};

    sim_apply(world, &rule);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 10, .size = 2000});
    sim_settle(world);
    assert_int_equal(rule.drop, 0);
    assert_in_range(flow->slowest, 0, 20 * WEFT_MS);
}

static void exhausted_credit_does_not_block_gets_or_puts(sim_world *world)
{
    world->settings.engine.credit_window = WEFT_KIB;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_compute(b, 10 * WEFT_S);
    sim_flow *messages = sim_start((sim_flow){SIM_MESSAGES, a, b, 10, .size = 2000});
    sim_run_for(world, 100 * WEFT_MS);
    sim_flow *gets = sim_start((sim_flow){SIM_GETS, a, b, 20, .max_size = 100000});
    sim_flow *puts = sim_start((sim_flow){SIM_PUTS, a, b, 20, .max_size = 100000});
    sim_run_for(world, WEFT_S);
    assert_int_equal(messages->completed, 1);
    assert_int_equal(gets->done + puts->done, 40);
    sim_settle(world);
}

int test_messages(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(every_size_around_the_packet_boundaries_arrives, 1),
        SIM_SCENARIO(largest_message_passes_the_least_window, 1),
        SIM_SCENARIO(ping_pong_costs_one_short_packet_a_message_and_no_allocation, 3),
        SIM_SCENARIO(burst_leaves_as_its_first_message_and_one_packet, 3),
        SIM_SCENARIO(full_packet_of_a_long_burst_leaves_before_the_sender_polls, 1),
        SIM_SCENARIO(nothing_is_held_with_coalescing_off, 1),
        SIM_SCENARIO(blocking_sender_is_hardly_ever_held, 3),
        SIM_SCENARIO(program_that_computes_after_its_bursts_has_only_the_first_held, 1),
        SIM_SCENARIO(program_that_loses_its_core_after_its_bursts_still_has_them_held, 1),
        SIM_SCENARIO(message_that_may_not_be_held_takes_the_held_ones_along, 1),
        SIM_SCENARIO(credit_bounds_what_a_computing_receiver_holds, 3),
        SIM_SCENARIO(window_is_wider_only_while_the_receiver_polls_seldom, 3),
        SIM_SCENARIO(wider_window_is_no_more_than_its_share, 3),
        SIM_SCENARIO(windows_shrink_as_peers_multiply, 1),
        SIM_SCENARIO(lost_credit_is_sent_again, 5),
        SIM_SCENARIO(exhausted_credit_does_not_block_gets_or_puts, 3),
    };
    return cmocka_run_group_tests_name("messages", tests, NULL, NULL);
}
