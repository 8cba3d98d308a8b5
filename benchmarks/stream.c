/* stream.c: message rate and bandwidth, from windows of non-blocking sends. */

#include "benchmarks/bare.h"

#include <stdlib.h>
#include <sys/resource.h>

void bench_window_send(bench_run *run, MPI_Request *requests)
{
    for (int i = 0; i < BENCH_WINDOW; i++)
        MPI_Isend(run->outgoing, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
                  &requests[i]);
    run->payload += (uint64_t)run->size * BENCH_WINDOW;
}

void bench_window_receive(bench_run *run, MPI_Request *requests)
{
    for (int i = 0; i < BENCH_WINDOW; i++)
        MPI_Irecv(run->incoming, run->size, MPI_BYTE, run->peer, BENCH_TAG_DATA, MPI_COMM_WORLD,
                  &requests[i]);
}

double bench_window_exchange(bench_run *run)
{
    MPI_Request requests[2 * BENCH_WINDOW];
    double start = bench_now();
    bench_window_receive(run, requests);
    bench_window_send(run, requests + BENCH_WINDOW);
    MPI_Waitall(2 * BENCH_WINDOW, requests, MPI_STATUSES_IGNORE);
    return bench_now() - start;
}

/* A completed send may only be buffered, so the window ends with the receiver's answer. */
static double send_window(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    double start = bench_now();
    bench_window_send(run, requests);
    MPI_Waitall(BENCH_WINDOW, requests, MPI_STATUSES_IGNORE);
    bench_await_peer(run);
    return bench_now() - start;
}

static double answer_window(bench_run *run)
{
    MPI_Request requests[BENCH_WINDOW];
    bench_window_receive(run, requests);
    MPI_Waitall(BENCH_WINDOW, requests, MPI_STATUSES_IGNORE);
    bench_signal_peer(run);
    return 0;
}

static double bare_window(bench_run *run)
{
    double start = bench_now();
    if (!run->bare->send_window)
        bench_abort("the ring has only ping-pongs");
    (run->rank == 0 ? run->bare->send_window : run->bare->receive_window)(run);
    run->payload += (uint64_t)run->size * BENCH_WINDOW;
    return bench_now() - start;
}

/* Millions of messages a second in one direction. Only rank 0's result means anything. */
static double measure_rate(bench_run *run, bench_step *step)
{
    bench_samples samples = bench_repeat(run, step);
    free(samples.values);
    return run->rank == 0 ? (double)samples.count * BENCH_WINDOW / samples.sum / 1e6 : 0;
}

static double measure_one_way(bench_run *run)
{
    if (run->bare)
        return measure_rate(run, bare_window);
    return measure_rate(run, run->rank == 0 ? send_window : answer_window);
}

void bench_rate(bench_run *run)
{
    bench_print(run, "", measure_one_way(run) * 1e6, "messages/s");
}

void bench_bandwidth(bench_run *run)
{
    bench_print(run, "", measure_one_way(run) * run->size, "MB/s");
}

void bench_bibandwidth(bench_run *run)
{
    bench_print(run, "", 2 * measure_rate(run, bench_window_exchange) * run->size, "MB/s");
}

static double seconds_between(struct timeval from, struct timeval to)
{
    return (double)(to.tv_sec - from.tv_sec) + (double)(to.tv_usec - from.tv_usec) * 1e-6;
}

/* The time of all threads counts, and that of the packets which the kernel handles in them. */
void bench_load(bench_run *run)
{
    struct rusage before;
    struct rusage after;

    MPI_Barrier(MPI_COMM_WORLD);
    double start = bench_now();
    getrusage(RUSAGE_SELF, &before);
    double bandwidth = measure_one_way(run) * run->size;
    getrusage(RUSAGE_SELF, &after);
    double elapsed = bench_now() - start;
    double cores[] = {seconds_between(before.ru_utime, after.ru_utime) / elapsed,
                      seconds_between(before.ru_stime, after.ru_stime) / elapsed};
    MPI_Allreduce(MPI_IN_PLACE, cores, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    bench_print(run, "", (cores[0] + cores[1]) * 100 / 2, "%");
    bench_print(run, "-kernel", cores[1] * 100 / 2, "%");
    bench_print(run, "-bandwidth", bandwidth, "MB/s");
}
