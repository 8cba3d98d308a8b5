#include "common/engine/path/congestion.h"
#include "tests/unit/engine/fixture.h"

#define NOW (100 * WEFT_S)

static weft_congestion make(uint32_t ceiling, uint32_t seed)
{
    weft_congestion congestion;

    weft_congestion_init(&congestion, ceiling, seed, NOW);
    return congestion;
}

/* Acknowledges a full window, packet by packet, and returns the window after it. */
static uint32_t round_trip(weft_congestion *congestion, uint64_t newest)
{
    for (uint32_t left = congestion->cwnd; left > 0; left--)
        weft_congestion_on_ack(congestion, newest, 1, congestion->cwnd, NOW);
    return congestion->cwnd;
}

static void window_starts_at_its_seed_within_the_bounds(void **state)
{
    (void)state;
    assert_int_equal(make(1000, 0).cwnd, 32);
    assert_int_equal(make(1000, 500).cwnd, 500);
    assert_int_equal(make(16, 500).cwnd, 16);
    assert_int_equal(make(0, 0).cwnd, 2);
}

static void slow_start_doubles_up_to_the_ceiling(void **state)
{
    weft_congestion congestion = make(100, 20);

    (void)state;
    assert_int_equal(round_trip(&congestion, 0), 40);
    assert_int_equal(round_trip(&congestion, 0), 80);
    assert_int_equal(round_trip(&congestion, 0), 100);
}

static void unused_window_does_not_grow(void **state)
{
    weft_congestion congestion = make(100, 20);

    (void)state;
    weft_congestion_on_ack(&congestion, 0, 10, 10, NOW);
    assert_int_equal(congestion.cwnd, 20);
}

static void each_round_trip_with_loss_cuts_once_and_growth_is_then_additive(void **state)
{
    weft_congestion congestion = make(1000, 200);

    (void)state;
    weft_congestion_on_loss(&congestion, 5, 200, NOW);
    weft_congestion_on_loss(&congestion, 199, 210, NOW);
    assert_int_equal(round_trip(&congestion, 199), 100);
    assert_int_equal(round_trip(&congestion, 200), 101);
    assert_int_equal(round_trip(&congestion, 300), 102);
    weft_congestion_on_loss(&congestion, 200, 400, NOW);
    assert_int_equal(congestion.cwnd, 71);
}

static void endless_loss_leaves_a_window_that_can_grow(void **state)
{
    weft_congestion congestion = make(1000, 1000);

    (void)state;
    for (uint64_t number = 0; number < 50; number++)
        weft_congestion_on_loss(&congestion, number, number + 1, NOW);
    assert_int_equal(congestion.cwnd, 2);
    assert_int_equal(round_trip(&congestion, 50), 3);
}

static void cut_is_undone_only_when_all_of_its_losses_prove_false(void **state)
{
    weft_congestion congestion = make(1000, 200);

    (void)state;
    weft_congestion_on_loss(&congestion, 5, 200, NOW);
    weft_congestion_on_loss(&congestion, 9, 200, NOW);
    weft_congestion_on_arrived(&congestion, (weft_range){0, 9});
    weft_congestion_on_arrived(&congestion, (weft_range){6, 50});
    assert_int_equal(congestion.cwnd, 100);
    weft_congestion_on_arrived(&congestion, (weft_range){5, 10});
    assert_false(weft_congestion_is_recent(&congestion, NOW));
    assert_int_equal(round_trip(&congestion, 50), 400);
}

static void path_is_congested_for_a_second_after_a_loss(void **state)
{
    weft_congestion congestion = make(1000, 200);

    (void)state;
    assert_false(weft_congestion_is_recent(&congestion, NOW));
    weft_congestion_on_loss(&congestion, 5, 200, NOW);
    assert_true(weft_congestion_is_recent(&congestion, NOW + WEFT_S - 1));
    assert_false(weft_congestion_is_recent(&congestion, NOW + WEFT_S));
}

static void unused_window_halves_down_to_the_initial_one(void **state)
{
    weft_congestion congestion = make(1000, 800);

    (void)state;
    weft_congestion_validate(&congestion, NOW + 199 * WEFT_MS);
    assert_int_equal(congestion.cwnd, 800);
    weft_congestion_validate(&congestion, NOW + 400 * WEFT_MS);
    assert_int_equal(congestion.cwnd, 200);
    weft_congestion_validate(&congestion, NOW + 100 * WEFT_S);
    assert_int_equal(congestion.cwnd, 32);
}

