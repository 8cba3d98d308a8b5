/* hca.h: finding the RDMA adapter (HCA) and the port that serve a rail. */
#ifndef WEFT_VERBS_HCA_H
#define WEFT_VERBS_HCA_H

#include "common/backends/rail.h"
#include "common/backends/verbs/library.h"
#include "common/backends/verbs/ports.h"
#include "common/base/status.h"

/* Where a device is attached. */
typedef struct {
    struct ibv_context *context;
    uint8_t port;
    uint16_t lid;
    uint16_t pkey_index;
    weft_verbs_gid_entry gid;
    bool infiniband;
    bool software;
    unsigned sharers; /* ports of this host that a process may use, this one included */
} weft_verbs_hca;

/* Opens the adapter, which the caller must close. Unless the backend is `named`, only hardware
 * counts, and the library is not loaded if there is none. Fails as a backend's `open` does. */
weft_status weft_verbs_open_hca(const weft_rail *rail, bool named, weft_verbs_hca *hca,
                                weft_text *why);

bool weft_verbs_query_port(struct ibv_context *context, uint8_t number, struct ibv_port_attr *port);

/* A link that goes down takes its GIDs with it, and they may come back at other indexes. This
 * finds ours again, or returns false. */
bool weft_verbs_refresh_gid(weft_verbs_hca *hca);

/* For `open`: an attempt to `action` has just failed with errno. Explains and gives the status. */
weft_status weft_verbs_failure(const char *action, weft_text *why);

#endif
