/* retransmit.h: taking back what a packet carried. No packet is sent twice: its content is queued,
 * and framed anew on whichever path suits it then (RFC 9000, 13.3). */
#ifndef WEFT_RETRANSMIT_H
#define WEFT_RETRANSMIT_H

#include "common/engine/directory.h"

/* Queues again what a packet carried. */
void weft_retransmit_requeue(weft_engine *engine, weft_activity *activity, weft_traffic *traffic,
                             const weft_sent *sent);

/* Takes the oldest packet in flight for lost. */
void weft_retransmit_oldest(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now);

/* Takes all of the flight for lost, and awaits no more answers on the path. */
void weft_retransmit_all(weft_engine *engine, weft_activity *activity, weft_path *path,
                         weft_time now);

/* A probe of the MTU is never sent again: the search hears of its fate. */
void weft_retransmit_on_probe(weft_engine *engine, weft_activity *activity, weft_path *path,
                              uint16_t size, bool passed, weft_time now);

/* Whether the peer has yet to acknowledge a message, a record or data. */
bool weft_retransmit_has_content(const weft_activity *activity);

/* Whether it has acknowledged all of those, and every other packet too. */
bool weft_retransmit_is_idle(const weft_activity *activity);

#endif
