#include "tests/sim/allocator.h"

#include <stddef.h>

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);

sim_allocator_state sim_allocator;

void *__wrap_malloc(size_t size)
{
    return ++sim_allocator.calls == sim_allocator.fail_at ? NULL : __real_malloc(size);
}
