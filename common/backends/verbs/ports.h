/* ports.h: which adapter, port and GID serve a rail. The choice is made from plain tables, with no
 * call to a device.
 *
 * A GID's index says nothing: it depends on the order in which a host got its addresses. */
#ifndef WEFT_VERBS_PORTS_H
#define WEFT_VERBS_PORTS_H

#include <stdint.h>

#include "common/backends/ip.h"

#define WEFT_VERBS_NAME_SIZE 64
#define WEFT_VERBS_PKEYS_MAX 128

/* On RoCE an IP address. On InfiniBand the subnet's prefix and the port's GUID. */
typedef weft_ip weft_verbs_gid;

#define WEFT_VERBS_PREFIX_SIZE 8

typedef struct {
    weft_verbs_gid gid;
    unsigned index;
    unsigned interface; /* the index of the one that has this address; 0 on InfiniBand */
    bool routable;      /* RoCE v2 */
} weft_verbs_gid_entry;

typedef struct {
    char adapter[WEFT_VERBS_NAME_SIZE];
    uint8_t number;
    bool software; /* soft-RoCE */
    bool infiniband;
    bool active;
    uint16_t lid;
    weft_verbs_gid_entry *gids;
    size_t gid_count;
    uint16_t pkeys[WEFT_VERBS_PKEYS_MAX]; /* by index; 0 where there is none */
} weft_verbs_port;

/* A rail, in the terms of those tables. */
typedef struct {
    unsigned index;
    bool ipoib;
    bool has_gid;
    weft_verbs_gid gid; /* its IP address, or for IPoIB the end of its hardware address */
    uint16_t pkey;      /* for IPoIB */
} weft_verbs_interface;

typedef struct {
    const weft_verbs_port *port;
    const weft_verbs_gid_entry *gid;
    uint16_t pkey_index;
} weft_verbs_choice;

/* Prefers hardware, and then RoCE v2. Takes soft-RoCE only if `software` allows it. On failure adds
 * the missing piece and the fix to `why`. */
bool weft_verbs_choose(const weft_verbs_port *ports, size_t count,
                       const weft_verbs_interface *interface, bool software,
                       weft_verbs_choice *choice, weft_text *why);

#endif
