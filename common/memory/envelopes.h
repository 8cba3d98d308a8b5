/* envelopes.h: a ring of equal buffers, each for one packet, shared by all peers. An envelope is
 * never held: its packet is copied out and it is posted again before the next one is looked at. */
#ifndef WEFT_ENVELOPES_H
#define WEFT_ENVELOPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Unmapped when zeroed. */
typedef struct {
    uint8_t *memory;
    size_t stride; /* a power of two, so that no envelope straddles the kernel's blocks */
    size_t count;
    size_t next; /* the ring's position */
} weft_envelopes;

/* Lays out `count` envelopes of `size` bytes, or a few more to fill the last page. */
void weft_envelopes_plan(weft_envelopes *envelopes, size_t size, size_t count);

/* The piece that a kernel ring is allocated in: whole pages and whole envelopes. */
size_t weft_envelopes_block(const weft_envelopes *envelopes);

/* Maps a plan onto a socket's ring, or with -1 onto private memory, whose pages then come from the
 * node of the core that first fills them. False, with errno, on failure. */
bool weft_envelopes_map(weft_envelopes *envelopes, int fd);
void weft_envelopes_unmap(weft_envelopes *envelopes);

/* The envelope `ahead` places past the ring's position; `ahead` is less than `count`. */
static inline void *weft_envelopes_at(const weft_envelopes *envelopes, size_t ahead)
{
    size_t index = envelopes->next + ahead;
    return envelopes->memory +
           (index < envelopes->count ? index : index - envelopes->count) * envelopes->stride;
}

/* Moves the position by at most `count`. */
static inline void weft_envelopes_advance(weft_envelopes *envelopes, size_t places)
{
    envelopes->next += places;
    if (envelopes->next >= envelopes->count)
        envelopes->next -= envelopes->count;
}

#endif
