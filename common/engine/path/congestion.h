/* congestion.h: how many packets a path may have in flight, and how soon it may send them.
 *
 * This is NewReno (RFC 9002, 7) with a gentler cut and two additions. A cut is undone if its losses
 * prove false. And a queue that stands for over a millisecond shrinks the window too: a deep queue
 * never drops, and a flow that fills it starves those that keep it short, as Linux's TCP does.
 * So does a shallow one, since TCP then loses whole bursts, and so a quarter of that is the limit.
 *
 * The unit is the packet, because each takes an envelope at the receiver however short it is. The
 * engine reads `cwnd`, `ceiling`, `paced_until` and `min_rtt`, and writes only by these calls. */
#ifndef WEFT_CONGESTION_H
#define WEFT_CONGESTION_H

#include "common/base/units.h"
#include "common/memory/ranges.h"

typedef struct {
    uint32_t cwnd;
    uint32_t ssthresh;
    uint32_t ceiling;      /* what the receiver can hold */
    uint32_t earned;       /* packets acknowledged towards the next increase */
    uint64_t recovery_end; /* the losses of packets numbered below this have been paid for */
    weft_time congested_until;
    weft_time paced_until; /* no batch may begin sooner */
    weft_time used_at;     /* when the window was last needed, or checked for idleness */

    /* The latest cut. */
    weft_range lost; /* from its first loss to its last */
    uint32_t prior_cwnd;
    uint32_t prior_ssthresh;

    /* The round trip that is being watched for a queue. */
    uint64_t round_end;
    weft_time round_min_rtt;
    weft_time round_gap; /* the longest wait between two samples */
    weft_time sampled_at;
    weft_time min_rtt;
    weft_time min_rtt_at; /* when a round last bore it out */

    /* A queue that has overflowed. */
    weft_time latest_rtt;
    weft_time depth;    /* how long it held a packet then; or 0 */
    weft_time depth_at; /* the latest loss, or round in which it drained */
    uint32_t flows;     /* that may be in it, with this one */
} weft_congestion;

/* `seed` is a window that a like path has settled on, or 0. */
void weft_congestion_init(weft_congestion *congestion, uint32_t ceiling, uint32_t seed,
                          weft_time now);

/* This many flows share `ceiling`. They may share a queue too, and must then take no more of it
 * than one flow would. */
void weft_congestion_share(weft_congestion *congestion, uint32_t ceiling, unsigned flows);

/* Shrinks a window that has gone unused. To be called before it is relied on. */
void weft_congestion_validate(weft_congestion *congestion, weft_time now);

void weft_congestion_on_sent(weft_congestion *congestion, uint32_t count, weft_time now);

/* One acknowledgement covered `count` new packets, up to number `newest`, of `in_flight`. */
void weft_congestion_on_ack(weft_congestion *congestion, uint64_t newest, uint32_t count,
                            uint32_t in_flight, weft_time now);

/* The peer has all of these packets, some of which may have been declared lost. */
void weft_congestion_on_arrived(weft_congestion *congestion, weft_range numbers);

/* Packet `number` took `rtt` to be acknowledged; `next` is the first number not yet used. */
void weft_congestion_on_rtt(weft_congestion *congestion, uint64_t number, uint64_t next,
                            weft_time rtt, weft_time now);

/* Packet `number` was lost; `next` is the first number not yet used. */
void weft_congestion_on_loss(weft_congestion *congestion, uint64_t number, uint64_t next,
                             weft_time now);

/* A backend with congestion control of its own has been slow, which is all that it shows of loss.
 */
void weft_congestion_on_stall(weft_congestion *congestion, weft_time now);

/* Whether there has been loss or a stall within the last second. */
static inline bool weft_congestion_is_recent(const weft_congestion *congestion, weft_time now)
{
    return now < congestion->congested_until;
}

/* Whether the path uses enough of its window to need prompt acknowledgements, and more window. */
static inline bool weft_congestion_busy(const weft_congestion *congestion, uint32_t in_flight)
{
    return in_flight > congestion->cwnd / 2;
}

#endif
