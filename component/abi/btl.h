/* btl.h: what a BTL gives Open MPI and gets from it, and the BML's record of a peer. */
#ifndef WEFT_ABI_BTL_H
#define WEFT_ABI_BTL_H

#include "component/abi/datatype.h"
#include "component/abi/mca.h"
#include "component/abi/process.h"

enum {
    MCA_BTL_FLAGS_SEND = 1 << 0,
    MCA_BTL_FLAGS_RDMA = 1 << 1 | 1 << 2,
    MCA_BTL_FLAGS_SEND_INPLACE = 1 << 3,
    MCA_BTL_FLAGS_ATOMIC_OPS = 1 << 15,
    MCA_BTL_FLAGS_ATOMIC_FOPS = 1 << 16,
    MCA_BTL_FLAGS_SINGLE_ADD_PROCS = 1 << 17,
    MCA_BTL_FLAGS_BTL_PROGRESS_THREAD_ENABLED = 1 << 18,
#if WEFT_OPEN_MPI_5
    MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION = 1 << 23,
#endif

    MCA_BTL_ATOMIC_SUPPORTS_ADD = 1 << 0,
    MCA_BTL_ATOMIC_SUPPORTS_AND = 1 << 9,
    MCA_BTL_ATOMIC_SUPPORTS_OR = 1 << 10,
    MCA_BTL_ATOMIC_SUPPORTS_XOR = 1 << 11,
    MCA_BTL_ATOMIC_SUPPORTS_SWAP = 1 << 16,
    MCA_BTL_ATOMIC_SUPPORTS_32BIT = 1 << 24,
    MCA_BTL_ATOMIC_SUPPORTS_CSWAP = 1 << 28,
    MCA_BTL_ATOMIC_SUPPORTS_GLOB = 1 << 29,

    MCA_BTL_ATOMIC_FLAG_32BIT = 1 << 0,
    MCA_BTL_ATOMIC_FLAG_FLOAT = 1 << 1,

    MCA_BTL_REG_FLAG_REMOTE_READ = 1 << 1,
    MCA_BTL_REG_FLAG_REMOTE_WRITE = 1 << 2,
    MCA_BTL_REG_FLAG_REMOTE_ATOMIC = 1 << 3,

    MCA_BTL_DES_FLAGS_BTL_OWNERSHIP = 1 << 1,
    MCA_BTL_DES_SEND_ALWAYS_CALLBACK = 1 << 2,

    MCA_BTL_ERROR_FLAGS_FATAL = 1 << 0,
    MCA_BTL_ERROR_FLAGS_NONFATAL = 1 << 1,

    MCA_BTL_ENDPOINT_ANY = -1, /* as an address */
    MCA_BTL_NO_ORDER = 255,
    MCA_BTL_REG_HANDLE_MAX_SIZE = 256,
    MCA_BTL_TAG_PML = 64,
    MCA_BTL_TAG_MAX = 255,
};

typedef enum {
    MCA_BTL_ATOMIC_ADD = 1,
    MCA_BTL_ATOMIC_AND = 17,
    MCA_BTL_ATOMIC_OR = 18,
    MCA_BTL_ATOMIC_XOR = 20,
    MCA_BTL_ATOMIC_SWAP = 26,
} mca_btl_base_atomic_op_t;

typedef uint8_t mca_btl_base_tag_t;
typedef struct mca_btl_base_module_t mca_btl_base_module_t;
typedef struct opal_bitmap_t opal_bitmap_t;

/* Each BTL defines these two for itself. */
typedef struct mca_btl_base_endpoint_t mca_btl_base_endpoint_t;
typedef struct mca_btl_base_registration_handle_t mca_btl_base_registration_handle_t;

typedef union {
    uint64_t lval;
    void *pval;
} opal_ptr_t;

typedef struct {
    opal_ptr_t seg_addr;
    uint64_t seg_len;
} mca_btl_base_segment_t;

typedef struct mca_btl_base_descriptor_t {
    opal_free_list_item_t super;
    mca_btl_base_segment_t *des_segments;
    size_t des_segment_count;
    void (*des_cbfunc)(mca_btl_base_module_t *, mca_btl_base_endpoint_t *,
                       struct mca_btl_base_descriptor_t *, int status);
    void *des_cbdata, *unused_context;
    uint32_t des_flags;
    uint8_t order;
} mca_btl_base_descriptor_t;

#if WEFT_OPEN_MPI_5
typedef struct {
    mca_btl_base_endpoint_t *endpoint;
    const mca_btl_base_segment_t *des_segments;
    size_t des_segment_count;
    mca_btl_base_tag_t tag;
    void *cbdata;
} mca_btl_base_receive_descriptor_t;

typedef void (*mca_btl_base_module_recv_cb_fn_t)(mca_btl_base_module_t *,
                                                 const mca_btl_base_receive_descriptor_t *);
#else
typedef void (*mca_btl_base_module_recv_cb_fn_t)(mca_btl_base_module_t *, mca_btl_base_tag_t,
                                                 mca_btl_base_descriptor_t *, void *data);
#endif

typedef struct {
    mca_btl_base_module_recv_cb_fn_t cbfunc;
    void *cbdata;
} mca_btl_active_message_callback_t;

typedef void (*mca_btl_base_module_error_cb_fn_t)(mca_btl_base_module_t *, int32_t flags,
                                                  opal_proc_t *, char *reason);
typedef void (*mca_btl_base_rdma_completion_fn_t)(mca_btl_base_module_t *,
                                                  mca_btl_base_endpoint_t *, void *local,
                                                  mca_btl_base_registration_handle_t *,
                                                  void *context, void *data, int status);

