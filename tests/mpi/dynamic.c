/* dynamic.c: peers that come and go while the job runs. The job and its children have the same
 * number of ranks. Children are this program, with the case `child`. */

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

static const size_t sizes[] = {0, 40, 3000, 50000, 700000};

/* What a child is told first. */
typedef struct {
    uint64_t seed;
    char port[MPI_MAX_PORT_NAME];
} welcome;

/* `side` is 0 in one group and 1 in the other. Returns the payload received. */
static size_t exchange(MPI_Comm bridge, int side, int peer, size_t round)
{
    size_t bytes = 0;
    int rank;

    MPI_Comm_rank(bridge, &rank);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        message out = message_outgoing((label){rank, peer, side, round, sizes[i]});
        message in = message_incoming((label){peer, rank, !side, round, sizes[i]});

        MPI_Sendrecv(out.memory.data, (int)sizes[i], MPI_BYTE, peer, TAG_DATA, in.memory.data,
                     (int)sizes[i], MPI_BYTE, peer, TAG_DATA, bridge, MPI_STATUS_IGNORE);
        message_sent(out);
        pattern_check(in.id, in.memory.data);
        buffer_release(in.memory, sizes[i], in.id);
        bytes += sizes[i];
    }
    return bytes;
}

static void reduce_over_both(MPI_Comm bridge, int side)
{
    MPI_Comm merged;
    int rank;
    int ranks;
    int sum;

    MPI_Intercomm_merge(bridge, side, &merged);
    MPI_Comm_rank(merged, &rank);
    MPI_Comm_size(merged, &ranks);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, merged);
    if (sum != ranks * (ranks - 1) / 2)
        job_fail("the ranks of a merged communicator of %d add up to %d", ranks, sum);
    MPI_Comm_free(&merged);
}

/* Talks to every rank of the other group, prints the payload from this host and from others, and
 * disconnects straight after a send, which may yet be lost. */
static void talk_and_part(MPI_Comm *bridge, int side, size_t round)
{
    size_t near = 0;
    size_t far = 0;
    int rank;
    int peers;

    MPI_Comm_rank(*bridge, &rank);
    MPI_Comm_remote_size(*bridge, &peers);
    reduce_over_both(*bridge, side);
    for (int peer = 0; peer < peers; peer++) {
        uint64_t host;

        MPI_Sendrecv(&job.host, 1, MPI_UINT64_T, peer, TAG_CUE, &host, 1, MPI_UINT64_T, peer,
                     TAG_CUE, *bridge, MPI_STATUS_IGNORE);
        *(host == job.host ? &near : &far) += exchange(*bridge, side, peer, round);
    }
    printf("joined side=%d rank=%d near_bytes=%zu far_bytes=%zu\n", side, rank, near, far);
    fflush(stdout);
    MPI_Comm_disconnect(bridge);
}

static MPI_Comm start_children(MPI_Info placement)
{
    char program[PATH_MAX] = {0};
    char timeout[24];
    char *arguments[] = {"--timeout", timeout, "child", NULL};
    MPI_Comm children;

    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        job_fail("cannot read /proc/self/exe: %s", strerror(errno));
    snprintf(timeout, sizeof timeout, "%zu", options.timeout);
    MPI_Comm_spawn(program, arguments, job.ranks, placement, 0, MPI_COMM_WORLD, &children,
                   MPI_ERRCODES_IGNORE);
    return children;
}

/* After the first parting the children call back, as a job that was never related would. */
static void raise_children(MPI_Info placement)
{
    for (size_t brood = 0; brood < job_scaled(3); brood++) {
        MPI_Comm children = start_children(placement);
        welcome greeting = {.seed = job.seed = pattern_mix(job.seed, brood)};

        if (job.rank == 0)
            MPI_Open_port(MPI_INFO_NULL, greeting.port);
        MPI_Bcast(&greeting, sizeof greeting, MPI_BYTE, job.rank == 0 ? MPI_ROOT : MPI_PROC_NULL,
                  children);
        talk_and_part(&children, 0, 0);
        MPI_Comm_accept(greeting.port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children);
        talk_and_part(&children, 0, 1);
        if (job.rank == 0)
            MPI_Close_port(greeting.port);
    }
}

void case_child(void)
{
    MPI_Comm parents;
    welcome greeting;

    MPI_Comm_get_parent(&parents);
    if (parents == MPI_COMM_NULL)
        job_fail("only spawn and spawn-here start this case");
    MPI_Bcast(&greeting, sizeof greeting, MPI_BYTE, 0, parents);
    job.seed = greeting.seed;
    talk_and_part(&parents, 1, 0);
    MPI_Comm_connect(greeting.port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &parents);
    talk_and_part(&parents, 1, 1);
}

void case_spawn(void)
{
    raise_children(MPI_INFO_NULL);
}

void case_spawn_here(void)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Info placement;
    int length;

    MPI_Get_processor_name(host, &length);
    MPI_Info_create(&placement);
    MPI_Info_set(placement, "host", host);
    raise_children(placement);
    MPI_Info_free(&placement);
}

void case_connect(void)
{
    int side = job.rank >= job.ranks / 2;
    MPI_Comm half;
    MPI_Comm bridge;

    MPI_Comm_split(MPI_COMM_WORLD, side, job.rank, &half);
    for (size_t round = 0; round < job_scaled(5); round++) {
        char port[MPI_MAX_PORT_NAME] = {0};

        if (job.rank == 0)
            MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
        (side ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &bridge);
        talk_and_part(&bridge, side, round);
        if (job.rank == 0)
            MPI_Close_port(port);
    }
    MPI_Comm_free(&half);
}
