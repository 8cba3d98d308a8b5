/* bare.h: a socket or packet ring between the two ranks, with no protocol above it. It shows what
 * the kernel alone costs. MPI only starts the ranks and tells each where the other is.
 *
 * Both ends spin, as ranks do. Nothing is sent again, so a lost packet ends the job. */

#ifndef WEFT_BENCH_BARE_H
#define WEFT_BENCH_BARE_H

#include "benchmarks/bench.h"

#include <sys/types.h>

typedef struct bench_bare {
    const char *name;
    /* Both ranks call it, once. The process's end closes what it opens. */
    void (*open)(const bench_run *run, const char *interface);
    /* One message. */
    void (*send)(bench_run *run);
    void (*receive)(bench_run *run);
    /* BENCH_WINDOW messages, and an answer. NULL if it has no streams. */
    void (*send_window)(bench_run *run);
    void (*receive_window)(bench_run *run);
} bench_bare;

extern const bench_bare bench_bare_ring, bench_bare_udp, bench_bare_tcp, bench_bare_tcp_pinned;

/* NULL if there is none of that name. */
const bench_bare *bench_bare_find(const char *name);

/* Unless `done`, ends the job with `what` and errno. */
void bench_bare_require(bool done, const char *what);

/* Gives the peer these bytes, and gets its own in their place. */
void bench_bare_swap(const bench_run *run, void *bytes, size_t length);

/* For each turn of a loop that waits. Ends the job if that goes on for too long. */
typedef struct {
    unsigned turns;
    double since;
} bench_wait;
void bench_bare_keep_waiting(bench_wait *wait);

#endif
