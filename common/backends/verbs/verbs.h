/* verbs.h: packets on the reliable connections of an RDMA adapter, RoCE or InfiniBand.
 *
 * A short packet is copied through registered envelopes. The body of a long one goes from the
 * user's memory to the user's memory. Connections are this backend's own affair, and one that
 * breaks is only packets lost. */
#ifndef WEFT_VERBS_H
#define WEFT_VERBS_H

#include "common/backends/backend.h"

#define WEFT_VERBS_ID 4

extern const weft_backend weft_backend_verbs;

#endif
