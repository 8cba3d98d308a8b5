/* coll_weft_blocks.c: the program's buffers as plain bytes, which is all that ranks have in common
 * when their datatypes differ. */
#include "component/coll/coll_weft.h"

static size_t count_of(const mca_coll_weft_blocks *blocks, unsigned rank)
{
    return blocks->counts ? (size_t)weft_number_at(blocks->counts, rank) : (size_t)blocks->count;
}

/* The base may be MPI_BOTTOM, which is NULL. */
static uintptr_t address_of(const mca_coll_weft_blocks *blocks, unsigned rank)
{
    ptrdiff_t elements = blocks->counts ? weft_number_at(blocks->displacements, rank)
                                        : (ptrdiff_t)rank * (ptrdiff_t)blocks->count;

    return (uintptr_t)blocks->base +
           (uintptr_t)(elements * (blocks->type->super.ub - blocks->type->super.lb));
}

static void *pointer(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

size_t mca_coll_weft_block_size(const mca_coll_weft_blocks *blocks, unsigned rank)
{
    return count_of(blocks, rank) * blocks->type->super.size;
}

uint8_t *mca_coll_weft_block_bytes(const mca_coll_weft_blocks *blocks, unsigned rank)
{
    if (!weft_is_one_run(blocks->type->super.flags, count_of(blocks, rank)))
        return NULL;
    return pointer(address_of(blocks, rank) + (uintptr_t)blocks->type->super.true_lb);
}

uint8_t *mca_coll_weft_all_bytes(const mca_coll_weft_blocks *blocks, const weft_layout *layout)
{
    if (!layout->in_rank_order || !weft_is_one_run(blocks->type->super.flags, 2))
        return NULL;
    for (unsigned rank = 1; blocks->counts && rank < layout->ranks; rank++)
        if (weft_number_at(blocks->displacements, rank) -
                weft_number_at(blocks->displacements, rank - 1) !=
            weft_number_at(blocks->counts, rank - 1))
            return NULL;
    return mca_coll_weft_block_bytes(blocks, 0);
}

/* ompi_datatype_sndrcv would do, but for blocks of 2 GiB. */
static void convert(const mca_coll_weft_blocks *blocks, unsigned rank, struct iovec packed,
                    bool packs)
{
    opal_convertor_t convertor;
    uint32_t count = 1;

    weft_convertor_construct(&convertor);
    (packs ? opal_convertor_prepare_for_send : opal_convertor_prepare_for_recv)(
        &convertor, &blocks->type->super, count_of(blocks, rank),
        pointer(address_of(blocks, rank)));
    (packs ? opal_convertor_pack : opal_convertor_unpack)(&convertor, &packed, &count,
                                                          &(size_t){packed.iov_len});
    weft_object_destruct(&convertor);
}

void mca_coll_weft_pack(const mca_coll_weft_blocks *blocks, unsigned rank, uint8_t *to)
{
    size_t size = mca_coll_weft_block_size(blocks, rank);
    const uint8_t *bytes = mca_coll_weft_block_bytes(blocks, rank);

    if (size == 0 || bytes == to)
        return;
    if (bytes)
        memmove(to, bytes, size);
    else
        convert(blocks, rank, (struct iovec){to, size}, true);
}

void mca_coll_weft_unpack(const mca_coll_weft_blocks *blocks, unsigned rank, const uint8_t *from,
                          size_t size)
{
    uint8_t *bytes = mca_coll_weft_block_bytes(blocks, rank);

    if (size == 0)
        return;
    if (bytes)
        memcpy(bytes, from, size);
    else
        convert(blocks, rank, (struct iovec){(void *)from, size}, false);
}

void mca_coll_weft_unpack_all(const mca_coll_weft_blocks *blocks, const weft_plan *plan,
                              const uint8_t *from)
{
    for (unsigned position = 0; position < plan->layout->ranks; position++) {
        unsigned rank = plan->layout->rank_at[position];
        mca_coll_weft_unpack(blocks, rank, from + weft_coll_offset(&plan->call, position),
                             mca_coll_weft_block_size(blocks, rank));
    }
}
