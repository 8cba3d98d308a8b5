/* rails.h: which of a host's interfaces become rails, and in what order of preference. */
#ifndef WEFT_RAILS_H
#define WEFT_RAILS_H

#include "common/node/interfaces.h"
#include "common/node/options.h"

#define WEFT_RAILS_MAX  7 /* between hosts, with every backend; the likeliest are kept */
#define WEFT_SPARES_MAX 24

/* A further address of a rail, or a further interface. It gets devices only if there is room. */
typedef struct {
    weft_rail rail;
    uint8_t cable; /* its rail's position; a further interface has a number beyond those */
    bool missed;   /* it is an interface that looks as if it works, so say if it gets none */
} weft_spare;

typedef struct {
    size_t count;
    bool excluded;                       /* if_exclude has taken some away */
    weft_rail items[WEFT_RAILS_MAX + 1]; /* best first, and loopback, if it is up, last */

    size_t spare_count;
    size_t missed;                      /* such interfaces that are not even spares */
    weft_spare spares[WEFT_SPARES_MAX]; /* the most useful first */
} weft_rails;

/* Applies if_include and if_exclude, which never affect loopback. `why` receives the reason for a
 * failure. */
weft_status weft_rails_choose(weft_rails *rails, const weft_interface *interfaces, size_t count,
                              const weft_options *options, weft_text *why);

#endif
