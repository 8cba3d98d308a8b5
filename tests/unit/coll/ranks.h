/* ranks.h: all the ranks of a call in one process, with messages that move in a random order. */
#ifndef COLL_RANKS_H
#define COLL_RANKS_H

#include "common/coll/run.h"
#include "tests/sim/random.h"
#include "tests/unit/support/unit.h"

typedef struct {
    const weft_plan *plan;
    sim_random random;
    double buffering; /* the chance that a send is copied at once. Others are read on arrival */
    void (*combine)(void *to, const void *from, size_t length);
    size_t most_buffered; /* bytes that waited for one rank */
} coll_ranks;

/* Runs the plan on every rank. Fails the test if the ranks are stuck, or if a message is not as
 * long as its receive, or is left over. */
void coll_ranks_run(coll_ranks *ranks, const weft_coll_buffers *buffers);

/* For free(). Host i has sizes[i % count] ranks, which are placed in blocks. */
weft_layout *coll_layout(unsigned hosts, const unsigned *sizes, unsigned count);

int test_results(void);
int test_costs(void);

#endif
