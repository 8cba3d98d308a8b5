#include "common/memory/envelopes.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/base/units.h"

void weft_envelopes_plan(weft_envelopes *envelopes, size_t size, size_t count)
{
    *envelopes = (weft_envelopes){.stride = weft_power_of_two(size)};
    envelopes->count = weft_round_up(count, weft_envelopes_block(envelopes) / envelopes->stride);
}

size_t weft_envelopes_block(const weft_envelopes *envelopes)
{
    return weft_max(envelopes->stride, (uint64_t)sysconf(_SC_PAGESIZE));
}

bool weft_envelopes_map(weft_envelopes *envelopes, int fd)
{
    void *memory = mmap(NULL, envelopes->stride * envelopes->count, PROT_READ | PROT_WRITE,
                        fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

    if (memory == MAP_FAILED)
        return false;
    envelopes->memory = memory;
    return true;
}

void weft_envelopes_unmap(weft_envelopes *envelopes)
{
    if (envelopes->memory)
        munmap(envelopes->memory, envelopes->stride * envelopes->count);
    envelopes->memory = NULL;
}