typedef struct {
    mca_base_component_t btl_version;
    mca_base_component_data_t unused_data;
    mca_btl_base_module_t **(*btl_init)(int *count, bool progress_threads, bool mpi_threads);
    int (*btl_progress)(void);
} mca_btl_base_component_t;

#define WEFT_BTL_PEER mca_btl_base_module_t *, mca_btl_base_endpoint_t *
#define WEFT_BTL_SPAN                                                                              \
    void *local, uint64_t remote, mca_btl_base_registration_handle_t *local_handle,                \
        mca_btl_base_registration_handle_t *remote_handle
#define WEFT_BTL_DONE                                                                              \
    int flags, int order, mca_btl_base_rdma_completion_fn_t done, void *context, void *data

struct mca_btl_base_module_t {
    mca_btl_base_component_t *btl_component;
    size_t btl_eager_limit, btl_rndv_eager_limit, btl_max_send_size;
    size_t btl_rdma_pipeline_send_length, btl_rdma_pipeline_frag_size, btl_min_rdma_pipeline_size;
    uint32_t btl_exclusivity, btl_latency, btl_bandwidth, btl_flags, btl_atomic_flags;
    size_t btl_registration_handle_size;
    size_t btl_get_limit, btl_get_alignment, btl_put_limit, btl_put_alignment;
    size_t btl_get_local_registration_threshold, btl_put_local_registration_threshold;
    int (*btl_add_procs)(mca_btl_base_module_t *, size_t, opal_proc_t **,
                         mca_btl_base_endpoint_t **, opal_bitmap_t *reachable);
    int (*btl_del_procs)(mca_btl_base_module_t *, size_t, opal_proc_t **,
                         mca_btl_base_endpoint_t **);
    void *unused_register;
    int (*btl_finalize)(mca_btl_base_module_t *);
    mca_btl_base_descriptor_t *(*btl_alloc)(WEFT_BTL_PEER, uint8_t order, size_t, uint32_t flags);
    int (*btl_free)(mca_btl_base_module_t *, mca_btl_base_descriptor_t *);
    mca_btl_base_descriptor_t *(*btl_prepare_src)(WEFT_BTL_PEER, opal_convertor_t *, uint8_t order,
                                                  size_t reserve, size_t *size, uint32_t flags);
    int (*btl_send)(WEFT_BTL_PEER, mca_btl_base_descriptor_t *, mca_btl_base_tag_t);
    int (*btl_sendi)(WEFT_BTL_PEER, opal_convertor_t *, void *header, size_t header_size,
                     size_t payload_size, uint8_t order, uint32_t flags, mca_btl_base_tag_t,
                     mca_btl_base_descriptor_t **);
    int (*btl_put)(WEFT_BTL_PEER, WEFT_BTL_SPAN, size_t, WEFT_BTL_DONE);
    int (*btl_get)(WEFT_BTL_PEER, WEFT_BTL_SPAN, size_t, WEFT_BTL_DONE);
    void (*btl_dump)(WEFT_BTL_PEER, int verbose);
    int (*btl_atomic_op)(WEFT_BTL_PEER, uint64_t remote, mca_btl_base_registration_handle_t *,
                         mca_btl_base_atomic_op_t, uint64_t operand, WEFT_BTL_DONE);
    int (*btl_atomic_fop)(WEFT_BTL_PEER, WEFT_BTL_SPAN, mca_btl_base_atomic_op_t, uint64_t operand,
                          WEFT_BTL_DONE);
    int (*btl_atomic_cswap)(WEFT_BTL_PEER, WEFT_BTL_SPAN, uint64_t compare, uint64_t value,
                            WEFT_BTL_DONE);
    mca_btl_base_registration_handle_t *(*btl_register_mem)(WEFT_BTL_PEER, void *base, size_t,
                                                            uint32_t flags);
    int (*btl_deregister_mem)(mca_btl_base_module_t *, mca_btl_base_registration_handle_t *);
    void *unused_pool;
    int (*btl_register_error)(mca_btl_base_module_t *, mca_btl_base_module_error_cb_fn_t);
    void *unused_room[40];
};

typedef struct {
    opal_list_item_t super;
    mca_btl_base_component_t *btl_component;
    mca_btl_base_module_t *btl_module;
} mca_btl_base_selected_module_t;

extern mca_base_framework_t opal_btl_base_framework;
extern opal_list_t mca_btl_base_modules_initialized;
extern mca_btl_active_message_callback_t mca_btl_base_active_message_trigger[MCA_BTL_TAG_MAX];
extern int mca_btl_base_param_register(mca_base_component_t *version, mca_btl_base_module_t *btl);
extern int mca_btl_base_param_verify(mca_btl_base_module_t *btl);
extern void mca_btl_base_dump(WEFT_BTL_PEER, int verbose);
extern int opal_bitmap_set_bit(opal_bitmap_t *bitmap, int bit);

/* --- The BML --- */

typedef struct {
    uint32_t unused_weight[2];
    mca_btl_base_module_t *btl;
    void *unused_endpoint;
} mca_bml_base_btl_t;

typedef struct {
    opal_object_t super;
    size_t arr_size, unused[2];
    mca_bml_base_btl_t *bml_btls;
} mca_bml_base_btl_array_t;

typedef struct {
    opal_list_item_t super;
    size_t unused_limits[4];
    mca_bml_base_btl_array_t unused_eager, btl_send, btl_rdma;
    size_t unused[2];
} mca_bml_base_endpoint_t;

typedef struct {
    void *unused_component;
    int (*bml_add_proc)(ompi_proc_t *proc);
    char unused_rest;
} mca_bml_base_module_t;

extern mca_bml_base_module_t mca_bml;
extern opal_mutex_t mca_bml_lock; /* for adding a process */

#endif
