/* lockstep.c: a fixed number of ping-pongs, for counting system calls and instructions.
 *
 * A rank that waits in MPI polls for as long as the other takes, so its count would be a time. Here
 * it waits on a word in a shared file, and calls MPI only once the message has been sent. */

#include "benchmarks/bench.h"

#include <unistd.h>

/* For a reader of strace's output. MPI's start and end poll, so they differ from job to job. */
static void mark(void)
{
    (void)!access("/weft-bench-lockstep", F_OK);
}

void bench_lockstep(bench_run *run)
{
    bench_turns_open(run);
    mark();
    for (long message = 0; message < 2L * run->count; message++) {
        if (message % 2 == run->rank) {
            bench_send(run);
            (*run->turn)++;
            continue;
        }
        bench_turns_await(run, message + 1);
        bench_receive(run);
    }
    mark();
    bench_turns_close(run);
    bench_print(run, "", run->count, "ping-pongs");
}
