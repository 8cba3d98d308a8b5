/* compat.h: Open MPI's headers, and every use of an interface that differs between its series. */
#ifndef WEFT_COMPAT_H
#define WEFT_COMPAT_H

#include "opal_config.h"

#include "ompi/mca/hook/base/base.h"
#include "opal/class/opal_bitmap.h"
#include "opal/class/opal_free_list.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/mca/base/mca_base_pvar.h"
#include "opal/mca/base/mca_base_vari.h"
#include "opal/mca/btl/base/base.h"
#include "opal/mca/btl/btl.h"
#include "opal/runtime/opal.h"
#include "opal/runtime/opal_progress.h"
#include "opal/util/proc.h"

#define WEFT_OPEN_MPI_5 (OPAL_MAJOR_VERSION >= 5)

/* A symbol that only one series has is weak. The other series can then load the component, and
 * quirks/release.c can say why it will not run. */
#if WEFT_OPEN_MPI_5
#include "opal/mca/accelerator/accelerator.h"
#include "opal/mca/pmix/pmix-internal.h"

#pragma weak opal_accelerator
#pragma weak opal_pmix_convert_jobid
#pragma weak PMIx_Get
#pragma weak PMIx_Get_nb
#pragma weak PMIx_Put
#pragma weak PMIx_Value_free

#define WEFT_COMPAT_BTL_VERSION   MCA_BTL_BASE_VERSION_3_3_0
#define WEFT_COMPAT_COLL_VERSION  MCA_COLL_BASE_VERSION_2_4_0
#define WEFT_COMPAT_GLOBAL        PMIX_GLOBAL
#define WEFT_COMPAT_IMMEDIATE     PMIX_IMMEDIATE
#define WEFT_COMPAT_RELEASE_VALUE PMIX_VALUE_RELEASE
/* Says that a put is in place when it completes. Without it osc/rdma emulates ours by messages. */
#define WEFT_COMPAT_REMOTE_COMPLETION MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION
#else
#include "ompi/group/group.h"
#include "opal/mca/pmix/pmix.h"

#pragma weak ompi_group_get_proc_ptr_raw
#pragma weak opal_pmix
#pragma weak opal_value_t_class
#pragma weak opal_value_unload

#define WEFT_COMPAT_BTL_VERSION       MCA_BTL_BASE_VERSION_3_1_0
#define WEFT_COMPAT_COLL_VERSION      MCA_COLL_BASE_VERSION_2_0_0
#define WEFT_COMPAT_GLOBAL            OPAL_PMIX_GLOBAL
#define WEFT_COMPAT_IMMEDIATE         OPAL_PMIX_IMMEDIATE
#define WEFT_COMPAT_RELEASE_VALUE     OBJ_RELEASE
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

/* Whether btl_weft_report_detail asks for each rank's own lines. */
static inline bool weft_compat_reports_by_rank(void)
{
    const mca_base_var_t *detail = weft_compat_variable("btl", "weft", "report_detail");
    const char *word = detail ? detail->mbv_storage->stringval : NULL;

    return word && (strcasestr(word, "brief") || strcasestr(word, "full"));
}

/* The framework's component of that name, if it is open and has not been passed over. */
static inline const mca_base_component_t *
weft_compat_find_component(mca_base_framework_t *framework, const char *name)
{
    mca_base_component_list_item_t *item;

    if (!mca_base_framework_is_open(framework))
        return NULL;
    OPAL_LIST_FOREACH(item, &framework->framework_components, mca_base_component_list_item_t)
    {
        if (strcmp(item->cli_component->mca_component_name, name) == 0)
            return item->cli_component;
    }
    return NULL;
}

/* ULFM: the job goes on when a rank dies. */
static inline bool weft_compat_is_fault_tolerant(void)
{
#if WEFT_OPEN_MPI_5 && OPAL_ENABLE_FT_MPI
    extern bool ompi_ftmpi_enabled __attribute__((weak));
    return ompi_ftmpi_enabled;
#else
    return false;
#endif
}

/* The MPI sessions that are open, where MPI_Init counts as one. 0 where there are no sessions. */
static inline int weft_compat_instances(void)
{
#if WEFT_OPEN_MPI_5
    extern opal_atomic_int32_t ompi_instance_count __attribute__((weak));
    return ompi_instance_count;
#else
    return 0;
#endif
}

/* --- Contacts --- */

static inline int weft_compat_publish(const char *key, void *data, size_t size)
{
    int status;

    OPAL_MODEX_SEND_STRING(status, WEFT_COMPAT_GLOBAL, (char *)key, data, size);
    return status;
}

/* Returns what `proc` published, for free(), or NULL. `directive` is a flag for PMIx, or NULL.
 * The complexity is that of Open MPI's macros. */
/* NOLINTNEXTLINE(readability-function-cognitive-complexity) */
static inline void *weft_compat_get(const opal_proc_t *proc, const char *key, const char *directive,
                                    size_t *size)
{
    void *data = NULL;
#if WEFT_OPEN_MPI_5
    /* By hand: PMIx_Info_load is not in the PMIx of 4.1, which must be able to load us. */
    pmix_info_t flag = {.value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *value = NULL;
    pmix_proc_t name;

    snprintf(flag.key, sizeof flag.key, "%s", directive ? directive : "");
    OPAL_PMIX_CONVERT_NAME(&name, &proc->proc_name);
    if (PMIx_Get(&name, key, directive ? &flag : NULL, directive ? 1 : 0, &value) != PMIX_SUCCESS)
        return NULL;
#else
    opal_value_t *value = NULL;
    opal_list_t flags;

    OBJ_CONSTRUCT(&flags, opal_list_t);
    if (directive) {
        opal_value_t *flag = OBJ_NEW(opal_value_t);
        flag->key = strdup(directive);
        flag->type = OPAL_BOOL;
        flag->data.flag = true;
        opal_list_append(&flags, &flag->super);
    }
    int status = opal_pmix.get(&proc->proc_name, key, directive ? &flags : NULL, &value);
    OPAL_LIST_DESTRUCT(&flags);
    if (status != OPAL_SUCCESS)
        return NULL;
#endif
    if (value) {
        data = value->data.bo.bytes;
        *size = (size_t)value->data.bo.size;
        value->data.bo.bytes = NULL;
        WEFT_COMPAT_RELEASE_VALUE(value);
    }
    return data;
}

#if WEFT_OPEN_MPI_5
static inline size_t weft_compat_job_size(void)
{
    return opal_process_info.num_procs;
}
#else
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
#endif

/* --- Accelerator memory --- */

/* Whether the program may pass such memory at all. */
static inline bool weft_compat_has_accelerator(void)
{
#if WEFT_OPEN_MPI_5
    extern opal_accelerator_base_component_t opal_accelerator_base_selected_component
        __attribute__((weak));
    return strcmp(opal_accelerator_base_selected_component.base_version.mca_component_name,
                  "null") != 0;
#else
    extern bool opal_cuda_support __attribute__((weak));
    return opal_cuda_support;
#endif
}

/* Whether the data cannot be sent from where it lies. On 4.1 need_buffers covers CUDA memory. */
static inline bool weft_compat_must_pack(const opal_convertor_t *convertor)
{
#if WEFT_OPEN_MPI_5
    if (convertor->flags & CONVERTOR_ACCELERATOR)
        return true;
#endif
    return opal_convertor_need_buffers(convertor);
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
