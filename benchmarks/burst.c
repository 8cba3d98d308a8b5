/* burst.c: how long after the sender has left MPI the last message of a burst arrives.
 *
 * A transport that packs messages, or loses some, has work left when the application goes off to
 * compute. A result near run->compute means that the work waited for the next MPI call. The ranks
 * compare clocks, so they must be on one machine, as in the test cluster. */

#include "benchmarks/bench.h"

#include <stdlib.h>

static double ask_lateness(const bench_run *run, double left_mpi)
{
    double arrival;
    bench_signal_peer(run);
    MPI_Recv(&arrival, 1, MPI_DOUBLE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    return arrival > left_mpi ? arrival - left_mpi : 0;
}

static double receive_burst(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    bench_window_receive(run, requests);
    bench_signal_peer(run);
    MPI_Waitall(BENCH_WINDOW, requests, MPI_STATUSES_IGNORE);
    double arrival = bench_now();
    /* Not before being asked: the answer would carry an acknowledgement to the computing rank. */
    bench_await_peer(run);
    MPI_Send(&arrival, 1, MPI_DOUBLE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD);
    return 0;
}

static double send_then_compute(bench_run *run)
{
    bench_await_peer(run);
    for (int i = 0; i < BENCH_WINDOW; i++)
        bench_send(run);
    return ask_lateness(run, bench_spin(run->compute));
}

static double wait_then_compute(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    bench_await_peer(run);
    bench_window_send(run, requests);
    MPI_Waitall(BENCH_WINDOW, requests, MPI_STATUSES_IGNORE);
    return ask_lateness(run, bench_spin(run->compute));
}

static double compute_then_wait(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    bench_await_peer(run);
    bench_window_send(run, requests);
    double left_mpi = bench_spin(run->compute);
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
