/* plan.h: choosing how to do one collective call.
 *
 * The choice follows from the layout and from what MPI requires to be equal on all ranks. No
 * setting and no measurement enters it, so all ranks come to the same one without a word. */
#ifndef WEFT_PLAN_H
#define WEFT_PLAN_H

#include <stddef.h>

#include "common/coll/layout.h"

#define WEFT_COLL_SLOTS 16 /* segments that are under way at once */

typedef enum {
    WEFT_COLL_BCAST,
    WEFT_COLL_REDUCE,
    WEFT_COLL_ALLREDUCE, /* of no bytes, it is a barrier */
    WEFT_COLL_ALLGATHER,
    WEFT_COLL_ALLTOALL,
} weft_coll_kind;

/* Data is plain bytes, and where there is a block for each rank they are in order of position. */
typedef struct {
    weft_coll_kind kind;
    unsigned root;  /* a rank */
    size_t bytes;   /* of the message or the vector, or of one block */
    size_t element; /* of a reduction, in bytes */
    /* For an allgather of unequal blocks: where each begins, and where the last ends. */
    const size_t *offsets;
} weft_coll_call;

/* How the hosts are joined. */
typedef enum {
    WEFT_PATTERN_TREE,     /* k-nomial: few hops */
    WEFT_PATTERN_CHAIN,    /* each host passes the data on to the next */
    WEFT_PATTERN_TWINS,    /* two binary trees, whose leaves are each other's inner nodes */
    WEFT_PATTERN_RING,     /* each host has a block, and passes blocks to its neighbour */
    WEFT_PATTERN_DOUBLING, /* the same, to hosts at distances 1, 2, 4 and so on */
    WEFT_PATTERN_PAIRS,    /* one message from each host to each other */
} weft_pattern;

typedef struct {
    const weft_layout *layout;
    weft_coll_call call;
    weft_pattern pattern;
    unsigned radix;  /* of the k-nomial trees, between hosts and within them */
    size_t segments; /* parts of the call that are independent, and so can overlap */
} weft_plan;

/* False if knowing the hosts gains nothing for this call. */
bool weft_plan_make(weft_plan *plan, const weft_layout *layout, weft_coll_call call);

/* Where an allgather's block for that position begins. */
static inline size_t weft_coll_offset(const weft_coll_call *call, unsigned position)
{
    return call->offsets ? call->offsets[position] : position * call->bytes;
}

#endif
