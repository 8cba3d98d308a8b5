#include "common/engine/records.h"

static bool names_memory(unsigned type)
{
    return type >= WEFT_RECORD_READ && type <= WEFT_RECORD_WRITE_INLINE;
}

uint8_t *weft_record_put(uint8_t *out, const weft_record *record)
{
    out = weft_put(out, record->id, 4);
    if (names_memory(record->type))
        out = weft_put(weft_put(out, record->key, 8), record->offset, 8);
    if (record->type == WEFT_RECORD_READ)
        out = weft_put(weft_put(out, record->length, 4), record->whole, 8);
    if (record->type == WEFT_RECORD_WRITE)
        out = weft_put(weft_put(out, record->length, 8), record->source, 8);
    return out;
}

bool weft_record_decode(unsigned type, const void *bytes, size_t length, weft_record *record)
{
    weft_reader in = weft_reader_of(bytes, length);

    if (type < WEFT_RECORD_READ || type > WEFT_RECORD_REFUSED)
        return false;
    *record = (weft_record){.type = type, .id = (uint32_t)weft_take(&in, 4)};
    if (names_memory(type)) {
        record->key = weft_take(&in, 8);
        record->offset = weft_take(&in, 8);
    }
    if (type == WEFT_RECORD_READ) {
        record->length = weft_take(&in, 4);
        record->whole = weft_take(&in, 8);
    } else if (type == WEFT_RECORD_WRITE) {
        record->length = weft_take(&in, 8);
        record->source = weft_take(&in, 8);
    } else if (type == WEFT_RECORD_WRITE_INLINE) {
        record->length = in.left;
        record->data = weft_take_bytes(&in, in.left);
    }
    return !in.failed && in.left == 0 && (record->length > 0 || !names_memory(type));
}
