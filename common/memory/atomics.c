#include "common/memory/atomics.h"

#include <string.h>

static uint64_t result_of(const weft_atomic *atomic, uint64_t before, uint64_t mask)
{
    switch (atomic->kind) {
    case WEFT_ATOMIC_ADD:
        return before + atomic->operand;
    case WEFT_ATOMIC_AND:
        return before & atomic->operand;
    case WEFT_ATOMIC_OR:
        return before | atomic->operand;
    case WEFT_ATOMIC_XOR:
        return before ^ atomic->operand;
    case WEFT_ATOMIC_COMPARE_SWAP:
        return before == (atomic->compare & mask) ? atomic->operand : before;
    default:
        return atomic->operand;
    }
}

static uint64_t load(const void *word, size_t width)
{
    uint32_t narrow;
    uint64_t wide;

    if (width == sizeof narrow) {
        memcpy(&narrow, word, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, word, sizeof wide);
    return wide;
}

void weft_atomic_store_result(void *place, size_t width, uint64_t value)
{
    uint32_t narrow = (uint32_t)value;
    memcpy(place, width == sizeof narrow ? (void *)&narrow : (void *)&value, width);
}

#define APPLY(type)                                                                                \
    type before = __atomic_load_n((type *)word, __ATOMIC_RELAXED);                                 \
    while (!__atomic_compare_exchange_n((type *)word, &before,                                     \
                                        (type)result_of(atomic, before, (type)UINT64_MAX), true,   \
                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))                       \
        continue;                                                                                  \
    return before

uint64_t weft_atomic_apply(const weft_atomic *atomic, void *word, size_t width)
{
    /* MPI allows any address, and few CPUs do. A misaligned word is atomic only among Weft's own
     * operations, which the node's lock serializes. */
    if ((uintptr_t)word % width != 0) {
        uint64_t before = load(word, width);
        weft_atomic_store_result(word, width,
                                 result_of(atomic, before, UINT64_MAX >> (64 - 8 * width)));
        return before;
    }
    if (width == sizeof(uint32_t)) {
        APPLY(uint32_t);
    }
    APPLY(uint64_t);
}
