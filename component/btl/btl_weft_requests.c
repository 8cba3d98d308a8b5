#include "component/btl/btl_weft_requests.h"

#include <malloc.h>

static uintptr_t align_up(uintptr_t value, size_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

/* A free list gives no memory back, and each of its allocations is a header and then items. How
 * many is not recorded, but malloc knows the size, and an item names its class. */
static void walk(weft_free_list_body *list, void (*visit)(void *, const mca_pml_base_request_t *),
                 void *context)
{
    if (list->fl_num_allocated == 0)
        return;
    size_t stride = align_up(list->fl_frag_size, list->fl_frag_alignment);
    weft_lock_if_threads(weft_mutex_of(&list->fl_lock));
    WEFT_EACH_ITEM (opal_list_item_t, allocation, &list->fl_allocations) {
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
    weft_unlock_if_threads(weft_mutex_of(&list->fl_lock));
}

void mca_btl_weft_each_request(void (*visit)(void *context, const mca_pml_base_request_t *request),
                               void *context)
{
    walk(weft_free_list_body_of(&mca_pml_base_recv_requests), visit, context);
    walk(weft_free_list_body_of(&mca_pml_base_send_requests), visit, context);
}
