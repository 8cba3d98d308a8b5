/* overlap.c: what a transport leaves to a program that has work of its own.
 *
 * Work is a fixed number of operations, not a time on the clock, so CPU that the transport takes
 * from the program counts against it. */

#include "benchmarks/bench.h"

#include <stdlib.h>

#define CALIBRATION_WORK 1000000
#define CALIBRATION_RUNS 31

/* The program's work between two calls of MPI_Testall. */
#define SLICE_SECONDS 100e-6

/* A port that is limited by a token bucket saves up credit while it is idle. Without a rest before
 * each transfer, the credit saved during the work would pass for overlap. */
#define REST_SECONDS 2e-3

/* Each operation needs the last one's result, and none needs memory. */
static void work(uint64_t operations)
{
    static volatile uint64_t result;
    uint64_t value = result;
    for (uint64_t i = 0; i < operations; i++)
        value = value * value + i;
    result = value;
}

/* The operations that this rank does in `seconds` while there is no traffic. */
static uint64_t work_for(double seconds)
{
    double values[CALIBRATION_RUNS];
    bench_samples samples = {.values = values, .count = CALIBRATION_RUNS};
    for (int i = 0; i < CALIBRATION_RUNS; i++) {
        double start = bench_now();
        work(CALIBRATION_WORK);
        values[i] = bench_now() - start;
    }
    bench_summarize(&samples);
    return (uint64_t)(CALIBRATION_WORK * seconds / bench_percentile(&samples, 50));
}

/* The receive is posted first, so that no part of the transfer precedes the work. The step ends
 * when both ranks are done. */
static double send_beside_work(bench_run *run)
{
    MPI_Request request;
    bench_await_peer(run);
    double start = bench_now();
    MPI_Isend(run->outgoing, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
              &request);
    work(run->work);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    bench_await_peer(run);
    run->payload += (uint64_t)run->size;
    return bench_now() - start;
}

static double receive_beside_work(bench_run *run)
{
    MPI_Request request;
    bench_spin(REST_SECONDS);
    MPI_Irecv(run->incoming, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
              &request);
    bench_signal_peer(run);
    work(run->work);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    bench_signal_peer(run);
    return 0;
}

static double work_alone(bench_run *run)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = bench_now();
    work(run->work);
    MPI_Barrier(MPI_COMM_WORLD);
    return bench_now() - start;
}

/* Rank 0's median, on both ranks. */
static double typical_seconds(bench_run *run, bench_step *step)
{
    bench_samples samples = bench_repeat(run, step);
    double median = bench_percentile(&samples, 50);
    free(samples.values);
    MPI_Bcast(&median, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return median;
}

/* OSU's formula: the share of the transfer's time that does not show once there is work. */
void bench_overlap(bench_run *run)
{
    bench_step *step = run->rank == 0 ? send_beside_work : receive_beside_work;
    double transfer = typical_seconds(run, step);
    run->work = work_for(transfer);
    double computing = typical_seconds(run, work_alone);
    double both = typical_seconds(run, step);
    double hidden = 1 - (both - computing) / transfer;

    bench_print(run, "", 100 * (hidden < 0 ? 0 : hidden > 1 ? 1 : hidden), "%");
    bench_print(run, "-transfer", transfer * 1e3, "ms");
    bench_print(run, "-work", computing * 1e3, "ms");
    bench_print(run, "-both", both * 1e3, "ms");
}

static void work_until_done(bench_run *run, MPI_Request *requests, int count)
{
    for (int done = 0; !done; run->slices++) {
        work(run->work);
        MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
    }
}

/* A completed send may only be buffered, so the window ends with the receiver's answer. */
static void send_window_beside_work(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW + 1];
    MPI_Irecv(NULL, 0, MPI_BYTE, run->peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD,
              &requests[BENCH_WINDOW]);
    bench_window_send(run, requests);
    work_until_done(run, requests, BENCH_WINDOW + 1);
}

static void receive_window_beside_work(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    bench_window_receive(run, requests);
    work_until_done(run, requests, BENCH_WINDOW);
    bench_signal_peer(run);
}

static double window_beside_work(bench_run *run)
{
    double start = bench_now();
    (run->rank == 0 ? send_window_beside_work : receive_window_beside_work)(run);
    return bench_now() - start;
}

/* The program polls between slices of work, so a transport with no thread moves data too. The share
 * left to it is the mean of the two ranks'. */
void bench_utilization(bench_run *run)
{
    run->work = work_for(SLICE_SECONDS);
    bench_warm_up(run, window_beside_work);
    run->slices = 0;
    bench_samples samples = bench_measure(run, window_beside_work);
    double bandwidth = (double)samples.count * BENCH_WINDOW * run->size / samples.sum / 1e6;
    double own_half = (double)run->slices * SLICE_SECONDS / samples.sum / 2;
    double share = 0;
    free(samples.values);

    MPI_Reduce(&own_half, &share, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    bench_print(run, "", bandwidth * share, "MB/s");
    bench_print(run, "-bandwidth", bandwidth, "MB/s");
    bench_print(run, "-available", 100 * share, "%");
}
