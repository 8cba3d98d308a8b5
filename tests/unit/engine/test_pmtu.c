#include "common/base/packet.h"
#include "common/engine/path/pmtu.h"
#include "tests/unit/engine/fixture.h"

#define ALLOWED 9000

typedef struct {
    weft_pmtu mtu;
    weft_pmtu_search search;
    uint64_t number;
    unsigned verdicts; /* that the path is narrow */
} path;

static path new_path(void)
{
    path made = {.mtu = {ALLOWED, ALLOWED}};

    weft_pmtu_init(&made.search, &made.mtu, WEFT_S);
    return made;
}

static void lose_rounds(path *on, unsigned rounds)
{
    for (; rounds > 0; rounds--, on->number++)
        weft_pmtu_on_loss(&on->search, &on->mtu, ALLOWED, on->number, on->number + 1, WEFT_S);
}

static void search_through(path *on, unsigned limit, unsigned rounds)
{
    uint16_t sizes[WEFT_PMTU_PROBES];

    for (; rounds > 0 && on->search.round_at; rounds--) {
        weft_time now = on->search.round_at;
        unsigned count = weft_pmtu_begin_round(&on->search, &on->mtu, sizes);
        for (unsigned i = 0; i < count; i++)
            on->verdicts +=
                weft_pmtu_on_probe(&on->search, &on->mtu, sizes[i], sizes[i] <= limit, now);
    }
}

static void long_packet_that_passes_forgives_the_losses(unit_fixture *unit)
{
    path one = new_path();

    (void)unit;
    lose_rounds(&one, 5);
    weft_pmtu_on_ack(&one.search, ALLOWED);
    lose_rounds(&one, 5);
    assert_int_equal(one.mtu.current, ALLOWED);
    assert_int_equal(one.search.round_at, 0);
}

static void limit_is_found_to_the_byte_told_once_and_left_when_it_goes(unit_fixture *unit)
{
    unsigned limit = (unsigned)sim_between(unit->random, WEFT_PACKET_MIN, ALLOWED - 1);
    path one = new_path();

    lose_rounds(&one, 6);
    assert_int_equal(one.mtu.current, WEFT_PACKET_MIN);
    search_through(&one, limit, 30);
    assert_int_equal(one.mtu.current, limit);
    assert_int_equal(one.verdicts, 1);
    search_through(&one, ALLOWED, 30);
    assert_int_equal(one.mtu.current, ALLOWED);
    assert_int_equal(one.verdicts, 1);
}

static const uint16_t plateaus[] = {1500, 1400, 1280, 0};

/* Answers a search's probes in turn: 'a' is acknowledged, 'l' lost and 'f' failed. Returns the MTU
 * that it has found with the last answer, or -1. */
static int search_plateaus(unsigned current, const char *answers)
{
    weft_plateau_search search = {0};
    weft_plateau_step step = WEFT_PLATEAU_PROBE;

    weft_plateau_begin(&search);
    for (; *answers; answers++) {
        weft_event event = {.kind = *answers == 'a'   ? WEFT_EVENT_PROBE_ACKED
                                    : *answers == 'l' ? WEFT_EVENT_PROBE_LOST
                                                      : WEFT_EVENT_PROBE_FAILED,
                            .mtu = search.trying ? search.trying : ALLOWED};
        assert_true(step == WEFT_PLATEAU_PROBE && search.probing);
        step = weft_plateau_on_probe(&search, plateaus, current, &event);
    }
    assert_true(step != WEFT_PLATEAU_PROBE && !search.probing);
    return step == WEFT_PLATEAU_FOUND ? search.trying : -1;
}

static void lower_plateau_needs_the_one_above_to_be_lost_three_times(unit_fixture *unit)
{
    (void)unit;
    assert_int_equal(search_plateaus(0, "lalal"), 1500);
    assert_int_equal(search_plateaus(1500, "lllalal"), 1280);
    assert_int_equal(search_plateaus(0, "lalaa"), 0);
    assert_int_equal(search_plateaus(0, "llalaa"), -1);
    assert_int_equal(search_plateaus(0, "lall"), -1);
    assert_int_equal(search_plateaus(0, "laf"), -1);
    assert_int_equal(search_plateaus(0, "llll"), -1);
}

static void present_or_higher_plateau_needs_one_answer(unit_fixture *unit)
{
    (void)unit;
    assert_int_equal(search_plateaus(1400, "a"), 0);
    assert_int_equal(search_plateaus(1400, "la"), 1500);
    assert_int_equal(search_plateaus(1400, "lla"), 1400);
}

static void raises_are_tried_after_2_s_and_then_up_to_16_s_apart(unit_fixture *unit)
{
    static const unsigned seconds[] = {2, 6, 14, 30, 46};
    weft_plateau_search search;

    (void)unit;
    weft_plateau_init(&search, 0);
    for (size_t i = 0; i < WEFT_COUNT_OF(seconds); i++) {
        assert_false(weft_plateau_take_raise(&search, seconds[i] * WEFT_S - 1));
        assert_true(weft_plateau_take_raise(&search, seconds[i] * WEFT_S));
    }
}

int test_pmtu(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(long_packet_that_passes_forgives_the_losses, 1),
        UNIT_TEST(limit_is_found_to_the_byte_told_once_and_left_when_it_goes, 20),
        UNIT_TEST(lower_plateau_needs_the_one_above_to_be_lost_three_times, 1),
        UNIT_TEST(present_or_higher_plateau_needs_one_answer, 1),
        UNIT_TEST(raises_are_tried_after_2_s_and_then_up_to_16_s_apart, 1),
    };
    return cmocka_run_group_tests_name("pmtu", tests, NULL, NULL);
}
