/* run.h: carrying out a plan on one rank, with several segments under way at once.
 *
 * Each segment runs in a slot, whose number is the tag of its messages. It does no I/O itself. */
#ifndef WEFT_RUN_H
#define WEFT_RUN_H

#include "common/coll/schedule.h"

typedef struct {
    void *context;
    /* Begins a send or a receive, and returns a request. NULL means that it is over already. A
     * synchronous send must not complete before its receive has begun. */
    void *(*begin)(void *context, const weft_step *step, unsigned tag, bool synchronous);
    /* Once this is true the request is forgotten. */
    bool (*is_done)(void *context, void *request);
    void (*combine)(void *context, const weft_step *step);
} weft_run_transport;

typedef struct {
    weft_coll_schedule schedule;
    size_t next;           /* step */
    size_t received, sent; /* no step of that kind before these is under way */
    bool synchronous;
} weft_run_slot;

typedef struct {
    const weft_plan *plan;
    weft_coll_buffers buffers;
    weft_run_transport transport;
    size_t begun; /* segments */
    bool failed;  /* for lack of memory */
    weft_run_slot slots[WEFT_COLL_SLOTS];
} weft_run;

void weft_run_init(weft_run *run, const weft_plan *plan, weft_coll_buffers buffers,
                   weft_run_transport transport);

/* Does what needs no waiting, and begins one more segment. True when the run is over, or has
 * `failed`: all memory has then been freed. */
bool weft_run_advance(weft_run *run);

#endif
