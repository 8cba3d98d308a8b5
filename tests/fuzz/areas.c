#include "tests/fuzz/areas.h"

#include <sanitizer/asan_interface.h>

#define GUARD 1024
#define ROOM  (GUARD + AREA_LENGTH_MAX + GUARD)

static _Alignas(8) uint8_t rooms[AREAS_MAX][ROOM];
static uint8_t untouched[ROOM];

static struct {
    size_t length; /* 0 unless it is live */
    unsigned access;
} areas[AREAS_MAX];

uint8_t *area_open(unsigned index, size_t length, unsigned access)
{
    FUZZ_REQUIRE(areas[index].length == 0 && length > 0 && length <= AREA_LENGTH_MAX);
    if (!untouched[0]) {
        memset(untouched, 0xa5, sizeof untouched);
        memset(rooms, 0xa5, sizeof rooms);
        ASAN_POISON_MEMORY_REGION(rooms, sizeof rooms);
    }
    areas[index].length = length;
    areas[index].access = access;
    ASAN_UNPOISON_MEMORY_REGION(rooms[index] + GUARD, length);
    return rooms[index] + GUARD;
}

void area_close(unsigned index)
{
    uint8_t *room = rooms[index];

    if (areas[index].length == 0)
        return;
    ASAN_UNPOISON_MEMORY_REGION(room, ROOM);
    if (areas[index].access & (WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC))
        memcpy(room + GUARD, untouched, areas[index].length);
    FUZZ_REQUIRE(memcmp(room, untouched, ROOM) == 0);
    ASAN_POISON_MEMORY_REGION(room, ROOM);
    areas[index].length = 0;
}

bool areas_grant(weft_slice bytes, unsigned access)
{
    for (unsigned i = 0; i < AREAS_MAX; i++)
        if (areas[i].length > 0 && areas[i].access & access &&
            fuzz_lies_in(bytes, (weft_slice){rooms[i] + GUARD, areas[i].length}))
            return true;
    return false;
}

bool areas_grant_copy(weft_slice bytes, unsigned access)
{
    for (unsigned i = 0; i < AREAS_MAX; i++)
        if (areas[i].access & access &&
            memmem(rooms[i] + GUARD, areas[i].length, bytes.data, bytes.length))
            return true;
    return false;
}
