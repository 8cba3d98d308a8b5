/* connections.h: acting on the events of lossless backends. path/liveness.h says when a connection
 * is stuck, and path/pmtu.h what its MTU is. */
#ifndef WEFT_CONNECTIONS_H
#define WEFT_CONNECTIONS_H

#include "common/engine/directory.h"

/* Has a path with traffic search for its MTU, if its backend can probe. Returns whether a search is
 * under way. */
bool weft_connections_probe(weft_engine *engine, weft_path *path);

/* A lossless path's acknowledgement is overdue, and it has been pinged. */
void weft_connections_on_silence(weft_engine *engine, weft_path *path, weft_time now);

/* For a path with traffic whose MTU has been lowered: tries a higher one now and then. */
void weft_connections_on_timer(weft_engine *engine, weft_path *path, weft_time now);

/* Takes a backend's event. The peer may be idle. */
void weft_connections_on_event(weft_engine *engine, weft_peer *peer, weft_path *path,
                               const weft_event *event, weft_time now);

#endif
