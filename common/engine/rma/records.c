#include "common/engine/rma/records.h"

static bool names_memory(unsigned type)
{
    return (type >= WEFT_RECORD_READ && type <= WEFT_RECORD_WRITE_INLINE) ||
           type == WEFT_RECORD_ATOMIC || type == WEFT_RECORD_READ_INLINE;
}

uint8_t *weft_record_put(uint8_t *out, const weft_record *record)
{
    out = weft_put(out, record->id, 4);
    if (names_memory(record->type))
        out = weft_put(weft_put(out, record->key, 8), record->offset, 8);
    if (record->type == WEFT_RECORD_READ)
        out = weft_put(weft_put(weft_put(out, record->length, 4), record->whole, 8),
                       record->position, 8);
    if (record->type == WEFT_RECORD_READ_INLINE)
        out = weft_put(out, record->length, 2);
    if (record->type == WEFT_RECORD_OFFER)
        out =
            weft_put(weft_put(weft_put(out, record->key, 8), record->whole, 8), record->length, 4);
    if (record->type == WEFT_RECORD_WRITE)
        out = weft_put(weft_put(out, record->length, 8), record->source, 8);
    if (record->type == WEFT_RECORD_ATOMIC) {
        out = weft_put(weft_put(out, record->length, 1), record->atomic.kind, 1);
        out = weft_put(weft_put(out, record->atomic.operand, 8), record->atomic.compare, 8);
    }
    if (record->type == WEFT_RECORD_RESULT || record->type == WEFT_RECORD_CREDIT)
        out = weft_put(out, record->value, 8);
    return out;
}

static bool take_atomic(weft_reader *in, weft_record *record)
{
    record->length = weft_take(in, 1);
    uint64_t kind = weft_take(in, 1);
    record->atomic.operand = weft_take(in, 8);
    record->atomic.compare = weft_take(in, 8);
    if (kind >= WEFT_ATOMIC_KINDS)
        return false;
    record->atomic.kind = (weft_atomic_kind)kind;
    return record->length == 4 || record->length == 8;
}

bool weft_record_decode(unsigned type, const void *bytes, size_t length, weft_record *record)
{
    weft_reader in = weft_reader_of(bytes, length);

    if (type < WEFT_RECORD_READ || type > WEFT_RECORD_DATA)
        return false;
    *record = (weft_record){.type = type, .id = (uint32_t)weft_take(&in, 4)};
    if (names_memory(type)) {
        record->key = weft_take(&in, 8);
        record->offset = weft_take(&in, 8);
    }
    if (type == WEFT_RECORD_READ) {
        record->length = weft_take(&in, 4);
        record->whole = weft_take(&in, 8);
        record->position = weft_take(&in, 8);
    } else if (type == WEFT_RECORD_WRITE) {
        record->length = weft_take(&in, 8);
        record->source = weft_take(&in, 8);
    } else if (type == WEFT_RECORD_READ_INLINE) {
        record->length = weft_take(&in, 2);
        in.failed |= record->length > WEFT_RECORD_INLINE_MAX;
    } else if (type == WEFT_RECORD_OFFER) {
        record->key = weft_take(&in, 8);
        record->whole = weft_take(&in, 8);
        record->length = weft_take(&in, 4);
    } else if (type == WEFT_RECORD_WRITE_INLINE || type == WEFT_RECORD_DATA) {
        record->length = in.left;
        record->data = weft_take_bytes(&in, in.left);
    } else if (type == WEFT_RECORD_RESULT || type == WEFT_RECORD_CREDIT) {
        record->value = weft_take(&in, 8);
    } else if (type == WEFT_RECORD_ATOMIC && !take_atomic(&in, record)) {
        return false;
    }
    return !in.failed && in.left == 0 &&
           (record->length > 0 || !(names_memory(type) || type == WEFT_RECORD_DATA));
}
