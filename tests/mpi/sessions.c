/* sessions.c: starts and ends MPI several times in one process, as only Open MPI 5 can, and passes
 * a small and a large message round the ranks each time. Then they sum a number. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if OMPI_MAJOR_VERSION >= 5

#define ROUNDS 8
#define LARGE  100000

#define START_SECONDS 10

static void on_stuck(int signal_number)
{
    static const char text[] = "stuck in MPI_Session_init\n";

    (void)signal_number;
    _exit(write(STDERR_FILENO, text, sizeof text - 1) < 0 ? 2 : 1);
}

static int word_of(int round, int rank, int index)
{
    return (round * 64 + rank) * LARGE + index;
}

static void pass_round(MPI_Comm ring, int round, int count)
{
    static int out[LARGE], in[LARGE];
    int rank, size;

    MPI_Comm_rank(ring, &rank);
    MPI_Comm_size(ring, &size);
    int from = (rank + size - 1) % size;
    for (int i = 0; i < count; i++)
        out[i] = word_of(round, rank, i);
    MPI_Sendrecv(out, count, MPI_INT, (rank + 1) % size, 0, in, count, MPI_INT, from, 0, ring,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        if (in[i] != word_of(round, from, i)) {
            fprintf(stderr, "session %d, rank %d: word %d is wrong\n", round, rank, i);
            MPI_Abort(ring, EXIT_FAILURE);
        }
    }
    printf("ok session bytes=%zu\n", (size_t)count * sizeof(int));
}

static void sum_round(MPI_Comm ring, int round)
{
    int size, sum;

    MPI_Comm_size(ring, &size);
    MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, ring);
    if (sum != round * size) {
        fprintf(stderr, "session %d: the sum is %d\n", round, sum);
        MPI_Abort(ring, EXIT_FAILURE);
    }
}

int main(void)
{
    signal(SIGALRM, on_stuck);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Session session;
        MPI_Group world;
        MPI_Comm ring;
        char tag[32];

        snprintf(tag, sizeof tag, "weft-ring-%d", round);
        alarm(START_SECONDS);
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        alarm(0);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
        MPI_Comm_create_from_group(world, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &ring);
        pass_round(ring, round, 1);
        pass_round(ring, round, LARGE);
        sum_round(ring, round);
        MPI_Comm_free(&ring);
        MPI_Group_free(&world);
        MPI_Session_finalize(&session);
    }
    return EXIT_SUCCESS;
}

#else

int main(void)
{
    fputs("this Open MPI has no sessions\n", stderr);
    return EXIT_FAILURE;
}

#endif
