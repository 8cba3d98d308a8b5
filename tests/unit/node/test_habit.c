#include "common/node/habit.h"
#include "tests/unit/groups.h"

static weft_time now = WEFT_S;
static weft_time off_core = WEFT_S / 2;
static unsigned readings;

static void pass(weft_habit *habit, weft_time span, bool sending)
{
    now += span;
    if (!weft_habit_needs_cpu_time(habit, sending, now))
        return;
    readings++;
    weft_habit_on_cpu_time(habit, now - off_core, now);
}

/* Sends a burst, and polls after a pause, some of which is `stolen` by the scheduler. Returns
 * whether the burst could be held. */
static bool shared_burst(weft_habit *habit, int sends, weft_time pause, weft_time stolen)
{
    bool held = false;

    for (int i = 0; i < sends; i++) {
        pass(habit, WEFT_US, true);
        held = weft_habit_on_send(habit, now);
    }
    off_core += stolen;
    pass(habit, pause, false);
    weft_habit_on_poll(habit, now);
    return held;
}

static bool burst(weft_habit *habit, int sends, weft_time pause)
{
    return shared_burst(habit, sends, pause, 0);
}

static int bursts_until_held(weft_habit *habit)
{
    int count = 0;

    while (count < 1000 && !burst(habit, 8, WEFT_US))
        count++;
    return count;
}

TEST(one_burst_that_ends_in_a_poll_earns_holding)
{
    assert_int_equal(bursts_until_held(&(weft_habit){0}), 1);
}

TEST(program_that_computes_after_its_bursts_has_none_held)
{
    weft_habit habit = {0};

    for (int i = 0; i < 100; i++) {
        assert_false(burst(&habit, 8, WEFT_MS));
        /* A single send is no burst, and earns nothing. */
        assert_false(burst(&habit, 1, WEFT_US));
    }
}

TEST(program_that_does_both_in_turn_has_only_one_left_behind)
{
    weft_habit habit = {0};
    int left_behind = 0;

    for (int i = 0; i < 100; i++) {
        burst(&habit, 8, WEFT_US);
        left_behind += burst(&habit, 8, WEFT_MS);
    }
    assert_int_equal(left_behind, 1);
}

TEST(good_record_lengthens_the_alarm_and_forgives_a_lapse)
{
    weft_habit habit = {.owed = 64};
    weft_time wary = weft_habit_patience(&habit);

    for (int i = 0; i < 100; i++)
        burst(&habit, 8, WEFT_US);
    assert_true(weft_habit_patience(&habit) > wary);
    assert_true(burst(&habit, 8, WEFT_MS));
    assert_int_equal(weft_habit_patience(&habit), wary);
    assert_int_equal(bursts_until_held(&habit), 2);
}

TEST(pause_off_the_core_is_no_lapse_but_work_beside_it_is)
{
    weft_habit habit = {0};

    burst(&habit, 8, WEFT_US);
    for (int i = 0; i < 100; i++)
        assert_true(shared_burst(&habit, 8, 3 * WEFT_MS, 3 * WEFT_MS - WEFT_US));
    shared_burst(&habit, 8, 4 * WEFT_MS, 3 * WEFT_MS);
    assert_false(burst(&habit, 8, WEFT_US));
}

TEST(cpu_time_is_not_read_for_single_sends_or_a_trusted_program)
{
    weft_habit habit = {0};

    readings = 0;
    burst(&habit, 1, WEFT_US);
    burst(&habit, 1, WEFT_MS);
    assert_int_equal(readings, 0);
    for (int i = 0; i < 100; i++)
        burst(&habit, 8, WEFT_US);
    assert_int_equal(readings, 16);
}

int test_habit(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_burst_that_ends_in_a_poll_earns_holding),
        cmocka_unit_test(program_that_computes_after_its_bursts_has_none_held),
        cmocka_unit_test(program_that_does_both_in_turn_has_only_one_left_behind),
        cmocka_unit_test(good_record_lengthens_the_alarm_and_forgives_a_lapse),
        cmocka_unit_test(pause_off_the_core_is_no_lapse_but_work_beside_it_is),
        cmocka_unit_test(cpu_time_is_not_read_for_single_sends_or_a_trusted_program),
    };
    return cmocka_run_group_tests_name("habit", tests, NULL, NULL);
}
