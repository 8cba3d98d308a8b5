/* chunk.h: a piece of a get that is on its way. gets.c moves chunks, and stash.c lends them memory
 * until their get begins. */
#ifndef WEFT_CHUNK_H
#define WEFT_CHUNK_H

#include "common/engine/directory.h"
#include "common/engine/rma/allowance.h"

typedef struct {
    weft_link link;
    weft_request *request;
    uint64_t position; /* in the request */
    weft_arrivals asked_at;
    weft_ranges arrived;
    weft_ranges lent; /* now or earlier */
    weft_link loans;
    /* Where all of it goes, if any came before its get. A backend may be in the middle of a packet,
     * so a chunk never changes its place. */
    uint8_t *stash;
    uint32_t stash_size;
    weft_status outcome; /* once it is `over` */
    bool over;           /* and waits only for its loans */
    uint32_t length;
    uint32_t missing;
    uint32_t id;
} weft_chunk;

/* The get that stands in for one that has not begun. Its request `is_early`. */
typedef struct {
    weft_link link;       /* until it is claimed or withdrawn */
    weft_request request; /* its length is what has been pushed or is to be fetched */
    weft_link kept;       /* chunks that are whole */
    uint64_t whole;       /* bytes on offer; 0 until the offer has come */
    uint64_t fetched;     /* its part of the engine's `stashed` */
    uint32_t id;
} weft_stash;

static inline weft_chunk *weft_chunk_of(weft_link *link)
{
    return WEFT_CONTAINER(link, weft_chunk, link);
}

/* Makes the request's next `length` bytes a chunk. NULL when out of memory. */
weft_chunk *weft_chunk_add(weft_engine *engine, weft_activity *activity, weft_request *request,
                           uint32_t id, uint32_t length);

/* NULL unless it is on its way. */
weft_chunk *weft_chunk_with_id(weft_activity *activity, uint32_t id);

/* Ends a chunk that is on its way, and its request if that has no more. */
void weft_chunk_finish(weft_engine *engine, weft_activity *activity, weft_chunk *finished,
                       weft_status status);

/* Gives the chunk a stash, unless it has one. NULL when out of memory. */
uint8_t *weft_chunk_stash(weft_engine *engine, weft_chunk *chunk);

/* Frees the chunks that are kept. Their data goes to `taker`, unless that is NULL. */
void weft_stash_empty(weft_engine *engine, weft_stash *stash, const weft_request *taker);

/* For one that is on no list, and has no chunk on its way. */
void weft_stash_free(weft_engine *engine, weft_stash *stash);

#endif
