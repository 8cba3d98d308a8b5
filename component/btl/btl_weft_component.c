/* btl_weft_component.c: how Open MPI finds the BTL, starts it and polls it. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "component/absence.h"
#include "component/quirks/ob1.h"

/* Until Open MPI sends through a BTL, it polls it only on every eighth call of opal_progress. */
static void promote(void)
{
    if (WEFT_UNLIKELY(!mca_btl_weft.promoted)) {
        mca_btl_weft.promoted = true;
        opal_progress_register(mca_btl_weft_progress);
    }
}

int mca_btl_weft_progress(void)
{
    if (WEFT_UNLIKELY(mca_btl_weft.forked))
        return 0;
    /* wait=sleep would take the seven calls between for the program computing. */
    if (WEFT_UNLIKELY(mca_btl_weft.sleeps))
        promote();
    if (WEFT_UNLIKELY(mca_btl_weft.tolerant))
        mca_btl_weft_ulfm_close_dead(false);

    int events = weft_node_progress(mca_btl_weft.node);
    if (WEFT_UNLIKELY(mca_btl_weft.logs_paths))
        weft_node_log_paths(mca_btl_weft.node, mca_btl_weft_log);
    return events;
}

void mca_btl_weft_log(const char *format, ...)
{
    weft_text text = {0};
    va_list arguments;

    if (opal_btl_base_framework.framework_verbose < MCA_BTL_WEFT_VERBOSE)
        return;
    va_start(arguments, format);
    weft_text_vadd(&text, format, arguments);
    va_end(arguments);
    opal_output(opal_btl_base_framework.framework_output, "btl: weft: rank %u: %s",
                weft_own_name().vpid, text.string);
}

void mca_btl_weft_abort(void)
{
    static char reason[] = "weft: aborting the job for the reason given above";

    if (mca_btl_weft.on_error)
        mca_btl_weft.on_error(&mca_btl_weft.super, MCA_BTL_ERROR_FLAGS_FATAL, NULL, reason);
    /* There is no handler during MPI_Init. The launcher ends a job when one of its ranks fails. */
    fflush(NULL);
    _exit(EXIT_FAILURE);
}

void mca_btl_weft_tell(const char *message)
{
    weft_tell_user(opal_process_info.nodename, mca_btl_weft_name(opal_proc_local_get()), message);
}

void mca_btl_weft_fail(const char *message)
{
    mca_btl_weft_tell(message);
    mca_btl_weft_abort();
}

static void on_abort(void *context)
{
    (void)context;
    mca_btl_weft_abort();
}

/* Open MPI may not be called from the helper thread. */
static void on_abort_unattended(void *context)
{
    (void)context;
    _exit(EXIT_FAILURE);
}

static void on_message(void *context, const weft_message *message)
{
    mca_btl_base_segment_t segment = {.seg_addr.pval = (void *)message->data,
                                      .seg_len = message->length};

    (void)context;
    promote();
    if (mca_btl_weft_is_dead(message->peer))
        return;
    if (message->tag < MCA_BTL_TAG_MAX && mca_btl_base_active_message_trigger[message->tag].cbfunc)
        weft_compat_deliver(&mca_btl_weft.super, mca_btl_weft_endpoint(message->peer, false),
                            message->tag, &segment);
}

static void on_fork_in_child(void)
{
    mca_btl_weft.forked = true;
}

static weft_node *open_node(void)
{
    const weft_options *options = mca_btl_weft_read_variables();
    weft_node_config config = {.name = mca_btl_weft_name(opal_proc_local_get()),
                               .host = opal_process_info.nodename,
                               .host_ranks = (size_t)opal_process_info.num_local_peers + 1,
                               .job_ranks = weft_launcher_job_size(),
                               .loopback_only = mca_btl_weft_is_named(),
                               .optional = !mca_btl_weft_is_demanded(),
                               .async_later = true,
                               .program_tag = OB1_TAG_UNLOCKED,
                               .deliver = on_message,
                               .find = mca_btl_weft_find_rank,
                               .look = mca_btl_weft_look,
                               .busy_elsewhere = mca_btl_weft_watch,
                               .await_turn = mca_btl_weft_await_turn,
                               .abort = on_abort,
                               .abort_unattended = on_abort_unattended};
    weft_node *node = NULL;

    mca_btl_weft_ulfm_configure(&config);
    /* The helper thread is about to call into Open MPI, which locks only if it is told to. */
    if (options && options->async_progress)
        opal_uses_threads = true;
    if (!options || weft_node_open(&config, options, &node) != WEFT_OK)
        mca_btl_weft_abort();
    mca_btl_weft.sleeps = options->wait.value == WEFT_WAIT_SLEEP;
    mca_btl_weft.logs_paths =
        opal_btl_base_framework.framework_verbose >= MCA_BTL_WEFT_VERBOSE_PATHS;
    if (!node) {
        mca_btl_weft_log("Weft is not used: it has no device that reaches another host");
        weft_report_absence("rank 0 has no device that reaches another host. weft-info says why");
    }
    return node;
}

static mca_btl_base_module_t **component_init(int *count, bool progress_threads, bool mpi_threads)
{
    (void)progress_threads;
    (void)mpi_threads;
    *count = 0;
    mca_btl_weft.starts++;
    if (mca_btl_weft_is_wanted())
        mca_btl_weft.node = open_node();
    else
        weft_report_absence(WEFT_ABSENCE_NO_OB1);
    if (mca_btl_weft_publish_contact() != OPAL_SUCCESS)
        mca_btl_weft_fail(
            "cannot publish this rank's addresses. Check that the launcher is alive.");
    if (!mca_btl_weft.node)
        return NULL;

    mca_btl_base_module_t **modules = malloc(sizeof(mca_btl_base_module_t *));
    if (!modules || pthread_atfork(NULL, NULL, on_fork_in_child) != 0)
        mca_btl_weft_out_of_memory();
    mca_btl_weft_module_open();
    mca_btl_weft_count_node(mca_btl_weft.node);
    modules[0] = &mca_btl_weft.super;
    *count = 1;
    return modules;
}

/* Open MPI's first call. If it fails, the component is unloaded with no other. */
static int component_register(void)
{
    if (!weft_abi_admits_component(true))
        return OPAL_ERR_NOT_AVAILABLE;
    mca_btl_weft_register_counters();
    return mca_btl_weft_register_variables();
}

mca_btl_base_component_t mca_btl_weft_component = {
    .btl_version =
        {
            WEFT_COMPONENT_HEAD("opal", "btl", 3, WEFT_OPEN_MPI_5 ? 3 : 1),
            .mca_register_component_params = component_register,
        },
    .btl_init = component_init,
    .btl_progress = mca_btl_weft_progress,
};
