/* quickest.h: finding the path for what fits one packet, by pinging those that it does not take. */
#ifndef WEFT_QUICKEST_H
#define WEFT_QUICKEST_H

#include "common/engine/directory.h"

/* When paths were last compared, and the quickest one's next packet number then. */
typedef struct {
    weft_time at;
    uint64_t number;
} weft_survey;

typedef struct {
    weft_survey of_lanes;
    weft_survey of_backends;
} weft_surveys;

static inline void weft_quickest_on_rtt(weft_timing *timing, weft_time sample)
{
    if (timing->least_rtt == 0 || sample < timing->least_rtt)
        timing->least_rtt = sample;
}

/* Now and then, compares the other lanes and backends, moves tiny messages to one that is quicker,
 * and pings them for the next time. */
void weft_quickest_on_timer(weft_engine *engine, weft_activity *activity, weft_time now);

#endif
