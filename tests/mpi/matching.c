/* matching.c: messages that meet their receive late, by wildcard, or synchronously. */

#include <stdbool.h>
#include <stdlib.h>

#include "cases.h"
#include "job.h"
#include "message.h"

#define LARGEST      (192 * KIB)
#define WATCH_PERIOD 0.005 /* seconds allowed for a wrong completion to show itself */

enum {
    TAGS = 5
};

static label mixed(int sender, int receiver, size_t round)
{
    label id = {sender, receiver, TAG_SPARE + (int)(round % TAGS), round, 0};

    id.size = pattern_size(pattern_key(id), LARGEST);
    return id;
}

static void exchange_unexpected(int peer)
{
    size_t count = job_share(2000);
    batch sends = {0};

    for (size_t round = 0; round < count; round++)
        batch_send(&sends, mixed(job.rank, peer, round));
    /* MPI matches in order, so behind the cue every message is in the unexpected queue. */
    cue_send(peer);
    cue_receive(peer);
    /* Tag by tag, which is not the order of arrival. */
    for (size_t first = TAGS; first-- > 0;)
        for (size_t round = first; round < count; round += TAGS)
            message_receive(mixed(peer, job.rank, round));
    batch_wait(&sends);
}

void case_unexpected(void)
{
    job_meet_peers(exchange_unexpected);
}

/* In the three ways to receive, `next` holds the round that is due from each sender. */
static label due(size_t *next, const MPI_Status *status)
{
    return mixed(status->MPI_SOURCE, job.rank, next[status->MPI_SOURCE]++);
}

static void receive_blind(size_t *next)
{
    buffer memory = buffer_create(LARGEST, next[(job.rank + 1) % job.ranks]);
    MPI_Status status;

    MPI_Recv(memory.data, LARGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    message_received((message){due(next, &status), memory}, &status);
}

static void receive_probed(size_t *next)
{
    MPI_Status status;
    int size;

    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &size);
    label id = due(next, &status);

    if ((size_t)size != id.size || status.MPI_TAG != id.tag)
        job_fail("probed size %d with tag %d, expected size %zu (sender %d, tag %d, round %zu)",
                 size, status.MPI_TAG, id.size, id.sender, id.tag, id.round);
    message_receive(id);
}

static void receive_matched(size_t *next)
{
    MPI_Message handle;
    MPI_Status status;

    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &handle, &status);
    message incoming = message_incoming(due(next, &status));

    MPI_Mrecv(incoming.memory.data, (int)incoming.id.size, MPI_BYTE, &handle, &status);
    message_received(incoming, &status);
}

static void exchange_by_wildcard(size_t count)
{
    static void (*const ways[])(size_t *) = {receive_blind, receive_probed, receive_matched};
    size_t *next = job_allocate(job.ranks, sizeof *next);
    batch sends = {0};

    for (size_t round = 0; round < count; round++)
        for (int peer = 0; peer < job.ranks; peer++)
            if (peer != job.rank)
                batch_send(&sends, mixed(job.rank, peer, round));
    for (size_t i = 0; i < count * (job.ranks - 1); i++)
        ways[i % COUNT_OF(ways)](next);
    batch_wait(&sends);
    free(next);
}

void case_wildcards(void)
{
    /* The barriers keep the messages of other cases out of the wildcards' reach. */
    MPI_Barrier(MPI_COMM_WORLD);
    exchange_by_wildcard(job_share(1500));
    MPI_Barrier(MPI_COMM_WORLD);
}

static void issend_early(label id)
{
    batch send = {0};
    int complete;

    batch_ssend(&send, id);
    /* After this round trip the message has arrived, and its receive is still not posted. */
    cue_send(id.receiver);
    cue_receive(id.receiver);
    MPI_Request_get_status(send.requests[0], &complete, MPI_STATUS_IGNORE);
    if (complete)
        job_fail("size %zu: MPI_Issend completed before its receive was posted", id.size);
    cue_send(id.receiver);
    batch_wait(&send);
}

static void receive_issend_late(label id)
{
    cue_receive(id.sender);
    cue_send(id.sender);
    cue_receive(id.sender);
    message_receive(id);
}

/* The sender cues when MPI_Ssend returns, so no clocks need to agree. */
static void receive_ssend_late(label id)
{
    int cued = false;

    MPI_Probe(id.sender, id.tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (double start = MPI_Wtime(); !cued && MPI_Wtime() - start < WATCH_PERIOD;)
        MPI_Iprobe(id.sender, TAG_CUE, MPI_COMM_WORLD, &cued, MPI_STATUS_IGNORE);
    if (cued)
        job_fail("size %zu: MPI_Ssend returned before its receive was posted", id.size);
    message_receive(id);
    cue_receive(id.sender);
}

static void try_synchronous(int sender, int receiver, size_t size)
{
    label first = {sender, receiver, TAG_DATA, 0, size};
    label second = {sender, receiver, TAG_DATA, 1, size};

    if (job.rank == sender) {
        issend_early(first);
        message_ssend(second);
        cue_send(receiver);
    } else {
        receive_issend_late(first);
        receive_ssend_late(second);
    }
}

static void exchange_synchronous(int peer)
{
    const size_t sizes[] = {0, 1, 200, 1400, 10000, job_share(500 * KIB)};
    int low = job.rank < peer ? job.rank : peer;
    int high = job.rank + peer - low;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        try_synchronous(low, high, sizes[i]);
        try_synchronous(high, low, sizes[i]);
    }
}

void case_synchronous(void)
{
    job_meet_peers(exchange_synchronous);
}
