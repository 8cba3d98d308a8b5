/* wire.h: what verbs devices say to each other beside packets. All fields are little-endian, but
 * for a notice, which the adapter carries. */
#ifndef WEFT_VERBS_WIRE_H
#define WEFT_VERBS_WIRE_H

#include "common/backends/verbs/ports.h"
#include "common/base/packet.h"

#define WEFT_VERBS_MASK_24 0xffffffU

/* What a weft_address holds: 16, 3, 2 and 8 bytes. */
typedef struct {
    weft_verbs_gid gid;
    uint32_t qpn; /* of the queue pair for datagrams */
    uint16_t lid; /* 0 on RoCE */
    uint64_t key; /* random: a call that lacks it is from a stranger, or for an earlier job */
} weft_verbs_endpoint;

weft_address weft_verbs_address_of(const weft_verbs_endpoint *endpoint);
weft_verbs_endpoint weft_verbs_endpoint_of(const weft_address *address);
void weft_verbs_describe(const weft_address *address, weft_text *text);

/* How the adapter is to reach a peer. */
typedef struct {
    bool global; /* with a routing header */
    uint16_t lid;
} weft_verbs_route;

/* False if one end is on InfiniBand and the other on RoCE, or one on IPv4 and the other not. */
bool weft_verbs_route_between(const weft_verbs_endpoint *from, const weft_verbs_endpoint *to,
                              bool always_global, weft_verbs_route *route);

/* --- Datagrams, which arrange connections --- */

#define WEFT_VERBS_CALL_SIZE (28 + 2 * sizeof(weft_address))

/* Each end of a connection has a generation, which is never 0 and rises with each that its device
 * makes. An answer is a call that names the other end's. */
typedef struct {
    uint64_t generation;
    uint64_t your_generation;
    uint32_t qpn;
    uint32_t max_packet;
    uint8_t mtu;   /* 1 for 256 bytes, up to 5 for 4096 */
    uint8_t reads; /* that the peer may have outstanding */
    bool hang_up;  /* the connection that the generations name is gone; only they count */
    weft_address from;
    weft_address to;
} weft_verbs_call;

void weft_verbs_put_call(uint8_t *out, const weft_verbs_call *call);
bool weft_verbs_take_call(weft_slice bytes, weft_verbs_call *call);

/* The first packet sequence number that an end sends. */
uint32_t weft_verbs_first_psn(uint64_t generation);

/* --- On a connection ---
 *
 * A send with no immediate value is a short packet. Otherwise the value is a notice: a kind in its
 * top byte, above a number. Offers are numbered from 0 in each direction, modulo 2^24. */

typedef enum {
    WEFT_VERBS_PACKET,  /* no notice */
    WEFT_VERBS_READY,   /* the caller has the answer */
    WEFT_VERBS_OFFER,   /* a long packet: the place of its body, and then its head */
    WEFT_VERBS_INVITE,  /* the place that the body of this offer is to be written to */
    WEFT_VERBS_WRITTEN, /* it has been */
    WEFT_VERBS_RELEASE, /* the offers below this number are done with */
    WEFT_VERBS_DECLINE, /* likewise, and some were lost because their place could not be pinned */
    WEFT_VERBS_BYE,     /* no more packets will come */
} weft_verbs_kind;

/* A sender stays within these, and so bounds what its peer must hold. */
#define WEFT_VERBS_OFFERS_MAX 16   /* not yet released */
#define WEFT_VERBS_BEHIND_MAX 1024 /* short packets sent since the oldest of those */
#define WEFT_VERBS_HEAD_MAX   WEFT_PACKET_MIN
#define WEFT_VERBS_BODY_MAX   (1024 * 1024)

#define WEFT_VERBS_PLACE_SIZE 16

/* Registered memory. */
typedef struct {
    uint64_t address;
    uint32_t key;
    uint32_t length;
} weft_verbs_place;

typedef struct {
    weft_verbs_kind kind;
    uint32_t number;
    weft_verbs_place place;
    weft_slice head;
} weft_verbs_notice;

static inline uint32_t weft_verbs_notice_of(weft_verbs_kind kind, uint32_t number)
{
    return (uint32_t)kind << 24 | (number & WEFT_VERBS_MASK_24);
}

/* How far a number on the wire lies beyond `count`. */
static inline uint32_t weft_verbs_beyond(uint32_t number, uint32_t count)
{
    return (number - count) & WEFT_VERBS_MASK_24;
}

void weft_verbs_put_place(uint8_t *out, const weft_verbs_place *place);
bool weft_verbs_take_notice(uint32_t value, weft_slice bytes, weft_verbs_notice *notice);

#endif
