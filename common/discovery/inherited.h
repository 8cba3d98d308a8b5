/* inherited.h: btl/tcp's lists of interfaces, read as btl/tcp reads them.
 *
 * Weft takes jobs whose command lines and files were written for btl/tcp, so it keeps to the same
 * networks. The syntax differs from that of Weft's own lists: see docs/from-btl-tcp.md. */
#ifndef WEFT_INHERITED_H
#define WEFT_INHERITED_H

#include "common/discovery/interfaces.h"
#include "common/settings/options.h"

/* The name of the variable that excludes `entry`, which is one of the host's `entries`; or NULL.
 * Loopback is never excluded. */
const char *weft_inherited_excludes(const weft_inherited *settings, const weft_interface *entry,
                                    const weft_interface *entries, size_t count);

#endif
