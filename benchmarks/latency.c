/* latency.c: half the round trip of a ping-pong. */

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
