#include <errno.h>
#include <unistd.h>

#include "common/memory/envelopes.h"
#include "tests/unit/groups.h"
#include "tests/unit/support/process.h"

TEST(plan_gives_what_was_asked_in_whole_blocks)
{
    weft_envelopes ring;

    for (size_t size = 256; size < 70000; size += size / 3) {
        for (size_t count = 1; count < 40; count++) {
            weft_envelopes_plan(&ring, size, count);
            size_t block = weft_envelopes_block(&ring);
            assert_in_range(ring.stride, size, 2 * size - 1);
            assert_in_range(ring.count, count, count + block / ring.stride - 1);
            assert_int_equal(block % (size_t)getpagesize(), 0);
            assert_int_equal(block % ring.stride, 0);
            assert_int_equal(ring.count * ring.stride % block, 0);
        }
    }
}

TEST(ring_wraps_at_its_count)
{
    weft_envelopes ring;
    size_t position = 0;

    weft_envelopes_plan(&ring, 64 * WEFT_KIB, 5);
    require(weft_envelopes_map(&ring, -1));
    for (size_t step = 0; step < 30; step++) {
        for (size_t ahead = 0; ahead < 5; ahead++)
            assert_ptr_equal(weft_envelopes_at(&ring, ahead),
                             ring.memory + (position + ahead) % 5 * ring.stride);
        weft_envelopes_advance(&ring, step % 6);
        position += step % 6;
    }
    weft_envelopes_unmap(&ring);
}

TEST(unmapping_gives_all_back_and_may_be_repeated)
{
    process_holdings before = process_holds();
    weft_envelopes ring;

    weft_envelopes_plan(&ring, 2000, 64);
    require(weft_envelopes_map(&ring, -1));
    memset(ring.memory, 1, 64 * 2048);
    assert_int_equal(process_holds().mapped, before.mapped + 64 * 2048);
    for (int i = 0; i < 2; i++) {
        weft_envelopes_unmap(&ring);
        process_assert_holds(before);
    }
}

TEST(failed_mapping_leaves_the_ring_unmapped)
{
    weft_envelopes ring;

    weft_envelopes_plan(&ring, 2000, 64);
    assert_false(weft_envelopes_map(&ring, INT32_MAX));
    assert_int_equal(errno, EBADF);
    assert_null(ring.memory);
}

int test_envelopes(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plan_gives_what_was_asked_in_whole_blocks),
        cmocka_unit_test(ring_wraps_at_its_count),
        cmocka_unit_test(unmapping_gives_all_back_and_may_be_repeated),
        cmocka_unit_test(failed_mapping_leaves_the_ring_unmapped),
    };
    return cmocka_run_group_tests_name("envelopes", tests, NULL, NULL);
}
