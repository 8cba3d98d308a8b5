/* missing_key.h: looking up a key that a rank may never publish. */
#ifndef WEFT_QUIRKS_MISSING_KEY_H
#define WEFT_QUIRKS_MISSING_KEY_H

#include "component/compat.h"

/* As weft_launcher_get, but returns NULL if the rank has finished publishing without that key. */
void *weft_look_up(const opal_proc_t *proc, const char *key, size_t *length);

/* The same for a rank of this job, from any thread, and with no wait for another host. If that
 * gives NULL, a later call may not. */
void *weft_look_up_at_once(const opal_proc_t *proc, const char *key, size_t *length);

#endif
