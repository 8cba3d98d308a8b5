/* messages.h: the user's messages, from a request to the outbox, as far as credit goes. */
#ifndef WEFT_MESSAGES_H
#define WEFT_MESSAGES_H

#include "common/engine/directory.h"
#include "common/engine/stream/burst.h"

typedef struct {
    weft_link waiting;      /* sends not yet in the outbox */
    weft_link leaving;      /* sends in the outbox, but not yet wholly with a backend */
    uint64_t waiting_bytes; /* in `waiting` */
    weft_burst_part burst;
} weft_sends;

/* Whether so many bytes of the stream fit one packet on the quick path. */
bool weft_messages_fit_packet(const weft_activity *activity, uint64_t bytes_of_stream);

/* Counts a message, and copies it to the outbox. False when out of memory. */
bool weft_messages_append(weft_engine *engine, weft_activity *activity,
                          const weft_outgoing *message);

/* Moves waiting sends to the outbox, as far as credit goes and a batch needs. */
void weft_messages_admit(weft_engine *engine, weft_activity *activity);

/* Completes the sends that are wholly with a backend. */
void weft_messages_on_sent(weft_engine *engine, weft_activity *activity);

void weft_messages_abandon(weft_engine *engine, weft_activity *activity, weft_status status);

#endif
