#include "common/memory/regions.h"

#include <stdbool.h>
#include <stdlib.h>

typedef struct weft_region {
    uint8_t *base;
    size_t length;
    uint32_t generation; /* odd while live */
    uint32_t next_free;
    unsigned access;
} weft_region;

static weft_region *live_region(const weft_regions *regions, weft_key key)
{
    uint32_t index = (uint32_t)key;
    uint32_t generation = (uint32_t)(key >> 32);

    if (index >= regions->count || generation % 2 == 0)
        return NULL;
    return regions->slots[index].generation == generation ? &regions->slots[index] : NULL;
}

static bool add_free_slot(weft_regions *regions)
{
    if (regions->count == regions->capacity) {
        uint32_t capacity = regions->capacity ? 2 * regions->capacity : 64;
        weft_region *slots =
            capacity ? reallocarray(regions->slots, capacity, sizeof *slots) : NULL;
        if (!slots)
            return false;
        regions->slots = slots;
        regions->capacity = capacity;
    }
    regions->slots[regions->count] = (weft_region){0};
    regions->first_free = ++regions->count;
    return true;
}

void weft_regions_destroy(weft_regions *regions)
{
    free(regions->slots);
    *regions = (weft_regions){0};
}

weft_key weft_regions_add(weft_regions *regions, void *base, size_t length, unsigned access)
{
    if (!regions->first_free && !add_free_slot(regions))
        return 0;

    uint32_t index = regions->first_free - 1;
    weft_region *region = &regions->slots[index];
    regions->first_free = region->next_free;
    region->base = base;
    region->length = length;
    region->access = access;
    region->generation++;
    return (weft_key)region->generation << 32 | index;
}

void weft_regions_remove(weft_regions *regions, weft_key key)
{
    weft_region *region = live_region(regions, key);

    if (!region)
        return;
    /* A slot that has used every generation is retired, so that no key ever comes back. */
    if (++region->generation == 0)
        return;
    region->next_free = regions->first_free;
    regions->first_free = (uint32_t)key + 1;
}

uint8_t *weft_regions_find(const weft_regions *regions, weft_key key, uint64_t offset,
                           uint64_t length, unsigned access)
{
    const weft_region *region = live_region(regions, key);

    if (!region || (region->access & access) != access)
        return NULL;
    if (offset > region->length || length > region->length - offset)
        return NULL;
    return region->base + offset;
}
