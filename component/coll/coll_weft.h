/* coll_weft.h: the collective component, and what its files share.
 *
 * It runs the schedules of common/coll as messages of the PML, on the communicator itself. So it
 * needs no setting up between ranks and has no shared memory of its own, and whatever the BTL does
 * for a message it does for a collective. */
#ifndef COLL_WEFT_H
#define COLL_WEFT_H

#include "common/coll/plan.h"
#include "component/abi/coll.h"
#include "component/compat.h"

/* X(name) for each operation that may be served. */
#define MCA_COLL_WEFT_OPERATIONS(X)                                                                \
    X(barrier) X(bcast) X(reduce) X(allreduce) X(allgather) X(allgatherv) X(alltoall) X(alltoallv)

typedef enum {
#define X(name) MCA_COLL_WEFT_##name,
    MCA_COLL_WEFT_OPERATIONS(X)
#undef X
    MCA_COLL_WEFT_COUNT
} mca_coll_weft_operation;

extern const char *const mca_coll_weft_names[MCA_COLL_WEFT_COUNT];

/* Above tuned and han, and below those that wrap another or need hardware. It is no variable,
 * because ranks that differed in it would hang. */
#define MCA_COLL_WEFT_PRIORITY 40

/* MPI allows one collective at a time on a communicator, so this needs no lock. */
typedef struct {
    mca_coll_base_module_t super;
    mca_coll_base_comm_coll_t previous; /* who would have had each operation */
    unsigned offered;                   /* a bit for each operation that all ranks may serve */
    weft_layout *layout;                /* NULL until the first call */
    unsigned alltoallv_skips, alltoallv_backoff;
} mca_coll_weft_module_t;

extern __attribute__((visibility("default")))
const mca_coll_base_component_t mca_coll_weft_component;

/* --- coll_weft_component.c --- */

/* For the report. */
void mca_coll_weft_count(mca_coll_weft_operation operation, bool served);

/* --- coll_weft_offer.c --- */

/* A bit for each operation that this rank may serve, given its settings and its BTLs. */
unsigned mca_coll_weft_own_offer(void);

/* --- coll_weft_roster.c --- */

/* Tells the other ranks this one's offer and host. Call it before the launcher's exchange. */
void mca_coll_weft_roster_open(unsigned offer);
void mca_coll_weft_roster_close(void);

/* What all ranks of a group offer. It is the same on each of them, and nothing is sent. */
unsigned mca_coll_weft_roster_offer(ompi_group_t *group);

/* For free(), after that call has found an offer. NULL when out of memory. */
weft_layout *mca_coll_weft_roster_layout(ompi_group_t *group);

/* --- coll_weft_module.c --- */

mca_coll_base_module_t *mca_coll_weft_module_new(unsigned offered);

/* The module, with its layout. NULL when out of memory. */
mca_coll_weft_module_t *mca_coll_weft_enter(mca_coll_base_module_t *base,
                                            ompi_communicator_t *communicator);

/* Exchanges the communicator's choices with `previous`. */
void mca_coll_weft_swap(mca_coll_weft_module_t *module, ompi_communicator_t *communicator);

/* Has the previous module make a call, and gives its status. Meanwhile the communicator is as it
 * would be without us: han takes itself out of one that it cannot serve, and would otherwise try
 * again at every call, or pass the call back here. */
#define MCA_COLL_WEFT_PASS_ON(module, communicator, name, ...)                                     \
    __extension__({                                                                                \
        mca_coll_weft_count(MCA_COLL_WEFT_##name, false);                                          \
        mca_coll_weft_swap(module, communicator);                                                  \
        int passed =                                                                               \
            (communicator)                                                                         \
                ->c_coll->coll_##name(__VA_ARGS__, (communicator)->c_coll->coll_##name##_module);  \
        mca_coll_weft_swap(module, communicator);                                                  \
        passed;                                                                                    \
    })

/* --- coll_weft_calls.c and coll_weft_alltoall.c --- */

#define X(name) weft_##name##_fn mca_coll_weft_##name;
MCA_COLL_WEFT_OPERATIONS(X)
#undef X

/* --- coll_weft_blocks.c --- */

/* A buffer of the program's: a block for each rank, or just one. */
typedef struct {
    const void *base;
    ompi_datatype_t *type;
    weft_count count;    /* of each block, unless there are `counts` */
    weft_numbers counts; /* by rank, as are */
    weft_numbers displacements;
} mca_coll_weft_blocks;

size_t mca_coll_weft_block_size(const mca_coll_weft_blocks *blocks, unsigned rank);

/* Where a block begins, if its bytes lie as they would when packed. Otherwise NULL. */
uint8_t *mca_coll_weft_block_bytes(const mca_coll_weft_blocks *blocks, unsigned rank);

/* The same for all the blocks together, in order of position. */
uint8_t *mca_coll_weft_all_bytes(const mca_coll_weft_blocks *blocks, const weft_layout *layout);

void mca_coll_weft_pack(const mca_coll_weft_blocks *blocks, unsigned rank, uint8_t *to);

/* `size` is at most the block's. */
void mca_coll_weft_unpack(const mca_coll_weft_blocks *blocks, unsigned rank, const uint8_t *from,
                          size_t size);

/* From blocks that lie as they do in the plan's call. */
void mca_coll_weft_unpack_all(const mca_coll_weft_blocks *blocks, const weft_plan *plan,
                              const uint8_t *from);

/* --- coll_weft_run.c --- */

/* Whether to serve the call, which is then counted and planned. Open MPI returns from some empty
 * calls before they come here, and on some ranks only, since a count of empty elements is not 0. So
 * a call of no bytes is never served, unless it is a barrier. */
bool mca_coll_weft_serves(const mca_coll_weft_module_t *module, mca_coll_weft_operation operation,
                          weft_plan *plan, weft_coll_call call);

/* Carries out a plan, and returns Open MPI's status. Only a reduction has `op` and `type`. */
int mca_coll_weft_run(const weft_plan *plan, ompi_communicator_t *communicator, const void *input,
                      void *output, MPI_Op op, ompi_datatype_t *type);

#endif
