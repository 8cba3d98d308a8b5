/* btl_weft_wanted.c: keeping out of a job that has other ways for its messages and its windows.
 *
 * Open MPI starts the BTLs before it chooses a PML, and a rank must publish its addresses then or
 * never. So Weft does not start if the user's lists rule it out, and otherwise stops again once the
 * choice is known. */
#include "component/abi/osc.h"
#include "component/btl/btl_weft.h"

/* Tests a list that Open MPI 4.1 registers only after it has started the BTLs. */
static bool test_early(const char *framework, const char *component, const char *variable,
                       bool (*test)(const char *list, const char *name), const char *name)
{
    char *list = NULL;
    int index =
        mca_base_var_register("ompi", framework, component, variable, "A comma list of components",
                              MCA_BASE_VAR_TYPE_STRING, NULL, 0, MCA_BASE_VAR_FLAG_SETTABLE,
                              OPAL_INFO_LVL_2, MCA_BASE_VAR_SCOPE_ALL_EQ, &list);
    bool result = test(list, name);

    mca_base_var_deregister(index);
    return result;
}

static bool offers(mca_base_framework_t *framework, const char *name)
{
    if (mca_base_framework_is_open(framework))
        return weft_compat_find_component(framework, name);
    if (mca_base_framework_is_registered(framework))
        return weft_option_selects(framework->framework_selection, name);
    return test_early(framework->framework_name, NULL, NULL, weft_option_selects, name);
}

bool mca_btl_weft_osc_names(const char *btl)
{
    if (!mca_base_framework_is_registered(&ompi_osc_base_framework))
        return test_early("osc", "rdma", "btls", weft_option_lists, btl);

    const mca_base_var_t *list = weft_compat_variable("osc", "rdma", "btls");
    return list && weft_option_lists(list->mbv_storage->stringval, btl);
}

static bool windows_have_another_way(void)
{
    mca_base_framework_t *osc = &ompi_osc_base_framework;

    if (offers(osc, "ucx"))
        return true;
    /* On 5.0 osc/rdma works over btl/tcp too. A user who names osc/rdma gets Weft, which is faster.
     */
    if (WEFT_OPEN_MPI_5)
        return offers(&opal_btl_base_framework, "tcp") &&
               !weft_option_lists(osc->framework_selection, "rdma");
    return offers(osc, "pt2pt") && !ompi_mpi_thread_multiple;
}

bool mca_btl_weft_is_wanted(void)
{
    if (mca_btl_weft_is_named() || offers(&ompi_pml_base_framework, "ob1"))
        return true;
    if (offers(&ompi_osc_base_framework, "rdma") &&
        (mca_btl_weft_osc_names("weft") || !windows_have_another_way()))
        return true;
    mca_btl_weft_log("Weft is not used: the PML is not ob1, and windows do not need it");
    return false;
}

const char *mca_btl_weft_pml(void)
{
    return mca_pml_base_selected_component.pmlm_version.mca_component_name;
}

/* It is too late once the BML has added its first process, which is this one: it keeps the modules
 * that it found then. */
void mca_btl_weft_withdraw_if_unwanted(void)
{
    if (mca_btl_weft_is_wanted() ||
        ((ompi_proc_t *)opal_proc_local_get())->proc_endpoints[OMPI_PROC_ENDPOINT_TAG_BML])
        return;
    WEFT_EACH_ITEM (mca_btl_base_selected_module_t, item, &mca_btl_base_modules_initialized) {
        if (item->btl_module == &mca_btl_weft.super) {
            weft_item_remove(&mca_btl_base_modules_initialized, &item->super);
            weft_object_release(item);
            mca_btl_weft.super.btl_finalize(&mca_btl_weft.super);
            return;
        }
    }
}
