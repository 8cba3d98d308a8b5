/* tally.h: a node's counters, and the bytes that each of its devices has carried. */
#ifndef WEFT_TALLY_H
#define WEFT_TALLY_H

#include <net/if.h>

#include "common/backends/backend.h"
#include "common/base/counters.h"
#include "common/node/node.h"

/* The sum of a device's paths. The bytes are those of Weft's packets, headers included. */
typedef struct {
    char rail[IF_NAMESIZE];
    const char *backend; /* lasts for ever */
    uint64_t bytes_sent;
    uint64_t bytes_received;
} weft_device_tally;

typedef struct {
    weft_counters counters;
    size_t device_count;
    weft_device_tally devices[WEFT_CARRIERS_MAX];
} weft_tally;

/* Its time grows with the number of peers. */
void weft_node_tally(weft_node *node, weft_tally *tally);

/* How many envelopes the device has posted. 0 for a stream, which needs none. */
uint32_t weft_tally_envelopes(const weft_device *device);

/* The name of a row of the table of backends, or NULL past its end. */
const char *weft_backend_name(size_t row);

#endif
