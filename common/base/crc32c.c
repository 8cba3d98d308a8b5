#include "common/base/crc32c.h"

#include <pthread.h>

#include "common/base/bytes.h"
#include "common/base/crc32c_cpu.h"
#include "common/base/units.h"

#define POLYNOMIAL 0x82f63b78U /* Castagnoli's, reflected, as in iSCSI (RFC 3720) */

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

static weft_crc32c_method method;

weft_crc32c_method weft_crc32c_method_in_use(void)
{
    return method;
}

#ifdef WEFT_CRC32C_CPU
/* The CRC instruction can start three times before its first result is ready, and the multiplier
 * is another unit. So a block is cut into four parts that are summed side by side: the first is
 * folded by multiplication, and the others are streams for the CRC instruction. A CRC is linear,
 * so each part's is then moved to the block's end by one more multiplication, and they are added.
 *
 * Bytes that one round takes of each part, which keep both units about equally busy: */
#define FOLDED     (4 * sizeof(vector))
#define STREAMED   (3 * sizeof(uint64_t))
#define ROUND      (FOLDED + 3 * STREAMED)
#define ROUNDS_MAX 128 /* in a block, so that the next is not fetched far ahead */

/* movers[n] is x^(64n - 33) modulo the polynomial. It moves a CRC over n words of zeros: the
 * multiplication and the CRC instruction after it supply the other 33 powers. */
static uint32_t movers[3 * STREAMED * ROUNDS_MAX / 8 + 1];

WEFT_CRC32C_CPU static void fill_movers(void)
{
    movers[1] = 1;
    for (size_t words = 2; words < WEFT_COUNT_OF(movers); words++)
        movers[words] = (uint32_t)crc_8(movers[words - 1], 0);
}

__attribute__((constructor)) static void choose_method(void)
{
    method = best_method();
    if (method >= WEFT_CRC32C_FUSED)
        fill_movers();
}

static inline vector load(const uint8_t *in)
{
    return (vector){weft_peek(in, 8), weft_peek(in + 8, 8)};
}

/* What has the same effect on the CRC as `bytes`, if it lies `distance` bytes further on. */
WEFT_CRC32C_CPU static inline vector fold(vector bytes, size_t distance)
{
    vector by = {movers[distance / 8 + 1], movers[distance / 8]};
    return multiply_low(bytes, by) ^ multiply_high(bytes, by);
}

/* The word whose CRC is `crc` extended over `distance` bytes of zeros. */
WEFT_CRC32C_CPU static inline uint64_t move(uint64_t crc, size_t distance)
{
    return multiply_low((vector){crc}, (vector){movers[distance / 8]})[0];
}

WEFT_CRC32C_CPU static inline uint64_t stream(uint64_t crc, const uint8_t *in)
{
    return crc_8(crc_8(crc_8(crc, weft_peek(in, 8)), weft_peek(in + 8, 8)), weft_peek(in + 16, 8));
}

/* The CRC of a block, from what is left of its first part and the CRCs of the three others. */
WEFT_CRC32C_CPU static inline uint64_t join(vector folded, uint64_t s0, uint64_t s1, uint64_t s2,
                                            size_t part)
{
    uint64_t first = crc_8(crc_8(0, folded[0]), folded[1]);
    return crc_8(0, move(first, 3 * part) ^ move(s0, 2 * part) ^ move(s1, part)) ^ s2;
}

/* A CPU's own prefetcher loses track of four short streams. So each round asks for as many bytes of
 * the next block, and that makes data which is not in the cache about 1.5 times as quick. */
static inline const uint8_t *prefetch(const uint8_t *next, size_t length)
{
#pragma GCC unroll 4
    for (size_t at = 0; at < length; at += WEFT_CACHE_LINE)
        __builtin_prefetch(next + at);
    return next + length;
}

/* Where a block's prefetching begins, so that it ends within the `length` bytes at `in`. */
static inline const uint8_t *block_after(const uint8_t *in, size_t block, size_t length)
{
    return in + weft_min(block, length - block);
}

WEFT_CRC32C_CPU static uint64_t sum_block(uint64_t crc, const uint8_t *in, size_t rounds,
                                          const uint8_t *next)
{
    const size_t part = rounds * STREAMED;
    const uint8_t *streams = in + rounds * FOLDED;
    vector v0 = load(in) ^ (vector) { crc };
    vector v1 = load(in + 16);
    vector v2 = load(in + 32);
    vector v3 = load(in + 48);
    uint64_t s0 = 0;
    uint64_t s1 = 0;
    uint64_t s2 = 0;

    for (;; streams += STREAMED) {
        next = prefetch(next, ROUND);
        s0 = stream(s0, streams);
        s1 = stream(s1, streams + part);
        s2 = stream(s2, streams + 2 * part);
        if (--rounds == 0)
            break;
        in += FOLDED;
        v0 = fold(v0, FOLDED) ^ load(in);
        v1 = fold(v1, FOLDED) ^ load(in + 16);
        v2 = fold(v2, FOLDED) ^ load(in + 32);
        v3 = fold(v3, FOLDED) ^ load(in + 48);
    }
    return join(fold(v0, 48) ^ fold(v1, 32) ^ fold(v2, 16) ^ v3, s0, s1, s2, part);
}

