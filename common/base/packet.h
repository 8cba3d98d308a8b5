/* packet.h: what the engine and the backends hand each other, neither knowing the other. */
#ifndef WEFT_PACKET_H
#define WEFT_PACKET_H

#include "common/base/bytes.h"
#include "common/base/list.h"

/* The most packets in one call to a backend. */
#define WEFT_BATCH_MAX 128

/* Every device must carry packets of this size. */
#define WEFT_PACKET_MIN 256

/* Where a packet goes. Only its backend knows what the bytes mean; unused ones are zero. */
typedef struct {
    uint8_t bytes[24];
} weft_address;

/* An outgoing packet: headers, then payload that lies wherever it already was. Both are borrowed
 * for the call. */
typedef struct {
    const uint8_t *head;
    const uint8_t *body;
    uint32_t head_length;
    uint32_t body_length;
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

/* What one backend can do on one rail. */
typedef struct {
    uint32_t max_packet;    /* bytes */
    uint32_t max_long;      /* bytes in the body of a long packet; 0 if it carries none */
    uint64_t pin_threshold; /* bytes in a transfer from which its long packets are pinned */
    uint32_t capacity;      /* packets that can wait for this process before some are dropped */
    uint32_t run_bytes;     /* equal packets cost least in runs of up to this many bytes... */
    uint32_t run_count;     /* ...and up to this many packets */
    uint32_t quick_cost;    /* the path with the lowest carries what fits one packet */
    uint32_t bulk_cost;     /* the path with the lowest carries the rest... */
    uint32_t large_cost;    /* ...but for large transfers, if another has a lower one of these */
    uint8_t rail;           /* the same for carriers that share a cable */
    bool lossless; /* it resends and paces by itself, and loses packets only when it breaks */
    bool must_pin; /* a long packet needs `pin` first, so data that is to be copied goes in short
                      ones */
} weft_carrier;

#endif
