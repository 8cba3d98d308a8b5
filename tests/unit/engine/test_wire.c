#include "common/base/crc32c.h"
#include "common/base/siphash.h"
#include "common/engine/wire.h"
#include "tests/unit/engine/fixture.h"

#define HEADER                                                                                     \
    "\x33"                                                                                         \
    "\x04\x03\x02\x01\x0d\x0c\x0b\x0a"                                                             \
    "\x05\x07\0\0"                                                                                 \
    "\xff\xee\xdd\xcc"
#define CHECKED_HEADER                                                                             \
    "\x34"                                                                                         \
    "\x04\x03\x02\x01\x0d\x0c\x0b\x0a"                                                             \
    "\x05\x07\0\0"                                                                                 \
    "\xff\xee\xdd\xcc"
#define UNSEALED CHECKED_HEADER "????"
#define ACK                                                                                        \
    "\x82"                                                                                         \
    "\xe7\x03\0\0"                                                                                 \
    "\xac\x02"                                                                                     \
    "\xc9\x01"                                                                                     \
    "\x0a"                                                                                         \
    "\x02"
#define CREDIT                                                                                     \
    "\x04"                                                                                         \
    "\x06\x05\x04\x03\x02\x01"
#define CLOSE "\x05"
#define MESSAGES                                                                                   \
    "\x01"                                                                                         \
    "\x66\x55\x44\x33\x22\x11"
#define CONTROL                                                                                    \
    "\x02"                                                                                         \
    "\x66\x55\x44\x33\x22\x11"
#define DATA                                                                                       \
    "\x03"                                                                                         \
    "\x09\0\0\x80"                                                                                 \
    "\x66\x55\x44\x33"
#define HELLO                                                                                      \
    "\x06\x01"                                                                                     \
    "\x02\0\0\0\0\0\0\x01"                                                                         \
    "SSSSSSSS"                                                                                     \
    "\x01\x03\0\0"                                                                                 \
    "\x02\x01"                                                                                     \
    "\xc0\x05\0\0"                                                                                 \
    "\0\x04\0\0"                                                                                   \
    "\0\0\x10\0\0\0\x01\0"                                                                         \
    "\x02"                                                                                         \
    "n7"

#define LENGTH(text)         (sizeof(text) - 1)
#define DECODE(text, frames) weft_wire_decode((const uint8_t *)(text), LENGTH(text), frames)

static const weft_header header = {0x0a0b0c0d01020304, 0x705, 0xccddeeff,
                                   WEFT_WIRE_NUMBERED | WEFT_WIRE_URGENT};

static const weft_header checked = {0x0a0b0c0d01020304, 0x705, 0xccddeeff, WEFT_WIRE_CHECKED};

static const weft_hello hello = {.name = 0x0100000000000002,
                                 .masked_secret = 0x5353535353535353,
                                 .credit = 0x0001000000100000,
                                 .route = 0x301,
                                 .max_packet = 1472,
                                 .capacity = 1024,
                                 .device_id = 2,
                                 .rail = 1,
                                 .wants_answer = true,
                                 .host = "n7"};

static void check_bytes(const uint8_t *start, const uint8_t *end, const char *text, size_t length)
{
    assert_int_equal(end - start, length);
    assert_memory_equal(start, text, length);
}

#define CHECK_BYTES(start, end, text) check_bytes(start, end, text, LENGTH(text))

static bool decodes(const void *bytes, size_t length)
{
    uint8_t *copy = unit_exact_copy(bytes, length);
    weft_frames frames;
    bool decoded = weft_wire_decode(copy, length, &frames);

    if (decoded && frames.content != WEFT_CONTENT_NONE)
        assert_ptr_equal((const uint8_t *)frames.payload.data + frames.payload.length,
                         copy + length);
    free(copy);
    return decoded;
}

