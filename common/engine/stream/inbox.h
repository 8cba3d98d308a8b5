/* inbox.h: the receiving end of a stream. It turns bytes that arrive in any order, any number of
 * times, into each message once and in order. */
#ifndef WEFT_INBOX_H
#define WEFT_INBOX_H

#include "common/engine/wire.h"

void weft_message_free(weft_message *message, weft_pool *pool);

typedef struct {
    struct weft_peer *peer;
    uint64_t received;     /* all below has arrived */
    weft_link early;       /* copies of bytes beyond a gap, sorted and without overlap */
    uint64_t early_bytes;  /* in them */
    weft_message *partial; /* the message that `received` is inside of, once past its prefix */
    uint8_t prefix[WEFT_WIRE_PREFIX];
    uint8_t prefix_length;
} weft_inbox;

void weft_inbox_init(weft_inbox *inbox, struct weft_peer *peer, uint64_t offset);
void weft_inbox_destroy(weft_inbox *inbox, weft_pool *pool);

/* Takes bytes of the stream, and appends to `complete` each message that they finish. The caller
 * bounds `offset`, and thereby the memory held. After an error the stream is of no more use. */
weft_status weft_inbox_add(weft_inbox *inbox, weft_pool *pool, uint64_t offset, weft_slice bytes,
                           weft_link *complete);

/* A count that grows with every byte that is new. */
static inline uint64_t weft_inbox_total(const weft_inbox *inbox)
{
    return inbox->received + inbox->early_bytes;
}

static inline bool weft_inbox_has_gap(const weft_inbox *inbox)
{
    return inbox->early_bytes > 0;
}

/* Whether part of a message is held, so that more is on its way. */
static inline bool weft_inbox_waiting(const weft_inbox *inbox)
{
    return inbox->partial || inbox->prefix_length > 0 || weft_inbox_has_gap(inbox);
}

#endif
