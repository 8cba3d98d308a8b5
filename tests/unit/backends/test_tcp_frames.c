#include "common/backends/tcp/frames.h"
#include "common/base/crc32c.h"
#include "tests/unit/groups.h"

#define MAX_PACKET WEFT_PACKET_MIN
#define FRAMES_MAX 8
#define BODY_MAX   400
#define UNTOUCHED  0xa5
#define ALIGNMENT  64 /* of a long body, as the wire format has it */

/* A stream, and what the parser has made of it so far. */
static struct {
    weft_packet packets[FRAMES_MAX];
    size_t starts[FRAMES_MAX + 1];
    size_t count;
    uint8_t bytes[FRAMES_MAX * (ALIGNMENT + MAX_PACKET + BODY_MAX)];
} stream;

static struct {
    size_t frames;
    bool homeless; /* long bodies have nowhere to go */
    bool distrust;
    uint8_t landing[1 + BODY_MAX + 1];
} seen;

static weft_tcp_parser parser;

static const weft_packet *next_packet(bool is_long)
{
    require(seen.frames < stream.count && stream.packets[seen.frames].is_long == is_long);
    return &stream.packets[seen.frames];
}

static bool take(__attribute__((unused)) void *context, const uint8_t *bytes, size_t length)
{
    const weft_packet *packet = next_packet(false);

    require(length == weft_packet_length(packet) && memcmp(bytes, packet->head, length) == 0);
    seen.frames++;
    return !seen.distrust;
}

static uint8_t *locate(__attribute__((unused)) void *context, weft_slice head, size_t body_length)
{
    const weft_packet *packet = next_packet(true);

    require(head.length == packet->head_length && body_length == packet->body_length);
    require(memcmp(head.data, packet->head, head.length) == 0);
    return seen.homeless ? NULL : seen.landing + 1;
}

static void expect_landed(const uint8_t *body, size_t length)
{
    require(memcmp(seen.landing + 1, body, length) == 0 && seen.landing[0] == UNTOUCHED);
    for (size_t i = 1 + length; i < sizeof seen.landing; i++)
        require(seen.landing[i] == UNTOUCHED);
    memset(seen.landing, UNTOUCHED, sizeof seen.landing);
}

static void placed(void *context, weft_slice head, size_t body_length)
{
    if (locate(context, head, body_length))
        expect_landed(next_packet(true)->body, body_length);
    seen.frames++;
}

static const weft_tcp_handler handler = {.take = take, .locate = locate, .placed = placed};

static void restart(void)
{
    weft_tcp_parser_destroy(&parser);
    memset(&seen, 0, sizeof seen);
    memset(seen.landing, UNTOUCHED, sizeof seen.landing);
}

static int clear(__attribute__((unused)) void **state)
{
    stream.count = 0;
    restart();
    return 0;
}

static void add(size_t head, size_t body, bool is_long)
{
    const uint8_t *bytes = unit_noise() + 1000 * stream.count;
    weft_packet *packet = &stream.packets[stream.count];
    uint8_t *out = stream.bytes + stream.starts[stream.count];

    *packet = (weft_packet){.head = bytes,
                            .body = bytes + head,
                            .head_length = (uint32_t)head,
                            .body_length = (uint32_t)body,
                            .is_long = is_long};
    weft_slice padding = weft_tcp_padding(packet);
    out = weft_put_bytes(weft_tcp_put_prefix(out, packet), packet->head, head);
    out = weft_put_bytes(weft_put_bytes(out, padding.data, padding.length), packet->body, body);
    stream.starts[++stream.count] = (size_t)(out - stream.bytes);
}

/* Each kind of frame follows each kind. Returns the stream's length. */
static size_t add_mixture(void)
{
    add(1, 0, false);
    add(20, MAX_PACKET - 20, false);
    add(12, MAX_PACKET + 1, true);
    add(1, 1, true);
    add(0, 9, false);
    return stream.starts[stream.count];
}

/* The piece is a copy of just its size, so that a sanitizer sees a read beyond it or after it. */
static bool feed(size_t from, size_t to)
{
    uint8_t *piece = malloc(to - from + (to == from));

    require(piece);
    memcpy(piece, stream.bytes + from, to - from);
    bool good = weft_tcp_parser_feed(&parser, &handler, MAX_PACKET, piece, to - from);
    free(piece);
    return good;
}

/* With `direct`, does as a reader does: what the window has room for is stored there. */
static void pass(size_t from, size_t to, bool direct)
{
    size_t whole = 0;

    if (direct) {
        struct iovec window = weft_tcp_parser_window(&parser, &handler);
        size_t length = weft_min(window.iov_len, to - from);
        if (length > 0)
            memcpy(window.iov_base, stream.bytes + from, length);
        weft_tcp_parser_filled(&parser, &handler, length);
        from += length;
    }
    require(feed(from, to));
    while (whole < stream.count && stream.starts[whole + 1] <= to)
        whole++;
    require(seen.frames == whole);
    require(weft_tcp_parser_between_frames(&parser) == (stream.starts[whole] == to));
}

TEST(prefix_holds_the_lengths_and_their_check)
{
    uint8_t prefix[WEFT_TCP_PREFIX];
    weft_packet packet = {.head_length = 0x21, .body_length = 0x030201};

    assert_ptr_equal(weft_tcp_put_prefix(prefix, &packet), prefix + sizeof prefix);
    assert_memory_equal(prefix, "\x22\x02\x03\x00", 4);
    packet.is_long = true;
    weft_tcp_put_prefix(prefix, &packet);
    assert_memory_equal(prefix, "\x01\x02\x03\x21", 4);
    assert_int_equal(weft_peek(prefix + 4, 4), weft_crc32c(0, prefix, 4));
}

