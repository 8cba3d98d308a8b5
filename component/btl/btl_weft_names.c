/* btl_weft_names.c: settings that are meant for Weft but misspelt. Open MPI ignores a name that
 * nobody registers, and offers no list of them, so its sources are read again here.
 *
 * weft-info has this file too, so it uses nothing else of the component. */
#include <limits.h>
#include <unistd.h>

#include "component/btl/btl_weft.h"

#define NAME_MAX_LENGTH 100 /* far beyond any of Weft's */

static weft_text warned; /* the names, each between spaces */
static void (*warn)(const char *message);

static void check_name(const char *name, const char *value)
{
    size_t prefix = strlen(WEFT_OPTION_PREFIX);
    weft_text text = {0};
    int index;

    (void)value;
    if (strncasecmp(name, WEFT_OPTION_PREFIX, prefix) != 0 ||
        mca_base_var_find_by_name(name, &index) == OPAL_SUCCESS)
        return;
    weft_text_add(&text, " %s ", name);
    if (strstr(warned.string, text.string))
        return;
    weft_text_add(&warned, "%s", text.string);

    text = (weft_text){0};
    weft_option_quote(name, &text);
    weft_text_add(&text,
                  " is not a variable, and is ignored. The nearest is " WEFT_OPTION_PREFIX
                  "%s; ompi_info --param btl weft --level 9 lists all.",
                  weft_option_nearest(name + prefix)->name);
    warn(text.string);
}

static void check_environment(void)
{
    size_t prefix = strlen(OPAL_MCA_PREFIX);
    char name[NAME_MAX_LENGTH];

    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, OPAL_MCA_PREFIX, prefix) != 0)
            continue;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry + prefix, "="), *entry + prefix);
        check_name(name, NULL);
    }
}

/* The files that one of Open MPI's own variables lists. */
static void check_files(const char *variable)
{
    const mca_base_var_t *files = weft_compat_variable("mca", "base", variable);
    const char *list = files ? files->mbv_storage->stringval : NULL;
    char path[PATH_MAX];

    while (weft_option_next_word(&list, path, sizeof path))
        opal_util_keyval_parse(path, check_name);
}

void mca_btl_weft_warn_of_unknown_names(void (*tell)(const char *message))
{
    warn = tell;
    check_environment();
    check_files("param_files");
    check_files("envar_file_prefix"); /* --tune */
    check_files("override_param_file");
}
