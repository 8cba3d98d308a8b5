/* Sharing traffic among rails. */
#include "tests/sim/scenario.h"

#define MEGABIT (SIM_GIGABIT / 1000)

/* Two hosts on rails of these rates, of which the second may be 0 for none. Odd seeds have tcp. */
static sim_host *add_strangers(sim_world *world, uint64_t first, uint64_t second)
{
    sim_settings before = world->settings;

    world->settings.link.send_queue = 2 * WEFT_MIB;
    world->settings.link.switch_queue = WEFT_MIB;
    if (world->seed % 2)
        sim_add_tcp(world);
    if (second)
        sim_add_rail(world);
    sim_add_hosts(world, 2);
    world->settings = before;

    sim_host **pair = &world->hosts[world->host_count - 2];
    for (unsigned i = 0; i < 2; i++) {
        pair[i]->links[0].rate = first;
        pair[i]->links[1].rate = second;
    }
    return pair[0];
}

static sim_host *partner(const sim_host *host)
{
    return host->world->hosts[host->index + 1];
}

static sim_host *add_pair(sim_world *world, uint64_t first, uint64_t second)
{
    sim_host *host = add_strangers(world, first, second);

    sim_connect(host, partner(host));
    return host;
}

static weft_time time_of(const sim_flow *flow)
{
    sim_finish(flow->from->world);
    return flow->done_at - flow->started_at;
}

static weft_time stream(sim_host *host, sim_kind kind, size_t size, unsigned outstanding)
{
    return time_of(sim_start((sim_flow){.kind = kind,
                                        .from = host,
                                        .to = partner(host),
                                        .count = 24 * WEFT_MIB / size,
                                        .size = size,
                                        .outstanding = outstanding}));
}

static void two_equal_rails_carry_1_95_times_what_one_does(sim_world *world)
{
    weft_time one = stream(add_pair(world, SIM_GIGABIT, 0), SIM_GETS, WEFT_MIB, 8);
    weft_time two = stream(add_pair(world, SIM_GIGABIT, SIM_GIGABIT), SIM_GETS, WEFT_MIB, 8);

    assert_in_range(100 * one / two, 195, 201);
}

static void one_transfer_at_a_time_is_striped_too(sim_world *world)
{
    weft_time one = stream(add_pair(world, SIM_GIGABIT, 0), SIM_PUTS, WEFT_MIB, 1);
    weft_time two = stream(add_pair(world, SIM_GIGABIT, SIM_GIGABIT), SIM_PUTS, WEFT_MIB, 1);

    assert_in_range(100 * one / two, 180, 201);
}

static void eager_messages_use_both_rails(sim_world *world)
{
    weft_time one = stream(add_pair(world, SIM_GIGABIT, 0), SIM_MESSAGES, 32 * WEFT_KIB, 64);
    weft_time two =
        stream(add_pair(world, SIM_GIGABIT, SIM_GIGABIT), SIM_MESSAGES, 32 * WEFT_KIB, 64);

    assert_in_range(100 * one / two, 180, 201);
}

static void unequal_rails_add_up_in_either_order(sim_world *world)
{
    weft_time sum = stream(add_pair(world, 1250 * MEGABIT, 0), SIM_GETS, WEFT_MIB, 8);
    weft_time first = stream(add_pair(world, SIM_GIGABIT, 250 * MEGABIT), SIM_GETS, WEFT_MIB, 8);
    weft_time last = stream(add_pair(world, 250 * MEGABIT, SIM_GIGABIT), SIM_GETS, WEFT_MIB, 8);

    assert_in_range(100 * sum / first, 93, 101);
    assert_in_range(100 * sum / last, 93, 101);
}

static weft_time exchange(sim_host *host, size_t size)
{
    if (size > 64 * WEFT_KIB)
        return stream(host, SIM_GETS, size, 1);
    return time_of(sim_start_ping_pong(host, partner(host), 20 * WEFT_MIB / (size + 1000), size));
}

/* What it costs to find out is a few of its packets' time, which a longer job does not see. */
static void slow_rail_costs_little_more_than_finding_out(sim_world *world)
{
    uint64_t slow = sim_spread(&world->random, 20 * MEGABIT, 300 * MEGABIT);
    static const size_t sizes[] = {1000, 4000, 32 * WEFT_KIB, 256 * WEFT_KIB};
    size_t size = sizes[world->seed / 2 % WEFT_COUNT_OF(sizes)];

    weft_time alone = exchange(add_pair(world, SIM_GIGABIT, 0), size);
    weft_time allowed = alone + alone / 50 + 200 * WEFT_KIB * 8 * WEFT_S / slow;
    assert_in_range(exchange(add_pair(world, SIM_GIGABIT, slow), size), 0, allowed);
    /* Tiny messages start on the first rail, and two surveys pass before they move. */
    if (size == sizes[0])
        allowed += 600 * (4 * (size + 100)) * 8 * WEFT_S / slow;
    assert_in_range(exchange(add_pair(world, slow, SIM_GIGABIT), size), 0, allowed);
}

