/* attach.c: threads that each keep changing what a dynamic window of their own exposes. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/mpi/cases.h"
#include "tests/mpi/job.h"
#include "tests/mpi/pattern.h"

#define THREADS 3

typedef struct {
    MPI_Comm ranks;
    MPI_Win window;
    uint64_t seed;
} lane;

/* Each rank puts a word to the next, into memory that was attached for the purpose. */
static void put_once(const lane *mine, uint64_t round)
{
    int next = (job.rank + 1) % job.ranks;
    int previous = (job.rank + job.ranks - 1) % job.ranks;
    uint64_t *word = job_allocate(1, sizeof *word);
    uint64_t value = pattern_mix(mine->seed, round) + (uint64_t)next;
    MPI_Aint here;
    MPI_Aint there;

    MPI_Win_attach(mine->window, word, sizeof *word);
    MPI_Get_address(word, &here);
    MPI_Sendrecv(&here, 1, MPI_AINT, previous, 0, &there, 1, MPI_AINT, next, 0, mine->ranks,
                 MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, mine->window);
    MPI_Put(&value, 1, MPI_UINT64_T, next, there, 1, MPI_UINT64_T, mine->window);
    MPI_Win_unlock(next, mine->window);
    MPI_Barrier(mine->ranks);
    MPI_Win_detach(mine->window, word);
    if (*word != pattern_mix(mine->seed, round) + (uint64_t)job.rank)
        job_fail("round %u: the word from rank %d is wrong", (unsigned)round, previous);
    job_count(previous, sizeof *word);
    free(word);
}

static void *run(void *argument)
{
    for (uint64_t round = 0; round < job_scaled(40); round++)
        put_once(argument, round);
    return NULL;
}

void case_dynamic_threads(void)
{
    lane lanes[THREADS];
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++) {
        lanes[i].seed = pattern_mix(job.seed, (uint64_t)i);
        MPI_Comm_dup(MPI_COMM_WORLD, &lanes[i].ranks);
        MPI_Win_create_dynamic(MPI_INFO_NULL, lanes[i].ranks, &lanes[i].window);
    }
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, run, &lanes[i]) != 0)
            job_fail("cannot start a thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) {
        MPI_Win_free(&lanes[i].window);
        MPI_Comm_free(&lanes[i].ranks);
    }
}
