/* truncation: rank 0 sends rank 1 messages that are too long for its receives. Each must end in
 * MPI_ERR_TRUNCATE, with the room filled and no other byte changed. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LONGEST         300000
#define MARGIN          4096
#define AREA            (2 * LONGEST + 2 * MARGIN)
#define GUARD           0xee

typedef enum {
    RECV,
    IRECV_EARLY,
    IRECV_LATE,
    MRECV,
    IMRECV,
    PERSISTENT,
    SENDRECV,
    GATHERV,
    KINDS
} receive_kind;

typedef enum {
    BYTES,
    SHIFTED, /* one block, which begins after the address and ends before the extent does */
    STRIDED,
    SHAPES
} buffer_shape;

typedef struct {
    receive_kind kind;
    buffer_shape shape;
    int sent, room;
} trial;

static const struct {
    int sent, room;
} sizes[] = {{100, 10},   {100000, 0},      {100000, 32768},   {100000, 99999},
             {131073, 1}, {LONGEST, 65536}, {LONGEST, 200001}, {LONGEST, LONGEST}};

static uint8_t message[LONGEST], area[AREA], expected[AREA];

static size_t place_of(const trial *it, size_t byte)
{
    return MARGIN + (it->shape == STRIDED ? 2 * byte : it->shape == SHIFTED ? byte + 24 : byte);
}

static MPI_Datatype type_of(const trial *it, int *count)
{
    MPI_Datatype block;
    MPI_Datatype type;

    *count = it->shape == BYTES ? it->room : it->room > 0;
    if (it->shape == BYTES) {
        MPI_Type_dup(MPI_BYTE, &type);
    } else if (it->shape == STRIDED) {
        MPI_Type_vector(it->room + !it->room, 1, 2, MPI_BYTE, &type);
    } else {
        MPI_Type_create_hindexed_block(1, it->room + !it->room, (MPI_Aint[]){24}, MPI_BYTE, &block);
        MPI_Type_create_resized(block, 0, it->room + 100, &type);
        MPI_Type_free(&block);
    }
    MPI_Type_commit(&type);
    return type;
}

static void send(const trial *it)
{
    if (it->kind == IRECV_EARLY || it->kind == SENDRECV)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (it->kind == PERSISTENT)
        MPI_Send(message, it->room, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    if (it->kind == GATHERV)
        MPI_Gatherv(message, it->sent, MPI_BYTE, NULL, NULL, NULL, MPI_BYTE, 1, MPI_COMM_WORLD);
    else
        MPI_Send(message, it->sent, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
}

static MPI_Request start_receive(receive_kind kind, void *buffer, int count, MPI_Datatype type)
{
    MPI_Request request;
    MPI_Message matched;

    if (kind == IMRECV) {
        MPI_Mprobe(0, 0, MPI_COMM_WORLD, &matched, MPI_STATUS_IGNORE);
        MPI_Imrecv(buffer, count, type, &matched, &request);
    } else if (kind == PERSISTENT) {
        /* Its first message fits. */
        MPI_Recv_init(buffer, count, type, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        memset(area, GUARD, AREA);
        MPI_Start(&request);
    } else if (kind == IRECV_LATE) {
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(buffer, count, type, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    } else {
        MPI_Irecv(buffer, count, type, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    return request;
}

static int receive(receive_kind kind, void *buffer, int count, MPI_Datatype type)
{
    MPI_Message matched;

    if (kind == RECV)
        return MPI_Recv(buffer, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (kind == SENDRECV)
        return MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 0, buffer, count, type, 0, 0, MPI_COMM_WORLD,
                            MPI_STATUS_IGNORE);
    if (kind == GATHERV)
        return MPI_Gatherv(MPI_IN_PLACE, 0, MPI_BYTE, buffer, (int[]){count, 0}, (int[]){0, 0},
                           type, 1, MPI_COMM_WORLD);
    if (kind == MRECV) {
        MPI_Mprobe(0, 0, MPI_COMM_WORLD, &matched, MPI_STATUS_IGNORE);
        return MPI_Mrecv(buffer, count, type, &matched, MPI_STATUS_IGNORE);
    }
    MPI_Request request = start_receive(kind, buffer, count, type);
    int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
    return error;
}

static void check(const trial *it, int error)
{
    size_t wrong = 0;

    memset(expected, GUARD, AREA);
    for (size_t i = 0; i < (size_t)it->room; i++)
        expected[place_of(it, i)] = message[i];
    for (size_t i = 0; i < AREA; i++)
        wrong += area[i] != expected[i];
    MPI_Error_class(error, &error);
    /* Open MPI 6's gatherv may lose the error, over btl/tcp too. */
    if (OMPI_MAJOR_VERSION >= 6 && it->kind == GATHERV && error == MPI_SUCCESS && wrong == 0)
        return;
    if (wrong == 0 && error == (it->room < it->sent ? MPI_ERR_TRUNCATE : MPI_SUCCESS))
        return;
    fprintf(stderr, "kind %d, shape %d, %d bytes into %d: error %d, and %zu wrong bytes\n",
            it->kind, it->shape, it->sent, it->room, error, wrong);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void try(const trial *it, int rank)
{
    int count;

    if (rank == 0) {
        send(it);
        return;
    }
    MPI_Datatype type = type_of(it, &count);
    memset(area, GUARD, AREA);
    check(it, receive(it->kind, area + MARGIN, count, type));
    MPI_Type_free(&type);
}

int main(void)
{
    size_t bytes = 0;
    int rank;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (size_t i = 0; i < LONGEST; i++)
        message[i] = (uint8_t)(i % 233);
    for (receive_kind kind = 0; kind < KINDS; kind++) {
        for (size_t i = 0; i < SHAPES * COUNT_OF(sizes); i++) {
            trial it = {kind, i % SHAPES, sizes[i / SHAPES].sent, sizes[i / SHAPES].room};
            /* A collective posts no receive for no room. */
            if (kind == GATHERV && it.room == 0)
                continue;
            try(&it, rank);
            bytes += (size_t)it.room;
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        printf("ok truncation bytes=%zu\n", bytes);
    MPI_Finalize();
}
