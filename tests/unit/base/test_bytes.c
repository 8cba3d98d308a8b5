#include "common/base/bytes.h"
#include "tests/unit/groups.h"

TEST(fields_are_little_endian_at_any_width_and_alignment)
{
    for (size_t width = 1; width <= 8; width++) {
        uint8_t bytes[10] = {0};
        assert_ptr_equal(weft_put(bytes + 1, 0x0807060504030201, width), bytes + 1 + width);
        for (size_t i = 0; i < sizeof bytes; i++)
            assert_int_equal(bytes[i], i <= width ? i : 0);
        bytes[width + 1] = 0xff;
        assert_int_equal(weft_peek(bytes + 1, width),
                         0x0807060504030201 & UINT64_MAX >> (64 - 8 * width));
    }
}

TEST(no_bytes_need_no_source)
{
    uint8_t byte = 7;

    assert_ptr_equal(weft_put_bytes(&byte, NULL, 0), &byte);
    assert_int_equal(byte, 7);
}

TEST(reader_past_its_end_yields_zeros_and_stays_failed)
{
    weft_reader reader = weft_reader_of("\1\2\3", 3);

    assert_int_equal(weft_take(&reader, 2), 0x0201);
    assert_false(reader.failed);
    assert_int_equal(weft_take(&reader, 2), 0);
    assert_int_equal(weft_take(&reader, 1), 0);
    assert_null(weft_take_bytes(&reader, SIZE_MAX));
    assert_true(reader.failed);
}

TEST(varint_grows_a_byte_every_seven_bits)
{
    for (unsigned bits = 1; bits <= 32; bits++) {
        uint32_t ends[] = {UINT32_C(1) << (bits - 1), UINT32_MAX >> (32 - bits)};
        for (size_t i = 0; i < WEFT_COUNT_OF(ends); i++) {
            uint8_t bytes[WEFT_VARINT_MAX];
            size_t length = (size_t)(weft_put_varint(bytes, ends[i]) - bytes);
            weft_reader reader = weft_reader_of(bytes, length);
            assert_int_equal(length, (bits + 6) / 7);
            assert_int_equal(weft_take_varint(&reader), ends[i]);
            assert_false(reader.failed || reader.left);
        }
    }
}

TEST(varint_that_is_cut_endless_or_too_large_fails)
{
    static const char *const inputs[] = {"", "\x80", "\x80\x80\x80\x80\x80\x01",
                                         "\x80\x80\x80\x80\x10"};

    for (size_t i = 0; i < WEFT_COUNT_OF(inputs); i++) {
        weft_reader reader = weft_reader_of(inputs[i], strlen(inputs[i]));
        weft_take_varint(&reader);
        assert_true(reader.failed);
    }
}

static void expect_taken(size_t input_length, size_t room, const char *expected)
{
    uint8_t bytes[5] = {0};
    char out[] = "unset";
    weft_reader reader = weft_reader_of(bytes, input_length);

    assert_ptr_equal(weft_put_string(bytes, "weft"), bytes + 5);
    weft_take_string(&reader, out, room);
    assert_string_equal(out, expected);
    assert_int_equal(reader.failed, !*expected);
}

TEST(string_is_taken_only_if_it_is_whole_and_fits)
{
    expect_taken(5, 5, "weft");
    expect_taken(5, 4, "");
    expect_taken(4, 5, "");
}

int test_bytes(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_little_endian_at_any_width_and_alignment),
        cmocka_unit_test(no_bytes_need_no_source),
        cmocka_unit_test(reader_past_its_end_yields_zeros_and_stays_failed),
        cmocka_unit_test(varint_grows_a_byte_every_seven_bits),
        cmocka_unit_test(varint_that_is_cut_endless_or_too_large_fails),
        cmocka_unit_test(string_is_taken_only_if_it_is_whole_and_fits),
    };
    return cmocka_run_group_tests_name("bytes", tests, NULL, NULL);
}
