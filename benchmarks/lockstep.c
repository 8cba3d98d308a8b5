/* lockstep.c: a fixed number of ping-pongs, for counting system calls and instructions.
 *
 * A rank that waits in MPI polls for as long as the other takes, so its count would be a time. Here
 * it waits on a word in a shared file, and calls MPI only once the message has been sent. */

#include "benchmarks/bench.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_long *map_turn(const char *path)
{
    int fd = path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
    if (fd < 0 || ftruncate(fd, sizeof(atomic_long)) != 0)
        bench_abort("lockstep needs --turns, with a file that both ranks can write");
    atomic_long *turn = mmap(NULL, sizeof *turn, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (turn == MAP_FAILED)
        bench_abort("cannot map the file of --turns");
    close(fd);
    return turn;
}

/* For a reader of strace's output. MPI's start and end poll, so they differ from job to job. */
static void mark(void)
{
    (void)!access("/weft-bench-lockstep", F_OK);
}

void bench_lockstep(bench_run *run)
{
    atomic_long *turn = map_turn(run->turns);
    *turn = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    mark();
    for (long message = 0; message < 2L * run->count; message++) {
        if (message % 2 == run->rank) {
            bench_send(run);
            (*turn)++;
            continue;
        }
        /* A send may need the receiver's help, as when it connects. */
        for (double start = bench_now(); *turn <= message && bench_now() - start < 0.05;) {
        }
        bench_receive(run);
    }
    mark();
    MPI_Barrier(MPI_COMM_WORLD);
    munmap(turn, sizeof *turn);
    bench_print(run, "", run->count, "ping-pongs");
}
