/* Large messages whose data does not wait to be asked for. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

static sim_host *sender(const sim_world *world)
{
    return world->hosts[0];
}

static sim_host *receiver(const sim_world *world)
{
    return world->hosts[1];
}

static sim_flow *offer(sim_world *world, sim_flow flow)
{
    flow.kind = SIM_OFFERS;
    flow.from = sender(world);
    flow.to = receiver(world);
    return sim_start(flow);
}

/* With the connection for large transfers open. */
static void connect_two(sim_world *world)
{
    sim_add_tcp(world);
    sim_add_hosts(world, 2);
    sim_connect(sender(world), receiver(world));
    sim_start((sim_flow){SIM_GETS, receiver(world), sender(world), 8, .size = WEFT_MIB});
    sim_finish(world);
}

static void posted_receive_takes_the_data_in_place_and_asks_for_nothing(sim_world *world)
{
    connect_two(world);
    const weft_peer *peer = sim_introduce(receiver(world), sender(world));
    uint32_t asked = peer->next_id;

    offer(world, (sim_flow){.count = 20, .size = 256 * WEFT_KIB, .outstanding = 1});
    sim_settle(world);
    assert_int_equal(sim_counters(world).pushed_bytes, 20 * (256 * WEFT_KIB));
    assert_int_equal(sim_counters(world).stashed_bytes, 0);
    assert_int_equal(peer->next_id, asked);
}

static void all_of_a_message_crosses_while_its_receiver_computes(sim_world *world)
{
    size_t size = sim_spread(&world->random, 256 * WEFT_KIB, 32 * WEFT_MIB);

    connect_two(world);
    sim_compute(receiver(world), 400 * WEFT_MS);
    sim_flow *flow = offer(world, (sim_flow){.count = 1, .size = size});
    sim_settle(world);
    assert_int_equal(sim_counters(world).stashed_bytes, size);
    assert_in_range(flow->slowest, 399 * WEFT_MS, 404 * WEFT_MS);
}

static void receiver_that_returns_in_mid_transfer_takes_the_rest_in_place(sim_world *world)
{
    connect_two(world);
    sim_compute(receiver(world), 15 * WEFT_MS);
    offer(world, (sim_flow){.count = 1, .size = 32 * WEFT_MIB});
    sim_settle(world);
    assert_in_range(sim_counters(world).stashed_bytes, WEFT_MIB, 20 * WEFT_MIB);
    assert_int_equal(sim_counters(world).duplicates, 0);
}

static void memory_is_bounded_when_no_receive_is_posted(sim_world *world)
{
    const uint64_t budget = world->settings.engine.transfer_budget = 256 * WEFT_KIB;

    connect_two(world);
    sim_compute(receiver(world), WEFT_S);
    offer(world, (sim_flow){.count = 100, .size = 512 * WEFT_KIB, .outstanding = 100});
    sim_run_for(world, WEFT_S - WEFT_MS);
    assert_in_range(receiver(world)->peak_bytes, 8 * budget, 9 * budget);
    sim_settle(world);
}

static void receiver_that_polls_keeps_only_what_is_pushed(sim_world *world)
{
    connect_two(world);
    offer(world, (sim_flow){.count = 16, .size = 2 * WEFT_MIB, .match_within = 10 * WEFT_S});
    sim_settle(world);
    assert_int_equal(sim_counters(world).stashed_bytes, WEFT_MIB);
    assert_in_range(receiver(world)->peak_bytes, WEFT_MIB, WEFT_MIB + 128 * WEFT_KIB);
}

static void offers_back_off_while_they_are_declined_and_then_return(sim_world *world)
{
    const size_t size = 16 * WEFT_KIB;
    sim_flow flow = {.count = 1000, .size = size, .outstanding = 1, .gap = WEFT_MS, .decline = 1};

    connect_two(world);
    offer(world, flow);
    sim_settle(world);
    uint64_t wasted = sim_counters(world).pushed_bytes;
    assert_in_range(wasted, size, 20 * size);

    flow.count = 1200;
    flow.decline = 0;
    offer(world, flow);
    sim_settle(world);
    assert_true(sim_counters(world).pushed_bytes > wasted + 100 * size);
}

static void lost_data_of_a_declined_offer_is_not_sent_again(sim_world *world)
{
    connect_two(world);
    sim_settle(world);
    sim_rule rule = {sim_is_tcp, sender(world), .drop = 1};
    sim_apply(world, &rule);
    offer(world, (sim_flow){.count = 1, .size = 128 * WEFT_KIB, .decline = 1});
    sim_settle(world);
    assert_int_equal(rule.drop, 0);
    assert_int_equal(sim_counters(world).pushed_bytes, 128 * WEFT_KIB);
    assert_int_equal(sim_counters(world).resends, 0);
}

static void data_that_overtakes_its_offer_is_kept(sim_world *world)
{
    world->settings.delays[SIM_ETH] = 400 * WEFT_US;
    connect_two(world);
    offer(world, (sim_flow){.count = 10, .size = 128 * WEFT_KIB, .outstanding = 1});
    sim_settle(world);
    assert_int_equal(sim_counters(world).stashed_bytes, 10 * (128 * WEFT_KIB));
    assert_int_equal(sim_counters(world).duplicates, 0);
}

static void receive_that_is_too_short_gets_just_its_bytes(sim_world *world)
{
    connect_two(world);
    sim_compute(receiver(world), sim_between(&world->random, 0, 20 * WEFT_MS));
    sim_flow *flow = offer(world, (sim_flow){.count = 12,
                                             .size = WEFT_KIB,
                                             .max_size = 3 * WEFT_MIB,
                                             .outstanding = 3,
                                             .match_within = world->seed % 2 * WEFT_MS,
                                             .truncate = 1});
    sim_settle(world);
    assert_int_equal(flow->done, 12);
}

static void adapter_is_offered_nothing(sim_world *world)
{
    sim_use_only_tcp(world);
    world->settings.engine.devices[0].must_pin = true;
    sim_add_hosts(world, 2);
    offer(world, (sim_flow){.count = 4, .size = WEFT_MIB});
    sim_settle(world);
    assert_int_equal(sim_counters(world).pushed_bytes, 0);
    assert_true(world->network.tally.loans > 0);
}

int test_offers(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(posted_receive_takes_the_data_in_place_and_asks_for_nothing, 2),
        SIM_SCENARIO(all_of_a_message_crosses_while_its_receiver_computes, 3),
        SIM_SCENARIO(receiver_that_returns_in_mid_transfer_takes_the_rest_in_place, 1),
        SIM_SCENARIO(memory_is_bounded_when_no_receive_is_posted, 1),
        SIM_SCENARIO(receiver_that_polls_keeps_only_what_is_pushed, 1),
        SIM_SCENARIO(offers_back_off_while_they_are_declined_and_then_return, 1),
        SIM_SCENARIO(lost_data_of_a_declined_offer_is_not_sent_again, 2),
        SIM_SCENARIO(data_that_overtakes_its_offer_is_kept, 2),
        SIM_SCENARIO(receive_that_is_too_short_gets_just_its_bytes, 8),
        SIM_SCENARIO(adapter_is_offered_nothing, 1),
    };
    return cmocka_run_group_tests_name("offers", tests, NULL, NULL);
}
