/* coll_weft_calls.c: the operations but all-to-all. Each is served, or passed to the module that
 * had it before.
 *
 * That choice may rest only on what is equal on all ranks. So it never looks at a datatype's
 * layout, and a rank whose buffer has gaps works on a packed copy. */
#include <stdlib.h>

#include "component/coll/coll_weft.h"

int mca_coll_weft_barrier(ompi_communicator_t *communicator, mca_coll_base_module_t *base)
{
    mca_coll_weft_module_t *module = mca_coll_weft_enter(base, communicator);
    weft_plan plan;
    uint8_t nothing = 0;

    if (!module)
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (!mca_coll_weft_serves(module, MCA_COLL_WEFT_barrier, &plan,
                              (weft_coll_call){.kind = WEFT_COLL_ALLREDUCE}))
        return MCA_COLL_WEFT_PASS_ON(module, communicator, barrier, communicator);
    return mca_coll_weft_run(&plan, communicator, &nothing, &nothing, NULL, NULL);
}

int mca_coll_weft_bcast(void *buffer, weft_count count, ompi_datatype_t *type, int root,
                        ompi_communicator_t *communicator, mca_coll_base_module_t *base)
{
    mca_coll_weft_module_t *module = mca_coll_weft_enter(base, communicator);
    mca_coll_weft_blocks message = {buffer, type, .count = count};
    weft_coll_call call = {WEFT_COLL_BCAST, (unsigned)root,
                           .bytes = mca_coll_weft_block_size(&message, 0)};
    weft_plan plan;

    if (!module)
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (!mca_coll_weft_serves(module, MCA_COLL_WEFT_bcast, &plan, call))
        return MCA_COLL_WEFT_PASS_ON(module, communicator, bcast, buffer, count, type, root,
                                     communicator);

    uint8_t *bytes = mca_coll_weft_block_bytes(&message, 0);
    if (bytes)
        return mca_coll_weft_run(&plan, communicator, NULL, bytes, NULL, NULL);
    if (!(bytes = malloc(call.bytes)))
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (communicator->c_my_rank == root)
        mca_coll_weft_pack(&message, 0, bytes);
    int status = mca_coll_weft_run(&plan, communicator, NULL, bytes, NULL, NULL);
    if (communicator->c_my_rank != root && status == OMPI_SUCCESS)
        mca_coll_weft_unpack(&message, 0, bytes, call.bytes);
    free(bytes);
    return status;
}

static bool is_predefined(MPI_Op op)
{
    return op == MPI_SUM || op == MPI_MAX || op == MPI_MIN || op == MPI_PROD || op == MPI_LAND ||
           op == MPI_LOR || op == MPI_LXOR || op == MPI_BAND || op == MPI_BOR || op == MPI_BXOR ||
           op == MPI_MAXLOC || op == MPI_MINLOC;
}

/* MPI's own operations commute, and take only MPI's own types, which all ranks must then share. A
 * user's may do neither. The call has no bytes if it is not for us. */
static weft_coll_call reduction(weft_coll_kind kind, int root, weft_count count,
                                ompi_datatype_t *type, MPI_Op op)
{
    bool is_plain = is_predefined(op) && type->super.flags & OMPI_DATATYPE_FLAG_PREDEFINED &&
                    (ptrdiff_t)type->super.size == type->super.ub - type->super.lb;

    return (weft_coll_call){kind, (unsigned)root,
                            .bytes = is_plain ? (size_t)count * type->super.size : 0,
                            .element = type->super.size};
}

int mca_coll_weft_reduce(const void *input, void *output, weft_count count, ompi_datatype_t *type,
                         MPI_Op op, int root, ompi_communicator_t *communicator,
                         mca_coll_base_module_t *base)
{
    mca_coll_weft_module_t *module = mca_coll_weft_enter(base, communicator);
    weft_plan plan;

    if (!module)
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (!mca_coll_weft_serves(module, MCA_COLL_WEFT_reduce, &plan,
                              reduction(WEFT_COLL_REDUCE, root, count, type, op)))
        return MCA_COLL_WEFT_PASS_ON(module, communicator, reduce, input, output, count, type, op,
                                     root, communicator);
    return mca_coll_weft_run(&plan, communicator, input == MPI_IN_PLACE ? output : input, output,
                             op, type);
}

