#include "common/engine/path/path.h"
#include "tests/unit/engine/fixture.h"

static weft_path_state after(weft_path_state state, weft_path_event event)
{
    weft_path path = {.state = state};
    bool moved = weft_path_apply(&path, event);

    assert_int_equal(moved, path.state != state);
    return path.state;
}

static void path_is_validated_suspected_taken_down_and_back(unit_fixture *unit)
{
    (void)unit;
    assert_int_equal(after(WEFT_PATH_PROBING, WEFT_PATH_VALIDATED), WEFT_PATH_VALID);
    assert_int_equal(after(WEFT_PATH_VALID, WEFT_PATH_TIMED_OUT), WEFT_PATH_SUSPECT);
    assert_int_equal(after(WEFT_PATH_SUSPECT, WEFT_PATH_CLEARED), WEFT_PATH_VALID);
    assert_int_equal(after(WEFT_PATH_SUSPECT, WEFT_PATH_FAILED), WEFT_PATH_DOWN);
    assert_int_equal(after(WEFT_PATH_DOWN, WEFT_PATH_ECHOED), WEFT_PATH_VALID);
}

static void only_validation_or_an_echo_puts_a_path_to_use(unit_fixture *unit)
{
    (void)unit;
    for (weft_path_event event = 0; event <= WEFT_PATH_ECHOED; event++) {
        weft_path candidate = {.state = after(WEFT_PATH_PROBING, event)};
        weft_path dead = {.state = after(WEFT_PATH_DOWN, event)};
        assert_int_equal(weft_path_usable(&candidate), event == WEFT_PATH_VALIDATED);
        assert_int_equal(weft_path_usable(&dead), event == WEFT_PATH_ECHOED);
    }
    assert_int_equal(after(WEFT_PATH_VALID, WEFT_PATH_FAILED), WEFT_PATH_VALID);
}

int test_path(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(path_is_validated_suspected_taken_down_and_back, 1),
        UNIT_TEST(only_validation_or_an_echo_puts_a_path_to_use, 1),
    };
    return cmocka_run_group_tests_name("path", tests, NULL, NULL);
}
