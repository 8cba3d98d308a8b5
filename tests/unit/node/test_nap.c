#include <sys/resource.h>

#include "tests/unit/node/ranks.h"

static operation operations[200];

static void meet_sleepily(void)
{
    ranks_options.wait.value = WEFT_WAIT_SLEEP;
    ranks_meet();
}

static void poll_for_a_while(rank *self)
{
    for (weft_time end = weft_clock_now() + 10 * WEFT_MS; unit_in_time(end);)
        weft_node_progress(self->node);
}

static long times_asleep(void)
{
    struct rusage usage;

    require(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

TEST(spinning_rank_never_naps)
{
    ranks_meet();
    poll_for_a_while(&bob);
    assert_int_equal(rank_counters(&bob).naps, 0);
}

TEST(idle_rank_gives_up_its_cpu_and_still_delivers)
{
    meet_sleepily();
    for (unsigned i = 0; i < 10; i++) {
        long before = times_asleep();
        for (int naps = 0; naps < 5; naps++)
            rank_poll_until_nap(&bob);
        assert_true(times_asleep() > before);
        rank_send(&alice, &operations[i], 0, 7000 * (size_t)i, false);
        ranks_poll_until(NULL, &bob.received, i + 1);
    }
}

TEST(rank_that_works_between_polls_never_naps)
{
    meet_sleepily();
    /* A pause is judged by the quickest poll so far, and the first few may be slow. */
    poll_for_a_while(&bob);
    rank_poll_until_nap(&bob);
    unit_sleep(WEFT_MS);
    uint64_t before = rank_counters(&bob).naps;
    for (int i = 0; i < 100; i++) {
        /* A thread that loses its core for the whole time has not slept, but only yielded. */
        for (long slept = times_asleep(); times_asleep() == slept;)
            unit_sleep(50 * WEFT_US);
        weft_node_progress(bob.node);
    }
    assert_int_equal(rank_counters(&bob).naps, before);
}

TEST(poll_that_finds_something_does_not_nap)
{
    meet_sleepily();
    for (unsigned i = 0; i < 20; i++) {
        rank_poll_until_nap(&bob);
        rank_send(&alice, &operations[i], 0, 8, false);
        uint64_t before = 0;
        for (weft_time deadline = unit_deadline(); bob.received == i;) {
            patience(deadline);
            before = rank_counters(&bob).naps;
            weft_node_progress(bob.node);
        }
        assert_int_equal(rank_counters(&bob).naps, before);
    }
}

/* When a rank that has long been idle would wake, from no earlier than when it decided. */
static weft_time longest_nap(rank *self)
{
    weft_time until = 0;

    for (weft_time deadline = unit_deadline(); !until;) {
        patience(deadline);
        pthread_mutex_lock(&self->node->lock);
        until = weft_nap_plan(self->node, false, 0);
        pthread_mutex_unlock(&self->node->lock);
    }
    return until - weft_min(until, weft_clock_now());
}

static bool always(void *context)
{
    (void)context;
    return true;
}

TEST(rank_whose_shared_memory_is_busy_never_naps)
{
    bob.config.host_ranks = 2;
    bob.config.busy_elsewhere = always;
    meet_sleepily();
    poll_for_a_while(&bob);
    assert_int_equal(rank_counters(&bob).naps, 0);
}

TEST(naps_are_short_and_beside_other_ranks_a_share_of_the_wait)
{
    bob.config.host_ranks = 2;
    ranks_options.wait.value = WEFT_WAIT_SLEEP;
    ranks_open();
    assert_in_range(longest_nap(&alice), 0, WEFT_MS);
    weft_time start = weft_clock_now();
    weft_time nap = longest_nap(&bob);
    assert_in_range(nap, 0, weft_max((weft_clock_now() - start) / 8, 20 * WEFT_US));
}

int test_nap(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(spinning_rank_never_naps, "auto"),
        RANKS_TEST(idle_rank_gives_up_its_cpu_and_still_delivers, "auto"),
        RANKS_TEST(idle_rank_gives_up_its_cpu_and_still_delivers, "eth"),
        RANKS_TEST(idle_rank_gives_up_its_cpu_and_still_delivers, "udp"),
        RANKS_TEST(idle_rank_gives_up_its_cpu_and_still_delivers, "tcp"),
        RANKS_TEST(rank_that_works_between_polls_never_naps, "auto"),
        RANKS_TEST(poll_that_finds_something_does_not_nap, "auto"),
        RANKS_TEST(rank_whose_shared_memory_is_busy_never_naps, "auto"),
        RANKS_TEST(naps_are_short_and_beside_other_ranks_a_share_of_the_wait, "auto"),
    };
    return cmocka_run_group_tests_name("nap", tests, NULL, NULL);
}
