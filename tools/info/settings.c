/* Open MPI is asked for each value, so that its files, syntax and precedence apply. */
#include "tools/info/settings.h"

#include <glob.h>
#include <unistd.h>

#include "component/btl/btl_weft.h"

#define OPTIONS_MAX 128 /* well above the rows of the option table */

static char *btls; /* the user's value of the variable btl, or NULL */
static char *pmls; /* likewise of pml */
static weft_text misspelt;

static void note_misspelt(const char *message)
{
    weft_text_add(&misspelt, "%s\n", message);
}

void info_settings_keep_btls(void)
{
    const char *list = getenv(OPAL_MCA_PREFIX "btl");

    btls = list ? strdup(list) : NULL;
    list = getenv(OPAL_MCA_PREFIX "pml");
    pmls = list ? strdup(list) : NULL;
}

bool info_settings_begin(void)
{
    int count = 0;
    char **arguments = NULL;

    if (opal_init_util(&count, &arguments) != OPAL_SUCCESS)
        return false;
    mca_base_var_register("opal", "btl", NULL, NULL, "The BTLs to use", MCA_BASE_VAR_TYPE_STRING,
                          NULL, 0, 0, OPAL_INFO_LVL_9, MCA_BASE_VAR_SCOPE_READONLY, &btls);
    mca_base_var_register("ompi", "pml", NULL, NULL, "The PMLs to use", MCA_BASE_VAR_TYPE_STRING,
                          NULL, 0, 0, OPAL_INFO_LVL_9, MCA_BASE_VAR_SCOPE_READONLY, &pmls);
    return true;
}

void info_settings_end(void)
{
    opal_finalize_util();
}

/* As a string, since Open MPI's parser of numbers takes anything. NULL if it is not set. */
static const char *written_value(const weft_option *option)
{
    /* Open MPI writes here until it is finalized. */
    static char *values[OPTIONS_MAX];
    size_t row = (size_t)(option - weft_option_table);
    const mca_base_var_t *variable = NULL;

    if (row >= OPTIONS_MAX)
        return NULL;
    int index = mca_base_var_register("opal", "btl", "weft", option->name, option->help,
                                      MCA_BASE_VAR_TYPE_STRING, NULL, 0, 0, OPAL_INFO_LVL_9,
                                      MCA_BASE_VAR_SCOPE_READONLY, &values[row]);
    if (mca_base_var_get(index, &variable) != OPAL_SUCCESS ||
        variable->mbv_source == MCA_BASE_VAR_SOURCE_DEFAULT)
        return NULL;
    return values[row] ? values[row] : "";
}

static const char *expand(const char *folder)
{
    if (strcmp(folder, "SYSTEM_DEFAULT") == 0 || strcmp(folder, "SYS_DEFAULT") == 0)
        return mca_base_system_default_path;
    if (strcmp(folder, "USER_DEFAULT") == 0 || strcmp(folder, "USR_DEFAULT") == 0)
        return mca_base_user_default_path;
    return folder;
}

/* 5.0 writes the path as project@folder:folder;project@folder. 4.1 gives up at a missing folder. */
static void find_component(info_settings *settings)
{
    char *list = strdup(mca_base_component_path ? mca_base_component_path : "");
    char *rest = list;
    char path[PATH_MAX];
    bool cut_short = false;

    for (const char *word; (word = strsep(&rest, WEFT_OPEN_MPI_5 ? ":;@" : ":"));) {
        const char *folder = expand(word);
        if (!folder || !*folder)
            continue;
        cut_short = !WEFT_OPEN_MPI_5 && rest && *rest && access(folder, R_OK) != 0;
        if (cut_short) {
            weft_text_add(&settings->warnings,
                          "%.300s, on Open MPI's component path, cannot be read, and Open MPI "
                          "searches no further. Take it out of mca_base_component_path.\n",
                          folder);
            break;
        }
        snprintf(path, sizeof path, "%s/mca_btl_weft.so", folder);
        if (!*settings->component && access(path, R_OK) == 0)
            memcpy(settings->component, path, sizeof path);
    }
    free(list);
    if (!*settings->component && !cut_short)
        weft_text_add(&settings->warnings,
                      "mca_btl_weft.so is not on Open MPI's component path, so jobs will not use "
                      "Weft. Export OMPI_MCA_mca_base_component_path=ITS-FOLDER:SYSTEM_DEFAULT.\n");
}

