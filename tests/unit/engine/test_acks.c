#include "common/engine/path/acks.h"
#include "common/engine/path/rtt.h"
#include "common/engine/wire.h"
#include "tests/unit/engine/fixture.h"

#define NOW WEFT_S

/* Sends a report, and returns it as the peer sees it. */
static weft_ack report(weft_acks *acks, weft_time now)
{
    uint8_t packet[256];
    uint8_t *frame = weft_wire_put_header(packet, &(weft_header){0});
    uint8_t *end = weft_acks_write(acks, frame, 200, 0, now);
    weft_frames frames;

    SIM_REQUIRE(weft_wire_decode(packet, (size_t)(end - packet), &frames));
    weft_acks_sent(acks, now);
    assert_false(weft_acks_pending(acks));
    return frames.acks[0];
}

static bool lists(weft_ack ack, uint32_t number)
{
    uint32_t distance = ack.largest - number;

    for (unsigned i = 0; i < ack.count; i++)
        if (ack.below[i].start <= distance && distance < ack.below[i].end)
            return true;
    return false;
}

static void packets_in_order_wait_from_the_first_of_them(unit_fixture *unit)
{
    weft_acks acks;

    weft_acks_init(&acks);
    assert_false(weft_acks_pending(&acks));
    weft_acks_note(&acks, unit->pool, 7, 0, false, NOW);
    weft_acks_note(&acks, unit->pool, 8, 0, false, NOW + 50 * WEFT_US);
    assert_int_equal(acks.due, NOW + WEFT_ACK_DELAY);
    assert_int_equal(report(&acks, NOW + 80 * WEFT_US).delay_us, 30);
    weft_acks_destroy(&acks, unit->pool);
}

static void long_packet_is_reported_with_the_next_reply(unit_fixture *unit)
{
    weft_acks acks;

    weft_acks_init(&acks);
    acks.delay = WEFT_LAZY_ACK_DELAY;
    weft_acks_note(&acks, unit->pool, 7, 8, false, NOW);
    report(&acks, NOW);
    weft_acks_note(&acks, unit->pool, 8, 8, false, NOW);
    assert_false(weft_acks_worth_piggybacking(&acks, NOW));
    weft_acks_note(&acks, unit->pool, 9, 16 * WEFT_KIB, false, NOW);
    assert_true(weft_acks_worth_piggybacking(&acks, NOW));
    weft_acks_destroy(&acks, unit->pool);
}

static void urgent_early_late_and_repeated_packets_are_reported_at_once(unit_fixture *unit)
{
    const uint32_t numbers[] = {0, 2, 1, 2};
    weft_acks acks;

    weft_acks_init(&acks);
    for (size_t i = 0; i < WEFT_COUNT_OF(numbers); i++) {
        weft_acks_note(&acks, unit->pool, numbers[i], 0, i == 0, NOW);
        assert_int_equal(acks.due, NOW);
        assert_true(lists(report(&acks, NOW), numbers[i]));
    }
    weft_acks_destroy(&acks, unit->pool);
}

/* Reports a new packet every `interval`, and counts the reports, of 100, that list `number`. */
static unsigned count_reports(weft_acks *acks, weft_pool *pool, uint32_t number, weft_time interval)
{
    unsigned count = 0;

    for (int i = 0; i < 100; i++) {
        weft_time now = acks->largest_at + interval;
        weft_acks_note(acks, pool, (uint32_t)acks->next, 0, false, now);
        count += lists(report(acks, now), number);
    }
    return count;
}

static void number_behind_a_gap_is_reported_several_times_even_if_late(unit_fixture *unit)
{
    weft_acks acks;

    weft_acks_init(&acks);
    weft_acks_note(&acks, unit->pool, 10, 0, false, NOW);
    weft_acks_note(&acks, unit->pool, 12, 0, false, NOW);
    assert_int_equal(count_reports(&acks, unit->pool, 10, WEFT_MS), WEFT_ACKS_REPORTS);
    weft_acks_note(&acks, unit->pool, 5, 0, false, acks.largest_at);
    assert_int_equal(count_reports(&acks, unit->pool, 5, WEFT_MS), WEFT_ACKS_REPORTS);
    weft_acks_destroy(&acks, unit->pool);
}

