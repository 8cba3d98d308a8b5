/* pool.h: buffers in power-of-two classes, recycled so that steady traffic never calls malloc.
 * Not thread-safe. */
#ifndef WEFT_POOL_H
#define WEFT_POOL_H

#include <stdbool.h>
#include <stddef.h>

#define WEFT_POOL_CLASSES 13 /* 64 bytes to 256 KiB; larger buffers are not recycled */

typedef struct {
    void *spare[WEFT_POOL_CLASSES];
    size_t spare_bytes;
    size_t spare_limit;
    size_t used_bytes; /* handed out, counting the rounding */
    bool exhausted;    /* an allocation has failed; stays set */
} weft_pool;

/* The pool will keep at most `spare_limit` bytes that nobody uses. */
void weft_pool_init(weft_pool *pool, size_t spare_limit);
void weft_pool_destroy(weft_pool *pool);

/* Returns an uninitialised buffer, aligned as malloc's are, or NULL. */
void *weft_pool_get(weft_pool *pool, size_t size);

/* `size` is the one that the buffer was asked for with. NULL is ignored. */
void weft_pool_put(weft_pool *pool, void *buffer, size_t size);

/* Moves a buffer, which may be NULL, to a larger one. On failure it is left as it was. */
void *weft_pool_grow(weft_pool *pool, void *buffer, size_t size, size_t new_size);

#endif
