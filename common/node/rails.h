/* rails.h: which of a host's interfaces become rails, and in what order of preference. */
#ifndef WEFT_RAILS_H
#define WEFT_RAILS_H

#include "common/node/interfaces.h"
#include "common/node/options.h"

#define WEFT_RAILS_MAX 7 /* between hosts; the best are kept */

typedef struct {
    size_t count;
    bool excluded;                       /* if_exclude has taken some away */
    weft_rail items[WEFT_RAILS_MAX + 1]; /* best first, and loopback, if it is up, last */
} weft_rails;

/* Applies if_include and if_exclude, which never affect loopback. `why` receives the reason for a
 * failure, or after success a warning, if there is one. */
weft_status weft_rails_choose(weft_rails *rails, const weft_interface *interfaces, size_t count,
                              const weft_options *options, weft_text *why);

#endif