static void highest_range_is_kept_as_long_as_a_short_frame_can_say(unit_fixture *unit)
{
    uint8_t frame[WEFT_WIRE_ACK_MIN];
    weft_acks acks;

    weft_acks_init(&acks);
    weft_acks_note(&acks, unit->pool, 10, 0, false, NOW);
    for (int hundreds = 0; hundreds < 100; hundreds++) {
        unsigned count = count_reports(&acks, unit->pool, 10, WEFT_MS);
        assert_true(hundreds >= 40 || count == 100);
    }
    assert_int_equal(weft_acks_write(&acks, frame, sizeof frame, 0, acks.largest_at) - frame, 8);
    weft_acks_destroy(&acks, unit->pool);
}

static void reports_in_quick_succession_count_as_one(unit_fixture *unit)
{
    weft_acks acks;

    weft_acks_init(&acks);
    weft_acks_note(&acks, unit->pool, 10, 0, false, NOW);
    weft_acks_note(&acks, unit->pool, 12, 0, false, NOW);
    assert_int_equal(count_reports(&acks, unit->pool, 10, 10 * WEFT_US), 100);
    weft_acks_destroy(&acks, unit->pool);
}

static void reports_list_only_what_arrived_across_the_wrap(unit_fixture *unit)
{
    enum {
        COUNT = 600
    };
    uint32_t base = -(uint32_t)sim_between(unit->random, 0, COUNT);
    bool arrived[COUNT] = {0};
    uint32_t largest = 0;
    weft_acks acks;

    weft_acks_init(&acks);
    for (uint32_t step = 0; step < COUNT - 20; step += (uint32_t)sim_between(unit->random, 1, 3)) {
        uint32_t index = step + (uint32_t)sim_spread(unit->random, 0, 19);
        weft_time now = NOW + 20 * WEFT_US * step;
        weft_acks_note(&acks, unit->pool, base + index, 0, false, now);
        arrived[index] = true;
        largest = (uint32_t)weft_max(largest, index);
        assert_in_range(acks.numbers.count, 1, WEFT_WIRE_RANGES_MAX);

        weft_ack ack = report(&acks, now);
        assert_int_equal(ack.largest, (uint32_t)(base + largest));
        assert_true(lists(ack, base + index));
        for (unsigned i = 0; i < ack.count; i++)
            for (uint64_t distance = ack.below[i].start; distance < ack.below[i].end; distance++)
                SIM_REQUIRE(distance <= largest && arrived[largest - distance]);
    }
    weft_acks_destroy(&acks, unit->pool);
}

static void packet_that_cannot_be_noted_is_not_reported(unit_fixture *unit)
{
    weft_acks acks;

    weft_acks_init(&acks);
    unit_fail_next_allocation();
    weft_acks_note(&acks, unit->pool, 1, 0, true, NOW);
    assert_false(weft_acks_pending(&acks));
}

int test_acks(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(packets_in_order_wait_from_the_first_of_them, 1),
        UNIT_TEST(long_packet_is_reported_with_the_next_reply, 1),
        UNIT_TEST(urgent_early_late_and_repeated_packets_are_reported_at_once, 1),
        UNIT_TEST(number_behind_a_gap_is_reported_several_times_even_if_late, 1),
        UNIT_TEST(highest_range_is_kept_as_long_as_a_short_frame_can_say, 1),
        UNIT_TEST(reports_in_quick_succession_count_as_one, 1),
        UNIT_TEST(reports_list_only_what_arrived_across_the_wrap, 50),
        UNIT_TEST(packet_that_cannot_be_noted_is_not_reported, 1),
    };
    return cmocka_run_group_tests_name("acks", tests, NULL, NULL);
}
