/* transmit.h: what to send to a peer next. */
#ifndef WEFT_TRANSMIT_H
#define WEFT_TRANSMIT_H

#include "common/engine/directory.h"

/* Sends what the peer's windows allow. After a fair share it leaves the activity ready instead. */
void weft_transmit(weft_engine *engine, weft_activity *activity, weft_time now);

/* The short way for a message that is alone in the backlog, when the quick path's window has room.
 * False, having done nothing, if it takes more than one packet or there is more to be done. */
bool weft_transmit_tiny(weft_engine *engine, weft_activity *activity, weft_time now);

#endif
