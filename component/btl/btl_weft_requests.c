#include "component/btl/btl_weft_requests.h"

#include <malloc.h>

static uintptr_t align_up(uintptr_t value, size_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

/* A free list gives no memory back, and each of its allocations is a header and then items. How
 * many is not recorded, but malloc knows the size, and an item names its class. */
static void walk(opal_free_list_t *list, void (*visit)(void *, const mca_pml_base_request_t *),
                 void *context)
{
    opal_list_item_t *allocation;

    if (list->fl_num_allocated == 0)
        return;
    size_t stride = align_up(list->fl_frag_size, list->fl_frag_alignment);
    OPAL_THREAD_LOCK(&list->fl_lock);
    OPAL_LIST_FOREACH(allocation, &list->fl_allocations, opal_list_item_t)
    {
        size_t size = malloc_usable_size(allocation);
        size_t at = align_up((uintptr_t)allocation + sizeof(opal_free_list_item_t),
                             list->fl_frag_alignment) -
                    (uintptr_t)allocation;
        for (; at + stride <= size; at += stride) {
            const mca_pml_base_request_t *request = (const void *)((const char *)allocation + at);
            if (((const opal_object_t *)request)->obj_class != list->fl_frag_class)
                break;
            if (request->req_ompi.req_state == OMPI_REQUEST_ACTIVE)
                visit(context, request);
        }
    }
    OPAL_THREAD_UNLOCK(&list->fl_lock);
}

void mca_btl_weft_each_request(void (*visit)(void *context, const mca_pml_base_request_t *request),
                               void *context)
{
    walk(&mca_pml_base_recv_requests, visit, context);
    walk(&mca_pml_base_send_requests, visit, context);
}
