/* latency.c: ping-pongs, alone and beside a stream. */

#include "benchmarks/bench.h"

#include <stdlib.h>

static double ping(bench_run *run)
{
    double start = bench_now();
    bench_send(run);
    bench_receive(run);
    return (bench_now() - start) / 2;
}

static double pong(bench_run *run)
{
    bench_receive(run);
    bench_send(run);
    return 0;
}

void bench_latency(bench_run *run)
{
    bench_samples samples = bench_repeat(run, run->rank == 0 ? ping : pong);
    bench_print(run, "", samples.sum / (double)samples.count * 1e6, "us");
    bench_print(run, "-p50", bench_percentile(&samples, 50) * 1e6, "us");
    bench_print(run, "-p99", bench_percentile(&samples, 99) * 1e6, "us");
    free(samples.values);
}

#define BULK_MESSAGES 8
#define BESIDE_MOST   100000 /* ping-pongs */

/* Ping-pongs until some large messages from rank 0 have gone. A ping says whether another follows.
 */
static void ping_beside_bulk(bench_run *run, bench_samples *samples)
{
    MPI_Request requests[BULK_MESSAGES];
    int peer = run->peer;

    for (int i = 0; i < BULK_MESSAGES; i++)
        if (run->rank == 0)
            MPI_Isend(run->outgoing, run->size, MPI_BYTE, peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
                      &requests[i]);
        else
            MPI_Irecv(run->incoming, run->size, MPI_BYTE, peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
                      &requests[i]);
    for (int64_t more = 1; more;) {
        int gone = 0;
        if (run->rank == 0) {
            MPI_Testall(BULK_MESSAGES, requests, &gone, MPI_STATUSES_IGNORE);
            more = !gone && samples->count < BESIDE_MOST;
        } else {
            MPI_Recv(&more, 1, MPI_INT64_T, peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        }
        double start = bench_now();
        MPI_Send(&more, 1, MPI_INT64_T, peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD);
        if (run->rank == 0)
            MPI_Recv(&more, 1, MPI_INT64_T, peer, BENCH_TAG_CONTROL, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        if (more)
            samples->values[samples->count++] = bench_now() - start;
    }
    MPI_Waitall(BULK_MESSAGES, requests, MPI_STATUSES_IGNORE);
    run->payload += (uint64_t)run->size * BULK_MESSAGES;
}

void bench_latency_beside(bench_run *run)
{
    bench_samples samples = {.values = calloc(BESIDE_MOST, sizeof(double))};
    double end = bench_now() + run->seconds;

    if (!samples.values)
        bench_abort("out of memory");
    for (int going = 1; going;) {
        ping_beside_bulk(run, &samples);
        going = bench_now() < end && samples.count < BESIDE_MOST;
        MPI_Bcast(&going, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    if (samples.count == 0)
        bench_abort("those messages are too short to ping beside");
    bench_summarize(&samples);
    bench_print(run, "-p50", bench_percentile(&samples, 50) * 1e6, "us");
    bench_print(run, "-p99", bench_percentile(&samples, 99) * 1e6, "us");
    free(samples.values);
}
