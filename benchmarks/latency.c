/* latency.c: half the round trip of a ping-pong. */

#include "benchmarks/bench.h"

#include <stdlib.h>

static void send_one(bench_run *run)
{
    MPI_Send(run->outgoing, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD);
    run->payload += (uint64_t)run->size;
}

static void receive_one(bench_run *run)
{
    MPI_Recv(run->incoming, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
}

static double ping(bench_run *run)
{
    double start = bench_now();
    send_one(run);
    receive_one(run);
    return (bench_now() - start) / 2;
}

static double pong(bench_run *run)
{
    receive_one(run);
    send_one(run);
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
