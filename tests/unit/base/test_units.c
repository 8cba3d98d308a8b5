#include "common/base/units.h"
#include "tests/unit/groups.h"

TEST(clamp_keeps_within_bounds_and_the_low_one_wins)
{
    assert_int_equal(weft_clamp(1, 2, 4), 2);
    assert_int_equal(weft_clamp(3, 2, 4), 3);
    assert_int_equal(weft_clamp(WEFT_NEVER, 2, 4), 4);
    assert_int_equal(weft_clamp(3, 4, 2), 4);
}

TEST(rounding_up_leaves_multiples_alone)
{
    assert_int_equal(weft_round_up(0, 12), 0);
    assert_int_equal(weft_round_up(1, 12), 12);
    assert_int_equal(weft_round_up(12, 12), 12);
    assert_int_equal(weft_round_up(13, 12), 24);
}

TEST(power_of_two_is_the_least_that_is_enough)
{
    assert_int_equal(weft_power_of_two(0), 1);
    assert_int_equal(weft_power_of_two(1), 1);
    for (uint64_t power = 2; power != 0; power *= 2) {
        assert_int_equal(weft_power_of_two(power / 2 + 1), power);
        assert_int_equal(weft_power_of_two(power), power);
    }
}

int test_units(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clamp_keeps_within_bounds_and_the_low_one_wins),
        cmocka_unit_test(rounding_up_leaves_multiples_alone),
        cmocka_unit_test(power_of_two_is_the_least_that_is_enough),
    };
    return cmocka_run_group_tests_name("units", tests, NULL, NULL);
}
