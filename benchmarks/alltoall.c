/* alltoall.c: every rank sends at once, to all others or to one, which overfills a switch's queues.
 */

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

/* Rank 1 receives, so that rank 0 has a payload to count. */
static double converge(bench_run *run)
{
    double start = bench_now();
    MPI_Request *requests = calloc((size_t)run->ranks, sizeof(MPI_Request));

    if (!requests)
        bench_abort("out of memory");
    for (int rank = 0; rank < run->ranks; rank++) {
        requests[rank] = MPI_REQUEST_NULL;
        if (run->rank == 1 && rank != 1)
            MPI_Irecv(run->incoming + (size_t)rank * (size_t)run->size, run->size, MPI_BYTE, rank,
                      BENCH_TAG_DATA, MPI_COMM_WORLD, &requests[rank]);
    }
    if (run->rank != 1)
        MPI_Send(run->outgoing, run->size, MPI_BYTE, 1, BENCH_TAG_DATA, MPI_COMM_WORLD);
    MPI_Waitall(run->ranks, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    free(requests);
    run->payload += (uint64_t)run->size;
    return bench_now() - start;
}

static void print_mean(bench_run *run, bench_step *step)
{
    bench_samples samples = bench_repeat(run, step);
    bench_print(run, "", samples.sum / (double)samples.count * 1e3, "ms");
    free(samples.values);
}

void bench_alltoall(bench_run *run)
{
    print_mean(run, exchange);
}

void bench_incast(bench_run *run)
{
    print_mean(run, converge);
}