/* Has a busy path see this round trip for a while, and returns its window then. */
static uint32_t run_at(weft_congestion *congestion, weft_time rtt, weft_time from, weft_time span)
{
    const weft_time step = 100 * WEFT_US;

    for (weft_time now = from; now < from + span; now += step) {
        weft_congestion_on_rtt(congestion, now / step, (now + rtt) / step, rtt, now);
        weft_congestion_on_ack(congestion, now / step, 1, congestion->cwnd, now);
    }
    return congestion->cwnd;
}

static void longer_route_is_taken_for_a_queue_only_for_a_second(void **state)
{
    weft_congestion congestion = make(100, 100);

    (void)state;
    assert_int_equal(run_at(&congestion, WEFT_MS, NOW, WEFT_S), 100);
    assert_in_range(run_at(&congestion, 5 * WEFT_MS, NOW + WEFT_S, WEFT_S / 2), 32, 34);
    assert_int_equal(run_at(&congestion, 5 * WEFT_MS, NOW + 3 * WEFT_S / 2, 2 * WEFT_S), 100);
}

/* A loss at the end of a queue of 800 us, behind a route of 100. */
static weft_congestion after_overflow(void)
{
    weft_congestion congestion = make(100, 100);

    run_at(&congestion, 100 * WEFT_US, NOW - 2 * WEFT_MS, WEFT_MS);
    run_at(&congestion, 900 * WEFT_US, NOW - WEFT_MS, WEFT_MS);
    weft_congestion_on_loss(&congestion, 0, 1, NOW);
    return congestion;
}

static void queue_that_has_overflowed_is_kept_to_a_quarter(void **state)
{
    weft_congestion under = after_overflow();
    weft_congestion over = after_overflow();

    (void)state;
    assert_in_range(run_at(&under, 280 * WEFT_US, NOW, 50 * WEFT_MS), 50, 100);
    assert_in_range(run_at(&over, 320 * WEFT_US, NOW, 50 * WEFT_MS), 16, 17);
}

static void delay_that_no_cut_removes_is_not_taken_for_that_queue(void **state)
{
    weft_congestion congestion = after_overflow();

    (void)state;
    assert_int_equal(run_at(&congestion, 600 * WEFT_US, NOW, WEFT_S), 100);
}

static void flows_share_the_ceiling_and_the_least_window(void **state)
{
    weft_congestion congestion = after_overflow();

    (void)state;
    weft_congestion_share(&congestion, 100, 4);
    assert_int_equal(congestion.cwnd, 25);
    assert_in_range(run_at(&congestion, 320 * WEFT_US, NOW, 50 * WEFT_MS), 4, 5);
}

static void window_leaves_in_a_burst_and_then_over_half_a_round_trip(void **state)
{
    weft_congestion congestion = make(1000, 1000);

    (void)state;
    weft_congestion_on_rtt(&congestion, 0, 1, 2 * WEFT_MS, NOW);
    weft_congestion_on_sent(&congestion, 64, NOW);
    assert_int_equal(congestion.paced_until, NOW);
    weft_congestion_on_sent(&congestion, 500, NOW);
    assert_int_equal(congestion.paced_until, NOW + 500 * WEFT_US);
}

int test_congestion(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(window_starts_at_its_seed_within_the_bounds),
        cmocka_unit_test(slow_start_doubles_up_to_the_ceiling),
        cmocka_unit_test(unused_window_does_not_grow),
        cmocka_unit_test(each_round_trip_with_loss_cuts_once_and_growth_is_then_additive),
        cmocka_unit_test(endless_loss_leaves_a_window_that_can_grow),
        cmocka_unit_test(cut_is_undone_only_when_all_of_its_losses_prove_false),
        cmocka_unit_test(path_is_congested_for_a_second_after_a_loss),
        cmocka_unit_test(unused_window_halves_down_to_the_initial_one),
        cmocka_unit_test(longer_route_is_taken_for_a_queue_only_for_a_second),
        cmocka_unit_test(queue_that_has_overflowed_is_kept_to_a_quarter),
        cmocka_unit_test(delay_that_no_cut_removes_is_not_taken_for_that_queue),
        cmocka_unit_test(flows_share_the_ceiling_and_the_least_window),
        cmocka_unit_test(window_leaves_in_a_burst_and_then_over_half_a_round_trip),
    };
    return cmocka_run_group_tests_name("congestion", tests, NULL, NULL);
}
