/* regions.h: the memory that peers may read or write, named by keys that die with it.
 * Not thread-safe. */
#ifndef WEFT_REGIONS_H
#define WEFT_REGIONS_H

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

/* The address of `length` bytes at `offset`, or NULL unless the key is live, grants `access` and
 * covers them all. Safe for any values that a packet may hold. */
uint8_t *weft_regions_find(const weft_regions *regions, weft_key key, uint64_t offset,
                           uint64_t length, unsigned access);

#endif