int mca_coll_weft_allreduce(const void *input, void *output, weft_count count,
                            ompi_datatype_t *type, MPI_Op op, ompi_communicator_t *communicator,
                            mca_coll_base_module_t *base)
{
    mca_coll_weft_module_t *module = mca_coll_weft_enter(base, communicator);
    weft_plan plan;

    if (!module)
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (!mca_coll_weft_serves(module, MCA_COLL_WEFT_allreduce, &plan,
                              reduction(WEFT_COLL_ALLREDUCE, 0, count, type, op)))
        return MCA_COLL_WEFT_PASS_ON(module, communicator, allreduce, input, output, count, type,
                                     op, communicator);
    return mca_coll_weft_run(&plan, communicator, input == MPI_IN_PLACE ? output : input, output,
                             op, type);
}

static int run_allgather(const weft_plan *plan, ompi_communicator_t *communicator,
                         const mca_coll_weft_blocks *sent, const mca_coll_weft_blocks *received)
{
    const weft_layout *layout = plan->layout;
    unsigned rank = (unsigned)communicator->c_my_rank;
    bool in_place = sent->base == MPI_IN_PLACE;

    if (!in_place && mca_coll_weft_block_size(sent, 0) > mca_coll_weft_block_size(received, rank))
        return MPI_ERR_TRUNCATE;

    uint8_t *direct = mca_coll_weft_all_bytes(received, layout);
    uint8_t *bytes = direct ? direct : calloc(1, weft_coll_offset(&plan->call, layout->ranks));
    if (!bytes)
        return OMPI_ERR_OUT_OF_RESOURCE;
    mca_coll_weft_pack(in_place ? received : sent, in_place ? rank : 0,
                       bytes + weft_coll_offset(&plan->call, layout->position_of[rank]));
    int status = mca_coll_weft_run(plan, communicator, NULL, bytes, NULL, NULL);
    if (!direct) {
        mca_coll_weft_unpack_all(received, plan, bytes);
        free(bytes);
    }
    return status;
}

int mca_coll_weft_allgather(const void *input, weft_count input_count, ompi_datatype_t *input_type,
                            void *output, weft_count output_count, ompi_datatype_t *output_type,
                            ompi_communicator_t *communicator, mca_coll_base_module_t *base)
{
    mca_coll_weft_module_t *module = mca_coll_weft_enter(base, communicator);
    mca_coll_weft_blocks sent = {input, input_type, .count = input_count};
    mca_coll_weft_blocks received = {output, output_type, .count = output_count};
    weft_coll_call call = {WEFT_COLL_ALLGATHER, .bytes = mca_coll_weft_block_size(&received, 0)};
    weft_plan plan;

    if (!module)
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (!mca_coll_weft_serves(module, MCA_COLL_WEFT_allgather, &plan, call))
        return MCA_COLL_WEFT_PASS_ON(module, communicator, allgather, input, input_count,
                                     input_type, output, output_count, output_type, communicator);
    return run_allgather(&plan, communicator, &sent, &received);
}

/* For free(). */
static size_t *offsets_of(const mca_coll_weft_blocks *blocks, const weft_layout *layout)
{
    size_t *offsets = calloc((size_t)layout->ranks + 1, sizeof *offsets);

    for (unsigned position = 0; offsets && position < layout->ranks; position++)
        offsets[position + 1] =
            offsets[position] + mca_coll_weft_block_size(blocks, layout->rank_at[position]);
    return offsets;
}

int mca_coll_weft_allgatherv(const void *input, weft_count input_count, ompi_datatype_t *input_type,
                             void *output, weft_numbers counts, weft_numbers displacements,
                             ompi_datatype_t *output_type, ompi_communicator_t *communicator,
                             mca_coll_base_module_t *base)
{
    mca_coll_weft_module_t *module = mca_coll_weft_enter(base, communicator);
    mca_coll_weft_blocks sent = {input, input_type, .count = input_count};
    mca_coll_weft_blocks received = {output, output_type, 0, counts, displacements};
    size_t *offsets = module ? offsets_of(&received, module->layout) : NULL;
    weft_plan plan;

    if (!offsets)
        return OMPI_ERR_OUT_OF_RESOURCE;

    weft_coll_call call = {WEFT_COLL_ALLGATHER, .offsets = offsets,
                           .bytes = offsets[module->layout->ranks]};
    int status = mca_coll_weft_serves(module, MCA_COLL_WEFT_allgatherv, &plan, call)
                     ? run_allgather(&plan, communicator, &sent, &received)
                     : MCA_COLL_WEFT_PASS_ON(module, communicator, allgatherv, input, input_count,
                                             input_type, output, counts, displacements, output_type,
                                             communicator);
    free(offsets);
    return status;
}
