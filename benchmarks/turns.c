/* turns.c: a counter in a shared file, by which two ranks wait for each other with no message. */

#include "benchmarks/bench.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* The other rank may be held up until this one calls MPI, as when it connects. */
#define PATIENCE_SECONDS 0.05

void bench_turns_open(bench_run *run)
{
    int fd = run->turns ? open(run->turns, O_RDWR | O_CREAT, 0600) : -1;
    if (fd < 0 || ftruncate(fd, sizeof *run->turn) != 0)
        bench_abort("the test needs --turns, with a file that both ranks can write");
    run->turn = mmap(NULL, sizeof *run->turn, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (run->turn == MAP_FAILED)
        bench_abort("cannot map the file of --turns");
    close(fd);
    *run->turn = 0;
    MPI_Barrier(MPI_COMM_WORLD);
}

void bench_turns_close(bench_run *run)
{
    MPI_Barrier(MPI_COMM_WORLD);
    munmap(run->turn, sizeof *run->turn);
    run->turn = NULL;
}

void bench_turns_await(const bench_run *run, long turn)
{
    for (double start = bench_now(); *run->turn < turn && bench_now() - start < PATIENCE_SECONDS;) {
    }
}

void bench_turns_meet(const bench_run *run)
{
    long before = (*run->turn)++;
    bench_turns_await(run, before / 2 * 2 + 2);
}
