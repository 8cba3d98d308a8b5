/* coll_weft_offer.c: which operations this rank must leave to Open MPI's own components. */
#include "component/coll/coll_weft.h"

#define ALL ((1U << MCA_COLL_WEFT_COUNT) - 1)

#define TUNED_PRIORITY 30

static bool has_name(const mca_btl_base_module_t *btl, const char *name)
{
    return strcmp(btl->btl_component->btl_version.mca_component_name, name) == 0;
}

static bool stays_in_host(const mca_btl_base_module_t *btl)
{
    return has_name(btl, "self") || has_name(btl, "vader") || has_name(btl, "sm") ||
           has_name(btl, "smcuda");
}

/* Whether Weft has started, and no other BTL would take messages between hosts before it. */
static bool weft_carries(void)
{
    const mca_btl_base_module_t *best = NULL;

    WEFT_EACH_ITEM (mca_btl_base_selected_module_t, item, &mca_btl_base_modules_initialized) {
        const mca_btl_base_module_t *btl = item->btl_module;
        if (btl->btl_flags & MCA_BTL_FLAGS_SEND && !stays_in_host(btl) &&
            (!best || btl->btl_exclusivity > best->btl_exclusivity))
            best = btl;
    }
    return best && has_name(best, "weft");
}

static bool has_word(const char *name, const char *word)
{
    size_t length = strlen(word);

    for (const char *at = name; (at = strchr(at, '_'));)
        if (strncmp(++at, word, length) == 0 && (at[length] == '_' || at[length] == '\0'))
            return true;
    return false;
}

/* Those for which the user has made another choice by setting this variable. */
static unsigned chosen_by(const mca_base_var_t *variable)
{
    const char *name = variable->mbv_full_name;
    unsigned chosen = 0;

    if (has_word(name, "priority") && variable->mbv_type == MCA_BASE_VAR_TYPE_INT)
        return variable->mbv_storage->intval > TUNED_PRIORITY ? ALL : 0;
    if (has_word(name, "rules_filename") || has_word(name, "reproducible"))
        return ALL;
    for (unsigned i = 0; i < MCA_COLL_WEFT_COUNT; i++)
        chosen |= (unsigned)has_word(name, mca_coll_weft_names[i]) << i;
    return chosen;
}

static unsigned chosen_by_user(void)
{
    unsigned chosen = 0;

    for (int i = 0; i < mca_base_var_get_count(); i++) {
        const mca_base_var_t *variable;
        if (mca_base_var_get(i, &variable) == OPAL_SUCCESS && weft_compat_is_set(variable) &&
            strncmp(variable->mbv_full_name, "coll_", strlen("coll_")) == 0 &&
            !(variable->mbv_flags & MCA_BASE_VAR_FLAG_SYNONYM))
            chosen |= chosen_by(variable);
    }
    return chosen;
}

/* One rank may pass device memory where another does not, so it counts that there is a device. And
 * unless MPI_Init has collected all offers, each would have to be fetched from its host. */
unsigned mca_coll_weft_own_offer(void)
{
    if (!weft_carries() || weft_compat_has_accelerator() || weft_compat_is_fault_tolerant() ||
        opal_pmix_base_async_modex || !opal_pmix_collect_all_data)
        return 0;
    return ALL & ~chosen_by_user();
}
