#include "common/engine/path/liveness.h"
#include "tests/unit/engine/fixture.h"

static const weft_rtt rtt = {.smoothed = 20 * WEFT_US, .variation = 5 * WEFT_US};

/* Lets deadlines pass, up to `most`, and returns how many it took until the path was dead. */
static unsigned timeouts_to_death(weft_liveness *liveness, weft_liveness_view view,
                                  bool peer_answers, bool path_brings_packets, unsigned most)
{
    view.rtt = &rtt;
    view.waiting_since = WEFT_S;
    for (unsigned count = 1; count <= most; count++) {
        weft_time now = weft_liveness_deadline(liveness, &view);
        assert_in_range(now - weft_max(liveness->pinged_at, WEFT_S), 1, WEFT_BACKOFF_MAX);
        view.bytes_received += path_brings_packets;
        if (weft_liveness_on_timeout(liveness, &view, now))
            return count;
        weft_liveness_ping(liveness, &view, now);
        view.peer_answered_at = peer_answers ? now + 1 : 0;
    }
    return 0;
}

static unsigned fresh_timeouts(bool other_rails, bool peer_answers, bool path_brings_packets)
{
    return timeouts_to_death(&(weft_liveness){0}, (weft_liveness_view){.other_rails = other_rails},
                             peer_answers, path_brings_packets, 1000);
}

static weft_time hold_down_at(weft_liveness *liveness, weft_time now)
{
    weft_liveness_on_down(liveness, 100, now);
    return weft_liveness_deadline(liveness, &(weft_liveness_view){.down = true}) - now;
}

static void path_that_awaits_nothing_is_not_pinged(unit_fixture *unit)
{
    (void)unit;
    assert_int_equal(
        weft_liveness_deadline(&(weft_liveness){0}, &(weft_liveness_view){.rtt = &rtt}),
        WEFT_NEVER);
}

static void first_packet_after_a_pause_puts_off_the_ping_but_no_later_one(unit_fixture *unit)
{
    weft_liveness_view view = {.rtt = &rtt, .waiting_since = WEFT_S};
    weft_liveness liveness = {.sent_at = WEFT_S};
    weft_time wait = weft_liveness_deadline(&liveness, &view) - WEFT_S;

    (void)unit;
    for (weft_time pause = WEFT_MS; pause < 4 * WEFT_MS; pause += WEFT_MS) {
        weft_liveness_on_sent(&liveness, WEFT_S + pause);
        assert_int_equal(weft_liveness_deadline(&liveness, &view), WEFT_S + WEFT_MS + wait);
    }
}

static void silence_of_the_whole_peer_kills_no_path(unit_fixture *unit)
{
    (void)unit;
    assert_int_equal(fresh_timeouts(true, false, false), 0);
}

static void path_dies_of_four_misses_or_eight_on_the_only_rail(unit_fixture *unit)
{
    (void)unit;
    assert_int_equal(fresh_timeouts(true, true, false), 1 + 4);
    assert_int_equal(fresh_timeouts(false, true, false), 1 + 8);
}

static void path_that_still_brings_packets_is_given_four_times_the_pings(unit_fixture *unit)
{
    (void)unit;
    assert_int_equal(fresh_timeouts(true, true, true), 16);
}

static void answer_forgives_the_misses(unit_fixture *unit)
{
    weft_liveness liveness = {0};
    weft_liveness_view view = {.other_rails = true};

    (void)unit;
    assert_int_equal(timeouts_to_death(&liveness, view, true, false, 4), 0);
    weft_liveness_on_answer(&liveness, liveness.pinged_at);
    assert_int_equal(timeouts_to_death(&liveness, view, true, false, 1000), 1 + 4);
}

static void hold_down_doubles_with_each_flap_and_service_forgives(unit_fixture *unit)
{
    weft_liveness liveness = {0};

    (void)unit;
    assert_int_equal(hold_down_at(&liveness, WEFT_S), 4 * WEFT_MS);
    assert_int_equal(hold_down_at(&liveness, WEFT_S), 8 * WEFT_MS);
    assert_int_equal(hold_down_at(&liveness, WEFT_S), 16 * WEFT_MS);
    assert_int_equal(hold_down_at(&liveness, 3 * WEFT_S), 8 * WEFT_MS);
}

static void only_a_packet_sent_since_the_failure_shows_a_repair(unit_fixture *unit)
{
    weft_liveness liveness = {0};

    (void)unit;
    hold_down_at(&liveness, WEFT_S);
    assert_false(weft_liveness_on_echo(&liveness, 99, false, WEFT_S));
    assert_true(weft_liveness_on_echo(&liveness, 100, false, WEFT_S));
}

static void stall_is_probed_after_250_ms_and_then_from_700_ms_on(unit_fixture *unit)
{
    weft_liveness liveness = {0};

    (void)unit;
    for (weft_time ms = 0; ms <= 1000; ms += 50) {
        weft_event stall = {.kind = WEFT_EVENT_STALLED, .stalled_for = ms * WEFT_MS};
        assert_int_equal(weft_liveness_on_stall(&liveness, &stall, WEFT_S + ms * WEFT_MS),
                         ms == 250 || ms == 700 || ms == 850 || ms == 1000);
    }
}

static bool is_stuck(weft_event_kind kind, weft_time stalled_for, bool caller_heard)
{
    return weft_liveness_is_stuck(
        &(weft_event){.kind = kind, .stalled_for = stalled_for, .caller_heard = caller_heard});
}

static void connection_is_stuck_only_if_a_new_one_would_do_better(unit_fixture *unit)
{
    (void)unit;
    assert_true(is_stuck(WEFT_EVENT_PROBE_ACKED, WEFT_S, false));
    assert_false(is_stuck(WEFT_EVENT_PROBE_ACKED, 600 * WEFT_MS, false));
    assert_false(is_stuck(WEFT_EVENT_PROBE_LOST, WEFT_S, true));
    assert_false(is_stuck(WEFT_EVENT_PROBE_FAILED, WEFT_S, false));
    assert_true(is_stuck(WEFT_EVENT_PROBE_FAILED, WEFT_S, true));
}

int test_liveness(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(path_that_awaits_nothing_is_not_pinged, 1),
        UNIT_TEST(stall_is_probed_after_250_ms_and_then_from_700_ms_on, 1),
        UNIT_TEST(connection_is_stuck_only_if_a_new_one_would_do_better, 1),
        UNIT_TEST(first_packet_after_a_pause_puts_off_the_ping_but_no_later_one, 1),
        UNIT_TEST(silence_of_the_whole_peer_kills_no_path, 1),
        UNIT_TEST(path_dies_of_four_misses_or_eight_on_the_only_rail, 1),
        UNIT_TEST(path_that_still_brings_packets_is_given_four_times_the_pings, 1),
        UNIT_TEST(answer_forgives_the_misses, 1),
        UNIT_TEST(hold_down_doubles_with_each_flap_and_service_forgives, 1),
        UNIT_TEST(only_a_packet_sent_since_the_failure_shows_a_repair, 1),
    };
    return cmocka_run_group_tests_name("liveness", tests, NULL, NULL);
}
