/* stuck CASE FILE: a job for weft-status to look at. Each rank prints "ready" and then stays as the
 * case has it: for ever if that is a deadlock, and otherwise until the file exists. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIFETIME 150 /* seconds */
#define WORLD    MPI_COMM_WORLD
#define BYTES    (256 << 10)

static int rank;
static int size;
static const char *release;
static char outgoing[BYTES] = "a secret of the program's";
static char incoming[BYTES];
static volatile sig_atomic_t terminated;

static bool is_released(void)
{
    return access(release, F_OK) == 0;
}

static void compute(void)
{
    while (!is_released() && !terminated)
        usleep(10000);
}

static void receive(int source, int tag)
{
    MPI_Recv(incoming, BYTES, MPI_CHAR, source, tag, WORLD, MPI_STATUS_IGNORE);
}

/* Ranks 0 and 1 wait for each other, after a message of the wrong tag. The rest wait for them. */
static void wrong_tag(void)
{
    if (rank == 0)
        MPI_Send(outgoing, 32, MPI_CHAR, 1, 8, WORLD);
    if (rank < 2)
        receive(1 - rank, 7);
    MPI_Barrier(WORLD);
}

/* No rank has sent anything. */
static void ring(void)
{
    receive((rank + 1) % size, 0);
}

static void both_send(void)
{
    MPI_Request requests[2];

    MPI_Irecv(incoming, 1, MPI_CHAR, MPI_ANY_SOURCE, 5, WORLD, &requests[0]);
    MPI_Isend(outgoing, BYTES, MPI_CHAR, rank ^ 1, 6, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void finalized(void)
{
    if (rank == 1)
        receive(0, 3);
}

static int send_at_the_last(MPI_Comm self, int key, void *value, void *state)
{
    (void)self;
    (void)key;
    (void)value;
    (void)state;
    compute();
    return MPI_Send(outgoing, 1, MPI_CHAR, 1, 3, WORLD);
}

/* As the one before, but the message comes from a callback within MPI_Finalize. */
static void callback(void)
{
    int key;

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_at_the_last, &key, NULL);
    if (rank == 0)
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    finalized();
}

static void late(void)
{
    if (rank == size - 1)
        compute();
    MPI_Barrier(WORLD);
}

static void any_source(void)
{
    receive(rank == 0 ? MPI_ANY_SOURCE : 0, 1);
}

/* Each could be taken to wait for the other, but is only testing. */
static void testing(void)
{
    MPI_Request request;
    int done = 0;

    MPI_Irecv(incoming, 1, MPI_CHAR, rank ^ 1, 0, WORLD, &request);
    while (!is_released())
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Send(outgoing, 1, MPI_CHAR, rank ^ 1, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *send_later(void *unused)
{
    compute();
    MPI_Send(outgoing, 1, MPI_CHAR, rank ^ 1, 0, WORLD);
    return unused;
}

/* Likewise, but another thread will send. */
static void threaded(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, send_later, NULL) != 0)
        abort();
    receive(rank ^ 1, 0);
    pthread_join(thread, NULL);
}

/* Passes data round a ring, on communicators that come and go. */
static void *pass_round(void *parent)
{
    char *buffer = malloc(BYTES);

    for (int over = 0; !over;) {
        MPI_Comm own;
        MPI_Comm_dup(*(MPI_Comm *)parent, &own);
        MPI_Sendrecv(outgoing, BYTES, MPI_CHAR, (rank + 1) % size, 0, buffer, BYTES, MPI_CHAR,
                     (rank + size - 1) % size, 0, own, MPI_STATUS_IGNORE);
        if (memcmp(buffer, outgoing, BYTES) != 0)
            abort();
        over = is_released();
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_LOR, own);
        MPI_Comm_free(&own);
    }
    free(buffer);
    return NULL;
}

static void busy(void)
{
    MPI_Comm world = WORLD;

    pass_round(&world);
}

static void threaded_busy(void)
{
    pthread_t thread;
    MPI_Comm other;

    MPI_Comm_dup(WORLD, &other);
    if (pthread_create(&thread, NULL, pass_round, &other) != 0)
        abort();
    busy();
    pthread_join(thread, NULL);
}

static void note_signal(int number)
{
    terminated = number;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"wrong-tag", wrong_tag},
                 {"ring", ring},
                 {"both-send", both_send},
                 {"finalized", finalized},
                 {"late", late},
                 {"callback", callback},
                 {"any-source", any_source},
                 {"testing", testing},
                 {"threaded", threaded},
                 {"busy", busy},
                 {"threaded-busy", threaded_busy},
                 {"compute", compute},
                 {"handler", compute}};
    int provided;

    if (argc != 3)
        return EXIT_FAILURE;
    release = argv[2];
    alarm(LIFETIME);
    if (strcmp(argv[1], "handler") == 0)
        signal(SIGTERM, note_signal);
    MPI_Init_thread(&argc, &argv,
                    strstr(argv[1], "threaded") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    printf("ready rank=%d pid=%d\n", rank, (int)getpid());
    fflush(stdout);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, argv[1]) == 0)
            cases[i].run();
    MPI_Finalize();
    printf("ok %s signal=%d\n", argv[1], (int)terminated);
    return EXIT_SUCCESS;
}
