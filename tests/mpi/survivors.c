/* survivors.c: the last rank dies with traffic under way, and the others go on without it, as only
 * Open MPI 5 lets them. Usage: survivors messages|window FOLDER SECONDS
 *
 * The victim leaves MPI once it has begun its sends, and dies when the file `die` appears in the
 * folder. The survivors then pass messages for that many seconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#if OMPI_MAJOR_VERSION >= 5
#include <mpi-ext.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define LARGE    (64 << 20)
#define EAGER    30000
#define SENDS    1000 /* more than a silent rank gives credit for */
#define PATIENCE 120

enum {
    TAG_EAGER,
    TAG_LARGE,
    TAG_LATE,
    TAG_RING
};

static char out[LARGE], in[LARGE];
static int rank, victim;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d: %s\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static bool is_death(int error)
{
    int class;

    MPI_Error_class(error, &class);
    return class == MPIX_ERR_PROC_FAILED;
}

static void meet_everyone(void)
{
    require(MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD) == MPI_SUCCESS,
            "the ranks did not meet");
}

static void be_victim(void)
{
    MPI_Request request;

    for (int peer = 0; peer < victim; peer++) {
        MPI_Isend(out, LARGE, MPI_BYTE, peer, TAG_LARGE, MPI_COMM_WORLD, &request);
        MPI_Isend(out, LARGE, MPI_BYTE, peer, TAG_LATE, MPI_COMM_WORLD, &request);
    }
    meet_everyone();
    /* Stopped, it takes and serves nothing. A child does what is left. */
    pid_t self = getpid();
    if (fork() == 0) {
        for (int i = 0; i < PATIENCE * 100 && access("die", F_OK) != 0; i++)
            usleep(10000);
        kill(self, SIGKILL);
        _exit(EXIT_SUCCESS);
    }
    raise(SIGSTOP);
}

/* A blocking send is left waiting for credit, and Open MPI reuses its request at once. */
static void outlive_victim(void)
{
    MPI_Request receive, send;
    int error = MPI_SUCCESS;

    meet_everyone();
    usleep(200000);
    MPI_Irecv(in, LARGE, MPI_BYTE, victim, TAG_LARGE, MPI_COMM_WORLD, &receive);
    MPI_Isend(out, LARGE, MPI_BYTE, victim, TAG_LARGE, MPI_COMM_WORLD, &send);
    printf("waiting rank=%d\n", rank);
    fflush(stdout);
    for (int i = 0; i < SENDS && error == MPI_SUCCESS; i++)
        error = MPI_Send(out, EAGER, MPI_BYTE, victim, TAG_EAGER, MPI_COMM_WORLD);
    require(error == MPI_SUCCESS || is_death(error), "an eager send had another error");
    require(is_death(MPI_Wait(&send, MPI_STATUS_IGNORE)), "the send did not fail");
    error = MPI_Wait(&receive, MPI_STATUS_IGNORE);
    require(error == MPI_SUCCESS || is_death(error), "the receive had another error");
    printf("outlived receive_failed=%d\n", error != MPI_SUCCESS);
    /* Its header came while the victim lived. */
    require(is_death(MPI_Recv(in, LARGE, MPI_BYTE, MPI_ANY_SOURCE, TAG_LATE, MPI_COMM_WORLD,
                              MPI_STATUS_IGNORE)),
            "the late receive did not fail");
}

/* Open MPI has no way to fail this. */
static void lock_victim(MPI_Win window)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, victim, 0, window);
    require(false, "a dead rank gave its lock");
}

static void pass_round(MPI_Comm ring, int size, int round)
{
    int from = (rank + victim - 1) % victim;

    memset(out, rank + round, (size_t)size);
    require(MPI_Sendrecv(out, size, MPI_BYTE, (rank + 1) % victim, TAG_RING, in, size, MPI_BYTE,
                         from, TAG_RING, ring, MPI_STATUS_IGNORE) == MPI_SUCCESS,
            "a message between survivors failed");
    for (int i = 0; i < size; i++)
        require(in[i] == (char)(from + round), "a byte is wrong");
    printf("ok survivors bytes=%d\n", size);
}

static void go_on(int seconds)
{
    MPI_Comm living;
    int size;

    pass_round(MPI_COMM_WORLD, EAGER, 0);
    require(MPIX_Comm_shrink(MPI_COMM_WORLD, &living) == MPI_SUCCESS, "cannot shrink");
    MPI_Comm_size(living, &size);
    require(size == victim, "not just the victim is missing");
    for (int round = 0; round <= seconds * 10; round++) {
        pass_round(living, round % 2 ? EAGER : 1 << 20, round);
        usleep(100000);
    }
    MPI_Comm_free(&living);
}

int main(int count, char **arguments)
{
    alarm(PATIENCE);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &victim);
    victim--;
    require(count == 4 && chdir(arguments[2]) == 0,
            "usage: survivors messages|window FOLDER SECONDS");
    MPI_Win window = MPI_WIN_NULL;
    if (strcmp(arguments[1], "window") == 0)
        MPI_Win_create(out, EAGER, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == victim)
        be_victim();
    outlive_victim();
    if (window != MPI_WIN_NULL)
        lock_victim(window);
    go_on((int)strtol(arguments[3], NULL, 10));
    MPI_Finalize();
    printf("finalized rank=%d\n", rank);
    return EXIT_SUCCESS;
}

#else

int main(void)
{
    fputs("this Open MPI has no fault tolerance\n", stderr);
    return EXIT_FAILURE;
}

#endif
