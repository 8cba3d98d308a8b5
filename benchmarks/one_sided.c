/* one_sided.c: epochs that move run->size bytes as single doubles, to or from every other double
 * of the peer's window. */

#include "benchmarks/bench.h"

#include <stdlib.h>

#define STRIDE 2

typedef enum {
    PUT,
    GET,
    ACCUMULATE
} operation;

static struct {
    operation operation;
    int count; /* of doubles */
    int epochs;
    double *local;
    double *exposed;
    MPI_Datatype strided;
    MPI_Win window;
} rma;

static void issue(const bench_run *run, int first, int count, MPI_Datatype layout)
{
    double *local = &rma.local[first];
    MPI_Aint place = (MPI_Aint)first * STRIDE;
    if (rma.operation == PUT)
        MPI_Put(local, count, MPI_DOUBLE, run->peer, place, 1, layout, rma.window);
    else if (rma.operation == GET)
        MPI_Get(local, count, MPI_DOUBLE, run->peer, place, 1, layout, rma.window);
    else
        MPI_Accumulate(local, count, MPI_DOUBLE, run->peer, place, 1, layout, MPI_SUM, rma.window);
}

static double end_epoch(bench_run *run, double start)
{
    rma.epochs++;
    run->payload += (uint64_t)rma.count * sizeof(double);
    return bench_now() - start;
}

/* Each rank issues one operation, between fences. */
static double strided_epoch(bench_run *run)
{
    double start = bench_now();
    issue(run, 0, rma.count, rma.strided);
    MPI_Win_fence(0, rma.window);
    return end_epoch(run, start);
}

/* Rank 0 issues an operation for each double, under a lock. Rank 1 waits in MPI. */
static double flood_epoch(bench_run *run)
{
    double start = bench_now();
    if (run->rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, run->peer, 0, rma.window);
        for (int i = 0; i < rma.count; i++)
            issue(run, i, 1, MPI_DOUBLE);
        MPI_Win_unlock(run->peer, rma.window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return end_epoch(run, start);
}

/* The source's doubles count from 1, and the destination's are 0. */
static void open_window(const bench_run *run, operation chosen)
{
    rma.operation = chosen;
    rma.count = run->size > (int)sizeof(double) ? run->size / (int)sizeof(double) : 1;
    rma.epochs = 0;
    size_t bytes = (size_t)rma.count * sizeof(double);
    rma.local = bench_allocate(bytes);
    rma.exposed = bench_allocate(bytes * STRIDE);
    for (int i = 0; i < rma.count; i++) {
        rma.local[i] = chosen == GET ? 0 : i + 1;
        rma.exposed[i * STRIDE] = chosen == GET ? i + 1 : 0;
    }
    MPI_Type_vector(rma.count, 1, STRIDE, MPI_DOUBLE, &rma.strided);
    MPI_Type_commit(&rma.strided);
    MPI_Win_create(rma.exposed, (MPI_Aint)(bytes * STRIDE), sizeof(double), MPI_INFO_NULL,
                   MPI_COMM_WORLD, &rma.window);
}

static void check_destination(void)
{
    double times = rma.operation == ACCUMULATE ? rma.epochs : 1;
    for (int i = 0; i < rma.count; i++)
        if ((rma.operation == GET ? rma.local[i] : rma.exposed[i * STRIDE]) != times * (i + 1))
            bench_abort("a one-sided operation left wrong data");
}

static void measure(bench_run *run, operation chosen, bench_step *epoch)
{
    open_window(run, chosen);
    if (epoch == strided_epoch)
        MPI_Win_fence(0, rma.window);
    bench_samples samples = bench_repeat(run, epoch);
    MPI_Win_free(&rma.window);
    if (epoch == strided_epoch || run->rank == (chosen == GET ? 0 : 1))
        check_destination();
    bench_print(run, "", bench_percentile(&samples, 50) * 1e3, "ms");
    MPI_Type_free(&rma.strided);
    free(samples.values);
    free(rma.local);
    free(rma.exposed);
}

void bench_strided_put(bench_run *run)
{
    measure(run, PUT, strided_epoch);
}

void bench_strided_get(bench_run *run)
{
    measure(run, GET, strided_epoch);
}

void bench_strided_accumulate(bench_run *run)
{
    measure(run, ACCUMULATE, strided_epoch);
}

void bench_flood_put(bench_run *run)
{
    measure(run, PUT, flood_epoch);
}

void bench_flood_get(bench_run *run)
{
    measure(run, GET, flood_epoch);
}

void bench_flood_accumulate(bench_run *run)
{
    measure(run, ACCUMULATE, flood_epoch);
}
