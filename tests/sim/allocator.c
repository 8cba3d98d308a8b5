#include "tests/sim/allocator.h"

#include <malloc.h>

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);

sim_allocator_state sim_allocator;

void *__wrap_malloc(size_t size)
{
    return ++sim_allocator.calls == sim_allocator.fail_at ? NULL : __real_malloc(size);
}

size_t sim_heap_in_use(void)
{
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#else
    return 0;
#endif
}
