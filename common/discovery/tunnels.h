/* tunnels.h: which interfaces are tunnels, and what carries them. */
#ifndef WEFT_TUNNELS_H
#define WEFT_TUNNELS_H

#include "common/base/bytes.h"

/* Takes the attributes of a row of RTM_GETLINK. If it is a tunnel whose way is fixed, `beneath`
 * receives the index of the interface that carries it. */
bool weft_tunnels_examine(weft_slice attributes, unsigned *beneath);

#endif
