#include "common/backends/eth/frame.h"
#include "common/base/crc32c.h"
#include "tests/unit/groups.h"

static const weft_address sender = {{2, 0, 0, 0, 0, 1, 0xa1, 0xa2, 0xa3, 0xa4, 5, 6, 7, 8, 9, 10}};
static const weft_address receiver = {{2, 0, 0, 0, 0, 2, 0xb1, 0xb2, 0xb3, 0xb4, 1, 2, 3, 4, 5, 6}};

static uint8_t frame[60];
static weft_address from;
static weft_slice packet;

static size_t write_frame(void)
{
    weft_packet hello = {.head = (const uint8_t *)"he",
                         .body = (const uint8_t *)"llo",
                         .head_length = 2,
                         .body_length = 3};

    memset(frame, 0xee, sizeof frame);
    return weft_eth_frame_write(frame, &sender, &receiver, &hello);
}

TEST(frame_has_the_published_layout)
{
    assert_int_equal(write_frame(), 45);
    assert_memory_equal(frame, "\2\0\0\0\0\2\2\0\0\0\0\1\x88\xb5", 14);
    assert_int_equal(weft_peek(frame + 14, 4),
                     weft_crc32c(weft_crc32c(0, frame + 6, 6), frame + 18, 27));
    assert_memory_equal(frame + 18,
                        "\xb1\xb2\xb3\xb4\1\2\3\4\5\6\xa1\xa2\xa3\xa4\5\6\7\10\11\12\5\0hello", 27);
}

TEST(padding_is_no_part_of_the_packet)
{
    for (size_t length = write_frame(); length <= sizeof frame; length++) {
        memset(&from, 0xff, sizeof from);
        assert_true(weft_eth_frame_read(frame, length, &from, &packet));
        assert_int_equal(packet.length, 5);
        assert_memory_equal(packet.data, "hello", 5);
        assert_memory_equal(&from, &sender, sizeof from);
    }
}

TEST(frame_cut_anywhere_is_refused)
{
    for (size_t length = write_frame(); length-- > 0;)
        assert_false(weft_eth_frame_read(frame, length, &from, &packet));
}

TEST(any_flipped_bit_after_the_ethernet_header_is_noticed)
{
    size_t length = write_frame();

    for (size_t bit = 8 * ETH_HLEN; bit < 8 * length; bit++) {
        write_frame();
        frame[bit / 8] ^= 1U << bit % 8;
        assert_false(weft_eth_frame_read(frame, sizeof frame, &from, &packet));
    }
}

int test_frame(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frame_has_the_published_layout),
        cmocka_unit_test(padding_is_no_part_of_the_packet),
        cmocka_unit_test(frame_cut_anywhere_is_refused),
        cmocka_unit_test(any_flipped_bit_after_the_ethernet_header_is_noticed),
    };
    return cmocka_run_group_tests_name("frame", tests, NULL, NULL);
}