static void check_btls(weft_text *warnings)
{
    if (weft_option_selects(btls, "weft"))
        return;
    weft_text_add(warnings, "Open MPI's variable btl is ");
    weft_option_quote(btls, warnings);
    weft_text_add(warnings, ", so jobs will not use Weft. Give mpirun --mca btl self,%s,weft.\n",
                  WEFT_OPEN_MPI_5 ? "sm" : "vader");
}

/* pml/ucx and pml/cm outrank ob1 where they find an adapter that they know. */
static void check_pmls(weft_text *warnings)
{
    glob_t adapters = {0};

    if (!weft_option_selects(pmls, "ob1")) {
        weft_text_add(warnings, "Open MPI's variable pml is ");
        weft_option_quote(pmls, warnings);
        weft_text_add(warnings, ", so messages will bypass Weft. Give mpirun --mca pml ob1.\n");
    } else if ((weft_option_selects(pmls, "ucx") || weft_option_selects(pmls, "cm")) &&
               glob("/sys/class/infiniband/*/device/driver", GLOB_NOSORT, NULL, &adapters) == 0) {
        weft_text_add(warnings,
                      "this host has an RDMA adapter, so Open MPI may prefer pml/ucx or pml/cm, "
                      "and messages would bypass Weft. For Weft, give mpirun --mca pml ob1.\n");
    }
    globfree(&adapters);
}

static void note_list(const char *name, const char *list, weft_text *changed)
{
    if (list)
        weft_text_add(changed, "btl_tcp_%s=%.*s\n", name, (int)strcspn(list, "\r\n"), list);
}

static void note_ports(const char *family, weft_ports ports, weft_text *changed)
{
    if (ports.min)
        weft_text_add(changed, "btl_tcp_port_min_%s=%u\nbtl_tcp_port_range_%s=%u\n", family,
                      ports.min, family, ports.range);
}

static void inherit(info_settings *settings)
{
    weft_inherited *inherited = &settings->options.inherited;

    *inherited = mca_btl_weft_inherit();
    inherited->tcp_loaded = weft_option_selects(btls, "tcp");
    inherited->explain = true;
    note_list("if_include", inherited->if_include, &settings->changed);
    note_list("if_exclude", inherited->if_exclude, &settings->changed);
    note_ports("v4", inherited->ports_v4, &settings->changed);
    note_ports("v6", inherited->ports_v6, &settings->changed);
    if (inherited->eager_limit)
        weft_text_add(&settings->changed, "btl_tcp_eager_limit=%zu\n", inherited->eager_limit);
}

void info_settings_read(info_settings *settings)
{
    *settings = (info_settings){0};
    weft_options_init(&settings->options);
    for (const weft_option *option = weft_option_table; option->name; option++) {
        const char *value = written_value(option);
        weft_text why = {0};
        if (!value)
            continue;
        weft_text_add(&settings->changed, WEFT_OPTION_PREFIX "%s=%.*s\n", option->name,
                      (int)strcspn(value, "\r\n"), value);
        if (weft_option_set(&settings->options, option, value, &why) != WEFT_OK)
            weft_text_add(&settings->wrong, "%s%s", settings->wrong.length ? "\n" : "", why.string);
    }
    inherit(settings);
    mca_btl_weft_warn_of_unknown_names(note_misspelt);
    settings->warnings = misspelt;
    find_component(settings);
    check_btls(&settings->warnings);
    check_pmls(&settings->warnings);
}
