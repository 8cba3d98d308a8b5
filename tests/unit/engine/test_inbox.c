#include "common/engine/stream/inbox.h"
#include "tests/unit/engine/fixture.h"

#define MESSAGES_MAX 40
#define LONGEST      500
#define BASE         ((UINT64_C(1) << 48) - 7)

/* A stream, and an inbox that is fed pieces of it. */
typedef struct {
    weft_pool *pool;
    uint8_t bytes[MESSAGES_MAX * (WEFT_WIRE_PREFIX + LONGEST)];
    size_t starts[MESSAGES_MAX + 1];
    size_t count;
    size_t length;
    weft_inbox inbox;
    size_t delivered;
} stream;

static void add_message(unit_fixture *unit, stream *in, size_t length)
{
    sim_random_bytes(unit->random, weft_put(in->bytes + in->length, length, 3), length + 1);
    in->length += WEFT_WIRE_PREFIX + length;
    in->starts[++in->count] = in->length;
}

static void begin(unit_fixture *unit, stream *in)
{
    in->pool = unit->pool;
    in->delivered = 0;
    weft_inbox_init(&in->inbox, NULL, BASE);
}

static void check_message(stream *in, weft_message *message)
{
    SIM_REQUIRE(in->delivered < in->count);

    size_t start = in->starts[in->delivered] + WEFT_WIRE_PREFIX;
    size_t end = in->starts[++in->delivered];
    assert_int_equal(message->length, end - start);
    assert_int_equal(message->end, BASE + end);
    assert_int_equal(message->tag, in->bytes[start - 1]);
    assert_memory_equal(message->data, in->bytes + start, end - start);
    weft_message_free(message, in->pool);
}

static weft_status feed(stream *in, size_t start, size_t end)
{
    uint8_t *copy = unit_exact_copy(in->bytes + start, end - start);
    weft_link complete;
    weft_link *link;

    weft_list_init(&complete);
    weft_status status = weft_inbox_add(&in->inbox, in->pool, BASE + start,
                                        (weft_slice){copy, end - start}, &complete);
    free(copy);
    while ((link = weft_list_pop(&complete)))
        check_message(in, WEFT_CONTAINER(link, weft_message, link));
    return status;
}

static void check_drained(const stream *in)
{
    assert_int_equal(in->delivered, in->count);
    assert_false(weft_inbox_waiting(&in->inbox));
    assert_int_equal(in->pool->used_bytes, 0);
}

static void every_two_split_points_in_every_order_give_the_same_messages(unit_fixture *unit)
{
    static const size_t lengths[] = {0, 1, 0, 0, 13, 3, 4, 0};
    static const unsigned orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                         {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    stream in = {0};

    for (size_t i = 0; i < WEFT_COUNT_OF(lengths); i++)
        add_message(unit, &in, lengths[i]);
    for (size_t first = 1; first < in.length; first++) {
        for (size_t second = first + 1; second < in.length; second++) {
            const size_t cuts[] = {0, first, second, in.length};
            for (size_t order = 0; order < WEFT_COUNT_OF(orders); order++) {
                begin(unit, &in);
                for (const unsigned *piece = orders[order]; piece < orders[order] + 3; piece++)
                    assert_int_equal(feed(&in, cuts[*piece], cuts[*piece + 1]), WEFT_OK);
                check_drained(&in);
            }
        }
    }
}

static void overlapping_pieces_in_any_order_give_each_message_once_and_at_once(unit_fixture *unit)
{
    stream in = {0};
    bool arrived[sizeof in.bytes] = {0};
    size_t received = 0;
    size_t total = 0;

    while (in.count < MESSAGES_MAX)
        add_message(unit, &in, sim_spread(unit->random, 0, LONGEST));
    begin(unit, &in);
    while (received < in.length) {
        size_t start = sim_spread(unit->random, received - weft_min(received, 5), in.length - 1);
        size_t end = weft_min(in.length, start + sim_spread(unit->random, 1, 200));
        assert_int_equal(feed(&in, start, end), WEFT_OK);
        for (size_t at = start; at < end; arrived[at++] = true)
            total += !arrived[at];
        while (received < in.length && arrived[received])
            received++;
        assert_int_equal(in.inbox.received, BASE + received);
        assert_int_equal(weft_inbox_total(&in.inbox), BASE + total);
        assert_int_equal(weft_inbox_has_gap(&in.inbox), total > received);
        assert_int_equal(weft_inbox_waiting(&in.inbox), total > in.starts[in.delivered]);
        assert_true(in.delivered == in.count || in.starts[in.delivered + 1] > received);
    }
    assert_int_equal(feed(&in, 0, in.length), WEFT_OK);
    check_drained(&in);
}

static void longest_message_is_begun_and_a_longer_is_an_error(unit_fixture *unit)
{
    stream in = {0};

    for (uint32_t excess = 0; excess < 2; excess++) {
        begin(unit, &in);
        weft_put(in.bytes, WEFT_MESSAGE_MAX + excess, WEFT_WIRE_PREFIX);
        assert_int_equal(feed(&in, 20, 30), WEFT_OK);
        assert_int_equal(feed(&in, 0, 10), excess ? WEFT_ERR_PROTOCOL : WEFT_OK);
        weft_inbox_destroy(&in.inbox, unit->pool);
    }
}

static void lack_of_memory_is_an_error_in_order_or_early(unit_fixture *unit)
{
    stream in = {0};

    add_message(unit, &in, 10);
    for (size_t start = 0; start < 2; start++) {
        begin(unit, &in);
        unit_fail_next_allocation();
        assert_int_equal(feed(&in, start, in.length), WEFT_ERR_NO_MEMORY);
    }
}

int test_inbox(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(every_two_split_points_in_every_order_give_the_same_messages, 1),
        UNIT_TEST(overlapping_pieces_in_any_order_give_each_message_once_and_at_once, 100),
        UNIT_TEST(longest_message_is_begun_and_a_longer_is_an_error, 1),
        UNIT_TEST(lack_of_memory_is_an_error_in_order_or_early, 1),
    };
    return cmocka_run_group_tests_name("inbox", tests, NULL, NULL);
}
