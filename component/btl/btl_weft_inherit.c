/* btl_weft_inherit.c: reading btl/tcp's variables. weft-info has this file too, so it uses nothing
 * else of the component. */
#include <stdlib.h>

#include "component/btl/btl_weft.h"

#define TCP_PORT_MIN 1024 /* btl/tcp's default */

static bool has_own(const char *name)
{
    return weft_compat_is_set(weft_compat_variable("btl", "weft", name));
}

/* False if it is not set. A string is a copy, for free(). Without btl/tcp the variable is
 * registered for a moment, with btl/tcp's type, so that Open MPI looks in all its usual places. */
static bool read_variable(const char *name, int type, mca_base_var_storage_t *out)
{
    mca_base_var_storage_t storage = {.ullval = 0};
    int borrowed = -1;

    if (!weft_compat_variable("btl", "tcp", name))
        borrowed = mca_base_var_register("opal", "btl", "tcp", name, NULL, type, NULL, 0, 0,
                                         OPAL_INFO_LVL_2, MCA_BASE_VAR_SCOPE_READONLY, &storage);

    const mca_base_var_t *variable = weft_compat_variable("btl", "tcp", name);
    bool set = weft_compat_is_set(variable);
    if (set && type == MCA_BASE_VAR_TYPE_INT)
        out->intval = *(const int *)variable->mbv_storage;
    else if (set && type == MCA_BASE_VAR_TYPE_SIZE_T)
        out->sizetval = variable->mbv_storage->sizetval;
    else if (set && variable->mbv_storage->stringval)
        out->stringval = strdup(variable->mbv_storage->stringval);
    if (borrowed >= 0)
        mca_base_var_deregister(borrowed);
    return set;
}

static const char *read_list(const char *name, mca_base_var_storage_t *kept)
{
    free(kept->stringval);
    kept->stringval = NULL;
    read_variable(name, MCA_BASE_VAR_TYPE_STRING, kept);
    return kept->stringval;
}

static weft_ports read_ports(const char *min_name, const char *range_name)
{
    mca_base_var_storage_t min = {.intval = TCP_PORT_MIN};
    mca_base_var_storage_t range = {.intval = UINT16_MAX};
    bool has_min = read_variable(min_name, MCA_BASE_VAR_TYPE_INT, &min);

    if (!read_variable(range_name, MCA_BASE_VAR_TYPE_INT, &range) && !has_min)
        return (weft_ports){0};
    return (weft_ports){.min = min.intval > UINT16_MAX ? TCP_PORT_MIN : (uint16_t)min.intval,
                        .range = range.intval > 0 ? (unsigned)range.intval : 0};
}

weft_inherited mca_btl_weft_inherit(void)
{
    static mca_base_var_storage_t include;
    static mca_base_var_storage_t exclude;
    weft_inherited settings = {.tcp_loaded = weft_compat_variable("btl", "tcp", "links") != NULL};

    if (!has_own("if_include") && !has_own("if_exclude")) {
        settings.if_include = read_list("if_include", &include);
        settings.if_exclude = read_list("if_exclude", &exclude);
    }
    if (!has_own("port_min") && !has_own("port_range")) {
        settings.ports_v4 = read_ports("port_min_v4", "port_range_v4");
        settings.ports_v6 = read_ports("port_min_v6", "port_range_v6");
    }
    mca_base_var_storage_t eager_limit = {.sizetval = 0};
    if (!has_own("eager_limit"))
        read_variable("eager_limit", MCA_BASE_VAR_TYPE_SIZE_T, &eager_limit);
    settings.eager_limit = eager_limit.sizetval;
    return settings;
}
