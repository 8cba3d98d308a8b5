/* coll_weft_component.c: how Open MPI finds the component, and what it reports. */
#include <inttypes.h>
#include <stdatomic.h>

#include "common/report/report.h"
#include "common/settings/options.h"
#include "component/abi/check.h"
#include "component/absence.h"
#include "component/coll/coll_weft.h"
#include "component/quirks/ob1_start.h"

const char *const mca_coll_weft_names[] = {
#define X(name) #name,
    MCA_COLL_WEFT_OPERATIONS(X)
#undef X
};

static unsigned offer;
static bool reports;
static _Atomic uint64_t calls[2][MCA_COLL_WEFT_COUNT]; /* left, and served */

void mca_coll_weft_count(mca_coll_weft_operation operation, bool served)
{
    if (reports)
        calls[served][operation]++;
}

static void report(void)
{
    weft_text text = {0};
    uint64_t served = 0;
    uint64_t left = 0;

    weft_text_add(&text, "collectives");
    for (unsigned i = 0; i < MCA_COLL_WEFT_COUNT; i++) {
        uint64_t count = atomic_exchange(&calls[true][i], 0);
        weft_text_add(&text, " %s=%" PRIu64, mca_coll_weft_names[i], count);
        served += count;
        left += atomic_exchange(&calls[false][i], 0);
    }
    weft_text_add(&text, " left_to_open_mpi=%" PRIu64, left);
    if (served + left > 0)
        weft_tell_user(opal_process_info.nodename, weft_own_name().vpid, text.string);
}

/* Whether btl_weft_report_detail asks for each rank's own lines. */
static bool reports_by_rank(void)
{
    const weft_option *option = weft_option_nearest("report_detail");
    const mca_base_var_t *detail = weft_compat_variable("btl", "weft", option->name);
    const char *word = detail ? detail->mbv_storage->stringval : NULL;
    weft_options options = {0};

    return word && weft_option_set(&options, option, word, &(weft_text){0}) == WEFT_OK &&
           options.report_detail.value != WEFT_DETAIL_AUTO;
}

/* Only now is it known whether Weft will carry the traffic. */
static void publish_offer(bool ob1_started)
{
    const mca_base_var_t *asked = weft_compat_variable("btl", "weft", "report");

    reports =
        asked && asked->mbv_storage->sizetval && (weft_own_name().vpid == 0 || reports_by_rank());
    offer = ob1_started ? mca_coll_weft_own_offer() : 0;
    mca_coll_weft_roster_open(offer);
}

static int component_open(void)
{
    bool has_btl = weft_compat_find_component(&opal_btl_base_framework, "weft");

    /* 5.0 then starts no BTL, so that cannot speak for itself. */
    if (WEFT_OPEN_MPI_5 && !weft_ob1_is_open())
        weft_report_absence(WEFT_ABSENCE_NO_OB1);
    else if (!has_btl && !weft_compat_variable("btl", "weft", "report"))
        weft_report_absence("Open MPI's variable btl leaves it out");
    if (!weft_ob1_is_open() || !has_btl)
        return OMPI_ERR_NOT_AVAILABLE;
    weft_ob1_after_start(publish_offer);
    return OMPI_SUCCESS;
}

static int component_close(void)
{
    if (reports)
        report();
    mca_coll_weft_roster_close();
    offer = 0;
    return OMPI_SUCCESS;
}

/* The BTL says why, if this is the wrong Open MPI. */
static int component_register(void)
{
    return weft_abi_admits_component(false) ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

/* By now every PML but the chosen one is closed, and all ranks have chosen the same. */
static int init_query(bool progress_threads, bool mpi_threads)
{
    (void)progress_threads;
    (void)mpi_threads;
    return offer && weft_ob1_is_open() ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

static bool leaves_host(ompi_group_t *group)
{
    for (int rank = 0; rank < group->grp_proc_count; rank++) {
        const opal_proc_t *proc = weft_group_member(group, rank).proc;
        if (!proc || !weft_shares_host(proc))
            return true;
    }
    return false;
}

/* Where a rank offers nothing, no rank has the module. Its mere presence changes what han does. */
static mca_coll_base_module_t *comm_query(ompi_communicator_t *communicator, int *priority)
{
    ompi_group_t *group = communicator->c_local_group;
    unsigned offered = !(communicator->c_flags & OMPI_COMM_INTER) && group->grp_proc_count > 2 &&
                               leaves_host(group)
                           ? mca_coll_weft_roster_offer(group)
                           : 0;

    *priority = MCA_COLL_WEFT_PRIORITY;
    return offered ? mca_coll_weft_module_new(offered) : NULL;
}

const mca_coll_base_component_t mca_coll_weft_component = {
    .collm_version =
        {
            WEFT_COMPONENT_HEAD("ompi", "coll", WEFT_OPEN_MPI_6 ? 3 : 2,
                                OMPI_MAJOR_VERSION == 5 ? 4 : 0),
            .mca_open_component = component_open,
            .mca_close_component = component_close,
            .mca_register_component_params = component_register,
        },
    .collm_init_query = init_query,
    .collm_comm_query = comm_query,
};
