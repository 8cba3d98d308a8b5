#include "tests/sim/workload.h"

#include "tests/sim/harness.h"
#include "tests/sim/operation.h"

/* A host's program. */
typedef struct {
    sim_host *host;
    sim_flow *flows;
    sim_operations operations;
} workload;

static bool may_begin(const sim_flow *flow)
{
    return flow->begun < flow->count && flow->begun - flow->completed < flow->outstanding &&
           (!flow->answers || flow->begun < flow->answers->done + flow->lead);
}

/* The flows take turns, so that their messages interleave. */
static weft_time step(void *context)
{
    workload *work = context;
    weft_time now = work->host->world->clock.now;
    weft_time next = WEFT_NEVER;

    for (bool began = true; began;) {
        began = false;
        for (sim_flow *flow = work->flows; flow; flow = flow->next) {
            if (!may_begin(flow))
                continue;
            if (now < flow->resume_at) {
                next = weft_min(next, flow->resume_at);
                continue;
            }
            sim_operation_begin(&work->operations, flow);
            if (flow->begun % flow->burst == 0)
                flow->resume_at = now + flow->gap;
            began = true;
        }
    }
    return next;
}

static void deliver(void *context, const weft_message *message)
{
    const sim_host *host = ((workload *)context)->host;

    SIM_REQUIRE(message->peer->name < host->world->host_count);

    workload *sender = host->world->hosts[message->peer->name]->program.context;
    SIM_REQUIRE(sender != NULL);
    sim_operation_deliver(&sender->operations, host, message);
}

static void destroy(void *context)
{
    workload *work = context;

    sim_operations_destroy(&work->operations);
    for (sim_flow *flow = work->flows, *next; flow; flow = next) {
        next = flow->next;
        free(flow);
    }
    free(work);
}

static workload *workload_of(sim_host *host)
{
    if (!host->program.context) {
        workload *work = sim_allocate(sizeof *work);
        work->host = host;
        sim_operations_init(&work->operations);
        host->program = (sim_program){deliver, step, destroy, work};
    }
    return host->program.context;
}

sim_flow *sim_start(sim_flow flow)
{
    sim_world *world = flow.from->world;
    workload *work = workload_of(flow.from);

    workload_of(flow.to);
    flow.peer = sim_introduce(flow.from, flow.to);
    if (!flow.unannounced)
        sim_introduce(flow.to, flow.from);
    flow.outstanding = flow.outstanding ? flow.outstanding : 16;
    flow.burst = flow.burst ? flow.burst : 1;
    flow.started_at = world->clock.now;
    flow.next = work->flows;
    work->flows = sim_allocate(sizeof flow);
    *work->flows = flow;
    world->unfinished += flow.count;
    sim_wake(flow.from);
    return work->flows;
}

void sim_start_mix(sim_host *one, sim_host *other, uint64_t count, size_t max_size)
{
    for (sim_kind kind = SIM_MESSAGES; kind <= SIM_PUTS; kind++) {
        sim_flow flow = {
            kind, one, other, count, .max_size = max_size, .hold = 0.5, .try_first = 0.5};
        sim_start(flow);
        flow.from = other;
        flow.to = one;
        sim_start(flow);
    }
}

sim_flow *sim_start_ping_pong(sim_host *from, sim_host *to, uint64_t count, size_t size)
{
    sim_flow *pings = sim_start(
        (sim_flow){SIM_MESSAGES, from, to, count, size, .hold = 1, .try_first = 0.5, .lead = 1});

    pings->answers = sim_start((sim_flow){SIM_MESSAGES, to, from, count, size, .hold = 1,
                                          .try_first = 0.5, .answers = pings});
    return pings;
}
