/* trace.c: unbroken traffic, and when it arrived, for whoever disturbs the network meanwhile. */

#include "benchmarks/bench.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Seconds between two records, and between two looks for the file that ends the test. */
#define RESOLUTION   0.0005
#define LOOK_PERIOD  0.01
#define MAX_MESSAGES 100000000

typedef struct {
    double time;
    uint64_t bytes;
} arrival;

static void send_until_told(bench_run *run, bool answered)
{
    double start = bench_now();
    double looked = start;
    for (int i = 0; i < MAX_MESSAGES; i++) {
        bench_send(run);
        if (answered)
            bench_receive(run);
        double now = bench_now();
        if (now - looked < LOOK_PERIOD)
            continue;
        if (now - start > run->seconds || (run->until && access(run->until, F_OK) == 0))
            break;
        looked = now;
    }
    bench_signal_peer(run);
}

/* Returns how many it recorded. */
static int record_arrivals(bench_run *run, bool answered, arrival *arrivals, int room)
{
    int count = 0;
    MPI_Status status;

    arrivals[count++] = (arrival){bench_now(), 0};
    for (uint64_t bytes = (uint64_t)run->size;; bytes += (uint64_t)run->size) {
        MPI_Recv(run->incoming, run->size, MPI_BYTE, run->peer, MPI_ANY_TAG, MPI_COMM_WORLD,
                 &status);
        if (status.MPI_TAG != BENCH_TAG_DATA)
            return count;
        double now = bench_now();
        if (count < room && now - arrivals[count - 1].time >= RESOLUTION)
            arrivals[count++] = (arrival){now, bytes};
        if (answered)
            bench_send(run);
    }
}

/* Prints only at the end, since mpirun needs a core to forward the lines. */
static void trace(bench_run *run, bool answered)
{
    int room = (int)(2 * run->seconds / RESOLUTION) + 2;
    arrival *arrivals = malloc((size_t)room * sizeof *arrivals);
    int count = 0;

    if (!arrivals)
        bench_abort("out of memory");
    MPI_Barrier(MPI_COMM_WORLD);
    if (run->rank == 0)
        send_until_told(run, answered);
    else
        count = record_arrivals(run, answered, arrivals, room);
    MPI_Bcast(&count, 1, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Bcast(arrivals, count * (int)sizeof *arrivals, MPI_BYTE, 1, MPI_COMM_WORLD);
    for (int i = 0; run->rank == 0 && i < count; i++)
        printf("arrived %.6f %.0f\n", arrivals[i].time, (double)arrivals[i].bytes);
    free(arrivals);
}

void bench_trace_stream(bench_run *run)
{
    trace(run, false);
}

void bench_trace_pingpong(bench_run *run)
{
    trace(run, true);
}
