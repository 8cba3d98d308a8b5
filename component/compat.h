/* compat.h: Open MPI's interface, and the uses of it that differ between its series. */
#ifndef WEFT_COMPAT_H
#define WEFT_COMPAT_H

#include <stdio.h>
#include <string.h>

#include "component/abi/btl.h"
#include "component/abi/pml.h"
#include "component/abi/runtime.h"
#include "component/launcher.h"

#define WEFT_LIKELY(condition)   __builtin_expect(!!(condition), 1)
#define WEFT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#if WEFT_OPEN_MPI_5
/* Says that a put is in place when it completes. Without it osc/rdma emulates ours by messages. */
#define WEFT_COMPAT_REMOTE_COMPLETION MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION
#else
#define WEFT_COMPAT_REMOTE_COMPLETION 0
#endif

/* A registered MCA variable, or NULL. `component` may be NULL. */
static inline const mca_base_var_t *weft_compat_variable(const char *framework,
                                                         const char *component, const char *name)
{
    const mca_base_var_t *variable = NULL;
    int index = mca_base_var_find(NULL, framework, component, name);

    return mca_base_var_get(index, &variable) == OPAL_SUCCESS ? variable : NULL;
}

/* Whether the user has set a variable, which may be NULL. */
static inline bool weft_compat_is_set(const mca_base_var_t *variable)
{
    return variable && variable->mbv_source != MCA_BASE_VAR_SOURCE_DEFAULT;
}

/* The framework's component of that name, if it is open and has not been passed over. */
static inline const mca_base_component_t *
weft_compat_find_component(mca_base_framework_t *framework, const char *name)
{
    if (!mca_base_framework_is_open(framework))
        return NULL;
    WEFT_EACH_ITEM (mca_base_component_list_item_t, item, &framework->framework_components) {
        if (strcmp(item->cli_component->mca_component_name, name) == 0)
            return item->cli_component;
    }
    return NULL;
}

/* ULFM: the job goes on when a rank dies. */
static inline bool weft_compat_is_fault_tolerant(void)
{
#if WEFT_OPEN_MPI_ULFM
    return ompi_ftmpi_enabled;
#else
    return false;
#endif
}

/* The MPI sessions that are open, where MPI_Init counts as one. 0 where there are no sessions. */
static inline int weft_compat_instances(void)
{
#if WEFT_OPEN_MPI_5
    return ompi_instance_count;
#else
    return 0;
#endif
}

/* --- Accelerator memory --- */

/* Whether the program may pass such memory at all. */
static inline bool weft_compat_has_accelerator(void)
{
#if WEFT_OPEN_MPI_5
    return strcmp(opal_accelerator_base_selected_component.base_version.mca_component_name,
                  "null") != 0;
#else
    return opal_cuda_support;
#endif
}

/* On 4.1 ob1 passes accelerator memory to a get or put only if the BTL asks for that. */
static inline bool weft_compat_is_on_accelerator(const void *address)
{
#if WEFT_OPEN_MPI_5
    uint64_t flags = 0;
    int device;

    return opal_accelerator.check_addr(address, &device, &flags) > 0;
#else
    (void)address;
    return false;
#endif
}

static inline int weft_compat_accelerator_copy(void *to, const void *from, size_t length)
{
#if WEFT_OPEN_MPI_5
    return opal_accelerator.mem_copy(MCA_ACCELERATOR_NO_DEVICE_ID, MCA_ACCELERATOR_NO_DEVICE_ID, to,
                                     from, length, MCA_ACCELERATOR_TRANSFER_UNSPEC);
#else
    memcpy(to, from, length);
    return OPAL_SUCCESS;
#endif
}

/* --- Messages --- */

#if WEFT_OPEN_MPI_5
/* A message handler's parameters, the same as arguments, and the tag among them. */
#define WEFT_COMPAT_HANDLER_PARAMETERS                                                             \
    mca_btl_base_module_t *btl, const mca_btl_base_receive_descriptor_t *descriptor
#define WEFT_COMPAT_HANDLER_ARGUMENTS btl, descriptor
#define WEFT_COMPAT_HANDLER_TAG       (descriptor->tag)
#else
#define WEFT_COMPAT_HANDLER_PARAMETERS                                                             \
    mca_btl_base_module_t *btl, mca_btl_base_tag_t tag, mca_btl_base_descriptor_t *descriptor,     \
        void *data
#define WEFT_COMPAT_HANDLER_ARGUMENTS btl, tag, descriptor, data
#define WEFT_COMPAT_HANDLER_TAG       tag
#endif

/* Passes a message to whoever registered its tag. 5.0's emulation of RDMA answers to `sender`. */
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
