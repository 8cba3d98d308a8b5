/* btl_weft_variables.c: the option table as MCA variables. */
#include <stdlib.h>
#include <unistd.h>

#include "component/btl/btl_weft.h"

/* Open MPI writes to this, and owns its strings once they are registered. */
static weft_options registered;

/* The same after our own parser has read them. */
static weft_options options;

static void register_option(const weft_option *option)
{
    weft_text help = {0};
    bool list = option->type == WEFT_OPTION_LIST;

    weft_text_add(&help, "%s%s", option->help, list ? "" : " Allowed: ");
    weft_option_describe_range(option, &help);
    mca_base_component_var_register(
        &mca_btl_weft_component.btl_version, option->name, help.string,
        weft_option_is_text(option) ? MCA_BASE_VAR_TYPE_STRING : MCA_BASE_VAR_TYPE_SIZE_T, NULL, 0,
        0, OPAL_INFO_LVL_1 + option->level - 1, MCA_BASE_VAR_SCOPE_READONLY,
        weft_option_field(&registered, option));
}

static void copy_standard_options(mca_btl_base_module_t *module)
{
    module->btl_eager_limit = options.eager_limit;
    module->btl_rndv_eager_limit = options.rndv_eager_limit;
    module->btl_max_send_size = options.max_send_size;
    module->btl_get_limit = options.get_limit;
    module->btl_rdma_pipeline_frag_size = options.rdma_pipeline_frag_size;
    module->btl_exclusivity = (uint32_t)options.exclusivity;
    module->btl_put_limit = options.put_limit;
    module->btl_get_alignment = options.get_alignment;
    module->btl_put_alignment = options.put_alignment;
    module->btl_rdma_pipeline_send_length = options.rdma_pipeline_send_length;
    module->btl_min_rdma_pipeline_size = options.min_rdma_pipeline_size.value;
    module->btl_latency = (uint32_t)options.latency;
    module->btl_bandwidth = (uint32_t)options.bandwidth;
}

int mca_btl_weft_register_variables(void)
{
    weft_options_init(&registered);
    options = registered;
    for (const weft_option *option = weft_option_table; option->name; option++)
        if (!option->standard)
            register_option(option);
    copy_standard_options(&mca_btl_weft.super);
    return mca_btl_base_param_register(&mca_btl_weft_component.btl_version, &mca_btl_weft.super);
}

static const char *environment_value(const char *project, const weft_option *option)
{
    weft_text name = {0};

    weft_text_add(&name, OPAL_MCA_PREFIX "%s" WEFT_OPTION_PREFIX "%s", project, option->name);
    return getenv(name.string);
}

/* What the user wrote, or NULL. The number that Open MPI made of it will not do: its parser reads
 * "abc" as 0 and "1.5M" as 1. */
static const char *written_value(const weft_option *option)
{
    if (weft_option_is_text(option) && !option->standard) {
        const char *text = *(const char **)weft_option_field(&registered, option);
        return text ? text : "";
    }
    const char *from_environment = environment_value("opal_", option);
    if (!from_environment)
        from_environment = environment_value("", option);

    const mca_base_var_t *variable = weft_compat_variable("btl", "weft", option->name);
    const mca_base_var_file_value_t *from_file = variable ? variable->mbv_file_value : NULL;
    if (from_file && (!from_environment || variable->mbv_source == MCA_BASE_VAR_SOURCE_OVERRIDE))
        return from_file->mbvfv_value ? from_file->mbvfv_value : "";
    return from_environment;
}

/* Open MPI knows the words, but goes on with the default if one is wrong. */
static bool read_flags(mca_btl_base_module_t *module, weft_text *why)
{
    const mca_base_var_t *variable = weft_compat_variable("btl", "weft", "flags");
    mca_base_var_enum_t *known = variable ? variable->mbv_enumerator : NULL;
    const char *list = options.flags;
    char word[32];

    module->btl_flags = 0;
    while (weft_option_next_word(&list, word, sizeof word)) {
        int flags = 0;
        if (!known || known->value_from_string(known, word, &flags) != OPAL_SUCCESS) {
            module->btl_flags = 0;
            break;
        }
        module->btl_flags |= (uint32_t)flags;
    }
    if (module->btl_flags)
        return true;
    weft_option_reject("flags", options.flags, "but must be a comma list of: ", why);
    weft_text_add(why, "%s.", weft_option_nearest("flags")->initial);
    return false;
}

