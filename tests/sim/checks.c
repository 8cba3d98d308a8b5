#include "tests/sim/checks.h"

#include <inttypes.h>

#include "tests/sim/harness.h"

/* Less than the default peer timeout, and far more than any workload goes without progress. */
#define HANG_AFTER (120 * WEFT_S)

#define QUIET_WITHIN (60 * WEFT_S)

static void check_no_failure(const sim_world *world)
{
    for (unsigned i = 0; i < world->host_count; i++)
        if (world->hosts[i]->failures > 0)
            SIM_FAIL("host %u gave up, with status %d", i, world->hosts[i]->failure);
}

void sim_finish(sim_world *world)
{
    while (world->unfinished > 0) {
        uint64_t unfinished = world->unfinished;
        weft_time limit = world->clock.now + HANG_AFTER;
        while (world->unfinished == unfinished) {
            if (sim_clock_step(&world->clock, limit))
                continue;
            check_no_failure(world);
            SIM_FAIL("%" PRIu64 " operations hang", unfinished);
        }
    }
    check_no_failure(world);
}

static void check_idle(const sim_host *host)
{
    const weft_engine *engine = &host->engine;

    for (uint32_t i = 0; i < engine->directory.count; i++)
        if (engine->directory.peers[i]->activity)
            SIM_FAIL("host %u keeps a peer active", host->index);
    assert_int_equal(engine->budget.asked, 0);
    assert_int_equal(engine->budget.stashed, 0);
    assert_int_equal(engine->senders, 0);
    assert_int_equal(weft_engine_deadline(engine), WEFT_NEVER);
    /* The heap of timers is all that stays. */
    assert_int_equal(engine->pool.used_bytes, engine->timers.capacity * sizeof(weft_timer *));
}

void sim_settle(sim_world *world)
{
    sim_finish(world);

    weft_time limit = world->clock.now + QUIET_WITHIN;
    while (sim_clock_step(&world->clock, limit))
        continue;
    if (world->clock.count > 0)
        SIM_FAIL("the hosts never go quiet");
    check_no_failure(world);
    for (unsigned i = 0; i < world->host_count; i++)
        if (world->hosts[i]->paused_until != WEFT_NEVER)
            check_idle(world->hosts[i]);
}

void sim_connect(sim_host *one, sim_host *other)
{
    sim_start_ping_pong(one, other, 2, 8);
    sim_finish(one->world);
    sim_run_for(one->world, 10 * WEFT_MS);
}

unsigned sim_proven_paths(const weft_peer *peer)
{
    unsigned count = 0;

    WEFT_EACH_PATH (path, peer)
        count += path->state != WEFT_PATH_PROBING;
    return count;
}

const weft_path *sim_path(sim_host *host, const sim_host *other, unsigned device_id)
{
    WEFT_EACH_PATH (path, sim_introduce(host, other))
        if (path->device_id == device_id)
            return path;
    SIM_FAIL("host %u has no path on device %u", host->index, device_id);
}

weft_counters sim_counters(const sim_world *world)
{
    weft_counters sum = {0};

    for (unsigned i = 0; i < world->host_count; i++)
        for (const weft_counter *row = weft_counter_table; row->name; row++)
            *(uint64_t *)((char *)&sum + row->offset) +=
                weft_counter_value(&world->hosts[i]->engine.counters, row);
    return sum;
}

uint64_t sim_percent_of_link(const sim_host *host, uint64_t bytes, weft_time span)
{
    double seconds = (double)span / (double)WEFT_S;
    return (uint64_t)(100 * 8 * (double)bytes / seconds / (double)host->settings.link.rate);
}

uint64_t sim_goodput(const sim_flow *flow)
{
    return sim_percent_of_link(flow->kind == SIM_GETS ? flow->from : flow->to, flow->bytes,
                               flow->done_at - flow->started_at);
}
