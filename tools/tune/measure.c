#include "tools/tune/measure.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tools/tune/inspect.h"
#include "tools/tune/statistics.h"

/* Starting a job takes about as long, so a shorter trial would save little. */
#define TRIAL_TIME   (400 * WEFT_MS)
#define LOAD_TIME    (80 * WEFT_MS) /* at most, of a load that has the trial to itself */
#define WARM_UP_TIME (20 * WEFT_MS)
#define SAMPLES_MAX  16384

/* A window is the messages in flight at once: 64 as in the OSU benchmarks, or fewer long ones. */
#define WINDOW_MIN   4
#define WINDOW_MAX   64
#define WINDOW_BYTES (2 * WEFT_MIB)

enum {
    TAG_GO,
    TAG_STOP,
    TAG_DATA,
};

static char outgoing[WEFT_MIB];
static char incoming[WINDOW_MIN * WEFT_MIB];

static int window_of(const tune_load *load)
{
    if (load->pattern == TUNE_LATENCY)
        return 1;
    return (int)weft_clamp(WINDOW_BYTES / load->size, WINDOW_MIN, WINDOW_MAX);
}

/* Asks for a window of messages, and returns the time of one. For latency the request is as long as
 * the answer. */
static double time_round(const tune_load *load, int peer)
{
    MPI_Request requests[WINDOW_MAX];
    bool echo = load->pattern == TUNE_LATENCY;
    int window = window_of(load);
    weft_time began = weft_clock_now();

    for (int i = 0; i < window; i++)
        MPI_Irecv(incoming + (size_t)i * load->size, (int)load->size, MPI_BYTE, peer, TAG_DATA,
                  MPI_COMM_WORLD, &requests[i]);
    MPI_Send(outgoing, echo ? (int)load->size : 0, MPI_BYTE, peer, TAG_GO, MPI_COMM_WORLD);
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    return (double)(weft_clock_now() - began) / (echo ? 2 : window);
}

/* Returns nanoseconds: a median, which a rank that loses its CPU now and then does not move. */
static double lead(const tune_load *load, int peer, weft_time span)
{
    static double samples[SAMPLES_MAX];
    weft_time end = weft_clock_now() + span;
    double first = time_round(load, peer);
    size_t count = 0;

    while (count < SAMPLES_MAX && weft_clock_now() < end)
        samples[count++] = time_round(load, peer);
    MPI_Send(NULL, 0, MPI_BYTE, peer, TAG_STOP, MPI_COMM_WORLD);
    /* The first round is cold, and counts only where there was no time for another. */
    return count > 0 ? tune_median(samples, count) : first;
}

static void follow(const tune_load *load)
{
    MPI_Request requests[WINDOW_MAX];
    int window = window_of(load);
    MPI_Status status;

    for (;;) {
        MPI_Recv(incoming, (int)load->size, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (status.MPI_TAG == TAG_STOP)
            return;
        for (int i = 0; i < window; i++)
            MPI_Isend(outgoing, (int)load->size, MPI_BYTE, 0, TAG_DATA, MPI_COMM_WORLD,
                      &requests[i]);
        MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    }
}

/* The longest message goes first, untimed, to open the tcp path and prove the MTU. */
static void run_loads(tune_load_set loads, int rank, int peer)
{
    const tune_load *longest = &tune_loads[TUNE_LOADS - 1];
    weft_time span = weft_min(LOAD_TIME, TRIAL_TIME / (weft_time)__builtin_popcount(loads));

    memset(outgoing, 0x5a, sizeof outgoing);
    if (rank == 0)
        lead(longest, peer, WARM_UP_TIME);
    else
        follow(longest);
    for (int load = 0; load < TUNE_LOADS; load++) {
        if (!tune_has_load(loads, load))
            continue;
        if (rank == 0)
            printf(TUNE_MARK "time %d %.3f\n", load, lead(&tune_loads[load], peer, span));
        else
            follow(&tune_loads[load]);
    }
}

/* The first rank on another host than rank 0's, or the number of ranks. */
static int choose_peer(int rank, int ranks)
{
    char own[MPI_MAX_PROCESSOR_NAME] = "";
    char first[MPI_MAX_PROCESSOR_NAME];
    int length;
    int peer;

    MPI_Get_processor_name(own, &length);
    memcpy(first, own, sizeof first);
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
    peer = strcmp(own, first) != 0 ? rank : ranks;
    MPI_Allreduce(MPI_IN_PLACE, &peer, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (peer < ranks)
        MPI_Bcast(own, sizeof own, MPI_CHAR, peer, MPI_COMM_WORLD);
    if (rank == 0)
        printf(TUNE_MARK "hosts %s %s\n", first, peer < ranks ? own : "");
    return peer;
}

/* The other ranks must leave the CPUs to the two that are timed. */
static void await_all(bool idle)
{
    const struct timespec nap = weft_timespec_of(idle ? 10 * WEFT_MS : 100 * WEFT_US);
    MPI_Request request;
    int done = 0;

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        nanosleep(&nap, NULL);
}

static bool apply(const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    weft_text name = {0};

    if (!equals)
        return false;
    weft_text_add(&name, "OMPI_MCA_" WEFT_OPTION_PREFIX "%.*s", (int)(equals - assignment),
                  assignment);
    return setenv(name.string, equals + 1, 1) == 0;
}

static void run_trial(tune_load_set loads, bool check)
{
    int rank;
    int ranks;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    int peer = choose_peer(rank, ranks);
    bool idle = rank != 0 && rank != peer;
    if (peer == ranks)
        return;
    if (check && rank == 0)
        tune_inspect_begin();
    if (!idle)
        run_loads(loads, rank, peer);
    if (check && rank == 0)
        tune_inspect_end();
    fflush(stdout);
    await_all(idle);
}

int tune_rank_main(int count, char **arguments)
{
    tune_load_set loads = count >= 3 ? strtoul(arguments[0], NULL, 10) & TUNE_ALL_LOADS : 0;
    bool valid = loads != 0;

    for (int i = 3; i < count; i++)
        valid = valid && apply(arguments[i]);
    if (!valid) {
        fputs("weft-tune: " TUNE_AS_RANK " is for weft-tune's own use. See --help.\n", stderr);
        return 2;
    }
    alarm((unsigned)strtoul(arguments[1], NULL, 10));

    /* The check has shown that the user's arguments choose Weft. From then on nothing else may step
     * in, which also spares each trial the search for other networks. */
    bool check = strcmp(arguments[2], "check") == 0;
    if (!check && (setenv("OMPI_MCA_pml", "ob1", 1) || setenv("OMPI_MCA_btl", "self,weft", 1)))
        return EXIT_FAILURE;

    /* One write for all the lines, and none while timing. */
    static char buffer[65536];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    MPI_Init(NULL, NULL);
    run_trial(loads, check);
    fflush(stdout);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
