/* other_layout.c: preloaded, it stands between ob1 and Weft, and makes ob1's private structures
 * look as they might in another release. */
#include <string.h>

#include "component/abi/btl.h"
#define TAG_PUT (MCA_BTL_TAG_PML + 8)

static mca_btl_base_module_t weft;

/* The remote handle is no longer in the fragment. */
static int get(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
               void *local_address, uint64_t remote_address,
               mca_btl_base_registration_handle_t *local_handle,
               mca_btl_base_registration_handle_t *remote_handle, size_t size, int flags, int order,
               mca_btl_base_rdma_completion_fn_t callback, void *context, void *data)
{
    uint8_t copy[MCA_BTL_REG_HANDLE_MAX_SIZE];

    memcpy(copy, remote_handle, btl->btl_registration_handle_size);
    return weft.btl_get(btl, endpoint, local_address, remote_address, local_handle, (void *)copy,
                        size, flags, order, callback, context, data);
}

/* The request for a put is longer. Weft's descriptors have room for that. */
static int send_message(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                        mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag)
{
    if (tag == TAG_PUT)
        descriptor->des_segments->seg_len += 8;
    return weft.btl_send(btl, endpoint, descriptor, tag);
}

__attribute__((visibility("default"))) int MPI_Init(int *argc, char ***argv)
{
    int status = PMPI_Init(argc, argv);

    WEFT_EACH_ITEM (mca_btl_base_selected_module_t, item, &mca_btl_base_modules_initialized) {
        if (strcmp(item->btl_component->btl_version.mca_component_name, "weft") == 0) {
            weft = *item->btl_module;
            item->btl_module->btl_get = get;
            item->btl_module->btl_send = send_message;
        }
    }
    return status;
}
