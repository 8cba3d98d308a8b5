#include "common/memory/pool.h"

#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)   ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

#define SMALLEST_LOG2 6 /* a cache line */
#define SMALLEST      ((size_t)1 << SMALLEST_LOG2)

static unsigned class_of(size_t size)
{
    return size <= SMALLEST ? 0 : 64 - (unsigned)__builtin_clzll(size - 1) - SMALLEST_LOG2;
}

static size_t rounded(size_t size, unsigned size_class)
{
    return size_class < WEFT_POOL_CLASSES ? SMALLEST << size_class : size;
}

/* A spare buffer's first word points to the next one. */
static void *take_spare(weft_pool *pool, unsigned size_class)
{
    void **buffer = pool->spare[size_class];

    ASAN_UNPOISON_MEMORY_REGION(buffer, SMALLEST << size_class);
    pool->spare[size_class] = *buffer;
    pool->spare_bytes -= SMALLEST << size_class;
    return buffer;
}

void weft_pool_init(weft_pool *pool, size_t spare_limit)
{
    *pool = (weft_pool){.spare_limit = spare_limit};
}

void weft_pool_destroy(weft_pool *pool)
{
    for (unsigned size_class = 0; size_class < WEFT_POOL_CLASSES; size_class++)
        while (pool->spare[size_class])
            free(take_spare(pool, size_class));
}

void *weft_pool_get(weft_pool *pool, size_t size)
{
    unsigned size_class = class_of(size);
    size_t bytes = rounded(size, size_class);
    bool recycled = size_class < WEFT_POOL_CLASSES && pool->spare[size_class];
    void *buffer = recycled ? take_spare(pool, size_class) : malloc(bytes);

    if (!buffer) {
        pool->exhausted = true;
        return NULL;
    }
    ASAN_POISON_MEMORY_REGION((char *)buffer + size, bytes - size);
    pool->used_bytes += bytes;
    return buffer;
}

void weft_pool_put(weft_pool *pool, void *buffer, size_t size)
{
    unsigned size_class = class_of(size);
    size_t bytes = rounded(size, size_class);

    if (!buffer)
        return;
    pool->used_bytes -= bytes;
    if (size_class >= WEFT_POOL_CLASSES || pool->spare_bytes + bytes > pool->spare_limit) {
        free(buffer);
        return;
    }
    ASAN_UNPOISON_MEMORY_REGION(buffer, sizeof(void *));
    *(void **)buffer = pool->spare[size_class];
    ASAN_POISON_MEMORY_REGION(buffer, bytes);
    pool->spare[size_class] = buffer;
    pool->spare_bytes += bytes;
}

void *weft_pool_grow(weft_pool *pool, void *buffer, size_t size, size_t new_size)
{
    void *larger = weft_pool_get(pool, new_size);

    if (larger && buffer) {
        memcpy(larger, buffer, size);
        weft_pool_put(pool, buffer, size);
    }
    return larger;
}
