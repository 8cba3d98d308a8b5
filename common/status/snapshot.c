#include "common/status/snapshot.h"

#define WORDS (sizeof(weft_snapshot) / sizeof(uint32_t))

/* Each word is a varint. A zero is followed by the number of further zeros, so a last one alone
 * takes two bytes, which WEFT_SNAPSHOT_MAX allows. */
size_t weft_snapshot_encode(const weft_snapshot *snapshot, uint8_t *out)
{
    uint32_t words[WORDS];
    uint8_t *end = out;

    memcpy(words, snapshot, sizeof words);
    for (size_t i = 0; i < WORDS; i++) {
        uint32_t zeros = 0;
        end = weft_put_varint(end, words[i]);
        if (words[i] != 0)
            continue;
        for (; i + 1 < WORDS && words[i + 1] == 0; i++)
            zeros++;
        end = weft_put_varint(end, zeros);
    }
    return (size_t)(end - out);
}

#define END_STRING(array) ((array)[sizeof(array) - 1] = '\0')

bool weft_snapshot_decode(weft_slice bytes, weft_snapshot *snapshot)
{
    weft_reader in = weft_reader_of(bytes.data, bytes.length);
    uint32_t words[WORDS] = {0};
    weft_look *look = &snapshot->look;
    uint64_t i = 0;

    for (; i < WORDS && !in.failed; i++)
        if ((words[i] = weft_take_varint(&in)) == 0)
            i += weft_take_varint(&in);
    memcpy(snapshot, words, sizeof words);
    END_STRING(snapshot->host);
    END_STRING(look->call);
    for (size_t k = 0; k < WEFT_WAITS_MAX; k++)
        END_STRING(look->waits[k].communicator);
    for (size_t k = 0; k < WEFT_ARRIVED_MAX; k++)
        END_STRING(look->arrived[k].communicator);
    for (size_t k = 0; k < WEFT_DEVICES_TOLD; k++) {
        END_STRING(snapshot->devices[k].rail);
        END_STRING(snapshot->devices[k].backend);
    }
    return !in.failed && in.left == 0 && i == WORDS && snapshot->link_count <= WEFT_LINKS_TOLD &&
           snapshot->device_count <= WEFT_DEVICES_TOLD && look->wait_count <= WEFT_WAITS_MAX &&
           look->arrived_count <= WEFT_ARRIVED_MAX;
}

bool weft_parcel_add(weft_parcel *parcel, const weft_piece *piece, size_t size,
                     weft_snapshot *snapshot)
{
    size_t length = size - weft_min(size, WEFT_PIECE_HEAD);

    if (piece->offset == 0) {
        parcel->serial = piece->serial;
        parcel->length = 0;
    }
    if (length == 0 || piece->serial != parcel->serial || piece->offset != parcel->length ||
        parcel->length + length > sizeof parcel->bytes)
        return false;
    memcpy(parcel->bytes + parcel->length, piece->bytes, length);
    parcel->length += (uint16_t)length;
    return parcel->length == piece->total &&
           weft_snapshot_decode((weft_slice){parcel->bytes, parcel->length}, snapshot);
}
