/* osc_attach.c: in all releases, osc/rdma keeps a dynamic window's attachments in a table of
 * osc_rdma_max_attach rows (osc_rdma_dynamic.c). Open MPI's pull request 7387 tells users to raise
 * that limit. It also refuses to detach no bytes, and an access that spans two rows, as a datatype
 * of absolute addresses does; no upstream report of those is known. osc/pt2pt has no such limits.
 *
 * So osc/rdma is given one attachment, of all addresses. That becomes a sparse region
 * (memory/regions.h) whose parts are the program's attachments, and each access is checked. */
#include <unistd.h>

#include "component/quirks/osc.h"

/* osc/rdma compares addresses as signed numbers. */
#define ADDRESSES_END ((uint64_t)1 << 62)

int mca_btl_weft_osc_attach(ompi_win_t *win, void *base, size_t size)
{
    const mca_btl_weft_window *window = mca_btl_weft_osc_find(win);

    if (!window->attachments)
        return window->rdma.osc_win_attach(win, base, size);
    if (size == 0)
        return OMPI_SUCCESS;
    if (weft_compat_is_on_accelerator(base))
        return OMPI_ERR_NOT_SUPPORTED;
    if (!weft_node_attach(mca_btl_weft.node, window->attachments, base, size))
        return OMPI_ERR_RMA_ATTACH;
    return OMPI_SUCCESS;
}

int mca_btl_weft_osc_detach(ompi_win_t *win, const void *base)
{
    const mca_btl_weft_window *window = mca_btl_weft_osc_find(win);

    if (!window->attachments)
        return window->rdma.osc_win_detach(win, base);
    weft_node_detach(mca_btl_weft.node, window->attachments, base);
    return OMPI_SUCCESS;
}

void mca_btl_weft_osc_take_attachments(mca_btl_weft_window *window)
{
    uintptr_t start = (uintptr_t)getpagesize();
    void *base = (void *)start; /* NOLINT(performance-no-int-to-ptr) */
    size_t size = (size_t)(ADDRESSES_END - start);

    mca_btl_weft_osc_capture = (struct mca_btl_weft_osc_capture){.least = size};
    if (UINTPTR_MAX < ADDRESSES_END ||
        window->rdma.osc_win_attach(window->win, base, size) != OMPI_SUCCESS)
        return;
    if (!mca_btl_weft_osc_capture.handle) {
        window->rdma.osc_win_detach(window->win, base);
        return;
    }
    window->attachments = mca_btl_weft_osc_capture.handle->key;
    weft_node_make_sparse(mca_btl_weft.node, window->attachments);
}
