/* clock.h: the time, without a system call. */
#ifndef WEFT_CLOCK_H
#define WEFT_CLOCK_H

#include <time.h>

#include "common/base/units.h"

static inline weft_time weft_clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (weft_time)now.tv_sec * WEFT_S + (weft_time)now.tv_nsec;
}

static inline struct timespec weft_timespec_of(weft_time time)
{
    return (struct timespec){.tv_sec = (time_t)(time / WEFT_S), .tv_nsec = (long)(time % WEFT_S)};
}

#endif
