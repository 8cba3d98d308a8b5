#include "common/engine/records.h"

static bool names_memory(unsigned type)
{
    return (type >= WEFT_RECORD_READ && type <= WEFT_RECORD_WRITE_INLINE) ||
           type == WEFT_RECORD_ATOMIC;
}

uint8_t *weft_record_put(uint8_t *out, const weft_record *record)
{
    out = weft_put(out, record->id, 4);
    if (names_memory(record->type))
        out = weft_put(weft_put(out, record->key, 8), record->offset, 8);
    if (record->type == WEFT_RECORD_READ)
        out = weft_put(weft_put(weft_put(out, record->length, 4), record->whole, 8),
                       record->position, 8);
    if (record->type == WEFT_RECORD_WRITE)
        out = weft_put(weft_put(out, record->length, 8), record->source, 8);
    if (record->type == WEFT_RECORD_ATOMIC) {
        out = weft_put(weft_put(out, record->length, 1), record->atomic.kind, 1);
        out = weft_put(weft_put(out, record->atomic.operand, 8), record->atomic.compare, 8);
    }
    if (record->type == WEFT_RECORD_RESULT)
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

    if (type < WEFT_RECORD_READ || type > WEFT_RECORD_RESULT)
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
    } else if (type == WEFT_RECORD_WRITE_INLINE) {
        record->length = in.left;
        record->data = weft_take_bytes(&in, in.left);
    } else if (type == WEFT_RECORD_RESULT) {
        record->value = weft_take(&in, 8);
    } else if (type == WEFT_RECORD_ATOMIC && !take_atomic(&in, record)) {
        return false;
    }
    return !in.failed && in.left == 0 && (record->length > 0 || !names_memory(type));
}
