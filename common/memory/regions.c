#include "common/memory/regions.h"

#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/units.h"

typedef struct weft_region {
    uint8_t *base;
    size_t length;
    uint32_t generation; /* odd while live */
    uint32_t next_free;
    unsigned access;
    bool sparse;
    void *parts; /* a tree of `part`, if sparse */
    void *copy;  /* at `base`, if the memory is ours */
} weft_region;

typedef struct {
    uintptr_t start, end;
} part;

#define WORD sizeof(uint64_t)

/* Those that overlap are equal. */
static int compare_parts(const void *first, const void *second)
{
    const part *a = first;
    const part *b = second;

    return (a->start >= b->end) - (a->end <= b->start);
}

static part *part_within(const weft_region *region, uintptr_t start, size_t length)
{
    part **found = tfind(&(part){start, start + length}, &region->parts, compare_parts);

    return found ? *found : NULL;
}

static bool covers(const weft_region *region, const void *base, size_t length)
{
    uintptr_t at = (uintptr_t)base;

    while (region->sparse && at < (uintptr_t)base + length) {
        const part *found = part_within(region, at - at % WORD, WORD);
        if (!found)
            return false;
        at = weft_round_up(found->end, WORD);
    }
    return true;
}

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

static void clear(weft_region *region)
{
    tdestroy(region->parts, free);
    free(region->copy);
    *region = (weft_region){.generation = region->generation};
}

void weft_regions_destroy(weft_regions *regions)
{
    for (uint32_t i = 0; i < regions->count; i++)
        clear(&regions->slots[i]);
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
    clear(region);
    /* A slot that has used every generation is retired, so that no key ever comes back. */
    if (++region->generation == 0)
        return;
    region->next_free = regions->first_free;
    regions->first_free = (uint32_t)key + 1;
}

void weft_regions_move_to_copy(weft_regions *regions, const void *base)
{
    for (uint32_t i = 0; i < regions->count; i++) {
        weft_region *region = &regions->slots[i];
        if (region->base == base && region->access == WEFT_ACCESS_READ && !region->copy &&
            (region->copy = malloc(region->length)))
            region->base = memcpy(region->copy, base, region->length);
    }
}

void weft_regions_make_sparse(weft_regions *regions, weft_key key)
{
    live_region(regions, key)->sparse = true;
}

bool weft_regions_attach(weft_regions *regions, weft_key key, const void *base, size_t length)
{
    part *added = malloc(sizeof *added);

    if (!added)
        return false;
    *added = (part){(uintptr_t)base, (uintptr_t)base + length};

    part **found = tsearch(added, &live_region(regions, key)->parts, compare_parts);
    if (found && *found == added)
        return true;
    free(added);
    return false;
}

void weft_regions_detach(weft_regions *regions, weft_key key, const void *base)
{
    weft_region *region = live_region(regions, key);
    part *found = part_within(region, (uintptr_t)base, 1);

    if (!found || found->start != (uintptr_t)base)
        return;
    tdelete(found, &region->parts, compare_parts);
    free(found);
}

bool weft_regions_still_hold(const weft_regions *regions, weft_key key, const void *base,
                             size_t length)
{
    const weft_region *region = live_region(regions, key);

    return region && covers(region, base, length);
}

uint8_t *weft_regions_find(const weft_regions *regions, weft_key key, uint64_t offset,
                           uint64_t length, unsigned access)
{
    const weft_region *region = live_region(regions, key);

    if (!region || (region->access & access) != access)
        return NULL;
    if (offset > region->length || length > region->length - offset)
        return NULL;
    return covers(region, region->base + offset, length) ? region->base + offset : NULL;
}

uint64_t weft_regions_readable(const weft_regions *regions, weft_key key)
{
    const weft_region *region = live_region(regions, key);

    return region && region->access & WEFT_ACCESS_READ && !region->sparse ? region->length : 0;
}
