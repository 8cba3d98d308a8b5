/* datatypes.c: derived datatypes, checked against a map of their bytes that owes nothing to MPI. */

#include <string.h>

#include "cases.h"
#include "job.h"
#include "message.h"

/* An element of any layout holds ELEMENT bytes, so one layout can be received as another. The
 * number divides no usual fragment size, so fragments end in the middle of blocks. */
enum {
    ELEMENT = 60,
    BLOCKS = 4
};

typedef enum {
    CONTIGUOUS,
    VECTOR,
    INDEXED,
    STRUCT
} layout_kind;

typedef struct {
    size_t extent;
    int offsets[BLOCKS], lengths[BLOCKS];
} layout;

static const layout layouts[] = {
    [CONTIGUOUS] = {ELEMENT, {0, 15, 30, 45}, {15, 15, 15, 15}},
    [VECTOR] = {76, {0, 19, 38, 57}, {15, 15, 15, 15}},
    [INDEXED] = {83, {80, 2, 70, 40}, {1, 31, 7, 21}}, /* not in address order */
    [STRUCT] = {88, {0, 8, 48, 72}, {3, 32, 12, 13}},
};

/* The sender's layout, then the receiver's. */
static const layout_kind pairings[][2] = {
    {VECTOR, VECTOR},     {INDEXED, INDEXED},    {STRUCT, STRUCT},
    {CONTIGUOUS, VECTOR}, {INDEXED, CONTIGUOUS}, {VECTOR, STRUCT},
};

/* Members of different widths, yet made of bytes, so that the type signatures still match. */
static void create_struct(const layout *shape, MPI_Datatype *type)
{
    MPI_Datatype members[BLOCKS];
    MPI_Aint offsets[BLOCKS];
    int counts[BLOCKS];

    for (int i = 0; i < BLOCKS; i++) {
        int width = shape->lengths[i] % 4 == 0 ? 4 : 1;

        MPI_Type_contiguous(width, MPI_BYTE, &members[i]);
        counts[i] = shape->lengths[i] / width;
        offsets[i] = shape->offsets[i];
    }
    MPI_Type_create_struct(BLOCKS, counts, offsets, members, type);
    for (int i = 0; i < BLOCKS; i++)
        MPI_Type_free(&members[i]);
}

static MPI_Datatype create_type(layout_kind kind)
{
    const layout *shape = &layouts[kind];
    MPI_Datatype element;
    MPI_Datatype type;

    if (kind == VECTOR)
        MPI_Type_vector(BLOCKS, shape->lengths[0], shape->offsets[1], MPI_BYTE, &element);
    else if (kind == INDEXED)
        MPI_Type_indexed(BLOCKS, shape->lengths, shape->offsets, MPI_BYTE, &element);
    else if (kind == STRUCT)
        create_struct(shape, &element);
    else
        MPI_Type_contiguous(ELEMENT, MPI_BYTE, &element);
    MPI_Type_create_resized(element, 0, (MPI_Aint)shape->extent, &type);
    MPI_Type_free(&element);
    MPI_Type_commit(&type);
    return type;
}

/* Copies a message's bytes to their places in a new buffer, with guard bytes in the gaps. */
static buffer scatter(const layout *shape, message packed)
{
    size_t count = packed.id.size / ELEMENT;
    buffer spread = buffer_create(count * shape->extent, pattern_key(packed.id));
    const uint8_t *next = packed.memory.data;

    for (size_t i = 0; i < count; i++)
        for (int b = 0; b < BLOCKS; next += shape->lengths[b++])
            memcpy(spread.data + i * shape->extent + shape->offsets[b], next, shape->lengths[b]);
    return spread;
}

/* Moves them back and leaves guard bytes in their place: nothing else may then remain. */
static void gather(const layout *shape, buffer spread, message packed)
{
    uint8_t *next = packed.memory.data;

    for (size_t i = 0; i < packed.id.size / ELEMENT; i++) {
        for (int b = 0; b < BLOCKS; next += shape->lengths[b++]) {
            uint8_t *block = spread.data + i * shape->extent + shape->offsets[b];

            memcpy(next, block, shape->lengths[b]);
            memset(block, GUARD_BYTE, shape->lengths[b]);
        }
    }
    buffer_release(spread, 0, packed.id);
}

static void send_as(layout_kind kind, label id)
{
    MPI_Datatype type = create_type(kind);
    message packed = message_outgoing(id);
    buffer spread = scatter(&layouts[kind], packed);

    MPI_Send(spread.data, (int)(id.size / ELEMENT), type, id.receiver, id.tag, MPI_COMM_WORLD);
    memset(spread.data, GUARD_BYTE, spread.size);
    buffer_release(spread, 0, id);
    message_sent(packed);
    MPI_Type_free(&type);
}

static void receive_as(layout_kind kind, label id)
{
    MPI_Datatype type = create_type(kind);
    message packed = message_incoming(id);
    buffer spread = scatter(&layouts[kind], packed);
    MPI_Status status;

    MPI_Recv(spread.data, (int)(id.size / ELEMENT), type, id.sender, id.tag, MPI_COMM_WORLD,
             &status);
    gather(&layouts[kind], spread, packed);
    message_received(packed, &status);
    MPI_Type_free(&type);
}

static void try_pairings(int peer)
{
    const size_t counts[] = {1, 4, 17, 25, 150, 1200, job_share(5000), job_share(55000)};

    for (size_t p = 0; p < COUNT_OF(pairings); p++) {
        for (size_t c = 0; c < COUNT_OF(counts); c++) {
            size_t round = p * COUNT_OF(counts) + c;
            size_t size = counts[c] * ELEMENT;

            /* Alternating by both, so that each layout and each size goes both ways. */
            if ((job.rank < peer) == ((p + c) % 2 == 0))
                send_as(pairings[p][0], to(peer, TAG_DATA, round, size));
            else
                receive_as(pairings[p][1], from(peer, TAG_DATA, round, size));
        }
    }
}

void case_datatypes(void)
{
    job_meet_peers(try_pairings);
}
