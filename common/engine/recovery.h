/* recovery.h: what an acknowledgement does. It feeds the path's round trip, loss detection,
 * congestion control, MTU search and liveness, and frees or requeues what the packets carried. */
#ifndef WEFT_RECOVERY_H
#define WEFT_RECOVERY_H

#include "common/engine/directory.h"

/* `via` is the path that brought it. */
void weft_recovery_on_ack(weft_engine *engine, weft_activity *activity, const weft_path *via,
                          const weft_ack *ack, weft_time now);

/* Acts on a path's deadlines for lost packets and for probes of its MTU. */
void weft_recovery_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now);
weft_time weft_recovery_deadline(const weft_path *path);

#endif