/* mpirun ends the other ranks a second after the first has failed. So rank 0 goes first, and then
 * the first rank of each host. */
void mca_btl_weft_await_turn(void)
{
    if (weft_own_name().vpid != 0)
        sleep(opal_process_info.my_local_rank == 0 ? 2 : 4);
}

static void refuse(const weft_text *why, bool *valid)
{
    if (*valid)
        mca_btl_weft_await_turn();
    mca_btl_weft_tell(why->string);
    *valid = false;
}

const weft_options *mca_btl_weft_read_variables(void)
{
    mca_btl_base_module_t *module = &mca_btl_weft.super;
    weft_text why = {0};
    bool valid = true;

    if (weft_own_name().vpid == 0 && mca_btl_weft.starts == 1)
        mca_btl_weft_warn_of_unknown_names(mca_btl_weft_tell);
    for (const weft_option *option = weft_option_table; option->name; option++) {
        const char *value = written_value(option);
        if (value && weft_option_set(&options, option, value, &why) != WEFT_OK)
            refuse(&why, &valid);
        why = (weft_text){0};
        /* So that MPI_T shows the value that Weft uses, and not the one that Open MPI parsed. */
        if (!weft_option_is_text(option))
            *(size_t *)weft_option_field(&registered, option) =
                *(size_t *)weft_option_field(&options, option);
    }
    if (!read_flags(module, &why))
        refuse(&why, &valid);
    options.log =
        opal_btl_base_framework.framework_verbose >= MCA_BTL_WEFT_VERBOSE ? mca_btl_weft_log : NULL;
    options.inherited = mca_btl_weft_inherit();
    /* Unless Weft was named the job just does without it, and a loaded btl/tcp gives its own
     * warning. */
    options.inherited.explain = mca_btl_weft_is_named() && !options.inherited.tcp_loaded;
    options.eager_limit =
        weft_clamp(options.inherited.eager_limit, options.eager_limit, WEFT_MESSAGE_MAX);
    copy_standard_options(module);
    /* The user may take abilities away, but cannot add any. */
    module->btl_flags &= MCA_BTL_FLAGS_SEND_INPLACE | MCA_BTL_WEFT_ONE_SIDED;
    module->btl_atomic_flags &= MCA_BTL_WEFT_ATOMICS;
    module->btl_flags |= MCA_BTL_FLAGS_SEND;
    /* With this flag osc/rdma uses put, get and atomics, so all must be there. */
    if ((module->btl_flags & MCA_BTL_FLAGS_RDMA) == MCA_BTL_FLAGS_RDMA)
        module->btl_flags |= WEFT_COMPAT_REMOTE_COMPLETION;
    if (options.async_progress)
        module->btl_flags |= MCA_BTL_FLAGS_BTL_PROGRESS_THREAD_ENABLED;
    /* This has Open MPI add every rank during MPI_Init. */
    if (options.preconnect)
        module->btl_flags |= MCA_BTL_FLAGS_SINGLE_ADD_PROCS;
    mca_btl_base_param_verify(module);
    return valid ? &options : NULL;
}

bool mca_btl_weft_is_named(void)
{
    /* If a list that begins with ^ had named Weft, Weft would not be loaded. */
    return weft_option_lists(opal_btl_base_framework.framework_selection, "weft");
}

bool mca_btl_weft_is_demanded(void)
{
    return mca_btl_weft_is_named() ||
           weft_compat_is_set(weft_compat_variable("btl", "weft", "backends")) ||
           weft_compat_is_set(weft_compat_variable("btl", "weft", "port_min"));
}