TEST(only_a_long_body_is_aligned_and_with_the_least_padding)
{
    for (size_t head = 1; head <= UINT8_MAX; head++) {
        clear(NULL);
        add(head, 1, true);
        add(head, 1, false);
        size_t body_at = stream.starts[1] - 1;
        assert_int_equal(body_at % ALIGNMENT, 0);
        assert_in_range(body_at - WEFT_TCP_PREFIX - head, 0, ALIGNMENT - 1);
        assert_int_equal(stream.starts[2] - stream.starts[1], WEFT_TCP_PREFIX + head + 1);
        pass(0, stream.starts[2], false);
    }
}

TEST(stream_may_be_split_at_any_two_points)
{
    size_t length = add_mixture();

    for (size_t first = 0; first <= length; first++) {
        for (size_t second = first; second <= length; second++) {
            for (int direct = 0; direct < 2; direct++) {
                restart();
                pass(0, first, direct);
                pass(first, second, direct);
                pass(second, length, direct);
            }
        }
    }
}

TEST(stream_may_come_in_pieces_of_any_size)
{
    add(255, BODY_MAX, true);
    size_t length = add_mixture();
    for (size_t step = 1; step <= length; step++) {
        for (int direct = 0; direct < 2; direct++) {
            restart();
            for (size_t at = 0; at < length; at += step)
                pass(at, weft_min(at + step, length), direct);
        }
    }
}

TEST(whole_short_frames_need_no_memory)
{
    add(1, 0, false);
    add(0, MAX_PACKET, false);
    pass(0, stream.starts[2], false);
    assert_null(parser.held);
}

TEST(window_is_just_the_rest_of_a_long_body)
{
    const size_t front = ALIGNMENT;

    add(12, 300, true);
    add(30, 0, false);
    for (size_t at = 0; at < stream.starts[2]; at++) {
        struct iovec window = weft_tcp_parser_window(&parser, &handler);
        bool in_body = at >= front && at < stream.starts[1];
        assert_int_equal(window.iov_len, in_body ? stream.starts[1] - at : 0);
        assert_ptr_equal(window.iov_base, in_body ? seen.landing + 1 + at - front : NULL);
        pass(at, at + 1, false);
    }
}

TEST(destination_that_vanishes_in_mid_frame_is_written_no_more)
{
    const size_t front = ALIGNMENT;

    add(12, 300, true);
    add(30, 0, false);
    for (size_t at = 0; at < stream.starts[1]; at++) {
        for (int direct = 0; direct < 2; direct++) {
            restart();
            pass(0, at, direct);
            seen.homeless = true;
            pass(at, stream.starts[2], direct);
            expect_landed(stream.packets[0].body, at - weft_min(at, front));
        }
    }
}

TEST(any_damage_to_a_prefix_byte_ends_the_stream_at_that_frame)
{
    size_t length = add_mixture();

    for (size_t i = 0; i < stream.count * WEFT_TCP_PREFIX; i++) {
        size_t frame = i / WEFT_TCP_PREFIX;
        size_t at = stream.starts[frame] + i % WEFT_TCP_PREFIX;
        for (unsigned damage = 1; damage <= UINT8_MAX; damage++) {
            size_t splits[] = {0, at, at + 1};
            stream.bytes[at] ^= (uint8_t)damage;
            for (size_t j = 0; j < WEFT_COUNT_OF(splits); j++) {
                restart();
                require(!feed(0, splits[j]) || !feed(splits[j], length));
                require(seen.frames == frame);
            }
            stream.bytes[at] ^= (uint8_t)damage;
        }
    }
}

TEST(empty_and_oversized_frames_are_refused_at_their_prefix)
{
    add(0, 0, false);
    add(1, MAX_PACKET, false);
    add(12, 0, true);
    for (size_t i = 0; i < stream.count; i++) {
        restart();
        assert_false(feed(stream.starts[i], stream.starts[i] + WEFT_TCP_PREFIX));
        restart();
        assert_false(feed(stream.starts[i], stream.starts[i + 1]));
        assert_int_equal(seen.frames, 0);
    }
}

TEST(nothing_follows_a_packet_that_the_handler_distrusts)
{
    size_t length = add_mixture();

    for (size_t split = 0; split < stream.starts[1]; split++) {
        restart();
        seen.distrust = true;
        assert_true(feed(0, split));
        assert_false(feed(split, length));
        assert_int_equal(seen.frames, 1);
    }
}

int test_tcp_frames(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(prefix_holds_the_lengths_and_their_check, clear, clear),
        cmocka_unit_test_setup_teardown(only_a_long_body_is_aligned_and_with_the_least_padding,
                                        clear, clear),
        cmocka_unit_test_setup_teardown(stream_may_be_split_at_any_two_points, clear, clear),
        cmocka_unit_test_setup_teardown(stream_may_come_in_pieces_of_any_size, clear, clear),
        cmocka_unit_test_setup_teardown(whole_short_frames_need_no_memory, clear, clear),
        cmocka_unit_test_setup_teardown(window_is_just_the_rest_of_a_long_body, clear, clear),
        cmocka_unit_test_setup_teardown(destination_that_vanishes_in_mid_frame_is_written_no_more,
                                        clear, clear),
        cmocka_unit_test_setup_teardown(any_damage_to_a_prefix_byte_ends_the_stream_at_that_frame,
                                        clear, clear),
        cmocka_unit_test_setup_teardown(empty_and_oversized_frames_are_refused_at_their_prefix,
                                        clear, clear),
        cmocka_unit_test_setup_teardown(nothing_follows_a_packet_that_the_handler_distrusts, clear,
                                        clear),
    };
    return cmocka_run_group_tests_name("tcp_frames", tests, NULL, NULL);
}
