#include "pattern.h"

#include <string.h>

#include "job.h"

#define WORD sizeof(uint64_t)

/* SplitMix64's output number `value` from the state `state`. */
static inline uint64_t mix(uint64_t state, uint64_t value)
{
    uint64_t x = state + (value + 1) * 0x9e3779b97f4a7c15;

    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

uint64_t pattern_mix(uint64_t state, uint64_t value)
{
    return mix(state, value);
}

uint64_t pattern_key(label id)
{
    uint64_t route = mix(mix(job.seed, id.sender), id.receiver);

    return mix(mix(mix(route, id.tag), id.round), id.size);
}

size_t pattern_size(uint64_t draw, size_t most)
{
    unsigned bits = 1;

    while (most >> bits)
        bits++;
    return mix(draw, 0) % ((most >> mix(draw, 1) % bits) + 1);
}

static void write_words(label id, uint8_t *data, uint64_t flip)
{
    uint64_t key = pattern_key(id);
    uint64_t word;
    size_t whole = id.size / WORD;

    for (size_t i = 0; i < whole; i++) {
        word = mix(key, i) ^ flip;
        memcpy(data + i * WORD, &word, WORD);
    }
    word = mix(key, whole) ^ flip;
    memcpy(data + whole * WORD, &word, id.size % WORD);
}

void pattern_fill(label id, uint8_t *data)
{
    write_words(id, data, 0);
}

void pattern_spoil(label id, uint8_t *data)
{
    write_words(id, data, UINT64_MAX);
}

void pattern_check(label id, const uint8_t *data)
{
    uint64_t key = pattern_key(id);
    uint64_t word;
    size_t offset = 0;

    for (; offset + WORD <= id.size; offset += WORD) {
        memcpy(&word, data + offset, WORD);
        if (word != mix(key, offset / WORD))
            break;
    }
    /* What is left is the tail, or starts with the word that differs. */
    for (; offset < id.size; offset++) {
        word = mix(key, offset / WORD);
        uint8_t expected = ((const uint8_t *)&word)[offset % WORD];

        if (data[offset] != expected)
            pattern_fail(id, (data[offset] ^ expected) == 0xff ? "unwritten or scribbled" : "wrong",
                         (ptrdiff_t)offset, data[offset], expected);
    }
}

void pattern_fail(label id, const char *what, ptrdiff_t offset, uint8_t found, uint8_t expected)
{
    job_fail("size %zu, offset %td: %s byte 0x%02x, expected 0x%02x (sender %d, tag %d, round %zu)",
             id.size, offset, what, found, expected, id.sender, id.tag, id.round);
}
