#include "tests/sim/buffer.h"

#include "common/base/bytes.h"
#include "tests/sim/harness.h"

#define GUARD_PATTERN UINT64_C(0x6775617264)

static uint64_t word_at(uint64_t pattern, size_t offset)
{
    uint64_t word =
        (pattern * UINT64_C(0xbf58476d1ce4e5b9) + offset / 8 + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return word ^ word >> 29;
}

static uint8_t byte_at(uint64_t pattern, size_t offset)
{
    return (uint8_t)(word_at(pattern, offset) >> offset % 8 * 8);
}

static void fill(uint8_t *bytes, size_t length, uint64_t pattern)
{
    size_t at = 0;

    for (; at + 8 <= length; at += 8)
        weft_put(bytes + at, word_at(pattern, at), 8);
    for (; at < length; at++)
        bytes[at] = byte_at(pattern, at);
}

bool sim_pattern_holds(const uint8_t *bytes, size_t length, uint64_t pattern)
{
    size_t at = 0;

    while (at + 8 <= length && weft_peek(bytes + at, 8) == word_at(pattern, at))
        at += 8;
    while (at < length && bytes[at] == byte_at(pattern, at))
        at++;
    return at == length;
}

bool sim_pattern_mixes(const uint8_t *bytes, size_t length, uint64_t one, uint64_t other)
{
    for (size_t at = 0; at < length; at++)
        if (bytes[at] != byte_at(one, at) && bytes[at] != byte_at(other, at))
            return false;
    return true;
}

sim_buffer sim_buffer_make(size_t length, uint64_t pattern)
{
    uint8_t *memory = sim_allocate(SIM_GUARD + length + SIM_GUARD);
    sim_buffer buffer = {.bytes = memory + SIM_GUARD, .length = length};

    fill(memory, SIM_GUARD, GUARD_PATTERN);
    fill(buffer.bytes + length, SIM_GUARD, GUARD_PATTERN);
    sim_buffer_fill(&buffer, pattern);
    return buffer;
}

void sim_buffer_fill(sim_buffer *buffer, uint64_t pattern)
{
    buffer->pattern = pattern;
    fill(buffer->bytes, buffer->length, pattern);
}

bool sim_buffer_holds(const sim_buffer *buffer, uint64_t pattern)
{
    return sim_pattern_holds(buffer->bytes, buffer->length, pattern);
}

void sim_buffer_free(sim_buffer *buffer)
{
    if (!buffer->bytes)
        return;
    SIM_REQUIRE(sim_pattern_holds(buffer->bytes - SIM_GUARD, SIM_GUARD, GUARD_PATTERN));
    SIM_REQUIRE(sim_pattern_holds(buffer->bytes + buffer->length, SIM_GUARD, GUARD_PATTERN));
    free(buffer->bytes - SIM_GUARD);
    *buffer = (sim_buffer){0};
}
