/* invariants.h: what is true of an active peer whenever the engine has had its turn at sending. The
 * simulator and the fuzzers always check it, and so do jobs on a build with -DWEFT_INVARIANTS. */
#ifndef WEFT_INVARIANTS_H
#define WEFT_INVARIANTS_H

#include "common/engine/directory.h"

/* Aborts, naming the one that does not hold. */
void weft_invariants_check(const weft_engine *engine, const weft_activity *activity);

#endif
