/* btl_weft.h: the BTL's one component and one module, and what their files share. */
#ifndef BTL_WEFT_H
#define BTL_WEFT_H

#include "common/memory/pool.h"
#include "common/runtime/node.h"
#include "component/compat.h"

/* Open MPI never looks inside an endpoint, so it is the address of the node's peer, which lasts
 * until finalize. Its lowest bit is set if the peer's btl_weft_flags hold neither get nor put. */
typedef struct mca_btl_base_endpoint_t mca_btl_weft_endpoint_t;

static inline mca_btl_weft_endpoint_t *mca_btl_weft_endpoint(weft_peer *peer, bool takes_rdma)
{
    return (mca_btl_weft_endpoint_t *)((char *)peer + !takes_rdma);
}

static inline bool mca_btl_weft_takes_rdma(const mca_btl_weft_endpoint_t *endpoint)
{
    return (uintptr_t)endpoint % 2 == 0;
}

static inline weft_peer *mca_btl_weft_peer(mca_btl_weft_endpoint_t *endpoint)
{
    return (weft_peer *)((char *)endpoint - !mca_btl_weft_takes_rdma(endpoint));
}

typedef struct {
    mca_btl_base_module_t super;
    weft_node *node; /* NULL outside init and finalize */
    weft_pool pool;  /* of descriptors, transfers and handles */
    pthread_mutex_t pool_lock;
    mca_btl_base_module_error_cb_fn_t on_error;
    unsigned starts; /* of the component in this process: MPI sessions may start it again */
    bool promoted;   /* Open MPI polls Weft on every call of opal_progress */
    bool logs_paths; /* btl_base_verbose asks for that */
    bool sleeps;     /* wait=sleep */
    bool tolerant;   /* ULFM: the job goes on when a rank dies */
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

/* Levels of btl_base_verbose. At the first, btl/tcp names its connections. */
#define MCA_BTL_WEFT_VERBOSE       MCA_BASE_VERBOSE_COMPONENT
#define MCA_BTL_WEFT_VERBOSE_PATHS 20

/* Prints from the first level on. Not for the helper thread. */
weft_logger mca_btl_weft_log;

/* Ends the job. The user has been told why. */
_Noreturn void mca_btl_weft_abort(void);

/* Both tell the user. The second then ends the job. */
void mca_btl_weft_tell(const char *message);
_Noreturn void mca_btl_weft_fail(const char *message);

static inline _Noreturn void mca_btl_weft_out_of_memory(void)
{
    mca_btl_weft_fail("out of memory. Give the rank more, or have fewer requests outstanding.");
}

/* Never NULL: when a BTL refuses a request, ob1 may leak it or hang. */
static inline void *mca_btl_weft_take_item(size_t size)
{
    weft_lock_if_threads(&mca_btl_weft.pool_lock);
    void *item = weft_pool_get(&mca_btl_weft.pool, size);
    weft_unlock_if_threads(&mca_btl_weft.pool_lock);
    if (WEFT_UNLIKELY(!item))
        mca_btl_weft_out_of_memory();
    return item;
}

static inline void mca_btl_weft_return_item(void *item, size_t size)
{
    weft_lock_if_threads(&mca_btl_weft.pool_lock);
    weft_pool_put(&mca_btl_weft.pool, item, size);
    weft_unlock_if_threads(&mca_btl_weft.pool_lock);
}

/* --- btl_weft_wanted.c --- */

/* Whether Weft may have messages or windows to carry, as far as Open MPI has chosen yet. */
bool mca_btl_weft_is_wanted(void);

/* Closes the module if Open MPI's final choices leave it nothing to carry. */
void mca_btl_weft_withdraw_if_unwanted(void);

/* Open MPI's name for the PML that it has chosen; empty until then. */
const char *mca_btl_weft_pml(void);

/* Whether osc_rdma_btls names a BTL. */
bool mca_btl_weft_osc_names(const char *btl);

/* --- btl_weft_variables.c --- */

int mca_btl_weft_register_variables(void);

/* Returns the settings, or NULL having told the user which are wrong. */
const weft_options *mca_btl_weft_read_variables(void);

/* Before a rank says why it cannot start: gives an earlier rank time to say the same. */
void mca_btl_weft_await_turn(void);

/* Whether the user's list of BTLs names this one. */
bool mca_btl_weft_is_named(void);

/* The same, or whether the user has chosen its backends or its ports. */
bool mca_btl_weft_is_demanded(void);

/* --- btl_weft_names.c and btl_weft_inherit.c, which weft-info has too --- */

void mca_btl_weft_warn_of_unknown_names(void (*tell)(const char *message));

/* The variables of btl/tcp's that apply to Weft too. Weft's variables must be registered; btl/tcp
 * need not be loaded. The strings last until the next call. */
weft_inherited mca_btl_weft_inherit(void);

/* --- btl_weft_counters.c --- */

void mca_btl_weft_register_counters(void);

/* From now on the variables count this node's traffic, and its devices get variables of their own.
 * Call it with NULL before the node is closed. */
void mca_btl_weft_count_node(weft_node *node);

/* --- btl_weft_contacts.c --- */

/* Tells the other ranks how to reach this one. */
int mca_btl_weft_publish_contact(void);

/* That rank's contact, for free(). NULL if both ends leave the pair to another BTL. */
void *mca_btl_weft_find_contact(const opal_proc_t *proc, size_t *length, bool *takes_rdma);

/* The node's `find`. */
void *mca_btl_weft_find_rank(uint32_t rank, bool may_wait, size_t *length);

/* --- btl_weft_look.c --- */

/* The node's `look`. */
void mca_btl_weft_look(weft_look *look, unsigned own_threads);

/* To be called at the end of MPI_Init: notes which threads are not the program's doing. */
void mca_btl_weft_count_threads(void);

/* --- btl_weft_accelerator.c --- */

/* weft_node_put or weft_node_get, for local memory that may be an accelerator's. */
void mca_btl_weft_start_transfer(weft_peer *peer, weft_request *request, bool is_put);

/* --- btl_weft_ulfm.c --- */

/* Sets `tolerant`, and the node's `lose`. */
void mca_btl_weft_ulfm_configure(weft_node_config *config);

/* Only if `tolerant`: has the node lose the peers that Open MPI has newly found dead. With `all`
 * the earlier ones too, since one of them may only now have become a peer. */
void mca_btl_weft_ulfm_close_dead(bool all);

/* For a dead peer, no message and no completion of ob1's may be passed up. */
static inline bool mca_btl_weft_is_dead(const weft_peer *peer)
{
    if (WEFT_LIKELY(!mca_btl_weft.tolerant))
        return false;
    mca_btl_weft_ulfm_close_dead(false);
    return weft_node_has_lost(mca_btl_weft.node, peer);
}

/* --- btl_weft_module.c --- */

/* Registers the hooks for MPI_Init and MPI_Finalize. */
void mca_btl_weft_module_open(void);

/* Declares mca_btl_weft_NAME with the type of the module's btl_NAME. */
#define MCA_BTL_WEFT_ENTRY(name) __typeof__(*mca_btl_weft.super.btl_##name) mca_btl_weft_##name

/* --- btl_weft_send.c --- */

MCA_BTL_WEFT_ENTRY(alloc);
MCA_BTL_WEFT_ENTRY(free);
MCA_BTL_WEFT_ENTRY(prepare_src);
MCA_BTL_WEFT_ENTRY(send);
MCA_BTL_WEFT_ENTRY(sendi);

/* --- btl_weft_rdma.c --- */

/* Open MPI copies this to the peer as it is, at any alignment. */
struct __attribute__((packed)) mca_btl_base_registration_handle_t {
    weft_key key;
    uint64_t base;
    uint64_t room; /* the most to write at `base`: see quirks/ob1.h */
};

MCA_BTL_WEFT_ENTRY(register_mem);
MCA_BTL_WEFT_ENTRY(deregister_mem);
MCA_BTL_WEFT_ENTRY(get);
MCA_BTL_WEFT_ENTRY(put);
MCA_BTL_WEFT_ENTRY(atomic_op);
MCA_BTL_WEFT_ENTRY(atomic_fop);
MCA_BTL_WEFT_ENTRY(atomic_cswap);

#define MCA_BTL_WEFT_ONE_SIDED                                                                     \
    (MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS)
#define MCA_BTL_WEFT_ATOMICS                                                                       \
    (MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_AND | MCA_BTL_ATOMIC_SUPPORTS_OR |      \
     MCA_BTL_ATOMIC_SUPPORTS_XOR | MCA_BTL_ATOMIC_SUPPORTS_SWAP | MCA_BTL_ATOMIC_SUPPORTS_CSWAP |  \
     MCA_BTL_ATOMIC_SUPPORTS_32BIT)

#endif
