/* workload.h: flows of messages, gets and puts, which check themselves as they run.
 *
 * Every byte is checked, as are the order of messages and that all happens exactly once. A buffer
 * is overwritten the moment that it is its owner's again, and then watched for late writes. */
#ifndef SIM_WORKLOAD_H
#define SIM_WORKLOAD_H

#include "tests/sim/world.h"

typedef enum {
    SIM_MESSAGES,
    SIM_GETS,
    SIM_PUTS,
    SIM_OFFERS, /* a message offers a region, and its receiver gets that, as ob1 does */
} sim_kind;

/* What is wrong with a get or a put. */
typedef enum {
    SIM_SOUND,
    SIM_DEAD_KEY, /* its slot has been used again */
    SIM_WILD_KEY,
    SIM_PAST_THE_END, /* by one byte */
    SIM_WRAPPING_OFFSET,
    SIM_NO_ACCESS,
    SIM_WITHDRAWN, /* the region is removed up to `withdraw_within` after the start */
} sim_flaw;

typedef struct sim_flow {
    /* The scenario sets these. Any after `count` may be left out. */
    sim_kind kind;
    sim_host *from; /* begins the operations */
    sim_host *to;
    uint64_t count;
    size_t size;
    size_t max_size;      /* sizes are spread from `size` up to this */
    unsigned outstanding; /* requests at once: 1 is a blocking caller. 16 if left out */
    double hold;          /* the chance that a message may be held */
    double try_first;     /* the chance that it is first offered without a request */
    weft_time gap;        /* the pause after each `burst` operations */
    unsigned burst;
    const struct sim_flow *answers; /* begins one for each of that flow's that is done... */
    unsigned lead;                  /* ...and this many more */
    sim_flaw flaw;
    weft_time withdraw_within;
    weft_time match_within; /* an offer's receiver acts up to this long after it has the message */
    double decline;         /* the chance that it never gets the region */
    double truncate;        /* the chance that it gets only the beginning */
    bool unannounced;       /* `to` is not told about `from` */

    /* The workload keeps these. */
    struct sim_flow *next;
    weft_peer *peer;
    weft_time resume_at;
    uint64_t begun;
    uint64_t completed; /* requests, whatever their status */
    uint64_t done;      /* messages delivered, or transfers that succeeded */
    uint64_t refused;
    uint64_t declined;
    uint64_t failed; /* otherwise */
    weft_status failure;
    uint64_t tried; /* messages sent without a request */
    uint64_t held;
    uint64_t bytes; /* of those done */
    weft_time started_at;
    weft_time done_at; /* of the latest */
    weft_time slowest; /* from begun to done */
} sim_flow;

/* Starts a copy of the flow, which lasts as long as the world. */
sim_flow *sim_start(sim_flow flow);

/* Starts a flow of each kind, each way, of `count` operations of all sizes up to `max_size`. */
void sim_start_mix(sim_host *one, sim_host *other, uint64_t count, size_t max_size);

/* Starts `count` round trips of messages. Returns the flow of the pings. */
sim_flow *sim_start_ping_pong(sim_host *from, sim_host *to, uint64_t count, size_t size);

#endif
