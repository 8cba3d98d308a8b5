/* compat.h: Open MPI's headers, and every use of an interface that differs between its series. */
#ifndef WEFT_COMPAT_H
#define WEFT_COMPAT_H

#include "opal_config.h"

#include "ompi/mca/hook/base/base.h"
#include "opal/class/opal_bitmap.h"
#include "opal/class/opal_free_list.h"
#include "opal/class/opal_hash_table.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/mca/base/mca_base_pvar.h"
#include "opal/mca/base/mca_base_vari.h"
#include "opal/mca/btl/base/base.h"
#include "opal/mca/btl/btl.h"
#include "opal/mca/memory/base/base.h"
#include "opal/memoryhooks/memory.h"
#include "opal/runtime/opal.h"
#include "opal/runtime/opal_progress.h"
#include "opal/util/proc.h"

#define WEFT_OPEN_MPI_5 (OPAL_MAJOR_VERSION >= 5)

/* A symbol that only one series has is weak, so that the other can load the component, which can
 * then say why it will not run. */
#if WEFT_OPEN_MPI_5
#include "opal/mca/pmix/pmix-internal.h"

#pragma weak opal_pmix_convert_jobid
#pragma weak PMIx_Get
#pragma weak PMIx_Put
#pragma weak PMIx_Value_free

#define WEFT_COMPAT_BTL_VERSION MCA_BTL_BASE_VERSION_3_3_0
#define WEFT_COMPAT_GLOBAL      PMIX_GLOBAL
/* Says that a put is in place when it completes. Without it osc/rdma emulates ours by messages. */
#define WEFT_COMPAT_REMOTE_COMPLETION MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION
#else
#include "opal/mca/pmix/base/base.h"
#include "opal/mca/pmix/pmix.h"

#pragma weak opal_pmix
#pragma weak opal_pmix_base
#pragma weak opal_pmix_pdata_t_class
#pragma weak opal_sync_event_base
#pragma weak opal_value_t_class
#pragma weak opal_value_unload

#define WEFT_COMPAT_BTL_VERSION       MCA_BTL_BASE_VERSION_3_1_0
#define WEFT_COMPAT_GLOBAL            OPAL_PMIX_GLOBAL
#define WEFT_COMPAT_REMOTE_COMPLETION 0
#endif

/* Whether an MPI session is still open, as one may be after MPI_Finalize. */
static inline bool weft_compat_has_session(void)
{
#if WEFT_OPEN_MPI_5
    extern opal_atomic_int32_t ompi_instance_count __attribute__((weak));
    return ompi_instance_count > 0;
#else
    return false;
#endif
}

/* --- Cards --- */

/* The usual key holds the component's version. With one for all versions, ranks that differ find
 * each other's cards, and can say what is wrong. */
#define WEFT_MODEX_KEY "btl.weft"

/* See btl_weft_osc.c. A component may be loaded into any release of its series. */
#define WEFT_COMPAT_OSC_NEEDS_HELP (!WEFT_OPEN_MPI_5)

static inline int weft_compat_publish(const char *key, void *data, size_t size)
{
    int status;

    OPAL_MODEX_SEND_STRING(status, WEFT_COMPAT_GLOBAL, (char *)key, data, size);
    return status;
}

/* Returns what `proc` published, for free(), or NULL. On 5.0 it may wait for ever for a key that
 * was not published: PMIX_IMMEDIATE misses other hosts' keys, and PMIX_TIMEOUT kills daemons. */
static inline void *weft_compat_look_up(const opal_proc_t *proc, const char *key, size_t *size)
{
    uint8_t *data = NULL;
    int status;

    OPAL_MODEX_RECV_STRING(status, key, &proc->proc_name, &data, size);
    return status == OPAL_SUCCESS ? data : NULL;
}

/* --- The launcher's store --- */

#if WEFT_OPEN_MPI_5
/* Here the BTL is finalized after PMIx, so a look-up that was still out would hang it. */
static inline bool weft_compat_has_store(void)
{
    return false;
}

static inline bool weft_compat_run_aside(void (*const *task)(void))
{
    (void)task;
    return false;
}

static inline size_t weft_compat_job_size(void)
{
    return opal_process_info.num_procs;
}

static inline void weft_compat_post(const char *key, const void *bytes, size_t length)
{
    (void)key;
    (void)bytes;
    (void)length;
}

static inline void *weft_compat_collect(const char *key, size_t *length)
{
    (void)key;
    *length = 0;
    return NULL;
}
#else
/* It comes with Open MPI, from a library whose name depends on how that was built. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
extern __typeof__(event_base_once) event_base_once __attribute__((weak));

static inline void weft_compat_on_turn(int fd, short events, void *task)
{
    (void)fd;
    (void)events;
    (*(void (*const *)(void))task)();
}

/* Has the run-time's own thread, which goes on while the program computes, call a function. */
static inline bool weft_compat_run_aside(void (*const *task)(void))
{
    return event_base_once(opal_pmix_base.evbase, -1, EV_TIMEOUT, weft_compat_on_turn, (void *)task,
                           NULL) == 0;
}

/* Whether the launcher is mpirun, which keeps a store of published names. */
static inline bool weft_compat_has_store(void)
{
    return opal_pmix.publish_nb && opal_pmix.lookup && event_base_once && opal_pmix_base.evbase &&
           opal_pmix_base.evbase != opal_sync_event_base && getenv("OMPI_MCA_orte_hnp_uri");
}

