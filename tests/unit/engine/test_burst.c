#include "common/engine/burst.h"
#include "tests/unit/engine/fixture.h"

typedef struct {
    weft_burst burst;
    weft_burst_clock clock;
    weft_time now;
} sender;

static const sender fresh = {.clock.round = 1, .now = WEFT_S};

/* Sends a message `gap` after the last, and returns whether it is held. */
static bool send_after(sender *from, weft_time gap)
{
    from->now += gap;

    bool held = weft_burst_continues(&from->burst, &from->clock, from->now);
    weft_burst_note(&from->burst, &from->clock, held, from->now);
    return held;
}

/* Sends `count` messages and then polls. Returns how many were held. */
static unsigned send_burst(sender *from, unsigned count)
{
    unsigned held = 0;

    while (count-- > 0)
        held += send_after(from, WEFT_US);
    from->clock.round++;
    return held;
}

/* A blocking sender polls whenever its message is held. */
static unsigned send_blocking(sender *from, unsigned count)
{
    uint64_t round = from->clock.round;

    while (count-- > 0)
        from->clock.round += send_after(from, WEFT_US);
    return (unsigned)(from->clock.round - round);
}

static void all_but_the_first_of_each_burst_are_held(void **state)
{
    sender from = fresh;

    (void)state;
    assert_int_equal(send_burst(&from, 64), 63);
    assert_int_equal(send_burst(&from, 1), 0);
    assert_int_equal(send_burst(&from, 3), 2);
}

static void message_after_a_pause_is_not_held(void **state)
{
    sender from = fresh;

    (void)state;
    assert_false(send_after(&from, WEFT_US));
    assert_false(send_after(&from, 100 * WEFT_US));
    assert_true(send_after(&from, WEFT_US));
}

static void first_message_to_another_peer_is_not_held(void **state)
{
    sender from = fresh;
    weft_burst other = {0};

    (void)state;
    send_after(&from, WEFT_US);
    assert_false(weft_burst_continues(&other, &from.clock, from.now));
}

static void blocking_sender_is_left_alone_until_it_sends_bursts_again(void **state)
{
    sender from = fresh;

    (void)state;
    assert_in_range(send_blocking(&from, 10000), 1, 50);
    assert_in_range(send_burst(&from, 1000), 700, 999);
    assert_int_equal(send_burst(&from, 64), 63);
    assert_in_range(send_blocking(&from, 60), 2, 3);
}

static void one_pair_between_two_bursts_does_not_stop_holding(void **state)
{
    sender from = fresh;

    (void)state;
    assert_int_equal(send_burst(&from, 2), 1);
    assert_int_equal(send_burst(&from, 64), 63);
}

int test_burst(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_but_the_first_of_each_burst_are_held),
        cmocka_unit_test(message_after_a_pause_is_not_held),
        cmocka_unit_test(first_message_to_another_peer_is_not_held),
        cmocka_unit_test(blocking_sender_is_left_alone_until_it_sends_bursts_again),
        cmocka_unit_test(one_pair_between_two_bursts_does_not_stop_holding),
    };
    return cmocka_run_group_tests_name("burst", tests, NULL, NULL);
}
