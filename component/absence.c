#include "component/absence.h"

#include "common/report/job.h"
#include "component/compat.h"

/* For free(), or NULL. The BTL has registered nothing unless Open MPI has loaded it. */
static char *value_of(const char *name)
{
    const mca_base_var_t *known = weft_compat_variable("btl", "weft", name);
    char *value = NULL;

    if (known && known->mbv_type != MCA_BASE_VAR_TYPE_STRING)
        return strdup(known->mbv_storage->sizetval ? "1" : "0");
    if (known)
        return known->mbv_storage->stringval ? strdup(known->mbv_storage->stringval) : NULL;

    int index =
        mca_base_var_register("opal", "btl", "weft", name, "", MCA_BASE_VAR_TYPE_STRING, NULL, 0, 0,
                              OPAL_INFO_LVL_9, MCA_BASE_VAR_SCOPE_READONLY, &value);
    char *copy = value ? strdup(value) : NULL;
    mca_base_var_deregister(index);
    return copy;
}

/* The other settings are not read, since a wrong one must not end such a job. */
void weft_report_absence(const char *obstacle)
{
    char *values[3] = {0};
    size_t count = 0;
    weft_options options;

    if (weft_own_name().vpid != 0)
        return;
    weft_options_init(&options);
    for (const weft_option *option = weft_option_table;
         option->name && count < WEFT_COUNT_OF(values); option++)
        if (strncmp(option->name, "report", strlen("report")) == 0 &&
            (values[count] = value_of(option->name)))
            weft_option_set(&options, option, values[count++], &(weft_text){0});
    if (weft_job_is_wanted(&options))
        weft_job_report(
            &(weft_job){.options = &options,
                        .pml = mca_pml_base_selected_component.pmlm_version.mca_component_name,
                        .obstacle = obstacle,
                        .count = weft_launcher_job_size()});
    while (count > 0)
        free(values[--count]);
}
