/* crc32c.h: the Castagnoli CRC, with the CPU's instruction where there is one. */
#ifndef WEFT_CRC32C_H
#define WEFT_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Extends `crc`, which is 0 for no data, over `length` more bytes. */
uint32_t weft_crc32c(uint32_t crc, const void *data, size_t length);

/* The same from tables alone. */
uint32_t weft_crc32c_portable(uint32_t crc, const void *data, size_t length);

#endif
