/* burst.c: how long after the sender has left MPI the last message of a burst arrives.
 *
 * A transport that packs messages, or loses some, has work left when the application goes off to
 * compute. A result near run->compute means that the work waited for the next MPI call. The ranks
 * compare clocks, so they must be on one machine, as in the test cluster. */

#include "benchmarks/bench.h"

#include <stdlib.h>

static void signal_peer(const bench_run *run)
{
    MPI_Send(NULL, 0, MPI_BYTE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD);
}

static void await_peer(const bench_run *run)
{
    MPI_Recv(NULL, 0, MPI_BYTE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Keeps the core busy, as a helper thread would find it. Returns when the computing began. */
static double compute(const bench_run *run)
{
    double start = bench_now();
    while (bench_now() - start < run->compute) {
    }
    return start;
}

static double ask_lateness(const bench_run *run, double left_mpi)
{
    double arrival;
    signal_peer(run);
    MPI_Recv(&arrival, 1, MPI_DOUBLE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    return arrival > left_mpi ? arrival - left_mpi : 0;
}

static double receive_burst(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    bench_window_receive(run, requests);
    signal_peer(run);
    MPI_Waitall(BENCH_WINDOW, requests, MPI_STATUSES_IGNORE);
    double arrival = bench_now();
    /* Not before being asked: the answer would carry an acknowledgement to the computing rank. */
    await_peer(run);
    MPI_Send(&arrival, 1, MPI_DOUBLE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD);
    return 0;
}

static double send_then_compute(bench_run *run)
{
    await_peer(run);
    for (int i = 0; i < BENCH_WINDOW; i++)
        MPI_Send(run->outgoing, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD);
    run->payload += (uint64_t)run->size * BENCH_WINDOW;
    return ask_lateness(run, compute(run));
}

static double wait_then_compute(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    await_peer(run);
    bench_window_send(run, requests);
    MPI_Waitall(BENCH_WINDOW, requests, MPI_STATUSES_IGNORE);
    return ask_lateness(run, compute(run));
}

static double compute_then_wait(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    await_peer(run);
    bench_window_send(run, requests);
    double left_mpi = compute(run);
    MPI_Waitall(BENCH_WINDOW, requests, MPI_STATUSES_IGNORE);
    return ask_lateness(run, left_mpi);
}

/* Most bursts lose nothing even on a lossy link, so there the worst one is the figure to read. */
static void measure_bursts(bench_run *run, bench_step *sender)
{
    bench_samples samples = bench_repeat(run, run->rank == 0 ? sender : receive_burst);
    bench_print(run, "", bench_percentile(&samples, 50) * 1e6, "us");
    bench_print(run, "-max", bench_percentile(&samples, 100) * 1e6, "us");
    free(samples.values);
}

void bench_burst_send(bench_run *run)
{
    measure_bursts(run, send_then_compute);
}

void bench_burst_waitall(bench_run *run)
{
    measure_bursts(run, wait_then_compute);
}

void bench_burst_isend(bench_run *run)
{
    measure_bursts(run, compute_then_wait);
}
