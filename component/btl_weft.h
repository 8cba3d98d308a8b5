/* btl_weft.h: the BTL's one component and one module, and what their files share. */
#ifndef BTL_WEFT_H
#define BTL_WEFT_H

#include "common/node/node.h"
#include "component/compat.h"

/* Lasts until finalize, as its peer does. */
struct mca_btl_base_endpoint_t {
    opal_free_list_item_t super;
    weft_peer *peer;
    bool takes_rdma; /* the peer's btl_weft_flags hold get or put */
};

typedef struct {
    mca_btl_base_module_t super;
    weft_node *node; /* NULL outside init and finalize */
    opal_free_list_t endpoints;
    opal_free_list_t fragments;
    opal_free_list_t transfers;
    opal_free_list_t handles;
    opal_hash_table_t senders; /* endpoints by peer, for mca_btl_weft_sender */
    mca_btl_base_module_error_cb_fn_t on_error;
    unsigned starts; /* in this process */
    bool promoted;   /* to be polled on every turn */
    bool sleeps;     /* wait=sleep */
    bool forked;     /* this is a child, whose sockets are its parent's */
} mca_btl_weft_module_t;

extern __attribute__((visibility("default"))) mca_btl_base_component_t mca_btl_weft_component;
extern mca_btl_weft_module_t mca_btl_weft;

static inline uint64_t mca_btl_weft_name(const opal_proc_t *proc)
{
    return (uint64_t)proc->proc_name.jobid << 32 | proc->proc_name.vpid;
}

/* --- btl_weft_component.c --- */

int mca_btl_weft_progress(void);

/* Ends the job. The user has been told why. */
_Noreturn void mca_btl_weft_abort(void);

/* Tells the user, and ends the job. */
_Noreturn void mca_btl_weft_fail(const char *message);

static inline _Noreturn void mca_btl_weft_out_of_memory(void)
{
    mca_btl_weft_fail("out of memory. Give the rank more, or have fewer requests outstanding.");
}

/* Never NULL: Open MPI's ways of coping with a refusal leak, or hang. */
static inline void *mca_btl_weft_take_item(opal_free_list_t *list)
{
    opal_free_list_item_t *item = opal_free_list_get(list);

    if (OPAL_UNLIKELY(!item))
        mca_btl_weft_out_of_memory();
    return item;
}

/* --- btl_weft_series.c --- */

/* Whether the Open MPI that loaded us is of the series that we were built for. If not, the user has
 * been told, and nothing else of Open MPI's may be touched. */
bool mca_btl_weft_series_matches(void);

/* --- btl_weft_watch.c --- */

/* The node's `busy_elsewhere`. */
bool mca_btl_weft_watch(void *context);
void mca_btl_weft_watch_end(void);

/* --- btl_weft_osc.c --- */

void mca_btl_weft_osc_set_defaults(void);

/* The first sees each atomic operation as it begins. The second is given that answer as the
 * operation completes, and may change its result. */
bool mca_btl_weft_osc_is_deadlocked(const weft_peer *peer, const weft_request *request);
void mca_btl_weft_osc_on_result(const weft_peer *peer, const weft_request *request,
                                bool deadlocked);

/* --- btl_weft_memory.c --- */

/* The node's `watch_memory`. */
bool mca_btl_weft_watch_memory(weft_rcache *cache);
void mca_btl_weft_watch_memory_end(void);

/* --- btl_weft_launcher.c --- */

/* Gives the node its `post` and `collect`, if the launcher can serve for them. */
void mca_btl_weft_launcher_configure(weft_node_config *config, bool wanted);

/* Only between these two calls does `collect` do anything. */
void mca_btl_weft_listen(void);
void mca_btl_weft_listen_end(void);

/* --- btl_weft_variables.c --- */

int mca_btl_weft_register_variables(void);

/* Returns the settings, or NULL having told the user which are wrong. */
const weft_options *mca_btl_weft_read_variables(void);

/* Before a rank says why it cannot start: gives an earlier rank time to say the same. */
void mca_btl_weft_await_turn(void);

/* Whether the user's list of BTLs names this one. */
bool mca_btl_weft_is_named(void);

