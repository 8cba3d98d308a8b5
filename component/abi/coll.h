/* coll.h: collective components. */
#ifndef WEFT_ABI_COLL_H
#define WEFT_ABI_COLL_H

#include "component/abi/pml.h"

/* From 6.0 a count is wide, and an array is of wide numbers unless 1 is added to its address. */
#if WEFT_OPEN_MPI_6
typedef size_t weft_count;
typedef intptr_t weft_numbers;

static inline ptrdiff_t weft_number_at(weft_numbers array, size_t index)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return array % 2 ? ((const int *)(array - 1))[index] : ((const ptrdiff_t *)array)[index];
}
#else
typedef int weft_count;
typedef const int *weft_numbers;

static inline ptrdiff_t weft_number_at(weft_numbers array, size_t index)
{
    return array[index];
}
#endif

typedef struct mca_coll_base_module_t mca_coll_base_module_t;

#define WEFT_COLL_BLOCK  void *, weft_count, ompi_datatype_t *
#define WEFT_COLL_BLOCKS void *, weft_numbers counts, weft_numbers displacements, ompi_datatype_t *
#define WEFT_COLL_WHERE  ompi_communicator_t *, mca_coll_base_module_t *

typedef int weft_allgather_fn(const void *, weft_count, ompi_datatype_t *, WEFT_COLL_BLOCK,
                              WEFT_COLL_WHERE);
typedef int weft_allgatherv_fn(const void *, weft_count, ompi_datatype_t *, WEFT_COLL_BLOCKS,
                               WEFT_COLL_WHERE);
typedef int weft_allreduce_fn(const void *, WEFT_COLL_BLOCK, MPI_Op, WEFT_COLL_WHERE);
typedef weft_allgather_fn weft_alltoall_fn;
typedef int weft_alltoallv_fn(const void *, weft_numbers, weft_numbers, ompi_datatype_t *,
                              WEFT_COLL_BLOCKS, WEFT_COLL_WHERE);
typedef int weft_barrier_fn(WEFT_COLL_WHERE);
typedef int weft_bcast_fn(WEFT_COLL_BLOCK, int root, WEFT_COLL_WHERE);
typedef int weft_reduce_fn(const void *, WEFT_COLL_BLOCK, MPI_Op, int root, WEFT_COLL_WHERE);
typedef int weft_reduce_local_fn(const void *, WEFT_COLL_BLOCK, MPI_Op, mca_coll_base_module_t *);

struct mca_coll_base_module_t {
    opal_object_t super;
    int (*coll_module_enable)(mca_coll_base_module_t *, ompi_communicator_t *);
    weft_allgather_fn *coll_allgather;
    weft_allgatherv_fn *coll_allgatherv;
    weft_allreduce_fn *coll_allreduce;
    weft_alltoall_fn *coll_alltoall;
    weft_alltoallv_fn *coll_alltoallv;
    void *unused_alltoallw;
    weft_barrier_fn *coll_barrier;
    weft_bcast_fn *coll_bcast;
    void *unused_gathers[3];
    weft_reduce_fn *coll_reduce;
    void *unused_others[WEFT_OPEN_MPI_5 ? 56 : 55];
    int (*coll_module_disable)(mca_coll_base_module_t *, ompi_communicator_t *);
    void *unused_room[4];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares members */
#define WEFT_COLL_CHOICE(name)                                                                     \
    weft_##name##_fn *coll_##name;                                                                 \
    mca_coll_base_module_t *coll_##name##_module
/* NOLINTEND(bugprone-macro-parentheses) */

/* Who has each operation on a communicator. */
typedef struct mca_coll_base_comm_coll_t {
    WEFT_COLL_CHOICE(allgather);
    WEFT_COLL_CHOICE(allgatherv);
    WEFT_COLL_CHOICE(allreduce);
    WEFT_COLL_CHOICE(alltoall);
    WEFT_COLL_CHOICE(alltoallv);
    void *unused_alltoallw[2];
    WEFT_COLL_CHOICE(barrier);
    WEFT_COLL_CHOICE(bcast);
    void *unused_gathers[2 * 3];
    WEFT_COLL_CHOICE(reduce);
    void *unused_others[2 * 54];
    WEFT_COLL_CHOICE(reduce_local);
    char unused_rest;
} mca_coll_base_comm_coll_t;

typedef struct {
    mca_base_component_t collm_version;
    mca_base_component_data_t unused_data;
    int (*collm_init_query)(bool progress_threads, bool mpi_threads);
    mca_coll_base_module_t *(*collm_comm_query)(ompi_communicator_t *, int *priority);
} mca_coll_base_component_t;

extern opal_class_t mca_coll_base_module_t_class;

#endif
