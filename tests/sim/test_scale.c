/* Very many peers, idle or all sending at once. */
#include <stdio.h>

#include "tests/sim/allocator.h"
#include "tests/sim/scenario.h"

#define KNOWN   100000
#define SENDERS 1000

/* Each is alone on its host, which is the worst case, and has three candidate paths. */
static void add_known_peers(sim_host *host)
{
    for (uint64_t i = 0; i < KNOWN; i++) {
        char name[WEFT_HOST_MAX];
        snprintf(name, sizeof name, "node%06u.cluster.example", (unsigned)i);
        weft_peer *peer = weft_engine_add_peer(&host->engine, SIM_HOSTS_MAX + i, i, name);
        SIM_REQUIRE(peer != NULL);
        for (unsigned device_id = SIM_ETH; device_id <= SIM_TCP; device_id++)
            weft_engine_add_path(&host->engine, peer, device_id, device_id, &(weft_address){0},
                                 WEFT_PROBE_AT_ONCE);
    }
}

static void hundred_thousand_known_peers_cost_at_most_64_mib(sim_world *world)
{
    sim_add_tcp(world);
    sim_host *host = sim_add_host(world);
    size_t before = sim_heap_in_use();

    add_known_peers(host);
    assert_int_equal(host->engine.directory.count, KNOWN);
    assert_int_equal(host->engine.pool.used_bytes, 0);
    /* A sanitizer's heap says nothing. */
    assert_in_range(sim_heap_in_use() - before, before ? KNOWN * sizeof(weft_peer) : 0,
                    64 * WEFT_MIB);
}

/* The engine cannot spend time on what it cannot find: a visit to an idle peer would crash. */
static void neither_traffic_nor_polls_visit_idle_peers(sim_world *world)
{
    sim_add_tcp(world);
    sim_add_hosts(world, 2);
    weft_directory *directory = &world->hosts[0]->engine.directory;
    sim_connect(world->hosts[0], world->hosts[1]);
    add_known_peers(world->hosts[0]);
    weft_peer **hidden = sim_allocate(KNOWN * sizeof(weft_peer *));
    memcpy(hidden, directory->peers + 1, KNOWN * sizeof(weft_peer *));
    memset(directory->peers + 1, 0, KNOWN * sizeof(weft_peer *));

    world->network.faults = (sim_faults){.loss = 0.02, .reset = 0.05};
    sim_start_mix(world->hosts[0], world->hosts[1], 50, 256 * WEFT_KIB);
    sim_finish(world);
    for (int i = 0; i < 100; i++) {
        sim_wake(world->hosts[0]);
        sim_run_for(world, 20 * WEFT_MS);
    }
    assert_true(sim_counters(world).resends > 0);
    assert_int_equal(world->hosts[0]->engine.timers.count, 0);
    memcpy(directory->peers + 1, hidden, KNOWN * sizeof(weft_peer *));
    free(hidden);
}

static void check_incast(sim_world *world, sim_kind kind, size_t size, uint64_t count)
{
    world->settings.link.switch_queue = WEFT_MIB;
    sim_add_hosts(world, 1 + SENDERS);
    sim_host *receiver = world->hosts[0];
    weft_time start = world->clock.now;

    for (unsigned i = 1; i <= SENDERS; i++)
        sim_start(
            (sim_flow){kind, world->hosts[i], receiver, count, .size = size, .outstanding = 2});
    sim_finish(world);
    assert_in_range(sim_percent_of_link(receiver, SENDERS * count * size, world->clock.now - start),
                    90, 100);
    for (unsigned i = 1; i <= SENDERS; i++)
        assert_int_equal(world->hosts[i]->notices[WEFT_NOTICE_MTU] +
                             world->hosts[i]->notices[WEFT_NOTICE_DOWN],
                         0);
    assert_in_range(receiver->peak_bytes, 1, 64 * WEFT_MIB);
    /* The budget, and the allowances of those that wait for it. */
    uint64_t budget = receiver->engine.config.transfer_budget;
    assert_in_range(receiver->peak_asked, 0, budget + budget / 2 + SENDERS * WEFT_ALLOWANCE_MIN);
    sim_settle(world);
}

static void thousand_senders_of_large_messages_fill_one_link(sim_world *world)
{
    check_incast(world, SIM_PUTS, 128 * WEFT_KIB, 1);
}

static void thousand_senders_of_eager_messages_fill_one_link(sim_world *world)
{
    check_incast(world, SIM_MESSAGES, 16 * WEFT_KIB, 8);
}

int test_scale(void)
{
    const struct CMUnitTest tests[] = {
        SIM_SCENARIO(hundred_thousand_known_peers_cost_at_most_64_mib, 1),
        SIM_SCENARIO(neither_traffic_nor_polls_visit_idle_peers, 1),
        SIM_SCENARIO(thousand_senders_of_large_messages_fill_one_link, 1),
        SIM_SCENARIO(thousand_senders_of_eager_messages_fill_one_link, 1),
    };
    return cmocka_run_group_tests_name("scale", tests, NULL, NULL);
}
