/* A lossless device alone: what it is spared, its resets, and its long packets. */
#include "tests/sim/filters.h"
#include "tests/sim/scenario.h"
#include "tests/sim/stream.h"

typedef struct {
    sim_host *a;
    sim_host *b;
} pair;

static pair connect_by_tcp(sim_world *world)
{
    sim_use_only_tcp(world);
    sim_add_hosts(world, 2);
    sim_connect(world->hosts[0], world->hosts[1]);
    return (pair){world->hosts[0], world->hosts[1]};
}

static void reset(pair hosts)
{
    sim_stream_reset(&hosts.a->ports[0], &hosts.b->ports[0]);
}

static void whole_workload_runs_under_back_pressure_with_no_resend(sim_world *world)
{
    world->settings.link.send_queue = sim_spread(&world->random, WEFT_KIB, 256 * WEFT_KIB);
    pair hosts = connect_by_tcp(world);
    const sim_tally *tally = &world->network.tally;

    sim_start_mix(hosts.a, hosts.b, 60, WEFT_MIB);
    sim_run_for(world, WEFT_MS);
    sim_pause(hosts.b, WEFT_S);
    sim_settle(world);
    assert_true(tally->refused > 0);
    assert_in_range(tally->pinned, 1, tally->long_packets - 1);

    weft_counters counters = sim_counters(world);
    assert_int_equal(counters.resends + counters.duplicates + counters.rejected, 0);
}

static void first_flight_waits_for_no_acknowledgement(sim_world *world)
{
    pair hosts = connect_by_tcp(world);

    sim_pause(hosts.b, WEFT_S);
    sim_flow *flow =
        sim_start((sim_flow){SIM_MESSAGES, hosts.a, hosts.b, 2000, 100, .outstanding = 1});
    sim_run_for(world, 5 * WEFT_MS);
    assert_int_equal(flow->completed, 2000);
    assert_int_equal(sim_path(hosts.a, hosts.b, 0)->traffic->flight.count, 2000);
    sim_settle(world);
}

static void bulk_data_fills_the_link_in_long_packets(sim_world *world)
{
    pair hosts = connect_by_tcp(world);
    uint64_t sent = world->network.tally.sent;
    sim_flow *flow = sim_start((sim_flow){SIM_GETS, hosts.a, hosts.b, 4, .size = 4 * WEFT_MIB});

    sim_settle(world);
    assert_in_range(sim_goodput(flow), 95, 100);
    assert_int_equal(world->network.tally.long_packets, 32);
    assert_in_range(world->network.tally.sent - sent, 32, 64);
}

static void lone_acknowledgements_are_few(sim_world *world)
{
    pair hosts = connect_by_tcp(world);
    uint64_t before = sim_counters(world).lone_acks;

    sim_start_ping_pong(hosts.a, hosts.b, 1000, 8);
    sim_settle(world);
    /* Each end reports the last few packets when the exchange is over. */
    assert_in_range(sim_counters(world).lone_acks - before, 0, 2);

    /* With nothing to ride on, there is one for each lazy delay. */
    sim_start((sim_flow){SIM_MESSAGES, hosts.a, hosts.b, 1000, 8, .gap = 100 * WEFT_US});
    sim_settle(world);
    assert_in_range(sim_counters(world).lone_acks - before, 1,
                    100 * WEFT_MS / WEFT_LAZY_ACK_DELAY + 3);
    assert_int_equal(sim_counters(world).pings, 0);
}

/* Each operation is alone in its flow and takes about a millisecond, so its time is the stall. */
static void check_resets_stall_briefly(sim_world *world)
{
    pair hosts = connect_by_tcp(world);
    sim_flow *flows[4];

    flows[0] = sim_start_ping_pong(hosts.a, hosts.b, 300, 8);
    for (sim_kind kind = SIM_MESSAGES; kind <= SIM_PUTS; kind++)
        flows[1 + kind] =
            sim_start((sim_flow){kind, hosts.b, hosts.a, 60, 20000, 300000, .outstanding = 1});
    for (int i = 0; i < 30 && world->unfinished > 0; i++) {
        uint64_t unfinished = world->unfinished;
        sim_run_for(world, sim_between(&world->random, 0, 500 * WEFT_US));
        reset(hosts);
        for (int ms = 0; ms < 200 && world->unfinished + 10 > unfinished; ms++)
            sim_run_for(world, WEFT_MS);
    }
    sim_settle(world);
    assert_true(world->network.tally.lost > 0 && sim_counters(world).resends > 0);
    for (size_t i = 0; i < WEFT_COUNT_OF(flows); i++)
        assert_in_range(flows[i]->slowest, 0, 200 * WEFT_MS);
}

