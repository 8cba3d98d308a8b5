#include "buffer.h"

#include <stdlib.h>
#include <string.h>

#include "job.h"

enum {
    GUARD_SIZE = 64,
    ALIGNMENTS = 16
};

buffer buffer_create(size_t size, uint64_t draw)
{
    size_t before = GUARD_SIZE + draw % ALIGNMENTS;
    size_t total = before + size + GUARD_SIZE;
    uint8_t *block = malloc(total);

    if (!block)
        job_fail("no memory for %zu bytes", total);
    memset(block, GUARD_BYTE, total);
    return (buffer){block, block + before, size};
}

static void check_guard(buffer memory, const uint8_t *from, const uint8_t *to, label id)
{
    /* Bytes that all equal their neighbours equal the first; memcmp sees that fastest. */
    if (*from == GUARD_BYTE && memcmp(from, from + 1, (size_t)(to - from - 1)) == 0)
        return;
    while (*from == GUARD_BYTE)
        from++;
    pattern_fail(id, "overwritten guard", from - memory.data, *from, GUARD_BYTE);
}

void buffer_release(buffer memory, size_t used, label id)
{
    check_guard(memory, memory.block, memory.data, id);
    check_guard(memory, memory.data + used, memory.data + memory.size + GUARD_SIZE, id);
    free(memory.block);
}
