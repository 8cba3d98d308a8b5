#include "common/memory/ranges.h"
#include "tests/unit/engine/fixture.h"

#define SPAN 400

static void check_equal(const weft_ranges *ranges, const bool *model, uint64_t base)
{
    bool held[SPAN] = {0};

    for (uint32_t i = 0; i < ranges->count; i++) {
        weft_range range = ranges->items[i];
        SIM_REQUIRE(base <= range.start && range.start < range.end && range.end <= base + SPAN);
        assert_true(i == 0 || ranges->items[i - 1].end < range.start);
        for (uint64_t at = range.start; at < range.end; at++)
            held[at - base] = true;
    }
    assert_memory_equal(held, model, sizeof held);
}

static void set_behaves_as_an_array_of_flags(unit_fixture *unit)
{
    uint64_t base = sim_spread(unit->random, 0, UINT64_MAX - SPAN);
    weft_ranges ranges = {0};
    bool model[SPAN] = {0};

    for (int step = 0; step < 200; step++) {
        uint64_t start = sim_between(unit->random, 0, SPAN);
        uint64_t end = weft_min(SPAN, start + sim_spread(unit->random, 0, 40));
        uint64_t fresh = 0;
        if (sim_chance(unit->random, 0.05)) {
            weft_ranges_drop_below(&ranges, base + start);
            for (uint64_t at = 0; at < start; at++)
                model[at] = false;
        } else {
            for (uint64_t at = start; at < end; model[at++] = true)
                fresh += !model[at];
            assert_int_equal(weft_ranges_add(&ranges, unit->pool, base + start, base + end), fresh);
        }
        check_equal(&ranges, model, base);
    }
    weft_ranges_clear(&ranges, unit->pool);
    assert_int_equal(ranges.count, 0);
}

static void failed_growth_adds_nothing_and_keeps_the_set(unit_fixture *unit)
{
    weft_ranges ranges = {0};
    uint64_t next = 0;

    do {
        weft_ranges_add(&ranges, unit->pool, next, next + 1);
        next += 2;
    } while (ranges.count < ranges.capacity);
    unit_fail_next_allocation();
    assert_int_equal(weft_ranges_add(&ranges, unit->pool, next, next + 1), 0);
    assert_int_equal(ranges.count, next / 2);
    assert_int_equal(weft_ranges_add(&ranges, unit->pool, 0, next), next / 2);
    weft_ranges_clear(&ranges, unit->pool);
}

int test_ranges(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(set_behaves_as_an_array_of_flags, 100),
        UNIT_TEST(failed_growth_adds_nothing_and_keeps_the_set, 1),
    };
    return cmocka_run_group_tests_name("ranges", tests, NULL, NULL);
}
