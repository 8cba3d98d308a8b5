/* collectives.c: the common collectives. What they put on the wire depends on MPI's algorithm, so
 * they count only what must cross: data that all ranks share counts once for each host. */

#include <stdbool.h>
#include <stdlib.h>

#include "cases.h"
#include "job.h"
#include "message.h"

enum {
    EVERYONE = -1, /* as a receiver */
    GAP = 5        /* guard bytes between the blocks of an alltoallv */
};

/* Collectives have no tags; in labels, these keep their patterns apart. */
enum {
    BCAST,
    ALLREDUCE,
    ALLGATHER,
    ALLTOALL,
    ALLTOALLV
};

typedef struct {
    size_t round, size;
    bool first_on_host;
    int remote; /* a rank on another host; this rank if there is none */
} step;

static step survey_hosts(void)
{
    uint64_t *hosts = job_allocate(job.ranks, sizeof *hosts);
    step start = {.first_on_host = true, .remote = job.rank};

    MPI_Allgather(&job.host, 1, MPI_UINT64_T, hosts, 1, MPI_UINT64_T, MPI_COMM_WORLD);
    for (int rank = 0; rank < job.ranks; rank++) {
        if (hosts[rank] != job.host)
            start.remote = rank;
        else if (rank < job.rank)
            start.first_on_host = false;
    }
    free(hosts);
    return start;
}

static label shared(step now, int operation, int sender)
{
    return (label){sender, EVERYONE, operation, now.round, now.size};
}

static void count_shared(step now, int sender)
{
    if (now.first_on_host)
        job_count(sender, now.size);
}

static void bcast(step now)
{
    label id = shared(now, BCAST, (int)(now.round % job.ranks));
    message copy = job.rank == id.sender ? message_outgoing(id) : message_incoming(id);

    MPI_Bcast(copy.memory.data, (int)id.size, MPI_BYTE, id.sender, MPI_COMM_WORLD);
    if (job.rank != id.sender)
        pattern_check(id, copy.memory.data);
    message_sent(copy); /* any rank may have forwarded it */
    count_shared(now, id.sender);
}

static void xor_pattern(label id, uint8_t *data)
{
    message other = message_outgoing(id);

    for (size_t i = 0; i < id.size; i++)
        data[i] ^= other.memory.data[i];
    buffer_release(other.memory, id.size, id);
}

static void allreduce(step now)
{
    label id = shared(now, ALLREDUCE, job.rank);
    message mine = message_outgoing(id);
    message result = message_incoming(id);

    MPI_Allreduce(mine.memory.data, result.memory.data, (int)id.size, MPI_BYTE, MPI_BXOR,
                  MPI_COMM_WORLD);
    message_sent(mine);
    /* Taking out all the others' patterns must leave this rank's. */
    for (int rank = 0; rank < job.ranks; rank++)
        if (rank != job.rank)
            xor_pattern(shared(now, ALLREDUCE, rank), result.memory.data);
    pattern_check(id, result.memory.data);
    buffer_release(result.memory, id.size, id);
    count_shared(now, now.remote);
}

static void allgather(step now)
{
    label id = shared(now, ALLGATHER, job.rank);
    message mine = message_outgoing(id);
    buffer all = buffer_create(job.ranks * now.size, now.round);

    for (int rank = 0; rank < job.ranks; rank++)
        pattern_spoil(shared(now, ALLGATHER, rank), all.data + rank * now.size);
    MPI_Allgather(mine.memory.data, (int)now.size, MPI_BYTE, all.data, (int)now.size, MPI_BYTE,
                  MPI_COMM_WORLD);
    message_sent(mine);
    for (int rank = 0; rank < job.ranks; rank++) {
        pattern_check(shared(now, ALLGATHER, rank), all.data + rank * now.size);
        count_shared(now, rank);
    }
    buffer_release(all, all.size, id);
}

/* One side of an all-to-all: a block for each rank, in one buffer. */
typedef struct {
    label *ids;
    int *sizes, *offsets;
    buffer memory;
} blocks;

static blocks lay_out(step now, int operation, label (*direction)(int, int, size_t, size_t))
{
    blocks side = {.ids = job_allocate(job.ranks, sizeof(label)),
                   .sizes = job_allocate(job.ranks, sizeof(int)),
                   .offsets = job_allocate(job.ranks, sizeof(int))};
    size_t total = 0;

    for (int rank = 0; rank < job.ranks; rank++) {
        label id = direction(rank, operation, now.round, now.size);

        if (operation == ALLTOALLV)
            id.size = pattern_key(id) % (now.size + 1);
        side.ids[rank] = id;
        side.sizes[rank] = (int)id.size;
        side.offsets[rank] = (int)total;
        total += id.size + (operation == ALLTOALLV ? GAP : 0);
    }
    side.memory = buffer_create(total, now.round);
    return side;
}

static void each_block(blocks side, void (*visit)(label, uint8_t *))
{
    for (int rank = 0; rank < job.ranks; rank++)
        visit(side.ids[rank], side.memory.data + side.offsets[rank]);
}

static void check_block(label id, uint8_t *data)
{
    pattern_check(id, data);
    job_count(id.sender, id.size);
}

static void wipe_block(label id, uint8_t *data)
{
    for (size_t i = 0; i < id.size; i++)
        data[i] = GUARD_BYTE;
}

/* With the blocks wiped, whatever is left was written between or around them. */
static void release_blocks(blocks side)
{
    each_block(side, wipe_block);
    buffer_release(side.memory, 0, side.ids[job.rank]);
    free(side.ids);
    free(side.sizes);
    free(side.offsets);
}

static void alltoall(step now, int operation)
{
    blocks out = lay_out(now, operation, to);
    blocks in = lay_out(now, operation, from);

    each_block(out, pattern_fill);
    each_block(in, pattern_spoil);
    if (operation == ALLTOALLV)
        MPI_Alltoallv(out.memory.data, out.sizes, out.offsets, MPI_BYTE, in.memory.data, in.sizes,
                      in.offsets, MPI_BYTE, MPI_COMM_WORLD);
    else
        MPI_Alltoall(out.memory.data, (int)now.size, MPI_BYTE, in.memory.data, (int)now.size,
                     MPI_BYTE, MPI_COMM_WORLD);
    release_blocks(out);
    each_block(in, check_block);
    release_blocks(in);
}

void case_collectives(void)
{
    /* An odd number of sizes, so that with two ranks each is broadcast from both. */
    const size_t sizes[] = {1, 8, 250, 1500, 9001, 70000, job_share(MIB)};
    size_t rounds = COUNT_OF(sizes) * job_scaled(6);

    for (step now = survey_hosts(); now.round < rounds; now.round++) {
        now.size = sizes[now.round % COUNT_OF(sizes)];
        bcast(now);
        allreduce(now);
        allgather(now);
        alltoall(now, ALLTOALL);
        alltoall(now, ALLTOALLV);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
