/* modes.c: less usual ways to send: persistent, buffered, freed, to oneself, and above 4 GiB. */

#include <stdlib.h>
#include <sys/mman.h>

#include "cases.h"
#include "job.h"
#include "message.h"

enum {
    FREED_SENDS = 8,
    FREED_SIZE = 40000,
    CANCELLED_SIZE = 8 << 20,
    CANCELLED_NAP_MS = 50,
    HUGE_ELEMENT = 4099,
    HUGE_COUNT = 1050000 /* 8.6 MiB more than 4 GiB */
};

static const size_t sizes[] = {0, 1, 200, 1400, 9000, 70000, 1100000};

typedef int send_maker(const void *data, int count, MPI_Datatype type, int peer, int tag,
                       MPI_Comm communicator, MPI_Request *request);

/* Room for one message of each size. */
static void attach_buffer(void)
{
    size_t room = 0;

    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        room += sizes[i] + MPI_BSEND_OVERHEAD;
    MPI_Buffer_attach(job_allocate(1, room), (int)room);
}

/* Waits for what is in it. Scribbles, so that a transport that still reads it sends damage. */
static void detach_buffer(void)
{
    uint8_t *memory;
    int room;

    MPI_Buffer_detach(&memory, &room);
    pattern_spoil(to(0, TAG_DATA, 0, room), memory);
    free(memory);
}

/* The same requests and buffers carry other bytes in each round. */
static void restart(int peer, send_maker *make_send, int tag)
{
    message out[COUNT_OF(sizes)];
    message in[COUNT_OF(sizes)];
    MPI_Request sends[COUNT_OF(sizes)];
    MPI_Request receives[COUNT_OF(sizes)];
    const int count = COUNT_OF(sizes);

    for (int i = 0; i < count; i++) {
        out[i] = message_outgoing(to(peer, tag, 0, sizes[i]));
        in[i] = message_incoming(from(peer, tag, 0, sizes[i]));
        make_send(out[i].memory.data, (int)sizes[i], MPI_BYTE, peer, tag, MPI_COMM_WORLD,
                  &sends[i]);
        MPI_Recv_init(in[i].memory.data, (int)sizes[i], MPI_BYTE, peer, tag, MPI_COMM_WORLD,
                      &receives[i]);
    }
    for (size_t round = 0; round < 1 + job_share(20); round++) {
        for (int i = 0; i < count; i++)
            pattern_fill(to(peer, tag, round, sizes[i]), out[i].memory.data);
        MPI_Startall(count, receives);
        /* A ready send needs its receive to be posted. */
        MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, TAG_CUE, NULL, 0, MPI_BYTE, peer, TAG_CUE,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Startall(count, sends);
        for (int i = 0; i < count; i++) {
            MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
            pattern_spoil(to(peer, tag, round, sizes[i]), out[i].memory.data);
        }
        for (int i = 0; i < count; i++) {
            MPI_Wait(&receives[i], MPI_STATUS_IGNORE);
            pattern_check(from(peer, tag, round, sizes[i]), in[i].memory.data);
            job_count(peer, sizes[i]);
        }
    }
    for (int i = 0; i < count; i++) {
        MPI_Request_free(&sends[i]);
        MPI_Request_free(&receives[i]);
        message_sent(out[i]);
        buffer_release(in[i].memory, sizes[i], in[i].id);
    }
}

/* Not buffered: above the eager limit ob1 restarts those from stale memory, on any BTL. */
static void restart_in_each_mode(int peer)
{
    send_maker *const makers[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init};

    for (size_t i = 0; i < COUNT_OF(makers); i++)
        restart(peer, makers[i], TAG_SPARE + (int)i);
}

void case_persistent(void)
{
    job_meet_peers(restart_in_each_mode);
}

/* Both send everything before either receives, which only buffering allows. */
static void exchange_buffered(int peer)
{
    for (size_t round = 0; round < job_share(40); round++) {
        attach_buffer();
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            message out = message_outgoing(to(peer, TAG_DATA, round, sizes[i]));

            MPI_Bsend(out.memory.data, (int)sizes[i], MPI_BYTE, peer, TAG_DATA, MPI_COMM_WORLD);
            message_sent(out);
        }
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            message_receive(from(peer, TAG_DATA, round, sizes[i]));
        detach_buffer();
    }
}