/* 0 if it is unknown. The complexity is that of Open MPI's macro. */
/* NOLINTNEXTLINE(readability-function-cognitive-complexity) */
static inline size_t weft_compat_job_size(void)
{
    opal_process_name_t job = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = OPAL_VPID_WILDCARD};
    uint32_t size = 0;
    uint32_t *out = &size;
    int status;

    OPAL_MODEX_RECV_VALUE_OPTIONAL(status, OPAL_PMIX_JOB_SIZE, &job, &out, OPAL_UINT32);
    return status == OPAL_SUCCESS ? size : 0;
}

/* Appends a value, whose data is then to be filled in. */
static inline opal_value_t *weft_compat_add_value(opal_list_t *list, const char *key,
                                                  opal_data_type_t type)
{
    opal_value_t *value = OBJ_NEW(opal_value_t);

    value->key = strdup(key);
    value->type = type;
    opal_list_append(list, &value->super);
    return value;
}

/* Leaves bytes in the store until they are collected, and does not wait. Any thread may call this
 * and the next, at any level of thread support. */
static inline void weft_compat_post(const char *key, const void *bytes, size_t length)
{
    uint8_t *copy = malloc(length);
    opal_list_t info;

    if (!copy)
        return;
    OBJ_CONSTRUCT(&info, opal_list_t);
    weft_compat_add_value(&info, key, OPAL_BYTE_OBJECT)->data.bo =
        (opal_byte_object_t){.size = (int32_t)length, .bytes = memcpy(copy, bytes, length)};
    weft_compat_add_value(&info, OPAL_PMIX_PERSISTENCE, OPAL_PERSIST)->data.integer =
        OPAL_PMIX_PERSIST_FIRST_READ;
    opal_pmix.publish_nb(&info, NULL, NULL);
    OPAL_LIST_DESTRUCT(&info);
}

/* Empties the store of a key, and returns one of its values, for free(), or NULL. Asked for several
 * keys at once, Open MPI 4.1 gives each the value of the first. */
static inline void *weft_compat_collect(const char *key, size_t *length)
{
    opal_pmix_pdata_t *item = OBJ_NEW(opal_pmix_pdata_t);
    void *bytes = NULL;
    opal_list_t items;

    OBJ_CONSTRUCT(&items, opal_list_t);
    item->value.key = strdup(key);
    opal_list_append(&items, &item->super);
    if (opal_pmix.lookup(&items, NULL) == OPAL_SUCCESS && item->value.type == OPAL_BYTE_OBJECT) {
        bytes = item->value.data.bo.bytes;
        *length = (size_t)item->value.data.bo.size;
        item->value.data.bo = (opal_byte_object_t){0};
    }
    OPAL_LIST_DESTRUCT(&items);
    return bytes;
}
#endif

/* --- Messages --- */

#if WEFT_OPEN_MPI_5
/* A message handler's parameters, the same as arguments, and the tag among them. */
#define WEFT_COMPAT_HANDLER_PARAMETERS                                                             \
    mca_btl_base_module_t *btl, const mca_btl_base_receive_descriptor_t *descriptor
#define WEFT_COMPAT_HANDLER_ARGUMENTS btl, descriptor
#define WEFT_COMPAT_HANDLER_TAG       (descriptor->tag)
/* ob1's tag for the first messages on a communicator that was made from a group. One that comes on
 * another thread while the communicator is being made may be lost. */
#define WEFT_COMPAT_UNGUARDED_TAG (MCA_BTL_TAG_PML + 10)
#else
#define WEFT_COMPAT_HANDLER_PARAMETERS                                                             \
    mca_btl_base_module_t *btl, mca_btl_base_tag_t tag, mca_btl_base_descriptor_t *descriptor,     \
        void *data
#define WEFT_COMPAT_HANDLER_ARGUMENTS btl, tag, descriptor, data
#define WEFT_COMPAT_HANDLER_TAG       tag
#define WEFT_COMPAT_UNGUARDED_TAG     0
#endif

/* Whether the tag's handler answers through the endpoint that a message came from. ob1 never does,
 * but 5.0's emulation of put, get and atomics does. */
static inline bool weft_compat_wants_sender(mca_btl_base_tag_t tag)
{
    return WEFT_OPEN_MPI_5 && tag < MCA_BTL_TAG_PML;
}

/* Passes a message to whoever registered its tag. */
static inline void weft_compat_deliver(mca_btl_base_module_t *module,
                                       struct mca_btl_base_endpoint_t *sender,
                                       mca_btl_base_tag_t tag, mca_btl_base_segment_t *segment)
{
    const mca_btl_active_message_callback_t *handler = &mca_btl_base_active_message_trigger[tag];
#if WEFT_OPEN_MPI_5
    const mca_btl_base_receive_descriptor_t descriptor = {.endpoint = sender,
                                                          .des_segments = segment,
                                                          .des_segment_count = 1,
                                                          .tag = tag,
                                                          .cbdata = handler->cbdata};

    handler->cbfunc(module, &descriptor);
#else
    mca_btl_base_descriptor_t descriptor = {.des_segments = segment, .des_segment_count = 1};

    (void)sender;
    handler->cbfunc(module, tag, &descriptor, handler->cbdata);
#endif
}

#endif
