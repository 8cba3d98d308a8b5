/* schedule.h: what one rank does for one segment of a plan, as a list of steps.
 *
 * Steps begin in order, and only the two kinds of wait hold up the next. A segment ends when all
 * its messages have. Between two ranks, a segment's messages match in the order of their steps. No
 * schedule needs a message to be buffered. */
#ifndef WEFT_SCHEDULE_H
#define WEFT_SCHEDULE_H

#include "common/coll/plan.h"

typedef enum {
    WEFT_STEP_SEND,
    WEFT_STEP_RECEIVE,
    WEFT_STEP_COPY,
    WEFT_STEP_COMBINE, /* `to` becomes `from` op `to` */
    WEFT_STEP_AWAIT_RECEIVES,
    WEFT_STEP_AWAIT_ALL,
} weft_step_kind;

typedef struct {
    weft_step_kind kind;
    unsigned peer; /* a rank */
    uint8_t *to;
    const uint8_t *from;
    size_t length;
    size_t rows, to_stride, from_stride; /* a copy is of so many runs of that length */
    void *request;                       /* for whoever runs the step */
} weft_step;

/* One rank's side of a call. A broadcast and an allgather have only `output`, which holds the
 * rank's own data at the start. A reduction's input may be its output, and only a root needs one.
 */
typedef struct {
    unsigned rank;
    const uint8_t *input;
    uint8_t *output;
} weft_coll_buffers;

/* Empty when zeroed. */
typedef struct {
    weft_step *steps;
    size_t count, capacity;
    uint8_t *scratch;
    bool failed; /* for lack of memory */
} weft_coll_schedule;

/* Replaces the schedule's steps. False when out of memory. */
bool weft_coll_schedule_build(weft_coll_schedule *schedule, const weft_plan *plan,
                              const weft_coll_buffers *buffers, size_t segment);
void weft_coll_schedule_destroy(weft_coll_schedule *schedule);

#endif
