/* settings.h: what a job started from here would be told by Open MPI. */
#ifndef WEFT_INFO_SETTINGS_H
#define WEFT_INFO_SETTINGS_H

#include <limits.h>

#include "common/settings/options.h"

typedef struct {
    weft_options options; /* with the default in place of a wrong value */
    weft_text wrong;      /* a line for each of those */
    weft_text warnings;   /* a line for each unknown name, and for what keeps Weft out of jobs */
    weft_text changed;    /* a line "name=value" for each variable that is set and applies */
    char component[PATH_MAX]; /* the mca_btl_weft.so that a job would load, or empty */
} info_settings;

/* Outside MPI, call these before and after reading. They use neither the launcher nor a network. */
bool info_settings_begin(void);
void info_settings_end(void);

/* Under a launcher, before MPI is started with other BTLs and another PML than the user's. */
void info_settings_keep_btls(void);

/* From the environment and the parameter files, whether or not the component is installed. The
 * options' strings last until the end. */
void info_settings_read(info_settings *settings);

#endif
