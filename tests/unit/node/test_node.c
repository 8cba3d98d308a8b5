#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/node/ranks.h"

static operation send_operation;

static const char *open_alice(weft_status expected)
{
    process_begin_capture();
    weft_status status = rank_open(&alice, HERE);
    const char *said = process_end_capture();
    assert_int_equal(status, expected);
    return said;
}

TEST(no_usable_network_gives_no_node_and_no_message)
{
    ranks_options.if_exclude = "r0";
    assert_string_equal(open_alice(WEFT_OK), "");
    assert_null(alice.node);

    ranks_options.if_exclude = NULL;
    network_run(HERE, "ip link set r0 down && ip link set lo down");
    alice.config.loopback_only = true;
    assert_string_equal(open_alice(WEFT_OK), "");
    assert_null(alice.node);
}

TEST(loopback_alone_gives_a_node_if_that_is_wanted)
{
    network_set_link(false);
    alice.config.loopback_only = true;
    assert_string_equal(open_alice(WEFT_OK), "");
    assert_non_null(alice.node);
}

TEST(wrong_setting_is_explained_and_gives_no_node)
{
    ranks_options.if_include = "r9";
    assert_contains(open_alice(WEFT_ERR_INVALID), "weft: node0, rank 0: btl_weft_if_include names");
    assert_null(alice.node);
}

TEST(settings_that_do_not_fit_together_give_no_node)
{
    ranks_options.envelope_count = 65536;
    alice.config.host_ranks = 1000000;
    assert_contains(open_alice(WEFT_ERR_INVALID), "rank 0: btl_weft_envelope_count is 65536");
    assert_null(alice.node);
}

TEST(running_out_of_descriptors_at_any_step_is_explained_and_leaks_nothing)
{
    process_holdings before = process_holds();
    unsigned allowed = 0;

    for (; !alice.node; allowed++) {
        require(allowed < 32);
        process_assert_holds(before);
        process_begin_capture();
        process_limit_descriptors(allowed);
        weft_status status = rank_open(&alice, HERE);
        process_lift_limit();
        assert_contains(process_end_capture(), status == WEFT_OK ? "" : "ulimit -");
    }
    assert_true(allowed > 1);
    assert_int_equal(process_holds().inheritable, before.inheritable);
}

/* The linger is a second. One close that beats it shows that none has to wait for it. */
TEST(close_does_not_linger_for_a_peer_that_answers_or_has_left)
{
    weft_time best = WEFT_NEVER;

    for (int attempt = 0; attempt < 10 && best >= WEFT_S; attempt++) {
        ranks_meet();
        weft_time start = weft_clock_now();
        rank_close(&alice);
        rank_close(&bob);
        best = weft_clock_now() - start;
    }
    assert_true(best < WEFT_S);
}

TEST(close_first_delivers_what_was_reported_sent)
{
    ranks_meet();
    weft_helper_stop(alice.node); /* or it would do the resending */
    network_set_link(false);
    rank_send(&alice, &send_operation, 0, 8, false);
    assert_int_equal(send_operation.completions, 1);
    network_set_link(true);
    rank_close(&alice);
    ranks_poll_until(&bob, &bob.received, 1);
}

TEST(close_gives_up_on_a_silent_peer_and_calls_no_hook)
{
    ranks_meet();
    weft_helper_stop(bob.node);
    rank_send(&alice, &send_operation, 0, 2 * WEFT_MIB, false);
    weft_time deadline = unit_deadline();
    rank_close(&alice);
    patience(deadline);
    assert_int_equal(send_operation.completions + alice.aborts + alice.unattended_aborts, 0);
}

TEST(get_from_a_peer_that_has_closed_fails_without_an_abort)
{
    static uint8_t byte;

    ranks_meet();
    weft_key key = weft_node_expose(bob.node, &byte, 1, WEFT_ACCESS_READ);
    rank_close(&bob);
    weft_node_get(alice.node, alice.peer,
                  rank_transfer(&send_operation, (weft_span){&byte, 1, key, 0}));
    ranks_poll_until(&alice, &send_operation.completions, 1);
    assert_int_equal(send_operation.request.status, WEFT_ERR_CLOSED);
    assert_int_equal(alice.aborts, 0);
}

/* Bob ends before they have met, but a child of his keeps his sockets. */
static void drain_towards_a_rank_that_has_ended(int host)
{
    static operation send;
    int life[2];

    require(rank_open(&alice, HERE) == WEFT_OK && rank_open(&bob, host) == WEFT_OK);
    require(rank_connect(&alice, &bob, host == HERE) == WEFT_OK && pipe(life) == 0);
    pid_t child = fork();
    if (child == 0) {
        poll(&(struct pollfd){.fd = life[0], .events = POLLIN}, 1, 30000);
        _exit(0);
    }
    rank_close(&bob);
    rank_send(&alice, &send, 0, 8, false);
    process_begin_capture();
    bool delivered = weft_node_drain(alice.node, false);
    const char *said = process_end_capture();
    bool outlived = waitpid(child, NULL, WNOHANG) == 0;
    require(write(life[1], "", 1) == 1);
    waitpid(child, NULL, 0);
    close(life[0]);
    close(life[1]);
    assert_true(delivered && outlived);
    assert_contains(said, "has ended, and the last messages to it may not have arrived");
}

TEST(draining_does_not_wait_for_a_rank_of_this_host_that_has_ended)
{
    drain_towards_a_rank_that_has_ended(HERE);
}

TEST(draining_does_not_wait_for_a_rank_of_another_host_that_has_ended)
{
    drain_towards_a_rank_that_has_ended(THERE);
}

int test_node(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(no_usable_network_gives_no_node_and_no_message, "auto"),
        RANKS_TEST(loopback_alone_gives_a_node_if_that_is_wanted, "auto"),
        RANKS_TEST(wrong_setting_is_explained_and_gives_no_node, "auto"),
        RANKS_TEST(settings_that_do_not_fit_together_give_no_node, "auto"),
        RANKS_TEST(running_out_of_descriptors_at_any_step_is_explained_and_leaks_nothing, "auto"),
        RANKS_TEST(close_does_not_linger_for_a_peer_that_answers_or_has_left, "auto"),
        RANKS_TEST(close_does_not_linger_for_a_peer_that_answers_or_has_left, "tcp"),
        RANKS_TEST(close_first_delivers_what_was_reported_sent, "auto"),
        RANKS_TEST(close_first_delivers_what_was_reported_sent, "tcp"),
        RANKS_TEST(draining_does_not_wait_for_a_rank_of_this_host_that_has_ended, "auto"),
        RANKS_TEST(draining_does_not_wait_for_a_rank_of_another_host_that_has_ended, "auto"),
        RANKS_TEST(close_gives_up_on_a_silent_peer_and_calls_no_hook, "auto"),
        RANKS_TEST(get_from_a_peer_that_has_closed_fails_without_an_abort, "auto"),
        RANKS_TEST(get_from_a_peer_that_has_closed_fails_without_an_abort, "tcp"),
    };
    return cmocka_run_group_tests_name("node", tests, NULL, NULL);
}
