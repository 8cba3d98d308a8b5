/* records.h: the format of the control stream's messages, with which gets, puts and atomic
 * operations are arranged, and credit is given back. */
#ifndef WEFT_RECORDS_H
#define WEFT_RECORDS_H

#include "common/base/bytes.h"
#include "common/memory/atomics.h"
#include "common/memory/regions.h"

#define WEFT_RECORD_HEAD_MAX   40
#define WEFT_RECORD_INLINE_MAX 1024

/* A record's type is its message's tag. */
typedef enum {
    WEFT_RECORD_READ = 1,         /* send me this chunk */
    WEFT_RECORD_WRITE = 2,        /* get this from my region `source` */
    WEFT_RECORD_WRITE_INLINE = 3, /* place these bytes */
    WEFT_RECORD_DONE = 4,         /* your put is in place */
    WEFT_RECORD_REFUSED = 5,      /* your request names no memory that you may use */
    WEFT_RECORD_ATOMIC = 6,       /* do this to a word of `length` bytes */
    WEFT_RECORD_RESULT = 7,       /* it is done, and the word was `value` */
    WEFT_RECORD_CREDIT = 8,       /* I give back my credit beyond the limit `value` */
    WEFT_RECORD_OFFER = 9,        /* you may get `whole` bytes of my region; `length` are coming */
    WEFT_RECORD_WITHDRAWN = 10,   /* that region is gone */
    WEFT_RECORD_DECLINED = 11,    /* and I never got it */
    WEFT_RECORD_READ_INLINE = 12, /* answer with these bytes */
    WEFT_RECORD_DATA = 13,        /* here they are */
} weft_record_type;

typedef struct {
    weft_record_type type;
    uint32_t id;
    weft_key key; /* the receiver's, but in an offer */
    uint64_t offset;
    uint64_t length;
    uint64_t whole;    /* of a read: the length of the get that it is part of */
    uint64_t position; /* and where in that get it lies */
    weft_key source;   /* the sender's */
    weft_atomic atomic;
    uint64_t value;
    const void *data; /* `length` bytes, of an inline write or of an answer */
} weft_record;

/* Writes all but the inline data, which follows. Returns the position after it. */
uint8_t *weft_record_put(uint8_t *out, const weft_record *record);

/* Safe for any bytes. `record` points into them. */
bool weft_record_decode(unsigned type, const void *bytes, size_t length, weft_record *record);

#endif
