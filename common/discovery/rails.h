/* rails.h: which of a host's interfaces become rails, and in what order of preference. */
#ifndef WEFT_RAILS_H
#define WEFT_RAILS_H

#include "common/discovery/interfaces.h"
#include "common/settings/options.h"

/* With loopback and every backend on each, this many fill WEFT_DEVICES_MAX. */
#define WEFT_RAILS_MAX  7
#define WEFT_SPARES_MAX 24 /* few more could get a device id */

/* A further address of a rail, or a further interface. It gets devices only if there is room. */
typedef struct {
    weft_rail rail;
    uint8_t rail_id; /* its rail's position; above WEFT_RAILS_MAX for a further interface */
    bool useful;     /* it is an interface that seems to work, so warn if it gets no device */
} weft_spare;

typedef struct {
    size_t count;
    bool excluded; /* if_exclude has taken some away */
    bool confined; /* no rail floats, lest it use a NIC that a list leaves out */
    weft_rail items[WEFT_RAILS_MAX + 1]; /* best first, and loopback, if it is up, last */

    size_t spare_count;
    size_t dropped;                     /* useful interfaces with no room even among the spares */
    weft_spare spares[WEFT_SPARES_MAX]; /* the most useful first */
} weft_rails;

/* Applies if_include and if_exclude, Weft's or btl/tcp's, which never affect loopback. `why`
 * receives the reason for a failure, or a warning. */
weft_status weft_rails_choose(weft_rails *rails, const weft_interface *interfaces, size_t count,
                              const weft_options *options, weft_text *why);

/* The rail or the first spare on that interface, or NULL. */
const weft_rail *weft_rails_find(const weft_rails *rails, const weft_interface *entry);

/* Why there is none on `entry`, which is one of the host's `interfaces`, and what to do. */
const char *weft_rails_why_not(const weft_rails *rails, const weft_interface *entry,
                               const weft_interface *interfaces, size_t count,
                               const weft_options *options);

#endif
