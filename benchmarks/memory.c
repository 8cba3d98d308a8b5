/* memory.c: the memory of the larger rank, after traffic of every protocol.
 *
 * The figure includes the program and Open MPI. A transport's cost is the difference between two
 * runs. Socket buffers belong to the kernel and are not included. */

#include "benchmarks/bench.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fixed, not timed, so that a faster transport does not do more work. */
#define WINDOWS_PER_SIZE 4

enum {
    TOTAL,
    RINGS,
    FIGURES
};

/* Pools and free lists become resident only when they are used. */
static void exercise_protocols(bench_run *run)
{
    int largest = run->size;
    for (; run->size > 0; run->size /= 4)
        for (int i = 0; i < WINDOWS_PER_SIZE; i++)
            bench_window_exchange(run);
    run->size = largest;
}

/* A mapping of a socket is a packet ring. The kernel holds all of it, touched or not. */
static void read_kib(unsigned long kib[FIGURES])
{
    FILE *smaps = fopen("/proc/self/smaps", "r");
    if (!smaps)
        bench_abort("cannot read /proc/self/smaps");
    char *line = NULL;
    size_t capacity = 0;
    bool ring = false;
    while (getline(&line, &capacity, smaps) > 0) {
        unsigned long start;
        unsigned long end;
        unsigned long amount;
        if (sscanf(line, "%lx-%lx", &start, &end) == 2)
            ring = strstr(line, " socket:[") != NULL;
        else if (sscanf(line, ring ? "Size: %lu" : "Rss: %lu", &amount) == 1) {
            kib[TOTAL] += amount;
            kib[RINGS] += ring ? amount : 0;
        }
    }
    free(line);
    fclose(smaps);
}

void bench_memory(bench_run *run)
{
    unsigned long own[FIGURES] = {0};
    unsigned long most[FIGURES] = {0};
    exercise_protocols(run);
    read_kib(own);
    MPI_Reduce(own, most, FIGURES, MPI_UNSIGNED_LONG, MPI_MAX, 0, MPI_COMM_WORLD);
    bench_print(run, "", (double)most[TOTAL] / 1024, "MiB");
    bench_print(run, "-rings", (double)most[RINGS] / 1024, "MiB");
}
