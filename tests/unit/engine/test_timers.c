#include "common/engine/timers.h"
#include "tests/unit/engine/fixture.h"

#define COUNT 100

/* The model holds each timer's deadline, or WEFT_NEVER while it is stopped. */
static weft_time earliest(const weft_time *model)
{
    weft_time first = WEFT_NEVER;

    for (size_t i = 0; i < COUNT; i++)
        first = weft_min(first, model[i]);
    return first;
}

static void check_pop(weft_timers *timers, const weft_timer *all, weft_time *model, weft_time now)
{
    const weft_timer *timer = weft_timers_pop(timers, now);

    assert_int_equal(timer != NULL, earliest(model) <= now);
    if (!timer)
        return;
    assert_int_equal(model[timer - all], earliest(model));
    assert_int_equal(timer->position, 0);
    model[timer - all] = WEFT_NEVER;
}

static void timers_expire_in_order_and_are_never_moved_back(unit_fixture *unit)
{
    weft_timers timers = {0};
    weft_timer all[COUNT] = {0};
    weft_time model[COUNT];

    for (size_t i = 0; i < COUNT; i++)
        model[i] = WEFT_NEVER;
    for (int step = 0; step < 2000; step++) {
        size_t index = sim_between(unit->random, 0, COUNT - 1);
        weft_time at = sim_between(unit->random, 1, 300);
        if (sim_chance(unit->random, 0.6)) {
            weft_timers_hasten(&timers, unit->pool, &all[index], at);
            model[index] = weft_min(model[index], at);
        } else if (sim_chance(unit->random, 0.5)) {
            weft_timers_stop(&timers, &all[index]);
            model[index] = WEFT_NEVER;
        } else {
            check_pop(&timers, all, model, at);
        }
        assert_int_equal(weft_timers_next(&timers), earliest(model));
    }
    for (size_t i = 0; i <= COUNT; i++)
        check_pop(&timers, all, model, 300);
    weft_timers_destroy(&timers, unit->pool);
}

static void timer_stays_stopped_without_memory(unit_fixture *unit)
{
    weft_timers timers = {0};
    weft_timer timer = {0};

    unit_fail_next_allocation();
    weft_timers_hasten(&timers, unit->pool, &timer, 5);
    assert_int_equal(timer.position, 0);
    assert_int_equal(weft_timers_next(&timers), WEFT_NEVER);
}

int test_timers(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(timers_expire_in_order_and_are_never_moved_back, 30),
        UNIT_TEST(timer_stays_stopped_without_memory, 1),
    };
    return cmocka_run_group_tests_name("timers", tests, NULL, NULL);
}
