/* test_plan.c: the sizes of pools and queues. */
#include "common/backends/verbs/plan.h"
#include "common/backends/verbs/wire.h"
#include "tests/sim/random.h"
#include "tests/unit/groups.h"

static const weft_verbs_bounds usual = {.envelope_size = 9000,
                                        .envelope_count = 1024,
                                        .room = SIZE_MAX,
                                        .limit = SIZE_MAX,
                                        .page = 4096,
                                        .max_srq_wr = 32767,
                                        .max_qp_wr = 32768,
                                        .max_cqe = 32767};

static weft_verbs_plan plan_within(size_t room)
{
    weft_verbs_bounds bounds = usual;
    weft_verbs_plan plan;

    bounds.room = room;
    require(weft_verbs_make_plan(&bounds, &plan));
    return plan;
}

TEST(bounds_that_fit_are_granted)
{
    weft_verbs_bounds bounds = usual;
    weft_verbs_plan plan = plan_within(SIZE_MAX);

    assert_int_equal(plan.receives, 1024);
    assert_int_equal(plan.max_packet, 9000);
    bounds.envelope_size = 256;
    bounds.envelope_count = 16;
    require(weft_verbs_make_plan(&bounds, &plan));
    assert_int_equal(plan.receives, 16);
    assert_int_equal(plan.max_packet, 256);
}

TEST(usual_limit_costs_envelopes_but_not_their_size_on_any_number_of_rails)
{
    for (unsigned rails = 1; rails <= 7; rails++) {
        size_t taken = 0;
        for (unsigned rail = 0; rail < rails; rail++) {
            weft_verbs_plan plan = plan_within(weft_verbs_room(8 * WEFT_MIB, rails));
            assert_int_equal(plan.max_packet, 9000);
            assert_true(plan.receives >= 160 / rails);
            taken += plan.bytes;
        }
        assert_true(taken <= 2 * WEFT_MIB);
    }
}

TEST(tiny_limit_costs_size_too_and_a_page_is_not_enough)
{
    weft_verbs_bounds bounds = usual;
    weft_verbs_plan plan = plan_within(weft_verbs_room(64 * WEFT_KIB, 1));

    assert_int_equal(plan.receives, 16);
    assert_in_range(plan.max_packet, 1500, 3000);
    bounds.room = weft_verbs_room(4 * WEFT_KIB, 1);
    assert_false(weft_verbs_make_plan(&bounds, &plan));
    assert_true(plan.bytes > bounds.room);
}

TEST(queues_count_against_the_limit)
{
    weft_verbs_bounds bounds = usual;
    weft_verbs_plan plan = plan_within(SIZE_MAX);

    assert_true(plan.queue_bytes > 64 * plan.completions + 16 * plan.receives);
    assert_true(plan.connection_bytes > 256 * plan.depth);
    bounds.limit = 64 * WEFT_KIB;
    require(weft_verbs_make_plan(&bounds, &plan));
    assert_true(plan.bytes + plan.queue_bytes + plan.connection_bytes <= bounds.limit);
}

TEST(no_plan_passes_any_limit)
{
    sim_random random = {1};
    size_t made = 0;

    for (int round = 0; round < 5000; round++) {
        weft_verbs_plan plan;
        weft_verbs_bounds bounds = {.page = 4096U << sim_between(&random, 0, 4)};
        bounds.envelope_size = sim_spread(&random, 256, 63 * WEFT_KIB);
        bounds.envelope_count = sim_spread(&random, 4, 65536);
        bounds.room = sim_spread(&random, 0, 1024 * WEFT_MIB);
        bounds.limit = sim_spread(&random, bounds.room, 1024 * WEFT_MIB);
        bounds.max_srq_wr = sim_spread(&random, 0, 100000);
        bounds.max_qp_wr = sim_spread(&random, 0, 100000);
        bounds.max_cqe = sim_spread(&random, 0, 1000000);
        if (!weft_verbs_make_plan(&bounds, &plan))
            continue;
        made++;
        size_t datagrams = plan.datagram_receives + plan.datagram_sends;
        size_t used = (size_t)(plan.receives + plan.sends) * plan.stride +
                      datagrams * WEFT_VERBS_DATAGRAM_STRIDE;
        assert_in_range(plan.bytes, used, bounds.room);
        assert_true(weft_verbs_plan_locks(&plan) <= bounds.limit);
        assert_in_range(plan.max_packet, WEFT_PACKET_MIN, bounds.envelope_size);
        assert_true(plan.stride >= plan.max_packet + WEFT_VERBS_PLACE_SIZE);
        assert_in_range(plan.receives, 4, weft_min(bounds.envelope_count, bounds.max_srq_wr));
        assert_in_range(plan.depth, 4, bounds.max_qp_wr);
        assert_int_equal(plan.depth, weft_power_of_two(plan.depth));
        assert_true(weft_max(plan.datagram_receives, plan.datagram_sends) <= bounds.max_qp_wr);
        assert_in_range(plan.completions, plan.receives + datagrams + plan.work_limit,
                        bounds.max_cqe);
    }
    assert_true(made > 500);
}

int test_verbs_plan(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_that_fit_are_granted),
        cmocka_unit_test(usual_limit_costs_envelopes_but_not_their_size_on_any_number_of_rails),
        cmocka_unit_test(tiny_limit_costs_size_too_and_a_page_is_not_enough),
        cmocka_unit_test(queues_count_against_the_limit),
        cmocka_unit_test(no_plan_passes_any_limit),
    };
    return cmocka_run_group_tests_name("verbs plan", tests, NULL, NULL);
}