#ifdef WEFT_CRC32C_PAIRS
/* A multiplier that takes pairs of vectors is slower to start, so the streams get more too. */
#define WIDE_FOLDED     (4 * sizeof(vector_pair))
#define WIDE_STREAMED   (STREAMED + 2 * sizeof(uint64_t))
#define WIDE_ROUND      (WIDE_FOLDED + 3 * WIDE_STREAMED)
#define WIDE_ROUNDS_MAX (STREAMED * ROUNDS_MAX / WIDE_STREAMED) /* as far as `movers` reaches */

WEFT_CRC32C_PAIRS static inline vector_pair load_pair(const uint8_t *in)
{
    vector_pair pair;

    memcpy(&pair, in, sizeof pair);
    return pair;
}

WEFT_CRC32C_PAIRS static inline vector_pair fold_pair(vector_pair bytes, size_t distance)
{
    uint64_t low = movers[distance / 8 + 1];
    uint64_t high = movers[distance / 8];
    return multiply_pairs(bytes, (vector_pair){low, high, low, high});
}

WEFT_CRC32C_CPU static inline uint64_t stream_wide(uint64_t crc, const uint8_t *in)
{
    return stream(crc_8(crc_8(crc, weft_peek(in, 8)), weft_peek(in + 8, 8)), in + 16);
}

WEFT_CRC32C_PAIRS static uint64_t sum_wide_block(uint64_t crc, const uint8_t *in, size_t rounds,
                                                 const uint8_t *next)
{
    const size_t part = rounds * WIDE_STREAMED;
    const uint8_t *streams = in + rounds * WIDE_FOLDED;
    vector_pair p0 = load_pair(in) ^ (vector_pair) { crc };
    vector_pair p1 = load_pair(in + 32);
    vector_pair p2 = load_pair(in + 64);
    vector_pair p3 = load_pair(in + 96);
    uint64_t s0 = 0;
    uint64_t s1 = 0;
    uint64_t s2 = 0;

    for (;; streams += WIDE_STREAMED) {
        next = prefetch(next, WIDE_ROUND);
        s0 = stream_wide(s0, streams);
        s1 = stream_wide(s1, streams + part);
        s2 = stream_wide(s2, streams + 2 * part);
        if (--rounds == 0)
            break;
        in += WIDE_FOLDED;
        p0 = fold_pair(p0, WIDE_FOLDED) ^ load_pair(in);
        p1 = fold_pair(p1, WIDE_FOLDED) ^ load_pair(in + 32);
        p2 = fold_pair(p2, WIDE_FOLDED) ^ load_pair(in + 64);
        p3 = fold_pair(p3, WIDE_FOLDED) ^ load_pair(in + 96);
    }
    vector_pair last = fold_pair(p0, 96) ^ fold_pair(p1, 64) ^ fold_pair(p2, 32) ^ p3;
    vector second = {last[2], last[3]};
    return join(fold((vector){last[0], last[1]}, 16) ^ second, s0, s1, s2, part);
}
#endif

WEFT_CRC32C_CPU static uint32_t sum(uint64_t crc, const uint8_t *in, size_t length)
{
#ifdef WEFT_CRC32C_PAIRS
    while (length >= WIDE_ROUND && method == WEFT_CRC32C_WIDE) {
        size_t rounds = weft_min(length / WIDE_ROUND, WIDE_ROUNDS_MAX);
        crc = sum_wide_block(crc, in, rounds, block_after(in, rounds * WIDE_ROUND, length));
        in += rounds * WIDE_ROUND;
        length -= rounds * WIDE_ROUND;
    }
#endif
    while (length >= ROUND && method >= WEFT_CRC32C_FUSED) {
        size_t rounds = weft_min(length / ROUND, ROUNDS_MAX);
        crc = sum_block(crc, in, rounds, block_after(in, rounds * ROUND, length));
        in += rounds * ROUND;
        length -= rounds * ROUND;
    }
    for (; length >= 8; in += 8, length -= 8)
        crc = crc_8(crc, weft_peek(in, 8));
    if (length & 4)
        crc = crc_4(crc, (uint32_t)weft_peek(in, 4));
    for (size_t i = length & 4; i < length; i++)
        crc = crc_1(crc, in[i]);
    return (uint32_t)crc;
}
#endif

uint32_t weft_crc32c(uint32_t crc, const void *data, size_t length)
{
#ifdef WEFT_CRC32C_CPU
    if (method != WEFT_CRC32C_TABLES)
        return ~sum(~crc, data, length);
#endif
    return weft_crc32c_portable(crc, data, length);
}
