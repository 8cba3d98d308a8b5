/* crowd.c: the latency between ranks 0 and 1, when both have been in contact with many others. */

#include "benchmarks/bench.h"

#include <signal.h>
#include <time.h>

/* For the last acknowledgements, and then for the idle peers' buffers to be given back. */
#define QUIET_SECONDS  0.5
#define SETTLE_SECONDS 1.5
#define SPARE_SECONDS  2
#define NAP_SECONDS    0.005

/* There are far more ranks than cores, so nobody spins while waiting for the crowd. */
static bool message_waits(int source)
{
    int found;
    for (int i = 0; i < 16; i++) {
        MPI_Iprobe(source, BENCH_TAG_CONTROL, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        if (found)
            return true;
    }
    bench_sleep(NAP_SECONDS);
    return false;
}

static void await_rank(int source)
{
    while (!message_waits(source)) {
    }
    MPI_Recv(NULL, 0, MPI_BYTE, source, BENCH_TAG_CONTROL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void signal_crowd(const bench_run *run)
{
    for (int rank = 2; rank < run->ranks; rank++)
        MPI_Send(NULL, 0, MPI_BYTE, rank, BENCH_TAG_CONTROL, MPI_COMM_WORLD);
}

static void idle_for(double seconds)
{
    for (double start = bench_now(); bench_now() - start < seconds;)
        message_waits(MPI_ANY_SOURCE);
}

/* A sleep would leave the helper thread running. A timer's SIGCONT reaches a stopped process. */
static void stop_for(double seconds)
{
    struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec when = {.it_value.tv_sec = (time_t)seconds + 1, .it_interval.tv_sec = 1};
    timer_t timer;

    if (timer_create(CLOCK_MONOTONIC, &wake, &timer) != 0 ||
        timer_settime(timer, 0, &when, NULL) != 0)
        bench_abort("cannot set a timer");
    raise(SIGSTOP);
    timer_delete(timer);
}

static void stand_by(const bench_run *run)
{
    for (int rank = 0; rank < 2; rank++) {
        await_rank(rank);
        MPI_Send(NULL, 0, MPI_BYTE, rank, BENCH_TAG_CONTROL, MPI_COMM_WORLD);
    }
    await_rank(0);
    idle_for(QUIET_SECONDS);
    stop_for(SETTLE_SECONDS + 2 * run->seconds + SPARE_SECONDS);
}

static void time_pair(bench_run *run)
{
    MPI_Group world;
    MPI_Group pair;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){0, 1}, &pair);
    MPI_Comm_create_group(MPI_COMM_WORLD, pair, 0, &run->timers);
    MPI_Group_free(&pair);
    MPI_Group_free(&world);

    signal_crowd(run);
    for (int rank = 2; rank < run->ranks; rank++)
        await_rank(rank);
    MPI_Barrier(run->timers);
    if (run->rank == 0)
        signal_crowd(run);
    idle_for(QUIET_SECONDS + SETTLE_SECONDS);
    bench_latency(run);
    MPI_Comm_free(&run->timers);
}

void bench_crowd(bench_run *run)
{
    if (run->rank < 2)
        time_pair(run);
    else
        stand_by(run);
}
