/* credit.h: how many bytes of messages a peer may send ahead of their delivery.
 *
 * Credit is an offset in the stream, and a message may be sent if it begins below it. So any
 * message fits any window, and ranks with different settings need agree on nothing.
 *
 * A peer's first window is its share among all who are in contact. Once it uses that, it shares
 * only with those that are sending too. When it stops it gives back all but its first window: every
 * peer could otherwise come to hold a full one, and use it at the same moment.
 *
 * A program that polls seldom gets one window a poll. So a peer gets a wider one, within its
 * share, if the first poll after an absence delivers half of one. A steady stream is better off
 * without, since its copies would leave the cache. */
#ifndef WEFT_CREDIT_H
#define WEFT_CREDIT_H

#include "common/engine/directory.h"

#define WEFT_CREDIT_WIDEST 4 /* windows */

typedef struct {
    uint64_t consumed;    /* the incoming stream is delivered up to here */
    uint64_t piled;       /* of that, what one poll found after an absence... */
    weft_time piled_at;   /* ...and when that poll began */
    weft_time renewed_at; /* when the peer last needed more credit */
    weft_time granted_at; /* when we last got more */
    bool is_sender;       /* the peer is one of the engine's `senders` */
    bool blocked;         /* a message of ours waits for credit */
    bool due;             /* a new limit should go with the next packet... */
    bool urgent;          /* ...and is worth a packet of its own */
} weft_credit;

/* Raises the limit that the peer is held to, and returns it for sending. */
uint64_t weft_credit_grant(const weft_engine *engine, weft_activity *activity);

/* The peer's messages have been delivered up to `end`. */
void weft_credit_on_consumed(weft_engine *engine, weft_activity *activity, uint64_t end);

/* The peer has raised our limit, or has lowered its own. */
void weft_credit_on_grant(weft_engine *engine, weft_activity *activity, uint64_t limit);
void weft_credit_on_return(weft_engine *engine, weft_activity *activity, uint64_t limit);

/* Notices that either end has stopped sending. */
void weft_credit_on_timer(weft_engine *engine, weft_activity *activity, weft_time now);
void weft_credit_abandon(weft_engine *engine, weft_activity *activity);

#endif