static void writers_give_the_golden_bytes(void **state)
{
    weft_ranges numbers = {.items = (weft_range[]){{889, 890}, {900, 1000}}, .count = 2};
    const uint64_t offset = 0x7112233445566;
    uint8_t out[WEFT_WIRE_HELLO_MAX];

    (void)state;
    CHECK_BYTES(out, weft_wire_put_header(out, &header), HEADER);
    CHECK_BYTES(out, weft_wire_put_ack(out, sizeof out, 2, &numbers, 300), ACK);
    CHECK_BYTES(out, weft_wire_put_credit(out, 0x7010203040506), CREDIT);
    CHECK_BYTES(out, weft_wire_put_close(out), CLOSE);
    CHECK_BYTES(out, weft_wire_put_content(out, WEFT_CONTENT_MESSAGES, 0, offset), MESSAGES);
    CHECK_BYTES(out, weft_wire_put_content(out, WEFT_CONTENT_CONTROL, 0, offset), CONTROL);
    CHECK_BYTES(out, weft_wire_put_content(out, WEFT_CONTENT_DATA, 0x80000009, 0x33445566), DATA);
    CHECK_BYTES(out, weft_wire_put_hello(out, &hello), HELLO);
    assert_int_equal(LENGTH(HEADER), WEFT_WIRE_HEADER);
    assert_int_equal(LENGTH(CREDIT), WEFT_WIRE_CREDIT);
    assert_int_equal(LENGTH(MESSAGES), weft_wire_content_size(WEFT_CONTENT_MESSAGES));
    assert_int_equal(LENGTH(DATA), weft_wire_content_size(WEFT_CONTENT_DATA));
}

/* The first is SipHash's own example for eight bytes. */
static void token_and_mask_are_siphashes(void **state)
{
    (void)state;
    assert_int_equal(weft_siphash(0x0706050403020100, 0x0f0e0d0c0b0a0908, 0x0706050403020100),
                     0x93f5f5799a932462);
    assert_int_equal(weft_wire_token(5, 7), weft_siphash(5, 0, 7));
    assert_int_equal(weft_wire_mask(5, 7), weft_siphash(5, 1, 7));
}

static void golden_bytes_decode(void **state)
{
    const weft_range below[] = {{0, 100}, {110, 111}};
    uint8_t out[WEFT_WIRE_HELLO_MAX];
    weft_frames frames;

    (void)state;
    SIM_REQUIRE(DECODE(HEADER ACK CREDIT CLOSE DATA "xyz", &frames));
    CHECK_BYTES(out, weft_wire_put_header(out, &frames.header), HEADER);
    assert_true(frames.has_credit && frames.has_close && !frames.has_hello);
    assert_int_equal(frames.credit, 0x010203040506);
    assert_int_equal(frames.ack_count, 1);
    assert_int_equal(frames.acks[0].path, 2);
    assert_int_equal(frames.acks[0].largest, 999);
    assert_int_equal(frames.acks[0].delay_us, 300);
    assert_int_equal(frames.acks[0].count, 2);
    assert_memory_equal(frames.acks[0].below, below, sizeof below);
    assert_int_equal(frames.content, WEFT_CONTENT_DATA);
    assert_int_equal(frames.chunk, 0x80000009);
    assert_int_equal(frames.offset, 0x33445566);
    assert_int_equal(frames.payload.length, 3);
    assert_memory_equal(frames.payload.data, "xyz", 3);

    SIM_REQUIRE(DECODE(HEADER MESSAGES "x", &frames));
    assert_int_equal(frames.content, WEFT_CONTENT_MESSAGES);
    assert_int_equal(frames.offset, 0x112233445566);
    assert_false(frames.has_credit || frames.has_close || frames.ack_count);
    SIM_REQUIRE(DECODE(HEADER CONTROL "x", &frames));
    assert_int_equal(frames.content, WEFT_CONTENT_CONTROL);
    SIM_REQUIRE(DECODE(HEADER HELLO, &frames));
    assert_true(frames.has_hello && frames.content == WEFT_CONTENT_NONE);
    CHECK_BYTES(out, weft_wire_put_hello(out, &frames.hello), HELLO);
}

static void check_truncations(const char *packet, size_t length)
{
    for (size_t cut = 0; cut <= length; cut++)
        assert_int_equal(decodes(packet, cut), cut == WEFT_WIRE_HEADER || cut == length);
}

