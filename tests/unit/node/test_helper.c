#include <signal.h>
#include <unistd.h>

#include "tests/unit/node/ranks.h"

static operation operations[5000];
static uint8_t memory[WEFT_MIB];

TEST(helper_answers_a_stranger_and_acknowledges_but_makes_no_upcall)
{
    require(rank_open(&alice, HERE) == WEFT_OK && rank_open(&bob, THERE) == WEFT_OK);
    require(rank_connect(&alice, &bob, false) == WEFT_OK);
    rank_send(&alice, operations, 0, 50 * WEFT_KIB, false);
    ranks_poll_until(&alice, &operations->completions, 1);
    rank_await_acknowledgement(&alice);
    assert_true(rank_counters(&bob).helper_polls > 0);
    assert_int_equal(bob.received, 0);
    ranks_poll_until(&bob, &bob.received, 1);
}

TEST(helper_serves_a_get_and_a_put)
{
    const size_t half = sizeof memory / 2;

    memset(memory, 0, sizeof memory);
    ranks_meet();
    weft_key key = weft_node_expose(bob.node, memory, half, WEFT_ACCESS_READ | WEFT_ACCESS_WRITE);
    weft_node_put(alice.node, alice.peer,
                  rank_transfer(operations, (weft_span){(void *)unit_noise(), half, key, 0}));
    ranks_poll_until(&alice, &operations->completions, 1);
    weft_node_get(alice.node, alice.peer,
                  rank_transfer(operations, (weft_span){memory + half, half, key, 0}));
    ranks_poll_until(&alice, &operations->completions, 1);
    assert_memory_equal(memory + half, unit_noise(), half);
}

TEST(helper_flushes_a_held_burst_but_completes_nothing)
{
    unsigned count = 0;

    ranks_meet();
    /* On a slow machine sends come too far apart to be a burst, until the window has filled. */
    while (rank_counters(&alice).held_messages == 0) {
        require(count < WEFT_COUNT_OF(operations));
        alice.node->engine->burst.skips = 0; /* as if she had never paused after a burst */
        rank_send(&alice, &operations[count++], 0, 8, true);
    }
    ranks_poll_until(&bob, &bob.received, count);
    assert_int_equal(operations[count - 1].completions, 0);
    ranks_poll_until(&alice, &operations[count - 1].completions, 1);
}

TEST(helper_resends_what_a_dead_link_lost)
{
    ranks_meet();
    network_set_link(false);
    rank_send(&alice, operations, 0, 8, false);
    assert_int_equal(operations->completions, 1);
    network_set_link(true);
    ranks_poll_until(&bob, &bob.received, 1);
    /* A lossless backend may have resent it by itself. */
    if (!alice.node->devices.items[alice.peer->paths->device_id]->attr.lossless)
        assert_true(rank_counters(&alice).resends + rank_counters(&alice).pings > 0);
    else
        assert_int_equal(rank_counters(&alice).resends + rank_counters(&alice).resets, 0);
}

/* Load can only lower this rate. A helper that spins polls every few microseconds. */
TEST(helper_does_not_spin_on_a_link_that_is_down)
{
    ranks_open();
    network_set_link(false);
    weft_time start = weft_clock_now();
    uint64_t before = rank_counters(&alice).helper_polls;
    unit_sleep(50 * WEFT_MS);
    uint64_t polls = rank_counters(&alice).helper_polls - before;
    assert_in_range(polls, 0, (weft_clock_now() - start) / (100 * WEFT_US));
}

/* A helper that took the signal would end the process. */
TEST(helper_leaves_signals_to_the_program)
{
    sigset_t set;
    sigset_t mask;

    require(rank_open(&alice, HERE) == WEFT_OK);
    for (weft_time deadline = unit_deadline(); !rank_counters(&alice).helper_polls;
         unit_sleep(WEFT_MS))
        patience(deadline);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    assert_int_equal(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &set, &mask);
    assert_false(sigismember(&mask, SIGTERM));
}

int test_helper(const char *backends)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(helper_answers_a_stranger_and_acknowledges_but_makes_no_upcall, backends),
        RANKS_TEST(helper_serves_a_get_and_a_put, backends),
        RANKS_TEST(helper_flushes_a_held_burst_but_completes_nothing, backends),
        RANKS_TEST(helper_resends_what_a_dead_link_lost, backends),
        RANKS_TEST(helper_does_not_spin_on_a_link_that_is_down, backends),
        RANKS_TEST(helper_leaves_signals_to_the_program, backends),
    };
    return cmocka_run_group_tests_name("helper", tests, NULL, NULL);
}