static void slow_rail_is_tried_ever_more_rarely_by_a_job_that_pauses(sim_world *world)
{
    sim_host *host = add_pair(world, SIM_GIGABIT, 10 * MEGABIT);
    unsigned slowed = 0;

    for (int i = 0; i < 40; i++) {
        sim_flow *get = sim_start((sim_flow){SIM_GETS, host, partner(host), 1, .size = 200000});
        slowed += time_of(get) > 5 * WEFT_MS;
        sim_run_for(world, sim_between(&world->random, 400 * WEFT_MS, 1100 * WEFT_MS));
    }
    assert_in_range(slowed, 1, 7);
}

static void rail_that_speeds_up_gets_its_share_again(sim_world *world)
{
    sim_host *host = add_pair(world, SIM_GIGABIT, 10 * MEGABIT);
    weft_time before = stream(host, SIM_GETS, WEFT_MIB, 1);

    host->links[1].rate = partner(host)->links[1].rate = SIM_GIGABIT;
    for (int i = 0; i < 3; i++)
        stream(host, SIM_GETS, WEFT_MIB, 1);
    assert_in_range(100 * before / stream(host, SIM_GETS, WEFT_MIB, 1), 180, 260);
}

static void set_delay(sim_host *host, unsigned rail, weft_time delay)
{
    for (unsigned id = 0; id < host->settings.device_count; id++)
        if (host->settings.rails[id] == rail)
            host->ports[id].delay = partner(host)->ports[id].delay = delay;
}

/* Two hosts whose first rail takes 2 ms each way. */
static sim_host *add_pair_with_a_detour(sim_world *world)
{
    sim_host *host = add_strangers(world, SIM_GIGABIT, SIM_GIGABIT);

    set_delay(host, 0, 2 * WEFT_MS);
    sim_connect(host, partner(host));
    return host;
}

static weft_time round_trip(sim_host *host, unsigned count)
{
    return time_of(sim_start_ping_pong(host, partner(host), count, 8)) / count;
}

static void quickest_rail_is_remembered_across_pauses(sim_world *world)
{
    sim_host *host = add_pair_with_a_detour(world);

    round_trip(host, 1000);
    for (int i = 0; i < 5; i++) {
        sim_settle(world);
        assert_in_range(round_trip(host, 3), 0, 200 * WEFT_US);
    }
}

static void quickest_rail_is_found_by_a_job_that_keeps_pausing(sim_world *world)
{
    sim_host *host = add_pair_with_a_detour(world);

    for (int i = 0; i < 30; i++) {
        round_trip(host, 10);
        sim_settle(world);
    }
    assert_in_range(round_trip(host, 3), 0, 200 * WEFT_US);
}

static void first_rail_wins_back_tiny_messages_once_it_is_as_quick(sim_world *world)
{
    sim_host *host = add_pair_with_a_detour(world);
    const weft_lanes *lanes = &sim_introduce(host, partner(host))->activity->lanes;

    round_trip(host, 1000);
    assert_ptr_equal(lanes->quick, lanes->items[1].quick);
    set_delay(host, 0, 20 * WEFT_US);
    set_delay(host, 1, 25 * WEFT_US);
    round_trip(host, 3000);
    assert_ptr_equal(lanes->quick, lanes->items[0].quick);
}

static void rail_whose_delay_jumps_is_timed_anew_and_goes_quiet(sim_world *world)
{
    sim_host *host = add_pair(world, SIM_GIGABIT, SIM_GIGABIT);

    set_delay(host, 0, sim_between(&world->random, 2 * WEFT_MS, 10 * WEFT_MS));
    for (int i = 0; i < 30; i++) {
        round_trip(host, 10);
        sim_settle(world);
    }
    assert_in_range(sim_counters(world).failovers, 1, 30);
}

int test_lanes(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(two_equal_rails_carry_1_95_times_what_one_does, 2),
        SIM_SCENARIO(one_transfer_at_a_time_is_striped_too, 2),
        SIM_SCENARIO(eager_messages_use_both_rails, 1),
        SIM_SCENARIO(unequal_rails_add_up_in_either_order, 2),
        SIM_SCENARIO(slow_rail_costs_little_more_than_finding_out, 8),
        SIM_SCENARIO(slow_rail_is_tried_ever_more_rarely_by_a_job_that_pauses, 4),
        SIM_SCENARIO(rail_that_speeds_up_gets_its_share_again, 2),
        SIM_SCENARIO(rail_whose_delay_jumps_is_timed_anew_and_goes_quiet, 4),
        SIM_SCENARIO(quickest_rail_is_remembered_across_pauses, 2),
        SIM_SCENARIO(quickest_rail_is_found_by_a_job_that_keeps_pausing, 2),
        SIM_SCENARIO(first_rail_wins_back_tiny_messages_once_it_is_as_quick, 2),
    };
    return cmocka_run_group_tests_name("lanes", tests, NULL, NULL);
}
