/* packet.h: what the engine and the backends hand each other, neither knowing the other. */
#ifndef WEFT_PACKET_H
#define WEFT_PACKET_H

#include "common/base/bytes.h"
#include "common/base/list.h"
#include "common/base/units.h"

/* The most packets in one call to a backend: two of UDP_SEGMENT's runs of 64. */
#define WEFT_BATCH_MAX 128

/* Every device must carry packets of this size, which holds the longest headers and some data. */
#define WEFT_PACKET_MIN 256

/* Flows of one path, with flow 0, which is the path itself. They differ in their source port alone,
 * so a network may hash or limit them apart. */
#define WEFT_FLOWS 16

/* Where a packet goes. Only its backend knows what the bytes mean; unused ones are zero. */
typedef struct {
    uint8_t bytes[29]; /* the longest is verbs': 21 bytes, and a key of 8 */
} weft_address;

/* An outgoing packet: headers, then payload that lies wherever it already was. Both are borrowed
 * for the call. */
typedef struct {
    const uint8_t *head;
    const uint8_t *body;
    uint32_t head_length;
    uint32_t body_length;
    uint8_t flow; /* the same in all of a batch. A device may send any flow as flow 0 */
    bool is_long; /* it exceeds an envelope, so the receiver must say where its body belongs */
    bool pin; /* the body stays as it is until the receiver has it, and is worth sending uncopied */
} weft_packet;

static inline size_t weft_packet_length(const weft_packet *packet)
{
    return (size_t)packet->head_length + packet->body_length;
}

/* Lays the packet out in one piece, and returns the position after it. */
static inline uint8_t *weft_packet_copy(uint8_t *out, const weft_packet *packet)
{
    out = weft_put_bytes(out, packet->head, packet->head_length);
    return weft_put_bytes(out, packet->body, packet->body_length);
}

/* The place for the body of a long packet, lent to a backend whose adapter fills it in its own
 * time. The backend owns this record, and only reads it. */
typedef struct {
    uint8_t *memory;
    weft_slice whole; /* the buffer that `memory` lies in */
    bool is_put;      /* the peer began the transfer */
    weft_link link;
    void *path;
} weft_loan;

/* Who finds damage to a device's packets without the engine's help. The 16-bit sums of UDP and TCP
 * do not count: they are weak, and a NIC makes them after it has fetched the bytes. */
typedef enum {
    WEFT_GUARD_NONE,
    WEFT_GUARD_ADAPTER, /* with a CRC from adapter to adapter, which no switch makes anew */
    WEFT_GUARD_BACKEND, /* with a CRC32C from rank to rank */
} weft_guard;

/* What a lossless backend reports of a connection. The engine decides what follows. */
typedef enum {
    WEFT_EVENT_RESET,        /* packets may have been lost, as when it breaks */
    WEFT_EVENT_STALLED,      /* the peer's kernel acknowledges nothing. Repeated while that lasts */
    WEFT_EVENT_TOO_BIG,      /* it timed out on frames of `mtu` bytes, though short ones pass */
    WEFT_EVENT_PROBE_ACKED,  /* a probe's frames were acknowledged */
    WEFT_EVENT_PROBE_LOST,   /* its handshake passed, but none of its frames of `mtu` bytes */
    WEFT_EVENT_PROBE_FAILED, /* its handshake did not pass */
} weft_event_kind;

typedef struct {
    weft_event_kind kind;
    unsigned mtu;
    weft_time stalled_for; /* how long an acknowledgement has been overdue, or 0 */
    bool caller_heard;     /* the peer opened the connection, and its frames still arrive */
    bool by_callee;        /* the reset came from the end that accepted the connection */
} weft_event;

/* What one backend can do on one rail. */
typedef struct {
    uint32_t max_packet;      /* bytes */
    uint32_t max_long;        /* bytes in the body of a long packet; 0 if it carries none */
    uint64_t pin_threshold;   /* bytes in a transfer from which its long packets are pinned */
    uint32_t capacity;        /* packets that can wait for this process before some are dropped */
    uint32_t run_bytes;       /* equal packets cost least in runs of up to this many bytes... */
    uint32_t run_count;       /* ...and up to this many packets */
    uint32_t quick_cost;      /* the path with the lowest carries what fits one packet */
    uint32_t bulk_cost;       /* the path with the lowest carries the rest... */
    uint32_t large_cost;      /* ...but for large transfers, if another has a lower one of these */
    const uint16_t *plateaus; /* if lossless: the MTUs to fall back to, falling, and then 0 */
    uint32_t carriers;        /* on a tunnel: a bit for each device on the rail that carries it */
    uint8_t rail;             /* the same for devices that share a cable */
    uint8_t guard;            /* a weft_guard */
    bool has_flows;           /* so a peer may send on any. Replies to all come to flow 0 */
    uint8_t flows;            /* beside flow 0, that the limits here let it keep apart */
    bool pays_by_packet;      /* so another backend is never slower for a run of them */
    bool floating;            /* routes choose its cable, which may be another rail's */
    bool lossless;  /* it resends and paces by itself, and loses packets only when it breaks */
    bool can_probe; /* its backend has `probe` */
    bool must_pin;  /* a long packet needs `pin` first, so data that is to be copied goes in short
                       ones */
} weft_device_attr;

#endif
