#include "common/base/crc32c.h"

#include <pthread.h>

#include "common/base/bytes.h"

#define POLYNOMIAL 0x82f63b78U /* reflected */

/* tables[n][b]: the effect of byte b when n more bytes follow it. */
static uint32_t tables[8][256];

static void fill_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 64; bit++) {
            crc = (crc >> 1) ^ (crc & 1 ? POLYNOMIAL : 0);
            if (bit % 8 == 7)
                tables[bit / 8][byte] = crc;
        }
    }
}

uint32_t weft_crc32c_portable(uint32_t crc, const void *data, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const uint8_t *in = data;

    pthread_once(&once, fill_tables);
    crc = ~crc;
    for (; length >= 8; in += 8, length -= 8) {
        uint64_t word = weft_peek(in, 8) ^ crc;
        crc = 0;
        for (int i = 0; i < 8; i++)
            crc ^= tables[7 - i][(word >> (8 * i)) & 0xff];
    }
    for (; length > 0; in++, length--)
        crc = (crc >> 8) ^ tables[0][(crc ^ *in) & 0xff];
    return ~crc;
}

#if defined(__x86_64__)
#include <nmmintrin.h>

__attribute__((target("sse4.2"))) static uint32_t crc_sse42(uint32_t crc, const uint8_t *in,
                                                            size_t length)
{
    uint64_t wide = ~crc;

    for (; length >= 8; in += 8, length -= 8)
        wide = _mm_crc32_u64(wide, weft_peek(in, 8));
    crc = (uint32_t)wide;
    if (length & 4)
        crc = _mm_crc32_u32(crc, (uint32_t)weft_peek(in, 4));
    if (length & 2)
        crc = _mm_crc32_u16(crc, (uint16_t)weft_peek(in + (length & 4), 2));
    if (length & 1)
        crc = _mm_crc32_u8(crc, in[length - 1]);
    return ~crc;
}
#endif

uint32_t weft_crc32c(uint32_t crc, const void *data, size_t length)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("sse4.2"))
        return crc_sse42(crc, data, length);
#endif
    return weft_crc32c_portable(crc, data, length);
}
