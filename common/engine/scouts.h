/* scouts.h: whether a further flow would have a queue of its own.
 *
 * While data flows, some new flows are pinged. Where the port is the limit, or a link that all
 * flows cross, their pings wait in the same queue as the data. Where each flow is capped, or
 * another link is free, they pass it. Only such flows are worth a trial. */
#ifndef WEFT_SCOUTS_H
#define WEFT_SCOUTS_H

#include "common/engine/directory.h"

typedef struct {
    uint8_t looks;
    uint8_t busy_looks; /* those whose pings had data in flight beside them */
    uint8_t idle_looks; /* since the latest at which there was some */
} weft_scouting;

/* Opens some on each lane. False if none can be had. */
bool weft_scouts_send(weft_engine *engine, weft_activity *activity, weft_time now);

weft_time weft_scouts_interval(const weft_activity *activity);

/* To be called at that interval. Returns true once the scouts have become spares, or are on trial.
 * `lanes_widened` is then the number of lanes that have some on trial. */
bool weft_scouts_look(weft_engine *engine, weft_activity *activity, unsigned *lanes_widened);

#endif
