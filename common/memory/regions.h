/* regions.h: the memory that peers may read or write, named by keys that die with it.
 * Not thread-safe. */
#ifndef WEFT_REGIONS_H
#define WEFT_REGIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A slot's index and its generation. No live key is 0. */
typedef uint64_t weft_key;

enum {
    WEFT_ACCESS_READ = 1,
    WEFT_ACCESS_WRITE = 2,
    WEFT_ACCESS_ATOMIC = 4,
};

/* Empty when zeroed. */
typedef struct {
    struct weft_region *slots;
    uint32_t count;
    uint32_t capacity;
    uint32_t first_free; /* an index plus one; 0 for none */
} weft_regions;

void weft_regions_destroy(weft_regions *regions);

/* Returns 0 only when out of memory. */
weft_key weft_regions_add(weft_regions *regions, void *base, size_t length, unsigned access);

/* A dead key is ignored. */
void weft_regions_remove(weft_regions *regions, weft_key key);

/* The regions that begin at `base` and can only be read are from now on read from a copy, so that
 * their memory may be given back. With no room for a copy, a region stays where it is. */
void weft_regions_move_to_copy(weft_regions *regions, const void *base);

/* From now on only the parts that are attached to a live region may be used, each to the ends of
 * the 8-byte words that it touches. */
void weft_regions_make_sparse(weft_regions *regions, weft_key key);

/* `length` is not 0. Fails if it overlaps another part, or when out of memory. */
bool weft_regions_attach(weft_regions *regions, weft_key key, const void *base, size_t length);

/* An address at which no part begins is ignored. */
void weft_regions_detach(weft_regions *regions, weft_key key, const void *base);

/* Whether memory that was found under a key may still be used. */
bool weft_regions_still_hold(const weft_regions *regions, weft_key key, const void *base,
                             size_t length);

/* The address of `length` bytes at `offset`, or NULL unless the key is live, grants `access` and
 * covers them all. Safe for any values that a packet may hold. */
uint8_t *weft_regions_find(const weft_regions *regions, weft_key key, uint64_t offset,
                           uint64_t length, unsigned access);

/* The length of a region that may be read from end to end; otherwise 0. */
uint64_t weft_regions_readable(const weft_regions *regions, weft_key key);

/* Whether the region is open to reads and writes at once, so that its bytes may change at any time.
 * A message's buffer is open to one of them, and the program leaves it alone meanwhile. */
static inline bool weft_regions_is_window(const weft_regions *regions, weft_key key)
{
    return weft_regions_find(regions, key, 0, 0, WEFT_ACCESS_READ | WEFT_ACCESS_WRITE);
}

#endif
