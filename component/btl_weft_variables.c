/* btl_weft_variables.c: the option table as MCA variables. */
#include <stdlib.h>

#include "component/btl_weft.h"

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

/* What the user wrote, or NULL. The number that Open MPI made of it will not do: its parser reads
 * "abc" as 0 and "1.5M" as 1. */
static const char *written_value(const weft_option *option)
{
    const mca_base_var_t *variable = NULL;
    weft_text name = {0};

    if (weft_option_is_text(option)) {
        const char *text = *(const char **)weft_option_field(&registered, option);
        return text ? text : "";
    }
    weft_text_add(&name, OPAL_MCA_PREFIX WEFT_OPTION_PREFIX "%s", option->name);
    const char *from_environment = getenv(name.string);
    if (mca_base_var_get(mca_base_var_find("opal", "btl", "weft", option->name), &variable) !=
        OPAL_SUCCESS)
        return from_environment;

    const mca_base_var_file_value_t *from_file = variable->mbv_file_value;
    bool overridden = variable->mbv_source == MCA_BASE_VAR_SOURCE_OVERRIDE;
    if (from_file && (overridden || !from_environment))
        return from_file->mbvfv_value ? from_file->mbvfv_value : "";
    return from_environment;
}

const weft_options *mca_btl_weft_read_variables(void)
{
    mca_btl_base_module_t *module = &mca_btl_weft.super;
    bool valid = true;

    for (const weft_option *option = weft_option_table; option->name; option++) {
        const char *value = written_value(option);
        weft_text why = {0};
        if (value && weft_option_set(&options, option, value, &why) != WEFT_OK) {
            weft_tell_user(opal_process_info.nodename, mca_btl_weft_name(opal_proc_local_get()),
                           why.string);
            valid = false;
        }
    }
    copy_standard_options(module);
    /* The user may take abilities away, but cannot add any. */
    module->btl_flags &= MCA_BTL_FLAGS_SEND_INPLACE | MCA_BTL_WEFT_ONE_SIDED;
    module->btl_atomic_flags &= MCA_BTL_WEFT_ATOMICS;
    module->btl_flags |= MCA_BTL_FLAGS_SEND;
    /* osc/rdma takes this as leave to use all of put, get and atomics. */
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
    const char *list = opal_btl_base_framework.framework_selection;
    char word[8];

    /* A list that begins with ^ is of those to leave out, so this one is not on it. */
    while (weft_option_next_word(&list, word, sizeof word))
        if (strcmp(word, "weft") == 0)
            return true;
    return false;
}
