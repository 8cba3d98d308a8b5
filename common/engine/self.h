/* self.h: requests to the process itself, which need no packet. One-sided MPI reaches even its own
 * window through the BTL. */
#ifndef WEFT_SELF_H
#define WEFT_SELF_H

#include "common/engine/engine.h"

void weft_self_send(weft_engine *engine, weft_peer *self, const weft_outgoing *outgoing);

/* Carries out and completes a get, a put or an atomic operation, as `access` says. */
void weft_self_transfer(weft_engine *engine, weft_request *request, unsigned access);

#endif
