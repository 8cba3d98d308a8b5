/* waiting.c: what it costs the first rank to wait for the last, which is slow to answer. */

#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

enum {
    WORK_US = 50 /* between two calls of MPI_Test */
};

static long microseconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Times that this thread has given up its CPU to wait. */
static long sleeps(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* `receive` returns how many calls to MPI it made. */
static void await_slow_answer(const char *manner, long (*receive)(label id))
{
    int last = job.ranks - 1;

    if (job.rank == last) {
        cue_receive(0);
        job_nap((unsigned)options.pause);
        message_send(to(0, TAG_DATA, 0, options.size));
    } else if (job.rank == 0) {
        cue_send(last);
        long start = microseconds(CLOCK_MONOTONIC);
        long used = microseconds(CLOCK_PROCESS_CPUTIME_ID);
        long slept = sleeps();
        long calls = receive(from(last, TAG_DATA, 0, options.size));

        printf("%s wall_us=%ld cpu_us=%ld calls=%ld sleeps=%ld\n", manner,
               microseconds(CLOCK_MONOTONIC) - start, microseconds(CLOCK_PROCESS_CPUTIME_ID) - used,
               calls, sleeps() - slept);
    }
}

static long receive_at_once(label id)
{
    message_receive(id);
    return 1;
}

static long receive_by_testing(label id, long work_us)
{
    message incoming = message_incoming(id);
    MPI_Request request;
    MPI_Status status;
    long calls = 0;

    MPI_Irecv(incoming.memory.data, (int)id.size, MPI_BYTE, id.sender, id.tag, MPI_COMM_WORLD,
              &request);
    for (int done = 0; !done; calls++) {
        long until = microseconds(CLOCK_MONOTONIC) + work_us;

        while (microseconds(CLOCK_MONOTONIC) < until)
            continue;
        MPI_Test(&request, &done, &status);
    }
    message_received(incoming, &status);
    return calls;
}

static long test_without_pause(label id)
{
    return receive_by_testing(id, 0);
}

static long test_between_work(label id)
{
    return receive_by_testing(id, WORK_US);
}

void case_long_receive(void)
{
    await_slow_answer("receive", receive_at_once);
}

void case_test_loops(void)
{
    await_slow_answer("idle-loop", test_without_pause);
    await_slow_answer("working-loop", test_between_work);
}
