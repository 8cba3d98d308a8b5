/* congestion.h: how many packets a path may have in flight. Slow start, then additive increase and
 * one multiplicative decrease for each round trip with loss.
 *
 * A deep queue never drops, and a flow that fills it starves those that keep to a millisecond or
 * so, as Linux's TCP does. So a queue that stands for longer than that shrinks the window too.
 *
 * The unit is the packet because each takes an envelope at the receiver, however short it is. */
#ifndef WEFT_CONGESTION_H
#define WEFT_CONGESTION_H

#include "common/base/units.h"
#include <stdbool.h>

typedef struct {
    uint64_t recovery_end; /* the losses of packets numbered below this have been paid for */
    uint32_t window;
    uint32_t threshold;    /* slow start ends here */
    uint32_t ceiling;      /* what the receiver can hold */
    uint32_t earned;       /* packets acknowledged towards the next increase */
    uint64_t round_end;    /* the round trip that is being watched ends with this number */
    weft_time round_least; /* its shortest sample */
    weft_time round_gap;   /* its longest wait between two */
    weft_time sampled_at;
    weft_time base; /* the shortest sample of all */
} weft_congestion;

/* `seed` is a window that a like path has settled on, or 0. */
void weft_congestion_init(weft_congestion *congestion, uint32_t ceiling, uint32_t seed);

/* One acknowledgement covered `count` packets, up to number `newest`, of `in_flight`. */
void weft_congestion_on_ack(weft_congestion *congestion, uint64_t newest, uint32_t count,
                            uint32_t in_flight);

/* Packet `number` took `rtt` to be acknowledged; `next` is the first number not yet used. */
void weft_congestion_on_rtt(weft_congestion *congestion, uint64_t number, uint64_t next,
                            weft_time rtt, weft_time now);

/* Packet `number` was lost; `next` is the first number not yet used. */
void weft_congestion_on_loss(weft_congestion *congestion, uint64_t number, uint64_t next);

/* Whether the path uses enough of its window to need prompt acknowledgements, and more window. */
static inline bool weft_congestion_busy(const weft_congestion *congestion, uint32_t in_flight)
{
    return in_flight > congestion->window / 2;
}

#endif
