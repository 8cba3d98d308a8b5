/* sources.h: serving the chunks that a peer asks for, straight from the user's memory. The region
 * is looked up again for every batch, so removing it cancels all reads of it, resends included. */
#ifndef WEFT_SOURCES_H
#define WEFT_SOURCES_H

#include "common/engine/directory.h"
#include "common/engine/rma/records.h"
#include "common/engine/stream/backlog.h"

typedef struct {
    weft_link serving; /* chunks that the peer asked for, with bytes to send */
    weft_link served;  /* the others, until they are acknowledged */
} weft_sources;

/* A chunk of our memory that a peer has asked for. */
typedef struct weft_source {
    weft_link link;
    weft_backlog backlog; /* in offsets within the chunk */
    weft_key key;
    uint64_t offset; /* of the chunk in its region */
    uint32_t id;
    uint64_t whole;     /* the length of its get */
    uint64_t position;  /* in that get */
    uint32_t in_flight; /* packets */
    bool refused;
    bool is_live; /* it lies in a window */
    bool resent;  /* a packet of it has been lost */
} weft_source;

void weft_sources_add(weft_engine *engine, weft_activity *activity, const weft_record *record);

/* The chunk to send from now, and its memory. NULL if there is none. */
weft_source *weft_sources_next(weft_engine *engine, weft_activity *activity,
                               const uint8_t **memory);

/* The memory of the chunk's whole get, given that of the chunk. Not its whole region, which may be
 * a window whose other pages the program is giving back at this moment. */
weft_slice weft_sources_whole(const weft_engine *engine, const weft_source *source,
                              const uint8_t *memory);

/* Returns whether the packet will be sent again. It is not if its region has gone, as when pinned
 * pages of a declined offer change on their way and so fail their checksum. */
bool weft_sources_on_loss(const weft_engine *engine, weft_source *source);

/* A packet of the chunk has left the flight. `lost` is what must be sent again, if anything. */
void weft_sources_settle(weft_engine *engine, weft_activity *activity, weft_source *source,
                         weft_range lost);
void weft_sources_abandon(weft_engine *engine, weft_activity *activity);

#endif
