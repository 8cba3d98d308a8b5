/* atomics.h: one atomic operation on a word of memory. The target's CPU carries it out, so it is
 * atomic with what other processes on that host do to the same word. */
#ifndef WEFT_ATOMICS_H
#define WEFT_ATOMICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    WEFT_ATOMIC_ADD,
    WEFT_ATOMIC_AND,
    WEFT_ATOMIC_OR,
    WEFT_ATOMIC_XOR,
    WEFT_ATOMIC_SWAP,
    WEFT_ATOMIC_COMPARE_SWAP,
    WEFT_ATOMIC_KINDS,
} weft_atomic_kind;

typedef struct {
    uint64_t operand;
    uint64_t compare;
    weft_atomic_kind kind;
} weft_atomic;

/* `width` is 4 or 8. Returns the word as it was. */
uint64_t weft_atomic_apply(const weft_atomic *atomic, void *word, size_t width);

/* Stores such a result, at any alignment. */
void weft_atomic_store_result(void *place, size_t width, uint64_t value);

#endif