#define CHECK_TRUNCATIONS(frame) check_truncations(HEADER frame, LENGTH(HEADER frame))

static void every_truncation_of_every_frame_is_rejected(void **state)
{
    (void)state;
    CHECK_TRUNCATIONS(ACK);
    CHECK_TRUNCATIONS(CREDIT);
    CHECK_TRUNCATIONS(HELLO);
    CHECK_TRUNCATIONS(MESSAGES "x");
    CHECK_TRUNCATIONS(CONTROL "x");
    CHECK_TRUNCATIONS(DATA "x");
}

static void unknown_versions_and_frames_are_rejected(void **state)
{
    uint8_t packet[] = HEADER HELLO;

    (void)state;
    for (unsigned version = 0; version < 16; version++) {
        packet[0] = (uint8_t)(version << 4);
        assert_int_equal(decodes(packet, LENGTH(packet)), version == WEFT_WIRE_VERSION);
    }
    packet[0] = WEFT_WIRE_VERSION << 4;
    for (unsigned type = 0; type < 0x80; type++) {
        packet[WEFT_WIRE_HEADER] = (uint8_t)type;
        assert_true((type >= 1 && type <= 9) || !decodes(packet, LENGTH(packet)));
    }
}

static void acknowledgements_beyond_the_limits_are_rejected(void **state)
{
    uint8_t packet[128] = HEADER "\x80\0\0\0\0\0";
    weft_frames frames;

    (void)state;
    assert_true(DECODE(HEADER ACK ACK ACK ACK, &frames));
    assert_false(DECODE(HEADER ACK ACK ACK ACK ACK, &frames));
    assert_false(decodes(packet, WEFT_WIRE_HEADER + 7)); /* an empty first range */
    for (size_t count = 1, at = WEFT_WIRE_HEADER + 6; count < 40; count++, at += 2) {
        packet[at] = 2;
        assert_int_equal(decodes(packet, at + 1), count <= WEFT_WIRE_RANGES_MAX);
        packet[at] = 3;
        packet[at + 1] = 1;
    }
}

static void longest_host_name_fits_and_a_longer_is_rejected(void **state)
{
    uint8_t packet[WEFT_WIRE_HELLO_MAX + 1] = {0};
    weft_hello longest = hello;

    (void)state;
    memset(longest.host, 'h', WEFT_HOST_MAX - 1);

    uint8_t *end = weft_wire_put_hello(weft_wire_put_header(packet, &checked), &longest);
    assert_in_range(end - packet, 0, WEFT_WIRE_HELLO_MAX);
    assert_true(decodes(packet, (size_t)(end - packet)));
    end[-WEFT_HOST_MAX]++;
    *end++ = 'h';
    assert_false(decodes(packet, (size_t)(end - packet)));
}

static void hello_says_whether_it_wants_checksums(void **state)
{
    uint8_t packet[WEFT_WIRE_HELLO_MAX] = HEADER;
    weft_hello asking = hello;
    weft_frames frames;

    (void)state;
    for (unsigned wants = 0; wants < 12; wants++) {
        asking.wants_answer = wants & 1;
        asking.unlikely = wants & 2;
        asking.checking = (uint8_t)(wants >> 2);
        weft_wire_put_hello(packet + WEFT_WIRE_HEADER, &asking);
        assert_int_equal(packet[WEFT_WIRE_HEADER + 1], wants);
        SIM_REQUIRE(weft_wire_decode(packet, LENGTH(HEADER HELLO), &frames));
        assert_int_equal(frames.hello.wants_answer, asking.wants_answer);
        assert_int_equal(frames.hello.unlikely, asking.unlikely);
        assert_int_equal(frames.hello.checking, asking.checking);
    }
}

