/* deadlines.h: everything that happens to a peer because time has passed. */
#ifndef WEFT_DEADLINES_H
#define WEFT_DEADLINES_H

#include "common/engine/directory.h"

/* Acts on every deadline of the activity that has passed, and schedules the next. May drop it. */
void weft_deadlines_run(weft_engine *engine, weft_activity *activity, weft_time now);

#endif
