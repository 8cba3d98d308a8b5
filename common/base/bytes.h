/* bytes.h: writing and reading little-endian fields at any alignment. */
#ifndef WEFT_BYTES_H
#define WEFT_BYTES_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const void *data;
    size_t length;
} weft_slice;

static inline weft_slice weft_slice_of(const char *string)
{
    return (weft_slice){string, strlen(string)};
}

#define WEFT_VARINT_MAX 5 /* bytes for 32 bits, at seven each */

/* Writers trust the caller for room, and return the position after the field. */

static inline uint8_t *weft_put(uint8_t *out, uint64_t value, size_t width)
{
    value = htole64(value);
    memcpy(out, &value, width);
    return out + width;
}

static inline uint8_t *weft_put_bytes(uint8_t *out, const void *data, size_t length)
{
    if (length > 0)
        memcpy(out, data, length);
    return out + length;
}

/* Seven bits a byte, lowest first; the top bit says that more follow. */
static inline uint8_t *weft_put_varint(uint8_t *out, uint32_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint64_t weft_peek(const uint8_t *in, size_t width)
{
    uint64_t value = 0;
    memcpy(&value, in, width);
    return le64toh(value);
}

/* A reader never leaves its input. Past the end it yields zeros and sets `failed`, so a decoder
 * reads all its fields and checks once. */
typedef struct {
    const uint8_t *next;
    size_t left;
    bool failed;
} weft_reader;

static inline weft_reader weft_reader_of(const void *data, size_t length)
{
    return (weft_reader){.next = data, .left = length};
}

/* Returns the next `length` bytes, or NULL. */
static inline const uint8_t *weft_take_bytes(weft_reader *reader, size_t length)
{
    const uint8_t *bytes = reader->next;
    if (length > reader->left) {
        reader->left = 0;
        reader->failed = true;
        return NULL;
    }
    reader->next += length;
    reader->left -= length;
    return bytes;
}

static inline uint64_t weft_take(weft_reader *reader, size_t width)
{
    const uint8_t *bytes = weft_take_bytes(reader, width);
    return bytes ? weft_peek(bytes, width) : 0;
}

/* Fails the reader if the value needs more than 32 bits, of which the last byte holds four. */
static inline uint32_t weft_take_varint(weft_reader *reader)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < WEFT_VARINT_MAX; i++) {
        uint32_t byte = (uint32_t)weft_take(reader, 1);
        value |= (byte & 0x7f) << (7 * i);
        if (byte < (i + 1 < WEFT_VARINT_MAX ? 0x80 : 0x10))
            return value;
    }
    reader->failed = true;
    return 0;
}

/* A short string travels as one byte of length and its characters. */
static inline uint8_t *weft_put_string(uint8_t *out, const char *string)
{
    size_t length = strlen(string);
    return weft_put_bytes(weft_put(out, length, 1), string, length);
}

/* Fails the reader if the string and its terminator need more than `size` bytes. */
static inline void weft_take_string(weft_reader *reader, char *out, size_t size)
{
    size_t length = weft_take(reader, 1);
    const uint8_t *bytes = weft_take_bytes(reader, length);
    if (!bytes || length >= size) {
        reader->failed = true;
        length = 0;
    }
    *weft_put_bytes((uint8_t *)out, bytes, length) = '\0';
}

#endif
