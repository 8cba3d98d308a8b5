#include <string.h>

#include "common/engine/stream/burst.h"
#include "tests/unit/engine/fixture.h"

static struct {
    weft_burst burst;
    weft_burst_part part;
    weft_time now;
    weft_time off_core;
    unsigned readings;
} sender;

static weft_time cpu_time(void *context)
{
    (void)context;
    sender.readings++;
    return sender.now - sender.off_core;
}

static int set_up(void **state)
{
    (void)state;
    memset(&sender, 0, sizeof sender);
    sender.burst.cpu_time = cpu_time;
    sender.now = WEFT_S;
    return 0;
}

/* Sends a message `gap` after the last, and returns whether it is held. */
static bool send_after(weft_time gap)
{
    sender.now += gap;

    bool held = weft_burst_may_hold(&sender.burst, &sender.part, sender.now);
    weft_burst_on_send(&sender.burst, &sender.part, held, sender.now);
    return held;
}

/* Sends `count` messages, and polls after a pause. Returns how many were held. */
static unsigned send_and_pause(unsigned count, weft_time pause)
{
    unsigned held = 0;

    while (count-- > 0)
        held += send_after(WEFT_US);
    weft_burst_on_poll(&sender.burst, sender.now += pause);
    return held;
}

static unsigned send_burst(unsigned count)
{
    return send_and_pause(count, WEFT_US);
}

/* A blocking sender polls whenever its message is held. */
static unsigned send_blocking(unsigned count)
{
    unsigned held = 0;

    while (count-- > 0) {
        if (!send_after(WEFT_US))
            continue;
        held++;
        weft_burst_on_poll(&sender.burst, sender.now);
    }
    return held;
}

static void all_but_the_first_of_each_burst_are_held(void **state)
{
    (void)state;
    assert_int_equal(send_burst(64), 63);
    assert_int_equal(send_burst(1), 0);
    assert_int_equal(send_burst(3), 2);
}

static void message_after_a_pause_is_not_held(void **state)
{
    (void)state;
    assert_false(send_after(WEFT_US));
    assert_false(send_after(100 * WEFT_US));
    assert_true(send_after(WEFT_US));
}

static void first_message_to_another_peer_is_not_held(void **state)
{
    (void)state;
    send_after(WEFT_US);
    assert_false(weft_burst_may_hold(&sender.burst, &(weft_burst_part){0}, sender.now));
}

static void blocking_sender_is_left_alone_until_it_sends_bursts_again(void **state)
{
    (void)state;
    assert_in_range(send_blocking(10000), 1, 20);
    assert_in_range(send_burst(4000), 2975, 3999);
    assert_int_equal(send_burst(64), 63);
    for (int i = 0; i < 100; i++)
        send_burst(64);
    assert_in_range(send_blocking(60), 2, 4);
}

static void one_pair_between_two_bursts_costs_the_next_one_message(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        assert_int_equal(send_burst(2), 1);
        assert_int_equal(send_burst(64), 62);
    }
}

static void program_that_computes_after_its_bursts_has_only_the_first_held(void **state)
{
    (void)state;
    assert_int_equal(send_and_pause(500, WEFT_MS), 499);
    for (int i = 0; i < 100; i++) {
        assert_int_equal(send_and_pause(500, WEFT_MS), 0);
        assert_int_equal(send_burst(1), 0);
    }
}

static void program_that_does_both_in_turn_has_only_one_left_behind(void **state)
{
    int left_behind = 0;

    (void)state;
    for (int i = 0; i < 100; i++) {
        send_burst(8);
        left_behind += send_and_pause(8, WEFT_MS) > 0;
    }
    assert_int_equal(left_behind, 1);
}

static void unbroken_run_is_held_whatever_came_before(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++)
        send_and_pause(8, WEFT_MS);
    assert_int_equal(send_burst(10000), 10000 - 1 - 1024);
}

static void good_record_lengthens_the_delay_and_one_failure_is_soon_forgotten(void **state)
{
    weft_time soon = weft_burst_flush_delay(&sender.burst);

    (void)state;
    for (int i = 0; i < 100; i++)
        send_burst(8);
    assert_true(weft_burst_flush_delay(&sender.burst) > soon);
    send_and_pause(8, WEFT_MS);
    assert_int_equal(weft_burst_flush_delay(&sender.burst), soon);
    assert_int_equal(send_burst(9) + send_burst(9), 0);
    assert_int_equal(send_burst(8), 7);
}

static void pause_off_the_core_is_no_failure_but_work_beside_it_is(void **state)
{
    (void)state;
    send_and_pause(8, WEFT_MS);
    send_burst(64);
    for (int i = 0; i < 100; i++) {
        sender.off_core += 3 * WEFT_MS - WEFT_US;
        assert_int_equal(send_and_pause(8, 3 * WEFT_MS), 7);
    }
    sender.off_core += 3 * WEFT_MS;
    send_and_pause(8, 4 * WEFT_MS);
    assert_int_equal(send_burst(8), 0);
}

static void cpu_time_is_read_only_for_a_pause_after_a_burst(void **state)
{
    (void)state;
    send_and_pause(1, WEFT_MS);
    send_burst(8);
    assert_int_equal(sender.readings, 0);
    send_and_pause(8, WEFT_MS);
    assert_int_equal(sender.readings, 1);
}

#define BURST_TEST(name) cmocka_unit_test_setup(name, set_up)

int test_burst(void)
{
    const struct CMUnitTest tests[] = {
        BURST_TEST(all_but_the_first_of_each_burst_are_held),
        BURST_TEST(message_after_a_pause_is_not_held),
        BURST_TEST(first_message_to_another_peer_is_not_held),
        BURST_TEST(blocking_sender_is_left_alone_until_it_sends_bursts_again),
        BURST_TEST(one_pair_between_two_bursts_costs_the_next_one_message),
        BURST_TEST(program_that_computes_after_its_bursts_has_only_the_first_held),
        BURST_TEST(program_that_does_both_in_turn_has_only_one_left_behind),
        BURST_TEST(unbroken_run_is_held_whatever_came_before),
        BURST_TEST(good_record_lengthens_the_delay_and_one_failure_is_soon_forgotten),
        BURST_TEST(pause_off_the_core_is_no_failure_but_work_beside_it_is),
        BURST_TEST(cpu_time_is_read_only_for_a_pause_after_a_burst),
    };
    return cmocka_run_group_tests_name("burst", tests, NULL, NULL);
}