static void resets_lose_nothing_and_stall_under_200_ms(sim_world *world)
{
    check_resets_stall_briefly(world);
}

static void resets_that_nobody_reports_stall_under_200_ms(sim_world *world)
{
    world->network.faults.silent_resets = true;
    check_resets_stall_briefly(world);
}

/* Returns how long a message takes that is lost, with nothing after it to show that. */
static weft_time lose_last_message(pair hosts)
{
    sim_world *world = hosts.a->world;
    sim_rule rule = {sim_is_message, .drop = 1};
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, hosts.a, hosts.b, 1, .size = 8});

    sim_apply(world, &rule);
    sim_run_for(world, 10 * WEFT_US);
    assert_int_equal(rule.seen, 1);
    reset(hosts);
    sim_finish(world);
    sim_run_for(world, 10 * WEFT_MS);
    world->network.faults.filter = NULL;
    return flow->slowest;
}

static void reported_reset_is_mended_without_waiting_for_a_timer(sim_world *world)
{
    pair hosts = connect_by_tcp(world);

    for (int i = 0; i < 3; i++)
        assert_in_range(lose_last_message(hosts), 0, 200 * WEFT_US);
    world->network.faults.silent_resets = true;
    assert_in_range(lose_last_message(hosts), WEFT_LAZY_PING, 2 * WEFT_LAZY_PING);
}

/* Answers that came late, from a peer that was stopped, stretch the estimate of the round trip. */
static void reset_after_a_slow_spell_stalls_under_200_ms(sim_world *world)
{
    pair hosts = connect_by_tcp(world);

    world->network.faults.silent_resets = sim_chance(&world->random, 0.5);
    for (int i = 0; i < 10; i++) {
        sim_pause(hosts.b, 400 * WEFT_MS);
        sim_start((sim_flow){SIM_MESSAGES, hosts.a, hosts.b, 1, .size = 8});
        sim_finish(world);
        sim_run_for(world, 10 * WEFT_MS);
    }
    assert_in_range(lose_last_message(hosts), 0, 200 * WEFT_MS);
}

static void connection_that_always_breaks_is_not_reopened_in_a_loop(sim_world *world)
{
    pair hosts = connect_by_tcp(world);

    world->network.faults = (sim_faults){.outage = true, .reset = 1};
    sim_start((sim_flow){SIM_MESSAGES, hosts.a, hosts.b, 1, .size = 8});
    sim_run_for(world, WEFT_S);
    assert_in_range(world->network.tally.resets, 3, 20);
    world->network.faults = (sim_faults){0};
    sim_settle(world);
}

static void resets_from_the_first_hello_on_lose_nothing(sim_world *world)
{
    sim_use_only_tcp(world);
    sim_add_hosts(world, 2);
    world->network.faults.reset = 1;
    sim_start_mix(world->hosts[0], world->hosts[1], 30, WEFT_MIB);
    sim_run_for(world, WEFT_MS);
    assert_true(world->network.tally.resets > 0);
    world->network.faults.reset = 0.1;
    sim_settle(world);
    assert_true(world->network.tally.halved > 0);
}

static void reset_leaves_the_window_as_it_was(sim_world *world)
{
    pair hosts = connect_by_tcp(world);
    const weft_congestion *congestion = &sim_path(hosts.a, hosts.b, 0)->traffic->congestion;

    lose_last_message(hosts);
    assert_int_equal(hosts.a->engine.counters.resends, 1);
    assert_int_equal(congestion->cwnd, congestion->ceiling);
}

/* The rest of a broken connection is read long after its data was sent again. By then the workload
 * has overwritten the buffers at both ends, and it fails if the receiver's changes. */
static void outrun_broken_connections(sim_world *world, sim_kind kind)
{
    pair hosts = connect_by_tcp(world);

    world->network.faults.straggle = 50 * WEFT_MS;
    for (int i = 0; i < 20; i++) {
        sim_start((sim_flow){kind, hosts.a, hosts.b, 1, .size = 300000});
        sim_run_for(world, sim_between(&world->random, 100 * WEFT_US, 200 * WEFT_US));
        reset(hosts);
        sim_settle(world);
    }
}

static void half_stored_packet_writes_nothing_after_its_get_completed(sim_world *world)
{
    outrun_broken_connections(world, SIM_GETS);
    assert_true(world->network.tally.orphaned > 0);
}

