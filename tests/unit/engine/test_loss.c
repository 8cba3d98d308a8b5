#include "common/engine/path/loss.h"
#include "tests/unit/engine/fixture.h"

#define SENT_AT WEFT_S
#define RTT     (800 * WEFT_US)

/* Sends `later` + 1 packets at once, and returns whether the first is lost at `now` when only the
 * last has been acknowledged. */
static bool is_lost(unit_fixture *unit, weft_loss *loss, unsigned later, weft_time now)
{
    weft_flight flight;

    weft_flight_init(&flight, loss->acked_end);
    assert_true(weft_flight_reserve(&flight, unit->pool, later + 1));
    for (unsigned i = 0; i <= later; i++)
        weft_flight_push(&flight, &(weft_sent){.sent_at = SENT_AT});
    assert_false(weft_loss_detect(loss, &flight, RTT, WEFT_NEVER));
    weft_flight_settle(&flight, flight.next - 1);
    weft_loss_on_ack(loss, (weft_range){flight.next - 1, flight.next});

    bool lost = weft_loss_detect(loss, &flight, RTT, now);
    weft_flight_destroy(&flight, unit->pool);
    return lost;
}

static void suffer_false_loss(unit_fixture *unit, weft_loss *loss)
{
    assert_true(is_lost(unit, loss, 3, SENT_AT));
    weft_loss_on_ack(loss, (weft_range){loss->lost_end - 1, loss->lost_end});
}

static void packet_is_lost_behind_three_others(unit_fixture *unit)
{
    weft_loss loss = {0};

    assert_false(is_lost(unit, &loss, 2, SENT_AT + RTT));
    assert_true(is_lost(unit, &loss, 3, SENT_AT + RTT));
    assert_int_equal(loss.loss_time, 0);
}

static void packet_is_lost_behind_one_after_nine_eighths_of_a_round_trip(unit_fixture *unit)
{
    const weft_time lost_at = SENT_AT + 9 * RTT / 8;
    weft_loss loss = {0};

    assert_false(is_lost(unit, &loss, 1, lost_at - 1));
    assert_int_equal(loss.loss_time, lost_at);
    assert_true(is_lost(unit, &loss, 1, lost_at));
}

static void false_loss_doubles_both_thresholds(unit_fixture *unit)
{
    weft_loss loss = {0};

    suffer_false_loss(unit, &loss);
    assert_false(is_lost(unit, &loss, 5, SENT_AT));
    assert_int_equal(loss.loss_time, SENT_AT + 10 * RTT / 8);
    assert_true(is_lost(unit, &loss, 6, SENT_AT));
}

static void packet_of_a_flight_that_was_given_up_may_arrive_without_widening(unit_fixture *unit)
{
    weft_loss loss = {0};

    assert_true(is_lost(unit, &loss, 3, SENT_AT));
    weft_loss_forget(&loss);
    weft_loss_on_ack(&loss, (weft_range){0, 4});
    assert_true(is_lost(unit, &loss, 3, SENT_AT));
}

static void thresholds_come_back_after_sixteen_true_recoveries(unit_fixture *unit)
{
    weft_loss loss = {0};

    suffer_false_loss(unit, &loss);
    for (int i = 0; i < 16; i++) {
        assert_false(is_lost(unit, &loss, 3, SENT_AT));
        assert_true(is_lost(unit, &loss, 6, SENT_AT));
    }
    assert_true(is_lost(unit, &loss, 3, SENT_AT));
}

int test_loss(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(packet_is_lost_behind_three_others, 1),
        UNIT_TEST(packet_is_lost_behind_one_after_nine_eighths_of_a_round_trip, 1),
        UNIT_TEST(false_loss_doubles_both_thresholds, 1),
        UNIT_TEST(packet_of_a_flight_that_was_given_up_may_arrive_without_widening, 1),
        UNIT_TEST(thresholds_come_back_after_sixteen_true_recoveries, 1),
    };
    return cmocka_run_group_tests_name("loss", tests, NULL, NULL);
}
