/* hello.h: validating paths (RFC 9000, 8.2). An address is only a candidate until the right process
 * answers on it.
 *
 * A hello tells the receiver our name for the path. Any packet that bears that name, the answering
 * hello first of all, thus shows that packets pass both ways. */
#ifndef WEFT_HELLO_H
#define WEFT_HELLO_H

#include "common/engine/directory.h"

typedef struct {
    weft_time due; /* the next round of hellos; or 0 */
    weft_time sent_at;
    weft_time widened_at;
    unsigned round;
    bool wants_large; /* so paths are probed on demand */
} weft_probing;

/* Begins to probe the peer's paths, unless that is under way. */
void weft_hello_start(weft_engine *engine, weft_activity *activity, weft_time now);

/* There is use for more paths. The first `large` transfer has those for its kind probed, and now
 * and then the candidates that never answered are tried again. */
void weft_hello_widen(weft_engine *engine, weft_activity *activity, bool large, weft_time now);

/* No path is known to work, so probes every candidate, until the peer takes data again. */
void weft_hello_search(weft_engine *engine, weft_activity *activity, weft_time now);

weft_time weft_hello_deadline(const weft_activity *activity);

/* Sends the round of probes that is due, and plans the next. */
void weft_hello_probe(weft_engine *engine, weft_activity *activity, weft_time now);

/* Takes a packet that holds a hello. False if it is not for us. */
bool weft_hello_receive(weft_engine *engine, unsigned device_id, const weft_address *from,
                        const weft_frames *frames, weft_time now);

/* A packet that bears our name for the path has arrived on it. */
void weft_hello_validate(weft_engine *engine, weft_activity *activity, weft_path *path);

#endif
