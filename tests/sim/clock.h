/* clock.h: virtual time, and what is to happen in it. */
#ifndef SIM_CLOCK_H
#define SIM_CLOCK_H

#include <stdbool.h>
#include <stddef.h>

#include "common/base/units.h"

typedef void sim_action(void *subject);

/* Has no events when zeroed. */
typedef struct {
    weft_time now;
    struct sim_event *heap;
    size_t count;
    size_t capacity;
    uint64_t planned;
} sim_clock;

void sim_clock_destroy(sim_clock *clock);

/* Events of one moment happen in the order in which they were planned. */
void sim_clock_plan(sim_clock *clock, weft_time at, sim_action *action, void *subject);

/* Moves to the next event and runs it. False if there is none up to `limit`. */
bool sim_clock_step(sim_clock *clock, weft_time limit);

#endif