/* --- btl_weft_names.c --- */

void mca_btl_weft_warn_of_unknown_names(void (*tell)(const char *message));

/* --- btl_weft_counters.c --- */

void mca_btl_weft_register_counters(void);

/* Between these, the variables count the node's traffic. The first adds some for its devices. */
void mca_btl_weft_counters_begin(weft_node *node);
void mca_btl_weft_counters_end(void);

/* --- btl_weft_module.c --- */

/* Tells the other ranks how to reach this one. */
int mca_btl_weft_module_publish(void);

/* Makes the free lists. */
int mca_btl_weft_module_open(void);

/* An endpoint for answering a peer, which Open MPI may never have added. Only for use while
 * delivering a message, which one thread does at a time. */
struct mca_btl_base_endpoint_t *mca_btl_weft_sender(weft_peer *peer);

/* --- btl_weft_send.c --- */

OBJ_CLASS_DECLARATION(mca_btl_weft_fragment_t);

mca_btl_base_descriptor_t *mca_btl_weft_alloc(mca_btl_base_module_t *btl,
                                              struct mca_btl_base_endpoint_t *endpoint,
                                              uint8_t order, size_t size, uint32_t flags);
int mca_btl_weft_free(mca_btl_base_module_t *btl, mca_btl_base_descriptor_t *descriptor);
mca_btl_base_descriptor_t *mca_btl_weft_prepare_src(mca_btl_base_module_t *btl,
                                                    struct mca_btl_base_endpoint_t *endpoint,
                                                    opal_convertor_t *convertor, uint8_t order,
                                                    size_t reserve, size_t *size, uint32_t flags);
int mca_btl_weft_send(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                      mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag);
int mca_btl_weft_sendi(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                       opal_convertor_t *convertor, void *header, size_t header_size,
                       size_t payload_size, uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                       mca_btl_base_descriptor_t **descriptor);

/* --- btl_weft_rdma.c --- */

/* Open MPI copies this to the peer as it is, at any alignment. */
struct __attribute__((packed)) mca_btl_base_registration_handle_t {
    weft_key key;
    uint64_t base;
};

OBJ_CLASS_DECLARATION(mca_btl_weft_transfer_t);
OBJ_CLASS_DECLARATION(mca_btl_weft_handle_t);

mca_btl_base_registration_handle_t *
mca_btl_weft_register_mem(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                          void *base, size_t size, uint32_t flags);
int mca_btl_weft_deregister_mem(mca_btl_base_module_t *btl,
                                mca_btl_base_registration_handle_t *handle);

typedef int mca_btl_weft_rdma_fn(mca_btl_base_module_t *btl,
                                 struct mca_btl_base_endpoint_t *endpoint, void *local_address,
                                 uint64_t remote_address,
                                 mca_btl_base_registration_handle_t *local_handle,
                                 mca_btl_base_registration_handle_t *remote_handle, size_t size,
                                 int flags, int order, mca_btl_base_rdma_completion_fn_t callback,
                                 void *context, void *data);
mca_btl_weft_rdma_fn mca_btl_weft_get;
mca_btl_weft_rdma_fn mca_btl_weft_put;

/* Open MPI has names only for pointers to these. */
__typeof__(*(mca_btl_base_module_atomic_op64_fn_t)NULL) mca_btl_weft_atomic_op;
__typeof__(*(mca_btl_base_module_atomic_fop64_fn_t)NULL) mca_btl_weft_atomic_fop;
__typeof__(*(mca_btl_base_module_atomic_cswap64_fn_t)NULL) mca_btl_weft_atomic_cswap;

#define MCA_BTL_WEFT_ONE_SIDED                                                                     \
    (MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS)
#define MCA_BTL_WEFT_ATOMICS                                                                       \
    (MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_AND | MCA_BTL_ATOMIC_SUPPORTS_OR |      \
     MCA_BTL_ATOMIC_SUPPORTS_XOR | MCA_BTL_ATOMIC_SUPPORTS_SWAP | MCA_BTL_ATOMIC_SUPPORTS_CSWAP |  \
     MCA_BTL_ATOMIC_SUPPORTS_32BIT)

#endif
