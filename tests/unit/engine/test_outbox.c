#include "common/engine/stream/outbox.h"
#include "common/engine/wire.h"
#include "tests/unit/engine/fixture.h"

#define STREAM  60000
#define LONGEST 5000

/* The whole stream, as the outbox should have framed it. */
typedef struct {
    uint8_t bytes[STREAM + WEFT_WIRE_PREFIX + LONGEST];
    bool acked[STREAM + WEFT_WIRE_PREFIX + LONGEST];
    uint64_t base;
    size_t unacked; /* the first */
    size_t end;
} model;

static void append(unit_fixture *unit, weft_outbox *outbox, model *stream)
{
    size_t length = sim_spread(unit->random, 0, LONGEST);
    size_t head = sim_between(unit->random, 0, length);
    uint8_t *data = weft_put(stream->bytes + stream->end, length, 3) + 1;

    sim_random_bytes(unit->random, data - 1, length + 1);
    stream->end += WEFT_WIRE_PREFIX + length;
    assert_true(weft_outbox_append(
        outbox, unit->pool,
        &(weft_outgoing){.parts = {{data, head}, {data + head, length - head}}, .tag = data[-1]}));
}

static void acknowledge(unit_fixture *unit, weft_outbox *outbox, model *stream)
{
    size_t floor = stream->unacked - weft_min(stream->unacked, 10);
    size_t start = sim_spread(unit->random, floor, stream->end);
    size_t end = weft_min(stream->end, start + sim_between(unit->random, 1, 1500));

    /* A packet is acknowledged once, so it never covers all of a range that was before. */
    for (size_t at = weft_max(start, stream->unacked); at < end; at++)
        if (stream->acked[at])
            end = at;
    weft_outbox_on_ack(outbox, unit->pool, stream->base + start, stream->base + end);
    for (size_t at = start; at < end; at++)
        stream->acked[at] = true;
    while (stream->unacked < stream->end && stream->acked[stream->unacked])
        stream->unacked++;
}

static void check_equal(const weft_outbox *outbox, const model *stream)
{
    assert_int_equal(outbox->acked, stream->base + stream->unacked);
    assert_int_equal(outbox->backlog.end, stream->base + stream->end);
    assert_int_equal(weft_outbox_empty(outbox), stream->unacked == stream->end);
    for (size_t at = stream->unacked; at < stream->end;) {
        weft_slice view = weft_outbox_view(outbox, stream->base + at, stream->end - at);
        SIM_REQUIRE(view.length > 0 && memcmp(view.data, stream->bytes + at, view.length) == 0);
        at += view.length;
    }
}

static void outbox_holds_the_stream_until_it_is_acknowledged(unit_fixture *unit)
{
    model *stream = sim_allocate(sizeof *stream);
    double appends = (double)sim_between(unit->random, 5, 50) / 100;
    weft_outbox outbox;

    stream->base = sim_spread(unit->random, 0, UINT64_C(1) << 50);
    weft_outbox_init(&outbox, stream->base);
    while (stream->unacked < STREAM) {
        bool more = stream->end < STREAM && sim_chance(unit->random, appends);
        (more ? append : acknowledge)(unit, &outbox, stream);
        check_equal(&outbox, stream);
    }
    weft_outbox_clear(&outbox, unit->pool);
    check_equal(&outbox, &(model){.base = stream->base + stream->end});
    free(stream);
}

static const weft_outgoing short_message = {.parts = {{"head", 4}, {"payload", 7}}, .tag = 9};

static void ping_pong_reuses_the_same_bytes(unit_fixture *unit)
{
    weft_outbox outbox;

    weft_outbox_init(&outbox, 0);
    for (uint64_t offset = 0; offset < 15000; offset += 15) {
        assert_true(weft_outbox_append(&outbox, unit->pool, &short_message));
        assert_ptr_equal(weft_outbox_view(&outbox, offset, 15).data, outbox.ring);
        assert_memory_equal(outbox.ring, "\x0b\0\0\x09headpayload", 15);
        weft_outbox_on_ack(&outbox, unit->pool, offset, offset + 15);
    }
    weft_outbox_clear(&outbox, unit->pool);
}

/* As in an exchange, where each message is acknowledged only after the next has left. */
static void message_is_never_cut_and_the_ring_stays_small(unit_fixture *unit)
{
    static const uint8_t payload[5000];
    weft_outbox outbox;

    weft_outbox_init(&outbox, 0);
    for (int i = 0; i < 1000; i++) {
        weft_outgoing message = {
            .parts = {{payload, sim_between(unit->random, 0, sizeof payload)}}};
        uint64_t start = outbox.backlog.end;
        size_t length = weft_outbox_bytes(&message);
        assert_true(weft_outbox_append(&outbox, unit->pool, &message));
        weft_slice view = weft_outbox_view(&outbox, start, length);
        assert_int_equal(view.length, length);
        assert_in_range((const uint8_t *)view.data - outbox.ring, 0, outbox.capacity - length);
        weft_outbox_on_ack(&outbox, unit->pool, outbox.acked, start);
    }
    assert_in_range(outbox.capacity, sizeof payload, 4 * sizeof payload);
    weft_outbox_clear(&outbox, unit->pool);
}

static void failed_append_adds_nothing(unit_fixture *unit)
{
    weft_outbox outbox;

    weft_outbox_init(&outbox, 0);
    unit_fail_next_allocation();
    assert_false(weft_outbox_append(&outbox, unit->pool, &short_message));
    assert_true(weft_outbox_empty(&outbox));
}

int test_outbox(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(outbox_holds_the_stream_until_it_is_acknowledged, 50),
        UNIT_TEST(ping_pong_reuses_the_same_bytes, 1),
        UNIT_TEST(message_is_never_cut_and_the_ring_stays_small, 10),
        UNIT_TEST(failed_append_adds_nothing, 1),
    };
    return cmocka_run_group_tests_name("outbox", tests, NULL, NULL);
}
