#include "job.h"

#include <errno.h>
#include <inttypes.h>
#include <mpi.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "options.h"
#include "pattern.h"

enum {
    TAG_REPORT = 32767 /* no case uses it */
};

job_state job = {.rank = -1};

static _Atomic uint64_t *received; /* bytes in this case, by sender */
static char last_words[128];       /* written in advance: a signal handler cannot format */
static size_t last_words_length;

static void time_out(int signal_number)
{
    (void)signal_number;
    ssize_t written = write(STDERR_FILENO, last_words, last_words_length);
    (void)written;
    _exit(1);
}

static void begin_phase(const char *name)
{
    alarm(0);
    job.name = name;
    last_words_length = (size_t)snprintf(last_words, sizeof last_words,
                                         "exercise: rank %d, case %s: not finished after %zu s\n",
                                         job.rank, name, options.timeout);
    alarm((unsigned)options.timeout);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = pattern_mix(hash, (unsigned char)*text);
    return hash;
}

void job_start(int thread_level)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    int provided;
    int length;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = time_out}, NULL);
    begin_phase("MPI_Init");
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
    if (provided < thread_level)
        job_fail("MPI offers thread level %d, not %d", provided, thread_level);
    if (job.ranks < 2)
        job_fail("at least 2 ranks are needed");
    MPI_Get_processor_name(host, &length);
    job.host = hash_text(0, host);
    job.seed = options.seed;
    received = job_allocate(job.ranks, sizeof *received);
}

void job_stop(void)
{
    begin_phase("MPI_Finalize");
    MPI_Finalize();
    free(received);
}

void job_begin_case(const char *name)
{
    begin_phase(name);
    /* Chained, so that a case named twice does not repeat its messages. */
    job.seed = hash_text(job.seed, name);
}

/* A report is a rank's host, then the bytes that it received from each rank. */
static uint64_t bytes_between_hosts(const uint64_t *reports, size_t width)
{
    uint64_t bytes = 0;

    for (int receiver = 0; receiver < job.ranks; receiver++)
        for (int sender = 0; sender < job.ranks; sender++)
            if (reports[receiver * width] != reports[sender * width])
                bytes += reports[receiver * width + 1 + sender];
    return bytes;
}

void job_end_case(void)
{
    size_t width = 1 + (size_t)job.ranks;
    uint64_t *reports = job_allocate(job.rank == 0 ? job.ranks : 1, width * sizeof *reports);

    reports[0] = job.host;
    for (int sender = 0; sender < job.ranks; sender++)
        reports[1 + sender] = atomic_exchange(&received[sender], 0);
    /* Not MPI_Gather, whose traffic depends on the algorithm that MPI picks. */
    if (job.rank == 0) {
        for (int rank = 1; rank < job.ranks; rank++)
            MPI_Recv(reports + rank * width, (int)width, MPI_UINT64_T, rank, TAG_REPORT,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("ok %s bytes=%" PRIu64 "\n", job.name, bytes_between_hosts(reports, width));
        fflush(stdout);
    } else {
        MPI_Send(reports, (int)width, MPI_UINT64_T, 0, TAG_REPORT, MPI_COMM_WORLD);
    }
    free(reports);
}

void job_count(int sender, size_t bytes)
{
    received[sender] += bytes;
}

void job_fail(const char *format, ...)
{
    char reason[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    fprintf(stderr, "exercise: rank %d, case %s, seed %zu: %s\n", job.rank, job.name, options.seed,
            reason);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

size_t job_scaled(size_t amount)
{
    return (amount * options.scale + 99) / 100;
}

size_t job_share(size_t amount)
{
    size_t peers = (size_t)job.ranks - 1;

    return (job_scaled(amount) + peers - 1) / peers;
}

void job_meet_peers(void (*meet)(int peer))
{
    /* Two ranks meet in the step that is their sum. */
    for (int step = 0; step < job.ranks; step++) {
        int peer = (step - job.rank + job.ranks) % job.ranks;

        if (peer != job.rank)
            meet(peer);
    }
}

void job_nap(unsigned milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

void *job_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory)
        job_fail("no memory for %zu times %zu bytes", count, size);
    return memory;
}
