/* burst.h: when a message may wait a moment, to leave packed with the ones that follow it.
 *
 * The first message to a peer never waits. One that follows at once, with no poll in between, does:
 * its sender is in a loop of non-blocking sends. A blocking sender looks the same until it polls
 * with just one message held, and is then left alone for a while. */
#ifndef WEFT_BURST_H
#define WEFT_BURST_H

#include <stdbool.h>

#include "common/base/units.h"

/* What all peers share. */
typedef struct {
    uint64_t round; /* counts polls, from 1 */
    weft_time last_send;
} weft_burst_clock;

/* One peer's state. Zeroed at first. */
typedef struct {
    uint64_t round; /* in which the latest message was sent */
    uint32_t held;  /* messages in that round */
    uint16_t skips; /* messages that will not be held, whatever they look like */
    uint16_t penalty;
} weft_burst;

/* Whether a message that is sent now belongs to a burst. */
bool weft_burst_continues(weft_burst *burst, const weft_burst_clock *clock, weft_time now);

/* The latest message has made its system call, which on a slow machine outlasts any gap. */
static inline void weft_burst_on_return(weft_burst_clock *clock, weft_time now)
{
    clock->last_send = now;
}

/* Notes each message, once it is known whether it is held. */
void weft_burst_note(weft_burst *burst, weft_burst_clock *clock, bool held, weft_time now);

#endif
