/* alltoall.c: every rank sends to all others at once, which overfills a switch's queues. */

#include "benchmarks/bench.h"

#include <stdlib.h>

static double exchange(bench_run *run)
{
    double start = bench_now();
    MPI_Alltoall(run->outgoing, run->size, MPI_BYTE, run->incoming, run->size, MPI_BYTE,
                 MPI_COMM_WORLD);
    /* Rank 0 may have all of its data long before the last rank does. */
    MPI_Barrier(MPI_COMM_WORLD);
    run->payload += (uint64_t)run->size * (uint64_t)(run->ranks - 1);
    return bench_now() - start;
}

void bench_alltoall(bench_run *run)
{
    bench_samples samples = bench_repeat(run, exchange);
    bench_print(run, "", samples.sum / (double)samples.count * 1e3, "ms");
    free(samples.values);
}
