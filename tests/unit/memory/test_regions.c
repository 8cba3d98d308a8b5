#include "common/memory/regions.h"
#include "tests/unit/groups.h"

#define BOTH (WEFT_ACCESS_READ | WEFT_ACCESS_WRITE)

static weft_regions regions;
static _Alignas(8) uint8_t memory[1000];

static weft_key add(unsigned access)
{
    return weft_regions_add(&regions, memory, sizeof memory, access);
}

static uint8_t *find(weft_key key, uint64_t offset, uint64_t length)
{
    return weft_regions_find(&regions, key, offset, length, WEFT_ACCESS_READ);
}

static int tear_down(__attribute__((unused)) void **state)
{
    weft_regions_destroy(&regions);
    return 0;
}

TEST(sparse_region_yields_only_the_words_of_its_parts)
{
    weft_key key = add(BOTH);

    weft_regions_make_sparse(&regions, key);
    assert_null(find(key, 16, 1));
    assert_true(weft_regions_attach(&regions, key, memory + 19, 10));
    assert_true(weft_regions_attach(&regions, key, memory + 29, 35));
    assert_true(weft_regions_attach(&regions, key, memory + 72, 8));
    assert_false(weft_regions_attach(&regions, key, memory + 60, 8));
    assert_ptr_equal(find(key, 16, 48), memory + 16);
    assert_null(find(key, 15, 2));
    assert_null(find(key, 60, 16));

    weft_regions_detach(&regions, key, memory + 30);
    assert_true(weft_regions_still_hold(&regions, key, memory + 40, 8));
    weft_regions_detach(&regions, key, memory + 29);
    assert_false(weft_regions_still_hold(&regions, key, memory + 40, 8));
    assert_ptr_equal(find(key, 19, 10), memory + 19);

    weft_regions_remove(&regions, key);
    assert_ptr_equal(find(add(BOTH), 0, sizeof memory), memory);
}

TEST(range_is_found_only_if_all_of_it_is_inside)
{
    static const uint64_t outside[][2] = {{0, 1001},
                                          {1, 1000},
                                          {1000, 1},
                                          {1001, 0},
                                          {1, UINT64_MAX},
                                          {UINT64_MAX, 1},
                                          {UINT64_MAX, 2},
                                          {UINT64_MAX, UINT64_MAX},
                                          {UINT64_C(1) << 32, 1},
                                          {0, UINT64_C(1) << 32}};
    weft_key key = add(BOTH);

    assert_ptr_equal(find(key, 0, 1000), memory);
    assert_ptr_equal(find(key, 999, 1), memory + 999);
    assert_ptr_equal(find(key, 1000, 0), memory + 1000);
    for (size_t i = 0; i < WEFT_COUNT_OF(outside); i++)
        assert_null(find(key, outside[i][0], outside[i][1]));
}

TEST(access_must_be_granted_in_full)
{
    for (unsigned granted = 0; granted <= BOTH; granted++)
        for (unsigned asked = 1; asked <= BOTH; asked++)
            assert_int_equal(weft_regions_find(&regions, add(granted), 0, 1, asked) != NULL,
                             granted == asked || granted == BOTH);
}

TEST(stale_key_neither_finds_nor_removes_its_successor)
{
    weft_key stale = add(BOTH);

    weft_regions_remove(&regions, stale);
    assert_null(find(stale, 0, 1));
    weft_regions_remove(&regions, stale);
    weft_key successor = add(BOTH);
    weft_key other = add(BOTH);
    assert_int_equal(regions.count, 2);
    assert_null(find(stale, 0, 1));
    weft_regions_remove(&regions, stale);
    assert_non_null(find(successor, 0, 1));
    assert_non_null(find(other, 0, 1));
}

TEST(key_that_was_never_given_finds_nothing)
{
    assert_null(find(0, 0, 0));
    weft_key key = add(BOTH);
    for (unsigned bit = 0; bit < 64; bit++)
        assert_null(find(key ^ UINT64_C(1) << bit, 0, 1));
    weft_regions_remove(&regions, key);
    for (weft_key generation = 0; generation < 4; generation++)
        assert_null(find(generation << 32, 0, 1));
}

TEST(keys_survive_growth_and_slots_are_used_again)
{
    weft_key keys[sizeof memory];

    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < sizeof memory; i++)
            keys[i] = weft_regions_add(&regions, memory + i, 1, BOTH);
        for (size_t i = 0; i < sizeof memory; i++) {
            assert_int_not_equal(keys[i], 0);
            assert_ptr_equal(find(keys[i], 0, 1), memory + i);
            weft_regions_remove(&regions, keys[i]);
        }
    }
    assert_int_equal(regions.count, sizeof memory);
}

TEST(region_that_is_only_read_can_move_to_a_copy)
{
    weft_key sent = add(WEFT_ACCESS_READ);
    weft_key window = add(BOTH);
    weft_key other = weft_regions_add(&regions, memory + 1, 1, WEFT_ACCESS_READ);

    memory[sizeof memory - 1] = 7;
    weft_regions_move_to_copy(&regions, memory);
    memory[sizeof memory - 1] = 0;
    assert_int_equal(*find(sent, sizeof memory - 1, 1), 7);
    assert_ptr_equal(find(window, 0, 1), memory);
    assert_ptr_equal(find(other, 0, 1), memory + 1);
    weft_regions_remove(&regions, sent);
    assert_ptr_equal(find(add(WEFT_ACCESS_READ), 0, 1), memory);
}

int test_regions(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(range_is_found_only_if_all_of_it_is_inside, tear_down),
        cmocka_unit_test_teardown(sparse_region_yields_only_the_words_of_its_parts, tear_down),
        cmocka_unit_test_teardown(region_that_is_only_read_can_move_to_a_copy, tear_down),
        cmocka_unit_test_teardown(access_must_be_granted_in_full, tear_down),
        cmocka_unit_test_teardown(stale_key_neither_finds_nor_removes_its_successor, tear_down),
        cmocka_unit_test_teardown(key_that_was_never_given_finds_nothing, tear_down),
        cmocka_unit_test_teardown(keys_survive_growth_and_slots_are_used_again, tear_down),
    };
    return cmocka_run_group_tests_name("regions", tests, NULL, NULL);
}
