/* allocator.h: watching and failing the engine's calls of malloc, which the linker sends here. The
 * tests' own memory comes from calloc, and so is not counted. */
#ifndef SIM_ALLOCATOR_H
#define SIM_ALLOCATOR_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t calls;
    uint64_t fail_at; /* the call with this number, from 1, fails; 0 for none */
} sim_allocator_state;

extern sim_allocator_state sim_allocator;

/* 0 where the allocator does not say, as under a sanitizer. */
size_t sim_heap_in_use(void);

#endif