static void pinned_buffer_overwritten_at_completion_never_reaches_the_receiver(sim_world *world)
{
    outrun_broken_connections(world, sim_chance(&world->random, 0.5) ? SIM_GETS : SIM_PUTS);
    assert_true(world->network.tally.stale_pieces > 0);
}

static void half_stored_packet_writes_nothing_after_its_region_was_removed(sim_world *world)
{
    pair hosts = connect_by_tcp(world);
    sim_flow *flow = sim_start((sim_flow){SIM_PUTS, hosts.a, hosts.b, 30, 300000, .outstanding = 1,
                                          .flaw = SIM_WITHDRAWN, .withdraw_within = 500 * WEFT_US});

    sim_settle(world);
    assert_true(world->network.tally.orphaned > 0);
    assert_in_range(flow->refused, 1, 29);
    assert_int_equal(flow->refused + flow->done, 30);
}

static uint8_t *locate(sim_host *host, const weft_header *header, uint32_t chunk, uint64_t offset,
                       size_t length)
{
    uint8_t head[WEFT_WIRE_HEADER + WEFT_WIRE_CONTENT_MAX];

    weft_wire_put_content(weft_wire_put_header(head, header), WEFT_CONTENT_DATA, chunk, offset);
    return weft_engine_locate(&host->engine, 0, (weft_slice){head, sizeof head}, length);
}

static void long_packet_is_located_only_within_a_chunk_that_was_asked_for(sim_world *world)
{
    const size_t size = 100000;
    pair hosts = connect_by_tcp(world);
    weft_header right = {.token = hosts.a->engine.tokens[0],
                         .route = sim_path(hosts.b, hosts.a, 0)->route};

    sim_pause(hosts.b, WEFT_MS);
    sim_start((sim_flow){SIM_GETS, hosts.a, hosts.b, 1, .size = size});
    sim_run_for(world, 100 * WEFT_US);

    uint8_t *start = locate(hosts.a, &right, 0, 0, size);
    SIM_REQUIRE(start != NULL);
    assert_ptr_equal(locate(hosts.a, &right, 0, size - 1, 1), start + size - 1);
    assert_null(locate(hosts.a, &right, 0, 1, size));
    assert_null(locate(hosts.a, &right, 0, UINT32_MAX, 2));
    assert_null(locate(hosts.a, &right, 1, 0, 1));
    for (unsigned bit = 0; bit < 64; bit++) {
        weft_header wrong = right;
        wrong.token ^= UINT64_C(1) << bit;
        assert_null(locate(hosts.a, &wrong, 0, 0, 1));
        wrong = right;
        wrong.route ^= UINT32_C(1) << bit % 32;
        assert_null(locate(hosts.a, &wrong, 0, 0, 1));
    }
    sim_finish(world);
    assert_null(locate(hosts.a, &right, 0, 0, 1));
    sim_settle(world);
    assert_null(locate(hosts.a, &right, 0, 0, 1));
}

int test_lossless(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(whole_workload_runs_under_back_pressure_with_no_resend, 5),
        SIM_SCENARIO(first_flight_waits_for_no_acknowledgement, 1),
        SIM_SCENARIO(bulk_data_fills_the_link_in_long_packets, 2),
        SIM_SCENARIO(lone_acknowledgements_are_few, 2),
        SIM_SCENARIO(resets_lose_nothing_and_stall_under_200_ms, 10),
        SIM_SCENARIO(resets_that_nobody_reports_stall_under_200_ms, 10),
        SIM_SCENARIO(reported_reset_is_mended_without_waiting_for_a_timer, 3),
        SIM_SCENARIO(reset_after_a_slow_spell_stalls_under_200_ms, 6),
        SIM_SCENARIO(connection_that_always_breaks_is_not_reopened_in_a_loop, 2),
        SIM_SCENARIO(resets_from_the_first_hello_on_lose_nothing, 10),
        SIM_SCENARIO(reset_leaves_the_window_as_it_was, 1),
        SIM_SCENARIO(half_stored_packet_writes_nothing_after_its_get_completed, 3),
        SIM_SCENARIO(pinned_buffer_overwritten_at_completion_never_reaches_the_receiver, 6),
        SIM_SCENARIO(half_stored_packet_writes_nothing_after_its_region_was_removed, 3),
        SIM_SCENARIO(long_packet_is_located_only_within_a_chunk_that_was_asked_for, 1),
    };
    return cmocka_run_group_tests_name("lossless", tests, NULL, NULL);
}
