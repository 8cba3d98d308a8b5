/* compat.h: Open MPI's headers, and every use of an interface that differs between its series. */
#ifndef WEFT_COMPAT_H
#define WEFT_COMPAT_H

#include "opal_config.h"

#include "opal/class/opal_bitmap.h"
#include "opal/class/opal_free_list.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/mca/base/mca_base_vari.h"
#include "opal/mca/btl/base/base.h"
#include "opal/mca/btl/btl.h"
#include "opal/mca/memory/base/base.h"
#include "opal/mca/pmix/pmix.h"
#include "opal/memoryhooks/memory.h"
#include "opal/runtime/opal.h"
#include "opal/runtime/opal_progress.h"
#include "opal/util/proc.h"

/* The usual key holds the component's version. With one for all versions, ranks that differ find
 * each other's cards, and can say what is wrong. */
#define WEFT_MODEX_KEY "btl.weft"

static inline int weft_compat_publish(void *data, size_t size)
{
    int status;

    OPAL_MODEX_SEND_STRING(status, OPAL_PMIX_GLOBAL, WEFT_MODEX_KEY, data, size);
    return status;
}

/* Returns what `proc` published, for free(), or NULL. */
static inline void *weft_compat_look_up(const opal_proc_t *proc, size_t *size)
{
    uint8_t *data = NULL;
    int status;

    OPAL_MODEX_RECV_STRING(status, WEFT_MODEX_KEY, &proc->proc_name, &data, size);
    return status == OPAL_SUCCESS ? data : NULL;
}

/* Passes a message to whoever registered its tag. */
static inline void weft_compat_deliver(mca_btl_base_module_t *module, mca_btl_base_tag_t tag,
                                       mca_btl_base_segment_t *segment)
{
    const mca_btl_active_message_callback_t *handler = &mca_btl_base_active_message_trigger[tag];
    mca_btl_base_descriptor_t descriptor = {.des_segments = segment, .des_segment_count = 1};

    handler->cbfunc(module, tag, &descriptor, handler->cbdata);
}

#endif
