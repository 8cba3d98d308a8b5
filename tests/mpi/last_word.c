/* last_word: a rank sends a message and finalizes, with no barrier to hold it back.
 *
 *     last_word spawn|session|world FOLDER
 *
 * The sender is a child on h1, or else rank 1. It creates FOLDER/ready, and sends once FOLDER/cut
 * exists. The receiver prints "ok" when it has every byte. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    WORDS = 2000,
    PATIENCE_S = 120
};

static void send_last_word(MPI_Comm comm)
{
    int words[WORDS];
    FILE *ready;

    for (int i = 0; i < WORDS; i++)
        words[i] = i;
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    if (!(ready = fopen("ready", "w")))
        MPI_Abort(comm, 2);
    fclose(ready);
    while (access("cut", F_OK) != 0)
        usleep(1000);
    MPI_Send(words, WORDS, MPI_INT, 0, 1, comm);
    puts("sent");
}

static void receive_last_word(MPI_Comm comm, int sender)
{
    int words[WORDS];
    MPI_Request request;
    int done = 0;

    MPI_Ssend(NULL, 0, MPI_INT, sender, 0, comm);
    MPI_Irecv(words, WORDS, MPI_INT, sender, 1, comm, &request);
    for (; !done; usleep(1000))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < WORDS; i++)
        if (words[i] != i)
            MPI_Abort(comm, 1);
    printf("ok last-word bytes=%zu\n", sizeof words);
}

static void between_ranks(MPI_Comm comm)
{
    int rank;

    MPI_Comm_rank(comm, &rank);
    if (rank == 0)
        receive_last_word(comm, 1);
    else
        send_last_word(comm);
}

static void between_jobs(char **argv)
{
    MPI_Comm other;
    MPI_Info placement;

    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        send_last_word(other);
        return;
    }
    MPI_Info_create(&placement);
    MPI_Info_set(placement, "host", "h1");
    MPI_Comm_spawn(argv[0], argv + 1, 1, placement, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&placement);
    receive_last_word(other, 0);
}

static int in_a_session(void)
{
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "last word", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    between_ranks(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
#else
    fputs("last_word: this MPI has no sessions\n", stderr);
    return 2;
#endif
}

int main(int argc, char **argv)
{
    if (argc != 3 || chdir(argv[2]) != 0) {
        fputs("usage: last_word spawn|session|world FOLDER\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(PATIENCE_S);
    if (strcmp(argv[1], "session") == 0)
        return in_a_session();
    MPI_Init(NULL, NULL);
    if (strcmp(argv[1], "spawn") == 0)
        between_jobs(argv);
    else
        between_ranks(MPI_COMM_WORLD);
    return MPI_Finalize();
}