void case_buffered(void)
{
    job_meet_peers(exchange_buffered);
}

static uint8_t *map(size_t room)
{
    uint8_t *memory = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        job_fail("no memory for %zu bytes", room);
    return memory;
}

static void send_and_unmap(int peer, int relay, size_t round)
{
    const size_t room = (size_t)FREED_SENDS * FREED_SIZE;
    uint8_t *memory = map(room);
    MPI_Request request;

    for (size_t at = 0; at < room; at += FREED_SIZE)
        pattern_fill(to(peer, TAG_DATA, round * room + at, FREED_SIZE), memory + at);
    for (size_t at = 0; at < room; at += FREED_SIZE) {
        MPI_Isend(memory + at, FREED_SIZE, MPI_BYTE, peer, TAG_DATA, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    }
    job_nap(1);
    cue_receive(relay);
    munmap(memory, room);
}

/* The sender hears that its messages arrived from a third rank, so before any acknowledgement. */
void case_freed(void)
{
    const size_t room = (size_t)FREED_SENDS * FREED_SIZE;
    const int last = job.ranks - 1;

    if (job.ranks < 3)
        job_fail("it needs 3 ranks");
    for (size_t round = 0; round < job_scaled(200); round++) {
        if (job.rank == 0) {
            send_and_unmap(last, 1, round);
        } else if (job.rank == 1) {
            cue_receive(last);
            cue_send(0);
        } else if (job.rank == last) {
            for (size_t at = 0; at < room; at += FREED_SIZE)
                message_receive(from(0, TAG_DATA, round * room + at, FREED_SIZE));
            cue_send(1);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void send_and_cancel(label id)
{
    uint8_t *memory = map(id.size);
    MPI_Request request;

    pattern_fill(id, memory);
    MPI_Isend(memory, (int)id.size, MPI_BYTE, id.receiver, id.tag, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    munmap(memory, id.size);
}

/* Open MPI cannot cancel a send, so the message is still there to be received. */
void case_cancelled(void)
{
    const int last = job.ranks - 1;

    for (size_t round = 0; round < 3; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (job.rank == 0)
            send_and_cancel(to(last, TAG_DATA, round, CANCELLED_SIZE));
        job_nap(CANCELLED_NAP_MS);
        if (job.rank == last)
            message_receive(from(0, TAG_DATA, round, CANCELLED_SIZE));
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* In turn expected and unexpected, and standard and synchronous. */
void case_self(void)
{
    for (size_t round = 0; round < 4 * job_scaled(10); round++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            label id = to(job.rank, TAG_DATA, round, sizes[i]);
            message in = message_incoming(id);
            batch sends = {0};
            MPI_Request receive;
            MPI_Status status;

            if (round & 1) {
                (round & 2 ? batch_ssend : batch_send)(&sends, id);
                MPI_Probe(job.rank, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            }
            MPI_Irecv(in.memory.data, (int)id.size, MPI_BYTE, job.rank, TAG_DATA, MPI_COMM_WORLD,
                      &receive);
            if (!(round & 1))
                (round & 2 ? message_ssend : message_send)(id);
            batch_wait(&sends);
            MPI_Wait(&receive, &status);
            message_received(in, &status);
        }
    }
}

void case_huge(void)
{
    int last = job.ranks - 1;
    label id = {0, last, TAG_DATA, 0, (size_t)HUGE_ELEMENT * HUGE_COUNT};
    MPI_Datatype element;

    MPI_Type_contiguous(HUGE_ELEMENT, MPI_BYTE, &element);
    MPI_Type_commit(&element);
    if (job.rank == 0) {
        message out = message_outgoing(id);

        MPI_Send(out.memory.data, HUGE_COUNT, element, last, TAG_DATA, MPI_COMM_WORLD);
        message_sent(out);
    } else if (job.rank == last) {
        message in = message_incoming(id);
        MPI_Status status;
        int count;

        MPI_Recv(in.memory.data, HUGE_COUNT, element, 0, TAG_DATA, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, element, &count);
        if (count != HUGE_COUNT)
            job_fail("%d elements came, not %d", count, HUGE_COUNT);
        pattern_check(id, in.memory.data);
        buffer_release(in.memory, id.size, id);
        job_count(0, id.size);
    }
    MPI_Type_free(&element);
}
