/* osc_window.c: wrapping osc/rdma's functions, so that the other work-rounds can be applied.
 *
 * Every window of osc/rdma's is wrapped, over Weft or not, since osc/monitoring keeps the functions
 * of the first window and calls them for all. */
#include <pthread.h>
#include <stdlib.h>

#include "component/quirks/osc.h"

ompi_osc_base_component_t mca_btl_weft_osc_rdma;
_Thread_local struct mca_btl_weft_osc_capture mca_btl_weft_osc_capture;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static weft_link windows = {&windows, &windows};

mca_btl_weft_window *mca_btl_weft_osc_find(const ompi_win_t *win)
{
    pthread_mutex_lock(&mutex);
    weft_link *link = windows.next;
    while (WEFT_CONTAINER(link, mca_btl_weft_window, link)->win != win)
        link = link->next;
    pthread_mutex_unlock(&mutex);
    return WEFT_CONTAINER(link, mca_btl_weft_window, link);
}

/* osc/rdma deregisters the region of the attachments. */
static int free_window(ompi_win_t *win)
{
    mca_btl_weft_window *window = mca_btl_weft_osc_find(win);

    pthread_mutex_lock(&mutex);
    weft_list_remove(&window->link);
    pthread_mutex_unlock(&mutex);
    int status = window->rdma.osc_free(win);
    if (window->posts)
        PMPI_Comm_free(&window->posts);
    free(window);
    return status;
}

static mca_btl_weft_window *wrap_window(ompi_win_t *win)
{
    ompi_osc_base_module_t *module = win->w_osc_module;
    mca_btl_weft_window *window = malloc(sizeof *window);

    if (!window)
        mca_btl_weft_out_of_memory();
    *window = (mca_btl_weft_window){.win = win, .rdma = *module};
    pthread_mutex_lock(&mutex);
    weft_list_append(&windows, &window->link);
    pthread_mutex_unlock(&mutex);
    module->osc_win_attach = mca_btl_weft_osc_attach;
    module->osc_win_detach = mca_btl_weft_osc_detach;
    module->osc_post = mca_btl_weft_osc_post;
    module->osc_start = mca_btl_weft_osc_start;
    module->osc_free = free_window;
    return window;
}

static int make_window(ompi_win_t *win, void **base, size_t size, weft_displacement_unit unit,
                       ompi_communicator_t *comm, struct opal_info_t *info, int flavor, int *model)
{
    bool ours = mca_btl_weft_osc_would_take_weft(comm);
    bool hidden = ours && mca_btl_weft_osc_should_hide(comm);

    if (hidden)
        mca_btl_weft.super.btl_atomic_flags &= ~(uint32_t)MCA_BTL_ATOMIC_SUPPORTS_ADD;
    mca_btl_weft_osc_capture = (struct mca_btl_weft_osc_capture){0};
    mca_btl_weft_osc_enter_own_folder();
    int status = mca_btl_weft_osc_rdma.osc_select(win, base, size, unit, comm, info, flavor, model);
    mca_btl_weft_osc_leave_own_folder();
    if (hidden)
        mca_btl_weft.super.btl_atomic_flags |= MCA_BTL_ATOMIC_SUPPORTS_ADD;
    if (status != OMPI_SUCCESS)
        return status;

    mca_btl_weft_window *window = wrap_window(win);
    if (!ours || hidden)
        return OMPI_SUCCESS;
    if (mca_btl_weft_is_4_1(0, 4))
        mca_btl_weft_osc_fix_rank_map(comm, mca_btl_weft_osc_capture.handle);
    if (flavor == MPI_WIN_FLAVOR_DYNAMIC)
        mca_btl_weft_osc_take_attachments(window);
    return mca_btl_weft_osc_take_posts(window, comm);
}

void mca_btl_weft_osc_wrap(void)
{
    ompi_osc_base_component_t *component =
        (ompi_osc_base_component_t *)weft_compat_find_component(&ompi_osc_base_framework, "rdma");

    if (!component || component->osc_select == make_window)
        return;
    mca_btl_weft_osc_rdma = *component;
    component->osc_select = make_window;
    if (!WEFT_OPEN_MPI_5)
        component->osc_query = mca_btl_weft_osc_query;
    mca_btl_weft_osc_avoid_atomic_accumulates();
}
