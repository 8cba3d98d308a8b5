/* areas.h: the user's memory, as regions and requests name it. All around an area, and all of one
 * that is not live, is poisoned for ASan. Each byte that may not be written is checked too. */
#ifndef FUZZ_AREAS_H
#define FUZZ_AREAS_H

#include "common/memory/regions.h"
#include "tests/fuzz/fuzz.h"

#define AREAS_MAX       8
#define AREA_LENGTH_MAX 6000

/* `access` is what a peer may do to it. */
uint8_t *area_open(unsigned index, size_t length, unsigned access);

/* Harmless if it is not live. */
void area_close(unsigned index);

/* Whether the bytes lie in one live area that grants `access`. */
bool areas_grant(weft_slice bytes, unsigned access);

/* Whether they equal some that do. */
bool areas_grant_copy(weft_slice bytes, unsigned access);

#endif
