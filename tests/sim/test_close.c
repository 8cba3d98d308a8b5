/* Finalizing. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"

/* Closes `leaver`, and checks that it leaves within `span` and that `stayer` knows and is content.
 */
static void check_leaves(sim_host *leaver, sim_host *stayer, weft_time span)
{
    sim_close(leaver);
    sim_run_for(leaver->world, span);
    assert_true(leaver->left_at);
    assert_int_equal(leaver->engine.closing, 0);
    assert_int_equal(sim_introduce(stayer, leaver)->state, WEFT_PEER_CLOSED);
    sim_settle(leaver->world);
}

static void close_takes_one_round_trip(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    check_leaves(a, b, 50 * WEFT_US);
}

static void idle_peer_is_told_too(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    sim_settle(world);
    check_leaves(a, b, 50 * WEFT_US);
}

static void close_waits_for_messages_that_were_lost(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_message, a, .drop = 10};

    sim_connect(a, b);
    sim_apply(world, &rule);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 16, .max_size = 50000});
    sim_run_for(world, 5 * WEFT_US);
    check_leaves(a, b, 100 * WEFT_MS);
    assert_int_equal(rule.drop, 0);
    assert_int_equal(flow->done, 16);
}

static void lost_close_is_sent_again(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_close, a, .drop = 3};

    sim_connect(a, b);
    sim_apply(world, &rule);
    check_leaves(a, b, 10 * WEFT_MS);
    assert_int_equal(rule.seen, 4);
}

static void close_that_is_never_acknowledged_ends_before_the_linger(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_any, b, .drop = SIM_ALL};

    sim_connect(a, b);
    sim_apply(world, &rule);
    check_leaves(a, b, SIM_LINGER / 4);
    assert_true(rule.seen > 0);
}

static void close_stands_in_for_a_lost_last_acknowledgement(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);
    sim_rule rule = {sim_is_ack, b, .drop = 1};

    sim_connect(a, b);
    sim_apply(world, &rule);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_finish(world);
    check_leaves(b, a, 10 * WEFT_MS);
    assert_int_equal(rule.drop, 0);
}

static void both_ends_may_close_at_once_under_loss(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    world->network.faults.loss = 0.2;
    sim_start_ping_pong(a, b, 40, 8);
    sim_finish(world);
    sim_close(a);
    sim_close(b);
    sim_settle(world);
    assert_true(world->network.tally.lost > 0);
    assert_true(a->left_at && b->left_at);
}

static void transfers_with_a_closed_peer_fail_and_sends_are_reported(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    sim_flow *gets = sim_start((sim_flow){SIM_GETS, a, b, 4, .size = WEFT_MIB, .outstanding = 3});
    sim_flow *puts = sim_start((sim_flow){SIM_PUTS, a, b, 4, .size = WEFT_MIB, .outstanding = 3});
    sim_run_for(world, 100 * WEFT_US);
    check_leaves(b, a, 10 * WEFT_MS);
    assert_int_equal(gets->failed + puts->failed, 8);
    assert_int_equal(gets->failure, WEFT_ERR_CLOSED);
    assert_int_equal(puts->failure, WEFT_ERR_CLOSED);
    assert_int_equal(a->notices[WEFT_NOTICE_UNDELIVERED], 0);

    uint64_t sent = world->network.tally.sent;
    sim_flow *messages = sim_start((sim_flow){SIM_MESSAGES, a, b, 4, .try_first = 0.5});
    sim_run_for(world, WEFT_S);
    assert_int_equal(messages->completed, 4);
    assert_int_equal(messages->failed, 0);
    assert_int_equal(a->notices[WEFT_NOTICE_UNDELIVERED], 4);
    assert_int_equal(world->network.tally.sent, sent);
}

static void peer_that_was_never_reached_is_not_told(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_introduce(a, b);
    sim_close(a);
    assert_int_equal(a->engine.closing, 0);
    sim_settle(world);
    assert_int_equal(world->network.tally.sent, 0);
}

int test_close(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(close_takes_one_round_trip, 3),
        SIM_SCENARIO(idle_peer_is_told_too, 3),
        SIM_SCENARIO(close_waits_for_messages_that_were_lost, 20),
        SIM_SCENARIO(lost_close_is_sent_again, 5),
        SIM_SCENARIO(close_that_is_never_acknowledged_ends_before_the_linger, 5),
        SIM_SCENARIO(close_stands_in_for_a_lost_last_acknowledgement, 5),
        SIM_SCENARIO(both_ends_may_close_at_once_under_loss, 40),
        SIM_SCENARIO(transfers_with_a_closed_peer_fail_and_sends_are_reported, 5),
        SIM_SCENARIO(peer_that_was_never_reached_is_not_told, 1),
    };
    return cmocka_run_group_tests_name("close", tests, NULL, NULL);
}
