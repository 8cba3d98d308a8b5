/* fuzz.h: what the libFuzzer targets share. scripts/fuzz builds and runs them.
 *
 * They are linked so that every CRC32C is 0, or next to no mutated input would pass its check. */
#ifndef FUZZ_H
#define FUZZ_H

#include "common/base/bytes.h"

#define FUZZ_INPUT_MAX 8192

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void fuzz_fail(const char *condition, const char *file, int line);

/* Each target defines these two. The second passes each of its first inputs to fuzz_seed. */
void fuzz_run(weft_reader *input);
void fuzz_write_seeds(void);

void fuzz_seed(const uint8_t *start, const uint8_t *end);

/* A piece of an input is two bytes of length, and as many of those bytes as there are. */
uint8_t *fuzz_put_piece(uint8_t *out, const uint8_t *start, const uint8_t *end);
weft_slice fuzz_take_piece(weft_reader *input);

static inline weft_slice fuzz_take_rest(weft_reader *input)
{
    size_t length = input->left;
    return (weft_slice){weft_take_bytes(input, length), length};
}

/* Copies bytes to memory of their exact size, so that ASan sees any overrun. To be freed. */
uint8_t *fuzz_isolate(weft_slice bytes);

/* Reads every byte, and folds it into a digest. */
uint32_t fuzz_digest(uint32_t digest, weft_slice bytes);

static inline bool fuzz_lies_in(weft_slice part, weft_slice whole)
{
    uintptr_t offset = (uintptr_t)part.data - (uintptr_t)whole.data;
    return offset <= whole.length && part.length <= whole.length - offset;
}

#endif
