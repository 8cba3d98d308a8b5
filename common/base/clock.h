/* clock.h: monotonic time, which costs no system call, and the thread's CPU time, which does. */
#ifndef WEFT_CLOCK_H
#define WEFT_CLOCK_H

#include <time.h>

#include "common/base/units.h"

static inline weft_time weft_clock_read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (weft_time)now.tv_sec * WEFT_S + (weft_time)now.tv_nsec;
}

static inline weft_time weft_clock_now(void)
{
    return weft_clock_read(CLOCK_MONOTONIC);
}

static inline weft_time weft_clock_cpu(void)
{
    return weft_clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static inline struct timespec weft_timespec_of(weft_time time)
{
    return (struct timespec){.tv_sec = (time_t)(time / WEFT_S), .tv_nsec = (long)(time % WEFT_S)};
}

#endif
