/* bare.c: what the bare sockets and the ring share. */

#include "benchmarks/bare.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define PATIENCE_SECONDS 20
/* So rarely that reading the clock delays no answer. */
#define TURNS_BETWEEN_LOOKS 100000

const bench_bare *bench_bare_find(const char *name)
{
    static const bench_bare *const all[] = {&bench_bare_ring, &bench_bare_udp, &bench_bare_tcp,
                                            &bench_bare_tcp_pinned, NULL};
    const bench_bare *const *row = all;
    while (*row && strcmp((*row)->name, name) != 0)
        row++;
    return *row;
}

void bench_bare_require(bool done, const char *what)
{
    char cause[256];
    if (done)
        return;
    snprintf(cause, sizeof cause, "%s: %s", what, strerror(errno));
    bench_abort(cause);
}

void bench_bare_swap(const bench_run *run, void *bytes, size_t length)
{
    MPI_Sendrecv_replace(bytes, (int)length, MPI_BYTE, run->peer, BENCH_TAG_CONTROL, run->peer,
                         BENCH_TAG_CONTROL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void bench_bare_keep_waiting(bench_wait *wait)
{
    if (++wait->turns % TURNS_BETWEEN_LOOKS != 0)
        return;
    if (wait->turns == TURNS_BETWEEN_LOOKS)
        wait->since = bench_now();
    else if (bench_now() - wait->since > PATIENCE_SECONDS)
        bench_abort("nothing arrives: a packet was lost, or the network does not pass this kind");
}
