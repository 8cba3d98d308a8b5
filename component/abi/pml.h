/* pml.h: communicators, requests and the PML. */
#ifndef WEFT_ABI_PML_H
#define WEFT_ABI_PML_H

#include "component/abi/datatype.h"
#include "component/abi/mca.h"
#include "component/abi/process.h"

enum {
    OMPI_COMM_INTER = 1 << 0,
    OMPI_COMM_NAMEISSET = 1 << 1,
    OMPI_COMM_ISFREED = 1 << 4
};

typedef struct ompi_communicator_t {
    uint64_t unused_info[12];
    opal_mutex_t unused_lock;
#if WEFT_OPEN_MPI_5
    char *c_name;
    uint32_t unused_ids[13];
    int c_my_rank;
    uint32_t c_flags, unused_assertions[1 + WEFT_OPEN_MPI_ULFM];
#if WEFT_OPEN_MPI_6 || OMPI_RELEASE_VERSION >= 7
    void *unused_indices;
#endif
    int unused_numbers[2], c_f_to_c_index;
    ompi_group_t *c_local_group, *c_remote_group;
    void *unused_middle[6], *c_pml_comm, *unused_mtl;
    struct mca_coll_base_comm_coll_t *c_coll;
    void *unused[1 + WEFT_OPEN_MPI_6 + 3 * WEFT_OPEN_MPI_ULFM];
#else
    char c_name[MPI_MAX_OBJECT_NAME];
    uint32_t unused_id;
    int c_my_rank;
    uint32_t c_flags, unused_numbers[3];
    ompi_group_t *c_local_group, *c_remote_group;
    void *unused_topology[4];
    int c_f_to_c_index;
    void *unused_errors[3], *c_pml_comm;
    struct mca_coll_base_comm_coll_t *c_coll;
    int32_t unused;
#endif
} ompi_communicator_t;

extern opal_pointer_array_t ompi_comm_f_to_c_table;

/* --- Requests --- */

enum {
    REQUEST_PENDING = 0, /* these two as addresses */
    REQUEST_COMPLETED = 1,
    OMPI_REQUEST_ACTIVE = 2,
    MCA_PML_REQUEST_SEND = 1,
    MCA_PML_REQUEST_RECV = 2,
};

typedef int (*ompi_request_cancel_fn_t)(struct ompi_request_t *request, int flag);

typedef struct ompi_request_t {
    opal_free_list_item_t super;
    int unused_type;
    MPI_Status req_status;
    volatile uintptr_t req_complete; /* or the address of whatever waits for it */
    volatile int req_state;
    int unused_numbers[2];
    void *unused_start;
    int (*req_free)(struct ompi_request_t **request);
    ompi_request_cancel_fn_t req_cancel;
    void *unused[3];
} ompi_request_t;

typedef struct {
    void *unused_tests[4];
    int (*req_wait)(ompi_request_t **request, MPI_Status *status);
    void *unused[3];
} ompi_request_fns_t;

extern ompi_request_fns_t ompi_request_functions;

typedef struct {
    ompi_request_t req_ompi;
    int32_t unused_flags[2], req_type;
    ompi_communicator_t *req_comm;
    ompi_datatype_t *req_datatype;
    opal_convertor_t req_convertor;
    void *req_addr;
    size_t req_count;
    int32_t req_peer, req_tag;
    ompi_proc_t *req_proc;
    uint64_t req_sequence;
} mca_pml_base_request_t;

extern opal_free_list_t mca_pml_base_send_requests, mca_pml_base_recv_requests;

/* --- The PML --- */

enum {
    MCA_PML_BASE_SEND_SYNCHRONOUS = 0,
    MCA_PML_BASE_SEND_STANDARD = 4
};

typedef struct {
    void *unused_setup[WEFT_OPEN_MPI_5 ? 8 : 7];
    int (*pml_irecv)(void *buffer, size_t count, ompi_datatype_t *, int source, int tag,
                     ompi_communicator_t *, ompi_request_t **);
    void *unused_calls[2];
    int (*pml_isend)(const void *buffer, size_t count, ompi_datatype_t *, int target, int tag,
                     int mode, ompi_communicator_t *, ompi_request_t **);
    void *unused_send;
    int (*pml_iprobe)(int source, int tag, ompi_communicator_t *, int *matched, MPI_Status *);
    void *unused[10];
} mca_pml_base_module_t;

typedef mca_pml_base_module_t *(*mca_pml_base_component_init_fn_t)(int *priority,
                                                                   bool progress_threads,
                                                                   bool mpi_threads);

typedef struct {
    mca_base_component_t pmlm_version;
    mca_base_component_data_t unused_data;
    mca_pml_base_component_init_fn_t pmlm_init;
    void *unused;
} mca_pml_base_component_t;

extern mca_base_framework_t ompi_pml_base_framework;
extern mca_pml_base_component_t mca_pml_base_selected_component;
extern mca_pml_base_module_t mca_pml;

#endif
