/* timers.h: a heap of deadlines, so that the cost of finding the next does not grow with peers. */
#ifndef WEFT_TIMERS_H
#define WEFT_TIMERS_H

#include "common/base/units.h"
#include "common/memory/pool.h"

/* Stopped when zeroed. */
typedef struct {
    weft_time at;
    uint32_t position; /* in the heap, from 1; 0 when stopped */
} weft_timer;

/* Empty when zeroed. */
typedef struct {
    weft_timer **heap;
    uint32_t count;
    uint32_t capacity;
} weft_timers;

void weft_timers_destroy(weft_timers *timers, weft_pool *pool);

/* Makes the timer expire no later than `at`. It is never moved back: an owner that is woken early
 * looks again, which costs less than moving a timer for every packet. */
void weft_timers_hasten(weft_timers *timers, weft_pool *pool, weft_timer *timer, weft_time at);

void weft_timers_stop(weft_timers *timers, weft_timer *timer);

static inline weft_time weft_timers_next(const weft_timers *timers)
{
    return timers->count > 0 ? timers->heap[1]->at : WEFT_NEVER;
}

/* Stops and returns the earliest timer that has expired, or NULL. */
weft_timer *weft_timers_pop(weft_timers *timers, weft_time now);

#endif
