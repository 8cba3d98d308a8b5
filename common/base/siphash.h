/* siphash.h: SipHash-2-4 of one word. Its values reveal neither the key nor each other. */
#ifndef WEFT_SIPHASH_H
#define WEFT_SIPHASH_H

#include <stdint.h>

uint64_t weft_siphash(uint64_t key_low, uint64_t key_high, uint64_t word);

#endif
