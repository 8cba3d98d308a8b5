/* coll_weft_alltoall.c: all-to-all, of equal blocks and of unequal ones. */
#include <stdlib.h>

#include "common/base/bytes.h"
#include "common/base/units.h"
#include "component/coll/coll_weft.h"

#define LENGTH_BYTES 2 /* before each padded block */

/* Padding may make the data this much longer, beside the headers of a packet for each block. */
#define PADDING_FACTOR 4
#define PACKET_HEADERS 100

#define BACKOFF_MAX 8

#define RANKS_MIN 6 /* fewer exchange their blocks sooner than they could agree */

static int run_alltoall(const weft_plan *plan, ompi_communicator_t *communicator,
                        const mca_coll_weft_blocks *sent, const mca_coll_weft_blocks *received)
{
    const weft_layout *layout = plan->layout;
    size_t total = layout->ranks * plan->call.bytes;
    size_t size = mca_coll_weft_block_size(sent, 0);
    const uint8_t *input = mca_coll_weft_all_bytes(sent, layout);
    uint8_t *output = mca_coll_weft_all_bytes(received, layout);

    if (size > plan->call.bytes)
        return MPI_ERR_TRUNCATE;
    if (input && output && input != output && size == plan->call.bytes)
        return mca_coll_weft_run(plan, communicator, input, output, NULL, NULL);

    uint8_t *copy = calloc(2, total);
    if (!copy)
        return OMPI_ERR_OUT_OF_RESOURCE;
    for (unsigned position = 0; position < layout->ranks; position++)
        mca_coll_weft_pack(sent, layout->rank_at[position], copy + position * plan->call.bytes);
    int status = mca_coll_weft_run(plan, communicator, copy, copy + total, NULL, NULL);
    mca_coll_weft_unpack_all(received, plan, copy + total);
    free(copy);
    return status;
}

int mca_coll_weft_alltoall(const void *input, weft_count input_count, ompi_datatype_t *input_type,
                           void *output, weft_count output_count, ompi_datatype_t *output_type,
                           ompi_communicator_t *communicator, mca_coll_base_module_t *base)
{
    mca_coll_weft_module_t *module = mca_coll_weft_enter(base, communicator);
    mca_coll_weft_blocks sent = {input, input_type, .count = input_count};
    mca_coll_weft_blocks received = {output, output_type, .count = output_count};
    weft_coll_call call = {WEFT_COLL_ALLTOALL, .bytes = mca_coll_weft_block_size(&received, 0)};
    weft_plan plan;

    if (!module)
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (!mca_coll_weft_serves(module, MCA_COLL_WEFT_alltoall, &plan, call))
        return MCA_COLL_WEFT_PASS_ON(module, communicator, alltoall, input, input_count, input_type,
                                     output, output_count, output_type, communicator);
    return run_alltoall(&plan, communicator, input == MPI_IN_PLACE ? &received : &sent, &received);
}

/* Each block says its length, since programs pass receive counts that are only upper bounds. */
static int run_padded(const weft_plan *plan, ompi_communicator_t *communicator,
                      const mca_coll_weft_blocks *sent, const mca_coll_weft_blocks *received)
{
    const weft_layout *layout = plan->layout;
    size_t total = layout->ranks * plan->call.bytes;
    uint8_t *copy = calloc(2, total);

    if (!copy)
        return OMPI_ERR_OUT_OF_RESOURCE;
    for (unsigned rank = 0; rank < layout->ranks; rank++)
        mca_coll_weft_pack(sent, rank,
                           weft_put(copy + layout->position_of[rank] * plan->call.bytes,
                                    mca_coll_weft_block_size(sent, rank), LENGTH_BYTES));
    int status = mca_coll_weft_run(plan, communicator, copy, copy + total, NULL, NULL);
    for (unsigned rank = 0; rank < layout->ranks && status == OMPI_SUCCESS; rank++) {
        const uint8_t *block = copy + total + layout->position_of[rank] * plan->call.bytes;
        size_t size = weft_peek(block, LENGTH_BYTES);
        if (size > mca_coll_weft_block_size(received, rank))
            status = MPI_ERR_TRUNCATE;
        else
            mca_coll_weft_unpack(received, rank, block + LENGTH_BYTES, size);
    }
    free(copy);
    return status;
}

/* No rank knows the others' counts, so they first agree on the block that all can be padded to.
 * That is 0 if padding would cost more than it saves. */
static int agree_on_block(const weft_layout *layout, ompi_communicator_t *communicator,
                          const mca_coll_weft_blocks *sent, size_t *block)
{
    struct {
        uint64_t longest, total, empty;
    } most = {0};
    weft_plan plan;

    for (unsigned rank = 0; rank < layout->ranks; rank++) {
        size_t size = mca_coll_weft_block_size(sent, rank);
        most.longest = weft_max(most.longest, size);
        most.total += size;
        most.empty += size == 0;
    }
    weft_plan_make(
        &plan, layout,
        (weft_coll_call){WEFT_COLL_ALLREDUCE, .bytes = sizeof most, .element = sizeof(uint64_t)});
    int status = mca_coll_weft_run(&plan, communicator, &most, &most, MPI_MAX, MPI_INT64_T);
    bool pays = 2 * most.empty <= layout->ranks &&
                most.longest <= PADDING_FACTOR * most.total / layout->ranks + PACKET_HEADERS;
    *block = pays ? LENGTH_BYTES + most.longest : 0;
    return status;
}

/* After a call for which agreeing was wasted the next ones do not try, and their number doubles. */
static bool is_worth_agreeing(mca_coll_weft_module_t *module)
{
    weft_plan plan;

    if (module->alltoallv_skips == 0)
        return module->layout->ranks >= RANKS_MIN &&
               weft_plan_make(&plan, module->layout,
                              (weft_coll_call){WEFT_COLL_ALLTOALL, .bytes = LENGTH_BYTES + 1});
    module->alltoallv_skips--;
    return false;
}

int mca_coll_weft_alltoallv(const void *input, weft_numbers input_counts,
                            weft_numbers input_displacements, ompi_datatype_t *input_type,
                            void *output, weft_numbers output_counts,
                            weft_numbers output_displacements, ompi_datatype_t *output_type,
                            ompi_communicator_t *communicator, mca_coll_base_module_t *base)
{
    mca_coll_weft_module_t *module = mca_coll_weft_enter(base, communicator);
    mca_coll_weft_blocks given = {input, input_type, 0, input_counts, input_displacements};
    mca_coll_weft_blocks received = {output, output_type, 0, output_counts, output_displacements};
    const mca_coll_weft_blocks *sent = input == MPI_IN_PLACE ? &received : &given;
    weft_coll_call call = {.kind = WEFT_COLL_ALLTOALL};
    weft_plan plan;

    if (!module)
        return OMPI_ERR_OUT_OF_RESOURCE;
    if (is_worth_agreeing(module)) {
        int status = agree_on_block(module->layout, communicator, sent, &call.bytes);
        if (status != OMPI_SUCCESS)
            return status;
        if (mca_coll_weft_serves(module, MCA_COLL_WEFT_alltoallv, &plan, call)) {
            module->alltoallv_backoff = 0;
            return run_padded(&plan, communicator, sent, &received);
        }
        module->alltoallv_skips = (1U << module->alltoallv_backoff) - 1;
        module->alltoallv_backoff += module->alltoallv_backoff < BACKOFF_MAX;
    }
    return MCA_COLL_WEFT_PASS_ON(module, communicator, alltoallv, input, input_counts,
                                 input_displacements, input_type, output, output_counts,
                                 output_displacements, output_type, communicator);
}