static void checksum_follows_the_header_and_covers_all_but_itself(void **state)
{
    const char covered[] = CHECKED_HEADER ACK DATA "xyz";
    uint8_t packet[] = UNSEALED ACK DATA "xyz";
    weft_frames frames;

    (void)state;
    CHECK_BYTES(packet, weft_wire_put_header(packet, &checked), UNSEALED);
    for (size_t head = LENGTH(UNSEALED); head <= LENGTH(packet); head++) {
        weft_put(packet + WEFT_WIRE_HEADER, 0, WEFT_WIRE_CHECKSUM);
        weft_wire_seal(packet, head, (weft_slice){packet + head, LENGTH(packet) - head});
        assert_int_equal(weft_peek(packet + WEFT_WIRE_HEADER, WEFT_WIRE_CHECKSUM),
                         weft_crc32c(0, covered, LENGTH(covered)));
    }
    SIM_REQUIRE(DECODE(packet, &frames));
    assert_int_equal(frames.ack_count, 1);
    assert_int_equal(frames.payload.length, 3);
}

static void any_changed_byte_or_truncation_is_noticed(void **state)
{
    uint8_t packet[] = UNSEALED ACK DATA "xyz";

    (void)state;
    weft_wire_seal(packet, LENGTH(packet), (weft_slice){0});
    for (size_t at = 0; at < LENGTH(packet); at++) {
        for (unsigned change = 0; change < 256; change++) {
            packet[at] ^= (uint8_t)change;
            /* Without the flag it is for the engine to know that there should be a checksum. */
            assert_int_equal(weft_wire_intact(packet, LENGTH(packet)),
                             change == 0 || !(packet[0] & WEFT_WIRE_CHECKED));
            packet[at] ^= (uint8_t)change;
        }
        uint8_t *cut = unit_exact_copy(packet, at);
        assert_false(weft_wire_intact(cut, at) && decodes(cut, at));
        free(cut);
    }
}

static bool head_decodes(const char *bytes, size_t length, size_t body_length, weft_frames *frames)
{
    uint8_t *copy = unit_exact_copy(bytes, length);
    bool decoded = weft_wire_decode_head((weft_slice){copy, length}, body_length, frames);

    free(copy);
    return decoded;
}

#define DECODE_HEAD(text, body_length, frames) head_decodes(text, LENGTH(text), body_length, frames)

static void head_of_a_long_packet_decodes_without_its_body(void **state)
{
    weft_frames frames;

    (void)state;
    SIM_REQUIRE(DECODE_HEAD(HEADER ACK CREDIT DATA, 500000, &frames));
    assert_true(frames.has_credit && frames.ack_count == 1);
    assert_int_equal(frames.chunk, 0x80000009);
    assert_int_equal(frames.offset, 0x33445566);
    assert_int_equal(frames.payload.length, 500000);
    assert_null(frames.payload.data);
}

static void only_data_may_be_long(void **state)
{
    weft_frames frames;

    (void)state;
    assert_false(DECODE_HEAD(HEADER MESSAGES, 1, &frames));
    assert_false(DECODE_HEAD(HEADER CONTROL, 1, &frames));
    assert_false(DECODE_HEAD(HEADER HELLO DATA, 1, &frames));
    assert_false(DECODE_HEAD(UNSEALED DATA, 1, &frames));
    SIM_REQUIRE(DECODE_HEAD(UNSEALED DATA "\x04\x03\x02\x01", 1, &frames));
    assert_int_equal(frames.body_checksum, 0x01020304);
    assert_false(DECODE_HEAD(HEADER DATA "x", 1, &frames));
    assert_false(DECODE_HEAD(HEADER DATA, 0, &frames));
    for (size_t cut = 0; cut < LENGTH(HEADER ACK DATA); cut++)
        assert_false(head_decodes(HEADER ACK DATA, cut, 1, &frames));
}

