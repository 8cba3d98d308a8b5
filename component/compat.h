/* compat.h: Open MPI's headers, and every use of an interface that differs between its series. */
#ifndef WEFT_COMPAT_H
#define WEFT_COMPAT_H

#include "opal_config.h"

#include "opal/class/opal_bitmap.h"
#include "opal/class/opal_free_list.h"
#include "opal/class/opal_hash_table.h"
#include "opal/datatype/opal_convertor.h"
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
#include "opal/mca/pmix/pmix.h"

#pragma weak opal_pmix
#pragma weak opal_value_t_class

#define WEFT_COMPAT_BTL_VERSION       MCA_BTL_BASE_VERSION_3_1_0
#define WEFT_COMPAT_GLOBAL            OPAL_PMIX_GLOBAL
#define WEFT_COMPAT_REMOTE_COMPLETION 0
#endif

/* --- Cards --- */

/* The usual key holds the component's version. With one for all versions, ranks that differ find
 * each other's cards, and can say what is wrong. */
#define WEFT_MODEX_KEY "btl.weft"

/* See btl_weft_deadlock.c. A component may be loaded into any release of its series. */
#define WEFT_COMPAT_OSC_MAY_DEADLOCK (!WEFT_OPEN_MPI_5)

static inline int weft_compat_publish(const char *key, void *data, size_t size)
{
    int status;

    OPAL_MODEX_SEND_STRING(status, WEFT_COMPAT_GLOBAL, (char *)key, data, size);
    return status;
}

/* Returns what `proc` published, for free(), or NULL. */
static inline void *weft_compat_look_up(const opal_proc_t *proc, const char *key, size_t *size)
{
    uint8_t *data = NULL;
    int status;

    OPAL_MODEX_RECV_STRING(status, key, &proc->proc_name, &data, size);
    return status == OPAL_SUCCESS ? data : NULL;
}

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
