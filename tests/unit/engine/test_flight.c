#include "common/engine/path/flight.h"
#include "tests/unit/engine/fixture.h"

#define STEPS 1000

static void check_equal(const weft_flight *flight, const bool *open, uint64_t base, uint64_t next)
{
    uint64_t first = next;
    uint32_t count = 0;

    for (uint64_t index = next; index-- > 0;) {
        if (!open[index])
            continue;
        first = index;
        count++;
        SIM_REQUIRE(weft_flight_at(flight, base + index)->offset == index);
        SIM_REQUIRE(!weft_flight_at(flight, base + index)->settled);
    }
    assert_int_equal(flight->first, base + first);
    assert_int_equal(flight->next, base + next);
    assert_int_equal(flight->count, count);
    assert_int_equal(weft_flight_empty(flight), count == 0);
}

static void flight_keeps_each_record_until_it_is_settled(unit_fixture *unit)
{
    uint64_t base = (UINT64_C(1) << 32) - sim_between(unit->random, 0, STEPS);
    bool open[STEPS] = {0};
    uint64_t next = 0;
    weft_flight flight;

    weft_flight_init(&flight, base);
    for (int step = 0; step < STEPS; step++) {
        uint64_t index = flight.first - base + sim_spread(unit->random, 0, 30);
        if (index < next && open[index]) {
            assert_int_equal(weft_flight_settle(&flight, base + index)->offset, index);
            open[index] = false;
        } else {
            SIM_REQUIRE(weft_flight_reserve(&flight, unit->pool, 1));
            weft_flight_push(&flight, &(weft_sent){.offset = next});
            if (sim_chance(unit->random, 0.1))
                assert_int_equal(weft_flight_unpush(&flight)->offset, next);
            else
                open[next++] = true;
        }
        check_equal(&flight, open, base, next);
    }
    weft_flight_destroy(&flight, unit->pool);
    assert_true(weft_flight_empty(&flight));
    assert_int_equal(flight.next, base + next);
}

static void failed_reserve_keeps_the_flight(unit_fixture *unit)
{
    weft_flight flight;

    weft_flight_init(&flight, 5);
    SIM_REQUIRE(weft_flight_reserve(&flight, unit->pool, 1));
    weft_flight_push(&flight, &(weft_sent){.offset = 0});
    unit_fail_next_allocation();
    assert_false(weft_flight_reserve(&flight, unit->pool, 100));
    check_equal(&flight, &(bool){true}, 5, 1);
    weft_flight_destroy(&flight, unit->pool);
}

int test_flight(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(flight_keeps_each_record_until_it_is_settled, 30),
        UNIT_TEST(failed_reserve_keeps_the_flight, 1),
    };
    return cmocka_run_group_tests_name("flight", tests, NULL, NULL);
}
