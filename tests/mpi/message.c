#include "message.h"

#include <stdlib.h>

#include "job.h"

label to(int peer, int tag, size_t round, size_t size)
{
    return (label){job.rank, peer, tag, round, size};
}

label from(int peer, int tag, size_t round, size_t size)
{
    return (label){peer, job.rank, tag, round, size};
}

static message create(label id)
{
    /* With the rank mixed in, the two ends are aligned differently. */
    return (message){id, buffer_create(id.size, pattern_mix(~pattern_key(id), job.rank))};
}

message message_outgoing(label id)
{
    message outgoing = create(id);

    pattern_fill(id, outgoing.memory.data);
    return outgoing;
}

message message_incoming(label id)
{
    message incoming = create(id);

    pattern_spoil(id, incoming.memory.data);
    return incoming;
}

void message_sent(message sent)
{
    pattern_spoil(sent.id, sent.memory.data);
    buffer_release(sent.memory, sent.id.size, sent.id);
}

void message_received(message received, const MPI_Status *status)
{
    label id = received.id;
    int size;

    MPI_Get_count(status, MPI_BYTE, &size);
    if ((size_t)size != id.size || status->MPI_SOURCE != id.sender || status->MPI_TAG != id.tag)
        job_fail("size %d from sender %d with tag %d, expected size %zu (sender %d, tag %d, "
                 "round %zu)",
                 size, status->MPI_SOURCE, status->MPI_TAG, id.size, id.sender, id.tag, id.round);
    pattern_check(id, received.memory.data);
    buffer_release(received.memory, id.size, id);
    job_count(id.sender, id.size);
}

void message_send(label id)
{
    message outgoing = message_outgoing(id);

    MPI_Send(outgoing.memory.data, (int)id.size, MPI_BYTE, id.receiver, id.tag, MPI_COMM_WORLD);
    message_sent(outgoing);
}

void message_ssend(label id)
{
    message outgoing = message_outgoing(id);

    MPI_Ssend(outgoing.memory.data, (int)id.size, MPI_BYTE, id.receiver, id.tag, MPI_COMM_WORLD);
    message_sent(outgoing);
}

void message_receive(label id)
{
    message incoming = message_incoming(id);
    MPI_Status status;

    MPI_Recv(incoming.memory.data, (int)id.size, MPI_BYTE, id.sender, id.tag, MPI_COMM_WORLD,
             &status);
    message_received(incoming, &status);
}

void cue_send(int peer)
{
    message_send(to(peer, TAG_CUE, 0, 0));
}

void cue_receive(int peer)
{
    message_receive(from(peer, TAG_CUE, 0, 0));
}

/* Returns the place for the new message's request. */
static MPI_Request *append(batch *pending, message added)
{
    if (pending->count == pending->capacity) {
        pending->capacity = pending->capacity ? 2 * pending->capacity : 64;
        pending->messages = reallocarray(pending->messages, pending->capacity, sizeof(message));
        pending->requests = reallocarray(pending->requests, pending->capacity, sizeof(MPI_Request));
        if (!pending->messages || !pending->requests)
            job_fail("no memory for %d requests", pending->capacity);
    }
    pending->messages[pending->count] = added;
    return &pending->requests[pending->count++];
}

void batch_send(batch *pending, label id)
{
    message outgoing = message_outgoing(id);

    MPI_Isend(outgoing.memory.data, (int)id.size, MPI_BYTE, id.receiver, id.tag, MPI_COMM_WORLD,
              append(pending, outgoing));
}

void batch_ssend(batch *pending, label id)
{
    message outgoing = message_outgoing(id);

    MPI_Issend(outgoing.memory.data, (int)id.size, MPI_BYTE, id.receiver, id.tag, MPI_COMM_WORLD,
               append(pending, outgoing));
}

void batch_receive(batch *pending, label id)
{
    message incoming = message_incoming(id);

    MPI_Irecv(incoming.memory.data, (int)id.size, MPI_BYTE, id.sender, id.tag, MPI_COMM_WORLD,
              append(pending, incoming));
}

static void finish(message done, const MPI_Status *status)
{
    if (done.id.sender == job.rank)
        message_sent(done);
    else
        message_received(done, status);
}

void batch_wait(batch *pending)
{
    if (pending->count == 0)
        return;

    int *indices = job_allocate(pending->count, sizeof *indices);
    MPI_Status *statuses = job_allocate(pending->count, sizeof *statuses);

    for (int left = pending->count, done; left > 0; left -= done) {
        MPI_Waitsome(pending->count, pending->requests, &done, indices, statuses);
        for (int i = 0; i < done; i++)
            finish(pending->messages[indices[i]], &statuses[i]);
    }
    free(indices);
    free(statuses);
    free(pending->messages);
    free(pending->requests);
    *pending = (batch){0};
}
