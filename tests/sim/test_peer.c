/* Going idle, and waking. */
#include <stdio.h>

#include "common/engine/state.h"
#include "tests/sim/allocator.h"
#include "tests/sim/scenario.h"

static void idle_peers_hold_no_buffers_and_send_no_packets(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    for (int round = 0; round < 3; round++) {
        sim_start_mix(a, b, 20, 100000);
        sim_finish(world);
        sim_run_for(world, 10 * WEFT_MS);

        uint64_t sent = world->network.tally.sent;
        assert_non_null(sim_introduce(a, b)->activity);
        sim_run_for(world, WEFT_IDLE_AFTER);
        assert_null(sim_introduce(a, b)->activity);
        sim_settle(world);
        sim_run_for(world, 1000 * WEFT_S);
        assert_int_equal(world->network.tally.sent, sent);
    }
    assert_int_equal(sim_counters(world).resends, 0);
}

static void waking_needs_no_new_hello(sim_world *world)
{
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_connect(a, b);
    sim_settle(world);

    uint64_t sent = world->network.tally.sent;
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 1, .size = 8});
    sim_finish(world);
    assert_int_equal(world->network.tally.sent, sent + 1);
    assert_in_range(flow->slowest, 0, 10 * WEFT_US);
}

static void traffic_at_the_edge_of_idleness_survives_faults(sim_world *world)
{
    world->settings.engine.credit_window = 4 * WEFT_KIB;
    world->network.faults = (sim_faults){.loss = 0.2,
                                         .duplicate = 0.2,
                                         .duplicate_delay = 2 * WEFT_S,
                                         .reorder = 0.05,
                                         .reorder_delay = WEFT_S};
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    for (int round = 0; round < 20; round++) {
        sim_start_mix(a, b, 1, 5000);
        sim_finish(world);
        sim_run_for(world, WEFT_IDLE_AFTER - WEFT_MS + sim_spread(&world->random, 0, WEFT_S));
    }
    sim_settle(world);
    assert_true(sim_counters(world).duplicates > 0);
}

static void untaken_messages_keep_their_credit_past_the_idle_time(sim_world *world)
{
    world->settings.engine.credit_window = 4 * WEFT_KIB;
    sim_host *a = sim_add_host(world);
    sim_host *b = sim_add_host(world);

    sim_compute(b, 10 * WEFT_IDLE_AFTER);
    sim_start((sim_flow){SIM_MESSAGES, a, b, 4, .size = 1020});
    sim_run_for(world, 9 * WEFT_IDLE_AFTER);
    assert_null(sim_introduce(a, b)->activity);
    sim_flow *flow = sim_start((sim_flow){SIM_MESSAGES, a, b, 4, .size = 1020});
    sim_run_for(world, WEFT_IDLE_AFTER / 2);
    assert_int_equal(flow->completed, 0);
    sim_settle(world);
}

static void idle_peer_is_small(void **state)
{
    (void)state;
    assert_in_range(sizeof(weft_peer) + 2 * sizeof(weft_path), 0, 320);
}

/* What glibc's malloc takes for a block. */
static size_t block_for(size_t size)
{
    return (size + sizeof(size_t) + 15) / 16 * 16;
}

/* The worst case: each peer is alone on its host, and the directory has just doubled. */
static void idle_peer_with_three_paths_costs_at_most_512_bytes(sim_world *world)
{
    const unsigned count = 2049;
    const char name[] = "a-name-of-thirty-one-bytes-0000";

    sim_add_tcp(world);
    sim_host *hub = sim_add_host(world);
    weft_directory *directory = &hub->engine.directory;
    for (unsigned i = 0; i < count; i++) {
        sim_host *spoke = sim_add_host(world);
        snprintf(spoke->engine.config.host, WEFT_HOST_MAX, "%.27s%04u", name, i);
        weft_engine_greet(&hub->engine, sim_introduce(hub, spoke), world->clock.now);
        sim_wake(hub);
        sim_run_for(world, 10 * WEFT_MS);
    }
    sim_settle(world);
    for (unsigned i = 0; i < count; i++)
        assert_int_equal(sim_proven_paths(directory->peers[i]), 3);

    size_t structs = block_for(sizeof(weft_peer)) + 3 * sizeof(weft_path) +
                     block_for(sizeof(weft_host) + sizeof name);
    size_t tables = (directory->capacity + weft_directory_chains(directory)) * sizeof(weft_peer *);
    assert_in_range(structs + tables / count, 0, 512);

    /* Settling has shown that the pool holds nothing of theirs, so the directory has it all. */
    size_t before = sim_heap_in_use();
    weft_directory_destroy(directory);
    size_t freed = before - sim_heap_in_use();
    if (freed > 0)
        assert_in_range(freed + hub->engine.pool.used_bytes, count * structs, count * 512);
}

int test_peer(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(idle_peers_hold_no_buffers_and_send_no_packets, 3),
        SIM_SCENARIO(waking_needs_no_new_hello, 3),
        SIM_SCENARIO(traffic_at_the_edge_of_idleness_survives_faults, 20),
        SIM_SCENARIO(untaken_messages_keep_their_credit_past_the_idle_time, 3),
        SIM_SCENARIO(idle_peer_with_three_paths_costs_at_most_512_bytes, 1),
        cmocka_unit_test(idle_peer_is_small),
    };
    return cmocka_run_group_tests_name("peer", tests, NULL, NULL);
}