static void acknowledgement_fits_its_room_and_claims_only_what_arrived(unit_fixture *unit)
{
    uint64_t largest_step = UINT64_C(1) << sim_between(unit->random, 1, 34);
    size_t room = sim_between(unit->random, WEFT_WIRE_ACK_MIN, 400);
    uint8_t packet[WEFT_WIRE_HEADER + 400] = HEADER;
    weft_ranges numbers = {0};
    weft_frames frames;
    uint64_t end = 0;

    for (uint64_t count = sim_between(unit->random, 1, 40); count > 0; count--) {
        uint64_t start = end + sim_spread(unit->random, 1, largest_step);
        end = start + sim_spread(unit->random, 1, largest_step);
        weft_ranges_add(&numbers, unit->pool, start, end);
    }

    uint32_t delay = (uint32_t)sim_spread(unit->random, 0, UINT32_MAX);
    uint8_t *after = weft_wire_put_ack(packet + WEFT_WIRE_HEADER, room, 127, &numbers, delay);
    assert_in_range(after - packet, 0, WEFT_WIRE_HEADER + room);
    SIM_REQUIRE(weft_wire_decode(packet, (size_t)(after - packet), &frames));

    const weft_ack *ack = &frames.acks[0];
    assert_int_equal(ack->largest, (uint32_t)(end - 1));
    assert_int_equal(ack->delay_us, delay);
    SIM_REQUIRE(ack->count <= numbers.count);
    for (unsigned i = 0; i < ack->count; i++) {
        weft_range range = numbers.items[numbers.count - 1 - i];
        assert_int_equal(end - ack->below[i].start, range.end);
        assert_int_equal(ack->below[i].end - ack->below[i].start,
                         weft_min(range.end - range.start, INT32_MAX));
    }
    if (room > 100 && largest_step < 64)
        assert_int_equal(ack->count, weft_min(numbers.count, WEFT_WIRE_RANGES_MAX));
    weft_ranges_clear(&numbers, unit->pool);
}

static void damaged_packets_are_decoded_within_their_bounds(unit_fixture *unit)
{
    unsigned accepted = 0;

    for (int round = 0; round < 1000; round++) {
        uint8_t packet[] = HEADER ACK HELLO CREDIT ACK DATA "xyz";
        for (uint64_t hits = sim_between(unit->random, 1, 6); hits > 0; hits--)
            sim_random_bytes(unit->random, packet + sim_between(unit->random, 0, LENGTH(packet)),
                             1);
        accepted += decodes(packet, sizeof packet - sim_spread(unit->random, 0, sizeof packet));
    }
    assert_in_range(accepted, 1, 999);
}

static void low_bits_expand_to_the_nearest_value(unit_fixture *unit)
{
    unsigned bits = sim_chance(unit->random, 0.5) ? WEFT_WIRE_NUMBER_BITS : WEFT_WIRE_OFFSET_BITS;
    uint64_t half = UINT64_C(1) << (bits - 1);
    uint64_t expected = sim_between(unit->random, 0, 6) * half + sim_spread(unit->random, 0, half);
    uint64_t ahead = expected + sim_spread(unit->random, 0, half - 1);
    uint64_t behind = expected - weft_min(expected, sim_spread(unit->random, 0, half));

    assert_int_equal(weft_wire_expand(ahead % (2 * half), bits, expected), ahead);
    assert_int_equal(weft_wire_expand(behind % (2 * half), bits, expected), behind);
}

int test_wire(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_give_the_golden_bytes),
        cmocka_unit_test(golden_bytes_decode),
        cmocka_unit_test(token_and_mask_are_siphashes),
        cmocka_unit_test(every_truncation_of_every_frame_is_rejected),
        cmocka_unit_test(unknown_versions_and_frames_are_rejected),
        cmocka_unit_test(acknowledgements_beyond_the_limits_are_rejected),
        cmocka_unit_test(longest_host_name_fits_and_a_longer_is_rejected),
        cmocka_unit_test(hello_says_whether_it_wants_checksums),
        cmocka_unit_test(checksum_follows_the_header_and_covers_all_but_itself),
        cmocka_unit_test(any_changed_byte_or_truncation_is_noticed),
        cmocka_unit_test(head_of_a_long_packet_decodes_without_its_body),
        cmocka_unit_test(only_data_may_be_long),
        UNIT_TEST(acknowledgement_fits_its_room_and_claims_only_what_arrived, 2000),
        UNIT_TEST(damaged_packets_are_decoded_within_their_bounds, 20),
        UNIT_TEST(low_bits_expand_to_the_nearest_value, 2000),
    };
    return cmocka_run_group_tests_name("wire", tests, NULL, NULL);
}
