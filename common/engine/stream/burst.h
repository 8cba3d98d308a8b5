/* burst.h: whether a message may be held for a moment, to leave packed with those that follow it.
 *
 * A burst is a run of sends with no poll between them. Its first message to each peer leaves at
 * once, and the others are held. That pays if held messages share a packet and the program then
 * polls, as in MPI_Waitall. It does not pay for a blocking sender, which polls with one message
 * held, nor for a program that goes on to compute, whose messages wait for the helper thread.
 *
 * Programs repeat themselves, so there is one rule: after a burst for which holding did not or
 * would not have paid, so many messages are not held. Their number backs off exponentially. */
#ifndef WEFT_BURST_H
#define WEFT_BURST_H

#include <stdbool.h>

#include "common/base/units.h"

/* Zeroed at first, but for the first two members. */
typedef struct {
    weft_time (*cpu_time)(void *context); /* of the calling thread; read only after a pause */
    void *context;

    uint64_t number; /* of the current burst */
    weft_time sent_at;
    uint32_t sends;
    bool held;
    bool packed;        /* two messages to one peer were held */
    uint32_t backoff;   /* messages */
    uint32_t skips;     /* what is left of the latest back-off */
    uint32_t polled;    /* bursts in a row that a poll has followed at once */
    weft_time off_core; /* the time less the CPU time, at the latest reading */
} weft_burst;

/* One peer's part in the latest burst that had a message for it. Zeroed at first. */
typedef struct {
    uint64_t number; /* the burst's, plus 1 */
    uint32_t held;
} weft_burst_part;

/* Whether a message that is sent now may be held. */
bool weft_burst_may_hold(weft_burst *burst, const weft_burst_part *part, weft_time now);

/* Notes the message that this was asked about. */
void weft_burst_on_send(weft_burst *burst, weft_burst_part *part, bool held, weft_time now);

/* The program polls, which ends the burst. */
void weft_burst_on_poll(weft_burst *burst, weft_time now);

/* How long the program is given to poll, before another thread should send what waits. */
weft_time weft_burst_flush_delay(const weft_burst *burst);

#endif
