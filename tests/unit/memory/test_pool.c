#include "common/memory/pool.h"
#include "tests/unit/groups.h"

TEST(buffers_are_aligned_and_never_overlap)
{
    static const size_t sizes[] = {
        0, 1, 63, 64, 65, 4096, 4097, 256 * WEFT_KIB, 256 * WEFT_KIB + 1};
    void *buffers[WEFT_COUNT_OF(sizes)];
    weft_pool pool;

    weft_pool_init(&pool, WEFT_MIB);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < WEFT_COUNT_OF(sizes); i++) {
            buffers[i] = weft_pool_get(&pool, sizes[i]);
            require(buffers[i] && (uintptr_t)buffers[i] % _Alignof(max_align_t) == 0);
            memcpy(buffers[i], unit_noise() + i, sizes[i]);
        }
        for (size_t i = 0; i < WEFT_COUNT_OF(sizes); i++) {
            assert_memory_equal(buffers[i], unit_noise() + i, sizes[i]);
            weft_pool_put(&pool, buffers[i], sizes[i]);
        }
        assert_int_equal(pool.used_bytes, 0);
    }
    weft_pool_destroy(&pool);
    assert_int_equal(pool.spare_bytes, 0);
}

TEST(returned_buffer_serves_its_whole_class)
{
    weft_pool pool;

    weft_pool_init(&pool, WEFT_MIB);
    void *buffer = weft_pool_get(&pool, 65);
    assert_int_equal(pool.used_bytes, 128);
    weft_pool_put(&pool, buffer, 65);
    weft_pool_put(&pool, NULL, 65);
    assert_int_equal(pool.spare_bytes, 128);
    assert_ptr_equal(weft_pool_get(&pool, 128), buffer);
    assert_int_equal(pool.spare_bytes, 0);
    weft_pool_put(&pool, buffer, 128);
    weft_pool_destroy(&pool);
}

TEST(spares_stay_within_their_limit)
{
    void *buffers[8];
    weft_pool pool;

    weft_pool_init(&pool, 3 * WEFT_KIB);
    for (size_t i = 0; i < WEFT_COUNT_OF(buffers); i++)
        buffers[i] = weft_pool_get(&pool, WEFT_KIB);
    for (size_t i = 0; i < WEFT_COUNT_OF(buffers); i++)
        weft_pool_put(&pool, buffers[i], WEFT_KIB);
    assert_int_equal(pool.spare_bytes, 3 * WEFT_KIB);
    weft_pool_destroy(&pool);
}

TEST(growing_keeps_the_contents)
{
    weft_pool pool;

    weft_pool_init(&pool, 0);
    void *buffer = weft_pool_grow(&pool, NULL, 0, 100);
    require(buffer);
    memcpy(buffer, unit_noise(), 100);
    buffer = weft_pool_grow(&pool, buffer, 100, WEFT_MIB);
    assert_memory_equal(buffer, unit_noise(), 100);
    assert_int_equal(pool.used_bytes, WEFT_MIB);
    weft_pool_put(&pool, buffer, WEFT_MIB);
}

/* AddressSanitizer would end the program instead of failing an allocation. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

TEST(failed_allocation_is_remembered_and_loses_nothing)
{
    weft_pool pool;

    weft_pool_init(&pool, 0);
    void *buffer = weft_pool_get(&pool, 64);
    assert_false(pool.exhausted);
    assert_null(weft_pool_grow(&pool, buffer, 64, SIZE_MAX / 2));
    assert_int_equal(pool.used_bytes, 64);
    weft_pool_put(&pool, buffer, 64);
    assert_true(pool.exhausted);
}

int test_pool(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_are_aligned_and_never_overlap),
        cmocka_unit_test(returned_buffer_serves_its_whole_class),
        cmocka_unit_test(spares_stay_within_their_limit),
        cmocka_unit_test(growing_keeps_the_contents),
        cmocka_unit_test(failed_allocation_is_remembered_and_loses_nothing),
    };
    return cmocka_run_group_tests_name("pool", tests, NULL, NULL);
}
