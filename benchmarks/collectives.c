/* collectives.c: the time that the slowest rank spends in a collective. */

#include "benchmarks/bench.h"

#include <stdlib.h>

/* Ranks do not begin quite together, which would hide a short call. So those are timed in a run,
 * whose root moves on lest the calls overlap. */
#define SHORT_BYTES (16 << 10)
#define RUN_CALLS   16

static void (*operation)(bench_run *run, int root);

static double time_calls(bench_run *run)
{
    int calls = run->size < SHORT_BYTES ? RUN_CALLS : 1;
    MPI_Request request;

    /* Those that do not block are the same whichever component has the others. */
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    double start = bench_now();
    for (int call = 0; call < calls; call++)
        operation(run, call * (run->ranks / 2 + 1) % run->ranks);
    double seconds = (bench_now() - start) / calls;
    MPI_Iallreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return seconds;
}

static void measure(bench_run *run, void (*chosen)(bench_run *run, int root))
{
    operation = chosen;
    bench_samples samples = bench_repeat(run, time_calls);
    bench_print(run, "", bench_percentile(&samples, 50) * 1e6, "us");
    free(samples.values);
}

static int words(const bench_run *run)
{
    return (run->size + 7) / 8;
}

static void barrier(bench_run *run, int root)
{
    (void)run;
    (void)root;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void bcast(bench_run *run, int root)
{
    MPI_Bcast(run->outgoing, run->size, MPI_BYTE, root, MPI_COMM_WORLD);
    run->payload += root == 0 ? (uint64_t)run->size : 0;
}

static void reduce(bench_run *run, int root)
{
    MPI_Reduce(run->outgoing, run->incoming, words(run), MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
}

static void allreduce_on(bench_run *run, MPI_Comm communicator)
{
    MPI_Allreduce(run->outgoing, run->incoming, words(run), MPI_DOUBLE, MPI_SUM, communicator);
    run->payload += (uint64_t)run->size;
}

static void allreduce(bench_run *run, int root)
{
    (void)root;
    allreduce_on(run, MPI_COMM_WORLD);
}

static void use_once(bench_run *run, int root)
{
    MPI_Comm copy;

    (void)root;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    allreduce_on(run, copy);
    MPI_Comm_free(&copy);
}

static void allgather(bench_run *run, int root)
{
    (void)root;
    MPI_Allgather(run->outgoing, run->size, MPI_BYTE, run->incoming, run->size, MPI_BYTE,
                  MPI_COMM_WORLD);
    run->payload += (uint64_t)run->size;
}

static void alltoall(bench_run *run, int root)
{
    (void)root;
    MPI_Alltoall(run->outgoing, run->size, MPI_BYTE, run->incoming, run->size, MPI_BYTE,
                 MPI_COMM_WORLD);
    run->payload += (uint64_t)run->size;
}

static void alltoallv(bench_run *run, int root)
{
    int *counts = calloc(2 * (size_t)run->ranks, sizeof *counts);

    (void)root;
    if (!counts)
        bench_abort("out of memory");
    int *places = counts + run->ranks;
    for (int rank = 0; rank < run->ranks; rank++) {
        counts[rank] = run->size;
        places[rank] = rank * run->size;
    }
    MPI_Alltoallv(run->outgoing, counts, places, MPI_BYTE, run->incoming, counts, places, MPI_BYTE,
                  MPI_COMM_WORLD);
    run->payload += (uint64_t)run->size;
    free(counts);
}

#define X(name)                                                                                    \
    void bench_coll_##name(bench_run *run)                                                         \
    {                                                                                              \
        measure(run, name);                                                                        \
    }
BENCH_COLLECTIVES(X)
