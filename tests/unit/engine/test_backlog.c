#include "common/engine/stream/backlog.h"
#include "tests/unit/engine/fixture.h"

static void check_next(const weft_backlog *backlog, uint64_t start, uint64_t end)
{
    assert_false(weft_backlog_empty(backlog));
    assert_int_equal(weft_backlog_next(backlog).start, start);
    assert_int_equal(weft_backlog_next(backlog).end, end);
}

static void lost_bytes_go_before_new_ones_lowest_first(unit_fixture *unit)
{
    weft_backlog backlog = {.sent = 100, .end = 150};

    weft_ranges_add(&backlog.lost, unit->pool, 60, 70);
    weft_ranges_add(&backlog.lost, unit->pool, 10, 30);
    check_next(&backlog, 10, 30);
    weft_backlog_advance(&backlog, 25);
    check_next(&backlog, 25, 30);
    weft_backlog_advance(&backlog, 30);
    check_next(&backlog, 60, 70);
    weft_backlog_advance(&backlog, 70);
    check_next(&backlog, 100, 150);
    weft_backlog_advance(&backlog, 150);
    assert_true(weft_backlog_empty(&backlog));
    weft_ranges_clear(&backlog.lost, unit->pool);
}

static void only_a_single_range_fits_one_packet(unit_fixture *unit)
{
    weft_backlog backlog = {.sent = 100, .end = 150};

    assert_true(weft_backlog_fits(&backlog, 50));
    assert_false(weft_backlog_fits(&backlog, 49));
    weft_ranges_add(&backlog.lost, unit->pool, 10, 11);
    assert_false(weft_backlog_fits(&backlog, 1000));
    backlog.sent = backlog.end;
    assert_true(weft_backlog_fits(&backlog, 1));
    weft_ranges_clear(&backlog.lost, unit->pool);
}

int test_backlog(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(lost_bytes_go_before_new_ones_lowest_first, 1),
        UNIT_TEST(only_a_single_range_fits_one_packet, 1),
    };
    return cmocka_run_group_tests_name("backlog", tests, NULL, NULL);
}
