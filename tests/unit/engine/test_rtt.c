#include "common/engine/path/rtt.h"
#include "tests/unit/engine/fixture.h"

static void settle_on(weft_rtt *rtt, weft_time sample)
{
    for (int i = 0; i < 150; i++)
        weft_rtt_update(rtt, sample, 0);
}

static void first_sample_is_taken_whole_less_the_peers_delay(void **state)
{
    weft_rtt rtt = {0};

    (void)state;
    weft_rtt_update(&rtt, 300 * WEFT_US, 200 * WEFT_US);
    assert_int_equal(rtt.smoothed, 100 * WEFT_US);
    assert_int_equal(rtt.variation, 50 * WEFT_US);
}

static void estimate_follows_any_lasting_change(unit_fixture *unit)
{
    weft_rtt rtt = {0};

    for (int change = 0; change < 3; change++) {
        weft_time sample = sim_spread(unit->random, 5 * WEFT_US, 100 * WEFT_MS);
        settle_on(&rtt, sample);
        assert_in_range(rtt.smoothed, sample - sample / 100, sample + sample / 100);
        assert_in_range(weft_rtt_probe_timeout(&rtt, 0), sample + WEFT_ACK_DELAY,
                        sample + sample / 10 + 2 * WEFT_ACK_DELAY);
    }
}

static void one_long_sample_delays_pings_only_a_little(void **state)
{
    weft_rtt rtt = {0};

    (void)state;
    settle_on(&rtt, 20 * WEFT_US);

    weft_time before = weft_rtt_probe_timeout(&rtt, 0);
    weft_rtt_update(&rtt, WEFT_S, 0);
    assert_in_range(weft_rtt_probe_timeout(&rtt, 0), before + 1, 2 * WEFT_MS);
}

static void absurd_samples_leave_a_usable_estimate(unit_fixture *unit)
{
    weft_rtt rtt = {0};

    for (int i = 0; i < 50; i++) {
        weft_time sample = sim_spread(unit->random, 0, UINT64_MAX - 1);
        weft_rtt_update(&rtt, sample, sim_spread(unit->random, 0, UINT64_MAX - 1));
        assert_in_range(rtt.smoothed, 1, WEFT_S);
        assert_in_range(weft_rtt_probe_timeout(&rtt, 255), WEFT_BACKOFF_MAX, 6 * WEFT_S);
    }
}

static void timeout_doubles_with_every_two_pings_up_to_a_ceiling(void **state)
{
    const weft_rtt unknown = {0};
    weft_time wanted = weft_rtt_probe_timeout(&unknown, 0);

    (void)state;
    assert_in_range(wanted, WEFT_ACK_DELAY, 10 * WEFT_MS);
    for (unsigned unanswered = 2; unanswered < 256; unanswered += 2) {
        wanted = weft_min(2 * wanted, WEFT_BACKOFF_MAX);
        assert_int_equal(weft_rtt_probe_timeout(&unknown, unanswered), wanted);
    }
    assert_int_equal(weft_backoff(WEFT_S, 3), WEFT_S);
}

int test_rtt(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_sample_is_taken_whole_less_the_peers_delay),
        UNIT_TEST(estimate_follows_any_lasting_change, 50),
        cmocka_unit_test(one_long_sample_delays_pings_only_a_little),
        UNIT_TEST(absurd_samples_leave_a_usable_estimate, 50),
        cmocka_unit_test(timeout_doubles_with_every_two_pings_up_to_a_ceiling),
    };
    return cmocka_run_group_tests_name("rtt", tests, NULL, NULL);
}
