/* failover.h: acting on what liveness.h says of a peer's paths.
 *
 * All that a dead path held is framed again on others, and it gets nothing but pings until one is
 * answered on the path itself. The last usable path is never taken down. */
#ifndef WEFT_FAILOVER_H
#define WEFT_FAILOVER_H

#include "common/engine/directory.h"

/* Pings or judges the path, if weft_paths_probe_deadline has passed. */
void weft_failover_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now);

/* A path that is down has itself brought the acknowledgement of its packet `number`. */
void weft_failover_on_echo(weft_engine *engine, weft_activity *activity, weft_path *path,
                           uint64_t number, weft_time now);

/* The peer's kernel has acknowledged nothing of the path's connection for this long. If datagrams
 * pass meanwhile, they take over, until a trial finds the connection as quick again. */
void weft_failover_on_stall(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time stalled_for, weft_time now);

/* Pings every validated path that is idle, those that are held down or need a connection too. */
void weft_failover_ping_all(weft_engine *engine, weft_activity *activity);

#endif
