/* crc32c.h: the Castagnoli CRC, with the CPU's instructions on x86-64 and 64-bit ARM. */
#ifndef WEFT_CRC32C_H
#define WEFT_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Extends `crc`, which is 0 for no data, over `length` more bytes. */
uint32_t weft_crc32c(uint32_t crc, const void *data, size_t length);

/* The same from tables alone. */
uint32_t weft_crc32c_portable(uint32_t crc, const void *data, size_t length);

typedef enum {
    WEFT_CRC32C_TABLES,
    WEFT_CRC32C_SERIAL, /* the CPU has a CRC instruction */
    WEFT_CRC32C_FUSED,  /* and a carry-less multiplication */
    WEFT_CRC32C_WIDE,   /* which takes two vectors at once */
} weft_crc32c_method;

/* What weft_crc32c uses on this CPU. */
weft_crc32c_method weft_crc32c_method_in_use(void);

#endif
