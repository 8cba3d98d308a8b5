#include "tests/sim/clock.h"

#include "tests/sim/harness.h"

typedef struct sim_event {
    weft_time at;
    uint64_t order;
    sim_action *action;
    void *subject;
} sim_event;

static bool before(const sim_event *a, const sim_event *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

void sim_clock_destroy(sim_clock *clock)
{
    free(clock->heap);
}

void sim_clock_plan(sim_clock *clock, weft_time at, sim_action *action, void *subject)
{
    sim_event event = {at, clock->planned++, action, subject};
    size_t hole = clock->count++;

    SIM_REQUIRE(at >= clock->now);
    if (hole == clock->capacity) {
        clock->capacity = 2 * clock->capacity + 64;
        clock->heap = reallocarray(clock->heap, clock->capacity, sizeof event);
        SIM_REQUIRE(clock->heap != NULL);
    }
    for (; hole > 0 && before(&event, &clock->heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        clock->heap[hole] = clock->heap[(hole - 1) / 2];
    clock->heap[hole] = event;
}

bool sim_clock_step(sim_clock *clock, weft_time limit)
{
    sim_event *heap = clock->heap;

    if (clock->count == 0 || heap[0].at > limit)
        return false;

    sim_event first = heap[0];
    sim_event last = heap[--clock->count];
    size_t hole = 0;
    for (size_t child = 1; child < clock->count; child = 2 * hole + 1) {
        child += child + 1 < clock->count && before(&heap[child + 1], &heap[child]);
        if (!before(&heap[child], &last))
            break;
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = last;
    clock->now = first.at;
    first.action(first.subject);
    return true;
}
