/* waits.c: the unusual waits: a long one, the very first, and the longest in a stream. */

#include "benchmarks/bench.h"

#include <time.h>

/* Long enough for the receiver to have left MPI_Init and begun to wait. */
#define SETTLE_SECONDS 0.1
#define MAX_MESSAGES   100000000

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

/* Rank 0 gets rank 1's value. */
static double from_receiver(double value)
{
    MPI_Bcast(&value, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD);
    return value;
}

/* The time of all the rank's threads counts. */
void bench_receive_cpu(bench_run *run)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = bench_now();
    double used = cpu_seconds();
    if (run->rank == 0) {
        bench_sleep(run->seconds);
        bench_send(run);
    } else {
        bench_receive(run);
    }
    double share = (cpu_seconds() - used) / (bench_now() - start);
    bench_print(run, "", 100 * from_receiver(share), "%");
}

/* Nothing may be sent before it, so the ranks compare clocks. */
void bench_first_message(bench_run *run)
{
    double moment;
    if (run->rank == 0) {
        bench_spin(SETTLE_SECONDS);
        moment = bench_now();
        bench_send(run);
    } else {
        bench_receive(run);
        moment = bench_now();
    }
    bench_print(run, "", (from_receiver(moment) - moment) * 1e6, "us");
}

void bench_first_reply(bench_run *run)
{
    if (run->rank == 0)
        bench_send(run);
    bench_receive(run);
    if (run->rank == 1)
        bench_send(run);
    bench_print(run, "", (bench_now() - run->launched) * 1e3, "ms");
}

static void send_stream(bench_run *run)
{
    double start = bench_now();
    for (int i = 0; i < MAX_MESSAGES && bench_now() - start < run->seconds; i++)
        bench_send(run);
    bench_signal_peer(run);
}

static double longest_gap(bench_run *run)
{
    MPI_Status status;
    double longest = 0;
    double latest = bench_now();
    do {
        MPI_Recv(run->incoming, run->size, MPI_BYTE, run->peer, MPI_ANY_TAG, MPI_COMM_WORLD,
                 &status);
        double now = bench_now();
        longest = now - latest > longest ? now - latest : longest;
        latest = now;
    } while (status.MPI_TAG == BENCH_TAG_DATA);
    return longest;
}

/* One unbroken stream, so that a fault cannot fall between two timed steps. */
void bench_stall(bench_run *run)
{
    double longest = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    if (run->rank == 0)
        send_stream(run);
    else
        longest = longest_gap(run);
    bench_print(run, "", from_receiver(longest) * 1e3, "ms");
}
