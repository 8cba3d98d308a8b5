/* outbox.h: the sending end of a stream. It keeps a copy of each message until all of it has been
 * acknowledged. */
#ifndef WEFT_OUTBOX_H
#define WEFT_OUTBOX_H

#include "common/engine/stream/backlog.h"
#include "common/engine/wire.h"

typedef struct {
    weft_backlog backlog;
    uint64_t acked;          /* all below is acknowledged */
    weft_ranges acked_ahead; /* and so are these */
    uint8_t *ring;           /* holds [acked, backlog.end) */
    uint64_t origin;         /* the offset that falls on ring[0]... */
    uint64_t old_origin;     /* ...and the one that did before, for what lies below `origin` */
    size_t capacity;
} weft_outbox;

/* What a message takes in the stream. */
static inline uint64_t weft_outbox_bytes(const weft_outgoing *message)
{
    return WEFT_WIRE_PREFIX + weft_outgoing_length(message);
}

void weft_outbox_init(weft_outbox *outbox, uint64_t offset);

/* Drops all that is held. The outbox is then empty, at the same end. */
void weft_outbox_clear(weft_outbox *outbox, weft_pool *pool);

/* Copies a message of at most WEFT_MESSAGE_MAX bytes to the end of the stream. */
bool weft_outbox_append(weft_outbox *outbox, weft_pool *pool, const weft_outgoing *message);

/* The bytes from `offset`: `length` of them, or fewer where the ring wraps, which is between
 * messages. They stay in place until the next append. */
weft_slice weft_outbox_view(const weft_outbox *outbox, uint64_t offset, size_t length);

void weft_outbox_on_ack(weft_outbox *outbox, weft_pool *pool, uint64_t start, uint64_t end);

static inline bool weft_outbox_empty(const weft_outbox *outbox)
{
    return outbox->acked == outbox->backlog.end;
}

#endif
