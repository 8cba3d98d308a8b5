/* buffer.h: oddly aligned memory between guard bytes. */
#ifndef EXERCISE_BUFFER_H
#define EXERCISE_BUFFER_H

#include "pattern.h"

enum {
    GUARD_BYTE = 0xa5
};

typedef struct {
    uint8_t *block; /* as allocated */
    uint8_t *data;
    size_t size;
} buffer;

/* `size` bytes, all GUARD_BYTE to begin with. `draw` picks the alignment. */
buffer buffer_create(size_t size, uint64_t draw);

/* Frees it. Fails the job, blaming `id`, if anything but the first `used` bytes has changed. */
void buffer_release(buffer memory, size_t used, label id);

#endif
