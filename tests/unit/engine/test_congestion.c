#include "common/engine/congestion.h"
#include "tests/unit/engine/fixture.h"

static weft_congestion make(uint32_t ceiling, uint32_t seed)
{
    weft_congestion congestion;

    weft_congestion_init(&congestion, ceiling, seed);
    return congestion;
}

/* Acknowledges a full window, packet by packet, and returns the window after it. */
static uint32_t round_trip(weft_congestion *congestion, uint64_t newest)
{
    for (uint32_t left = congestion->window; left > 0; left--)
        weft_congestion_on_ack(congestion, newest, 1, congestion->window);
    return congestion->window;
}

static void window_starts_at_its_seed_within_the_bounds(void **state)
{
    (void)state;
    assert_int_equal(make(1000, 0).window, 32);
    assert_int_equal(make(1000, 500).window, 500);
    assert_int_equal(make(16, 500).window, 16);
    assert_int_equal(make(0, 0).window, 2);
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
    weft_congestion_on_ack(&congestion, 0, 10, 10);
    assert_int_equal(congestion.window, 20);
}

static void each_round_trip_with_loss_cuts_once_and_growth_is_then_additive(void **state)
{
    weft_congestion congestion = make(1000, 200);

    (void)state;
    weft_congestion_on_loss(&congestion, 5, 200);
    weft_congestion_on_loss(&congestion, 199, 210);
    assert_int_equal(round_trip(&congestion, 199), 100);
    assert_int_equal(round_trip(&congestion, 200), 101);
    assert_int_equal(round_trip(&congestion, 300), 102);
    weft_congestion_on_loss(&congestion, 200, 400);
    assert_int_equal(congestion.window, 71);
}

static void endless_loss_leaves_a_window_that_can_grow(void **state)
{
    weft_congestion congestion = make(1000, 1000);

    (void)state;
    for (uint64_t number = 0; number < 50; number++)
        weft_congestion_on_loss(&congestion, number, number + 1);
    assert_int_equal(congestion.window, 2);
    assert_int_equal(round_trip(&congestion, 50), 3);
}

int test_congestion(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(window_starts_at_its_seed_within_the_bounds),
        cmocka_unit_test(slow_start_doubles_up_to_the_ceiling),
        cmocka_unit_test(unused_window_does_not_grow),
        cmocka_unit_test(each_round_trip_with_loss_cuts_once_and_growth_is_then_additive),
        cmocka_unit_test(endless_loss_leaves_a_window_that_can_grow),
    };
    return cmocka_run_group_tests_name("congestion", tests, NULL, NULL);
}
