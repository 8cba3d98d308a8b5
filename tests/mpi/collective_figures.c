/* collective_figures.c: collectives whose bits, packets or sheer size a test looks at. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

#define HUGE_WORDS ((1 << 28) + 1001) /* of 8 bytes */

/* Numbers of very unlike sizes, so that the order of a sum shows in its bits. */
static uint64_t hash_of_sum(size_t count, uint64_t hash)
{
    double *values = job_allocate(count, sizeof *values);

    for (size_t i = 0; i < count; i++) {
        uint64_t drawn = pattern_mix(pattern_mix(job.seed, (uint64_t)job.rank), i);
        values[i] = (double)(int64_t)drawn / (double)(UINT64_C(3) << drawn % 40);
    }
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        hash = pattern_mix(hash, bits);
    }
    free(values);
    return hash;
}

void case_coll_bits(void)
{
    uint64_t hash = 0;

    for (size_t count = 1; count < MIB / 4; count *= 5)
        hash = hash_of_sum(count, hash);
    uint64_t first = hash;
    MPI_Bcast(&first, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    if (first != hash)
        job_fail("the sums have other bits here than on rank 0");
    if (job.rank == 0)
        printf("sums hash=%" PRIu64 "\n", hash);
}

void case_coll_short(void)
{
    char *blocks = job_allocate(2 * (size_t)job.ranks, options.size + 1);
    int size = (int)options.size;

    for (size_t i = 0; i < options.count; i++) {
        if (size == 0)
            MPI_Barrier(MPI_COMM_WORLD);
        else if (size == sizeof(double))
            MPI_Allreduce(MPI_IN_PLACE, blocks, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        else
            MPI_Alltoall(blocks, size, MPI_BYTE, blocks + job.ranks * options.size, size, MPI_BYTE,
                         MPI_COMM_WORLD);
    }
    free(blocks);
}

static void expect(const char *name, const uint64_t *words, size_t from, size_t end,
                   uint64_t factor)
{
    for (size_t i = from; i < end; i++)
        if (words[i] != factor * i)
            job_fail("after the %s, word %zu is wrong", name, i);
}

/* The last rank's datatype has the first word at the end. */
static void bcast_huge(uint64_t *words)
{
    int last = job.ranks - 1;
    MPI_Datatype turned;

    MPI_Type_indexed(2, (int[]){1, HUGE_WORDS - 1}, (int[]){HUGE_WORDS, 1}, MPI_UINT64_T, &turned);
    MPI_Type_commit(&turned);
    for (size_t i = 0; job.rank == 0 && i < HUGE_WORDS; i++)
        words[i] = i;
    MPI_Bcast(words, job.rank == last ? 1 : HUGE_WORDS, job.rank == last ? turned : MPI_UINT64_T, 0,
              MPI_COMM_WORLD);
    MPI_Type_free(&turned);
    expect("bcast", words, 0, HUGE_WORDS, 1);
}

void case_coll_huge(void)
{
    uint64_t *words = job_allocate(HUGE_WORDS + 1, sizeof *words);
    size_t block = HUGE_WORDS / job.ranks;

    bcast_huge(words);
    MPI_Allreduce(MPI_IN_PLACE, words, HUGE_WORDS, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    expect("allreduce", words, 0, HUGE_WORDS, (uint64_t)job.ranks);
    for (size_t i = job.rank * block; i < (job.rank + 1) * block; i++)
        words[i] = i;
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, words, (int)block, MPI_UINT64_T,
                  MPI_COMM_WORLD);
    expect("allgather", words, 0, block * job.ranks, 1);
    free(words);
}
