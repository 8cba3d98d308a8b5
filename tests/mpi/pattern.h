/* pattern.h: the bytes of every message, which both ends work out for themselves. */
#ifndef EXERCISE_PATTERN_H
#define EXERCISE_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* Names one message of a case. Each byte depends on every field, on the case's seed and on its
 * own offset, so stale, misplaced and misdelivered data all show. */
typedef struct {
    int sender, receiver, tag;
    size_t round;
    size_t size;
} label;

/* A well-scrambled function of two numbers: the program's only source of chance. */
uint64_t pattern_mix(uint64_t state, uint64_t value);

/* A number that stands for the whole label. */
uint64_t pattern_key(label id);

/* A size from 0 to `most`, spread over the powers of two so that every protocol gets some. */
size_t pattern_size(uint64_t draw, size_t most);

void pattern_fill(label id, uint8_t *data);

/* Makes every byte differ from the pattern. */
void pattern_spoil(label id, uint8_t *data);

/* Fails the job at the first byte that differs from the pattern. */
void pattern_check(label id, const uint8_t *data);

/* Fails the job, naming the message and the place in it. */
_Noreturn void pattern_fail(label id, const char *what, ptrdiff_t offset, uint8_t found,
                            uint8_t expected);

#endif
