#include "common/base/crc32c.h"
#include "tests/unit/groups.h"

static void expect(const void *data, size_t length, uint32_t crc)
{
    assert_int_equal(weft_crc32c(0, data, length), crc);
    assert_int_equal(weft_crc32c_portable(0, data, length), crc);
}

/* The usual check value, and iSCSI's examples. */
TEST(known_vectors_match)
{
    uint8_t bytes[32] = {0};

    expect("", 0, 0);
    expect("123456789", 9, 0xe3069283);
    expect(bytes, sizeof bytes, 0x8a9136aa);
    memset(bytes, 0xff, sizeof bytes);
    expect(bytes, sizeof bytes, 0x62a8ab43);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)i;
    expect(bytes, sizeof bytes, 0x46dd794e);
}

TEST(hardware_equals_portable_at_every_length_and_alignment)
{
    /* Up to several blocks. The emulated CPUs of scripts/cpus lack the widest method. */
    for (size_t length = 0; length < 120000; length += length < 1600 ? 1 : 997)
        for (const uint8_t *data = unit_noise(); data < unit_noise() + 8; data++)
            assert_int_equal(weft_crc32c(0, data, length), weft_crc32c_portable(0, data, length));
}

TEST(crc_of_two_pieces_is_that_of_the_whole)
{
    const uint8_t *data = unit_noise();
    uint32_t whole = weft_crc32c(0, data, 100);

    for (size_t cut = 0; cut <= 100; cut++) {
        uint32_t first = weft_crc32c(0, data, cut);
        assert_int_equal(weft_crc32c(first, data + cut, 100 - cut), whole);
        assert_int_equal(weft_crc32c_portable(first, data + cut, 100 - cut), whole);
    }
}

int test_crc32c(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_vectors_match),
        cmocka_unit_test(hardware_equals_portable_at_every_length_and_alignment),
        cmocka_unit_test(crc_of_two_pieces_is_that_of_the_whole),
    };
    return cmocka_run_group_tests_name("crc32c", tests, NULL, NULL);
}
