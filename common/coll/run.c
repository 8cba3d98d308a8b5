#include "common/coll/run.h"

#include <string.h>

#include "common/base/units.h"

#define AHEAD_MAX WEFT_MIB /* beside the segments that are under way */

static unsigned slots_used(const weft_run *run)
{
    return (unsigned)weft_min(run->plan->segments, WEFT_COLL_SLOTS);
}

void weft_run_init(weft_run *run, const weft_plan *plan, weft_coll_buffers buffers,
                   weft_run_transport transport)
{
    run->plan = plan;
    run->buffers = buffers;
    run->transport = transport;
    run->begun = 0;
    run->failed = false;
    memset(run->slots, 0, slots_used(run) * sizeof *run->slots);
}

/* Whether every step of that kind that has begun is over. */
static bool catch_up(const weft_run *run, const weft_run_slot *slot, weft_step_kind kind,
                     size_t *cursor)
{
    for (; *cursor < slot->next; ++*cursor) {
        const weft_step *step = &slot->schedule.steps[*cursor];
        if (step->kind == kind && step->request &&
            !run->transport.is_done(run->transport.context, step->request))
            return false;
    }
    return true;
}

static bool take_step(weft_run *run, weft_run_slot *slot, weft_step *step)
{
    const weft_run_transport *transport = &run->transport;

    switch (step->kind) {
    case WEFT_STEP_SEND:
    case WEFT_STEP_RECEIVE:
        step->request = transport->begin(transport->context, step, (unsigned)(slot - run->slots),
                                         slot->synchronous);
        break;
    case WEFT_STEP_COPY:
        for (size_t row = 0; row < step->rows; row++)
            memcpy(step->to + row * step->to_stride, step->from + row * step->from_stride,
                   step->length);
        break;
    case WEFT_STEP_COMBINE:
        transport->combine(transport->context, step);
        break;
    case WEFT_STEP_AWAIT_RECEIVES:
    case WEFT_STEP_AWAIT_ALL:
        return catch_up(run, slot, WEFT_STEP_RECEIVE, &slot->received) &&
               (step->kind != WEFT_STEP_AWAIT_ALL ||
                catch_up(run, slot, WEFT_STEP_SEND, &slot->sent));
    }
    return true;
}

/* Returns whether the slot is free. */
static bool advance_slot(weft_run *run, weft_run_slot *slot)
{
    for (; slot->next < slot->schedule.count; slot->next++)
        if (!take_step(run, slot, &slot->schedule.steps[slot->next]))
            return false;
    return true;
}

/* A short send completes before it is received, so a pipeline's first rank could fill the memory of
 * a slower one. Now and then a segment of each twin tree therefore waits for its receivers. The
 * other patterns receive as much as they send. */
static bool must_keep_pace(const weft_plan *plan, size_t segment)
{
    if (plan->pattern != WEFT_PATTERN_CHAIN && plan->pattern != WEFT_PATTERN_TWINS)
        return false;

    size_t every = weft_max(AHEAD_MAX * plan->segments / plan->call.bytes, 2);
    return segment >= every && segment % every < 2 && plan->segments - segment > WEFT_COLL_SLOTS;
}

static void begin_segment(weft_run *run, weft_run_slot *slot)
{
    slot->next = slot->received = slot->sent = 0;
    slot->synchronous = must_keep_pace(run->plan, run->begun);
    if (!weft_coll_schedule_build(&slot->schedule, run->plan, &run->buffers, run->begun++)) {
        slot->schedule.count = 0;
        run->failed = true;
    }
}

static bool has_more(const weft_run *run)
{
    return run->begun < run->plan->segments && !run->failed;
}

bool weft_run_advance(weft_run *run)
{
    bool idle = true;

    /* Oldest first. */
    for (size_t segment = run->begun - weft_min(run->begun, WEFT_COLL_SLOTS); segment < run->begun;
         segment++)
        idle &= advance_slot(run, &run->slots[segment % WEFT_COLL_SLOTS]);
    /* One at a time, with a poll between. A BTL may gather what is sent in a row by its peer, and
     * the later peer's pipeline would then stand empty. */
    weft_run_slot *slot = &run->slots[run->begun % WEFT_COLL_SLOTS];
    if (has_more(run) && slot->next == slot->schedule.count) {
        begin_segment(run, slot);
        idle &= advance_slot(run, slot);
    }
    idle &= !has_more(run);
    for (unsigned i = 0; idle && i < slots_used(run); i++)
        weft_coll_schedule_destroy(&run->slots[i].schedule);
    return idle;
}
