/* buffer.h: memory between guards, and patterns that no other seed or position repeats. */
#ifndef SIM_BUFFER_H
#define SIM_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool sim_pattern_holds(const uint8_t *bytes, size_t length, uint64_t pattern);

/* Whether each byte is that of one pattern or of the other. */
bool sim_pattern_mixes(const uint8_t *bytes, size_t length, uint64_t one, uint64_t other);

/* Each guard has this many bytes. */
#define SIM_GUARD 32

/* Absent when zeroed. */
typedef struct {
    uint8_t *bytes;
    size_t length;
    uint64_t pattern; /* the latest that it was filled with */
} sim_buffer;

sim_buffer sim_buffer_make(size_t length, uint64_t pattern);
void sim_buffer_fill(sim_buffer *buffer, uint64_t pattern);
bool sim_buffer_holds(const sim_buffer *buffer, uint64_t pattern);

/* Fails if a guard was written to. */
void sim_buffer_free(sim_buffer *buffer);

#endif
