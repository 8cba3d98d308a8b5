/* crc32c_cpu.h: the instructions that crc32c.c is built on, for each CPU that has them.
 *
 * crc_1, crc_4 and crc_8 extend a CRC over that many bytes. multiply_low and multiply_high give the
 * carry-less product of two vectors' first or second halves. */
#ifndef WEFT_CRC32C_CPU_H
#define WEFT_CRC32C_CPU_H

#include <stdbool.h>

#include "common/base/crc32c.h"

typedef uint64_t vector __attribute__((vector_size(16)));

#if defined(__x86_64__)
#include <immintrin.h>

#define WEFT_CRC32C_CPU   __attribute__((target("sse4.2,pclmul")))
#define WEFT_CRC32C_PAIRS __attribute__((target("sse4.2,pclmul,avx2,vpclmulqdq")))

typedef uint64_t vector_pair __attribute__((vector_size(32)));

static inline weft_crc32c_method best_method(void)
{
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("sse4.2"))
        return WEFT_CRC32C_TABLES;
    if (!__builtin_cpu_supports("pclmul"))
        return WEFT_CRC32C_SERIAL;
    bool wide = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
    return wide ? WEFT_CRC32C_WIDE : WEFT_CRC32C_FUSED;
}

WEFT_CRC32C_CPU static inline uint64_t crc_1(uint64_t crc, uint8_t data)
{
    return _mm_crc32_u8((uint32_t)crc, data);
}

WEFT_CRC32C_CPU static inline uint64_t crc_4(uint64_t crc, uint32_t data)
{
    return _mm_crc32_u32((uint32_t)crc, data);
}

WEFT_CRC32C_CPU static inline uint64_t crc_8(uint64_t crc, uint64_t data)
{
    return _mm_crc32_u64(crc, data);
}

WEFT_CRC32C_CPU static inline vector multiply_low(vector a, vector b)
{
    return (vector)_mm_clmulepi64_si128((__m128i)a, (__m128i)b, 0x00);
}

WEFT_CRC32C_CPU static inline vector multiply_high(vector a, vector b)
{
    return (vector)_mm_clmulepi64_si128((__m128i)a, (__m128i)b, 0x11);
}

/* For each vector of the pairs, multiply_low plus multiply_high. */
WEFT_CRC32C_PAIRS static inline vector_pair multiply_pairs(vector_pair a, vector_pair b)
{
    return (vector_pair)_mm256_clmulepi64_epi128((__m256i)a, (__m256i)b, 0x00) ^
           (vector_pair)_mm256_clmulepi64_epi128((__m256i)a, (__m256i)b, 0x11);
}

#elif defined(__AARCH64EL__)
#include <sys/auxv.h>

/* In assembly, since compilers disagree on how one function may ask for an extension. */
#define WEFT_CRC32C_CPU

static inline weft_crc32c_method best_method(void)
{
    unsigned long features = getauxval(AT_HWCAP);

    if (!(features & HWCAP_CRC32))
        return WEFT_CRC32C_TABLES;
    return features & HWCAP_PMULL ? WEFT_CRC32C_FUSED : WEFT_CRC32C_SERIAL;
}

static inline uint64_t crc_1(uint64_t crc, uint8_t data)
{
    __asm__ volatile(".arch_extension crc\n\tcrc32cb %w0, %w0, %w1" : "+r"(crc) : "r"(data));
    return crc;
}

static inline uint64_t crc_4(uint64_t crc, uint32_t data)
{
    __asm__ volatile(".arch_extension crc\n\tcrc32cw %w0, %w0, %w1" : "+r"(crc) : "r"(data));
    return crc;
}

static inline uint64_t crc_8(uint64_t crc, uint64_t data)
{
    __asm__ volatile(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(data));
    return crc;
}

static inline vector multiply_low(vector a, vector b)
{
    __asm__ volatile(".arch_extension crypto\n\tpmull %0.1q, %1.1d, %2.1d"
                     : "=w"(a)
                     : "w"(a), "w"(b));
    return a;
}

static inline vector multiply_high(vector a, vector b)
{
    __asm__ volatile(".arch_extension crypto\n\tpmull2 %0.1q, %1.2d, %2.2d"
                     : "=w"(a)
                     : "w"(a), "w"(b));
    return a;
}
#endif

#endif
