/* patterns.c: single messages as applications send them: cold, and between pieces of work. */

#include "benchmarks/bench.h"

#include <stdlib.h>
#include <string.h>

/* More than a core's own caches hold. */
#define WORKING_SET_BYTES (4 << 20)
#define CACHE_LINE_BYTES  64
#define LINES_AT_ONE_GO   64

/* A silence is longer by up to this share, so that it keeps in step with no transport's timer. */
#define SILENCE_JITTER 0.1

/* Pushes the transport out of the caches, and ends by writing the message. */
static void compute(bench_run *run, double seconds)
{
    static volatile unsigned char working_set[WORKING_SET_BYTES];
    static size_t place;
    if (seconds == 0)
        return;
    for (double start = bench_now(); bench_now() - start < seconds;) {
        for (int i = 0; i < LINES_AT_ONE_GO; i++) {
            place = (place + CACHE_LINE_BYTES) % WORKING_SET_BYTES;
            working_set[place]++;
        }
    }
    memset(run->outgoing, working_set[place], (size_t)run->size);
}

static void print_times(bench_run *run, bench_step *step)
{
    bench_samples samples = bench_repeat_jointly(run, step);
    bench_print(run, "", bench_percentile(&samples, 50) * 1e6, "us");
    bench_print(run, "-mean", samples.sum / (double)samples.count * 1e6, "us");
    free(samples.values);
}

/* The ranks meet outside MPI. So neither is timed while it waits for the other's computing, and no
 * message warms the path. Each gives half of the mean of their times. */
static double exchange(bench_run *run)
{
    MPI_Request requests[2];
    compute(run, run->pause);
    if (run->turn)
        bench_turns_meet(run);
    double start = bench_now();
    MPI_Irecv(run->incoming, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
              &requests[0]);
    MPI_Isend(run->outgoing, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
              &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    run->payload += (uint64_t)run->size;
    return (bench_now() - start) / 2;
}

void bench_exchange(bench_run *run)
{
    if (run->turns)
        bench_turns_open(run);
    print_times(run, exchange);
    if (run->turns)
        bench_turns_close(run);
}

/* Three messages, from the receiver first and last. Thus nothing is on its way when the silence
 * begins, and nothing follows the timed message until that has arrived. */
static void converse(const bench_run *run)
{
    bench_run earlier = *run;
    if (run->previous >= 0)
        earlier.size = run->previous;
    for (int message = 0; message < 3; message++)
        (message % 2 == run->rank ? bench_receive : bench_send)(&earlier);
}

/* The two ranks' values add up to the time from the call of MPI_Send to the return of MPI_Recv. */
static double send_after_silence(bench_run *run)
{
    converse(run);
    compute(run, run->pause * (1 + SILENCE_JITTER * drand48()));
    double sent = bench_now();
    bench_send(run);
    return -sent;
}

static double receive_after_silence(bench_run *run)
{
    converse(run);
    bench_receive(run);
    return bench_now();
}

void bench_one_way(bench_run *run)
{
    print_times(run, run->rank == 0 ? send_after_silence : receive_after_silence);
}
