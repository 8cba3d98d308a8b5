#include "common/backends/eth/frame.h"

#include "common/base/crc32c.h"

#define CRC_AT    ETH_HLEN
#define SENDER_AT (WEFT_ETH_STATION_AT + WEFT_ETH_STATION_SIZE)
#define LENGTH_AT (SENDER_AT + WEFT_ETH_STATION_SIZE)

/* Ethernet's own check is redone by every switch, so it misses what a switch or a host damages. The
 * sender's NIC is covered because answers go to it. */
static uint32_t crc_of(const uint8_t *frame, size_t packet_length)
{
    return weft_crc32c(weft_crc32c(0, frame + ETH_ALEN, ETH_ALEN), frame + WEFT_ETH_STATION_AT,
                       WEFT_ETH_HEADERS - WEFT_ETH_STATION_AT + packet_length);
}

size_t weft_eth_frame_write(uint8_t *frame, const weft_address *from, const weft_address *to,
                            const weft_packet *packet)
{
    size_t length = weft_packet_length(packet);
    uint8_t *out = frame;

    out = weft_put_bytes(out, to->bytes, ETH_ALEN);
    out = weft_put_bytes(out, from->bytes, ETH_ALEN);
    out[0] = WEFT_ETH_TYPE >> 8;
    out[1] = WEFT_ETH_TYPE & 0xff;
    out = weft_put_bytes(frame + WEFT_ETH_STATION_AT, to->bytes + ETH_ALEN, WEFT_ETH_STATION_SIZE);
    out = weft_put_bytes(out, from->bytes + ETH_ALEN, WEFT_ETH_STATION_SIZE);
    /* NICs pad short frames, so the frame's own length will not do. */
    out = weft_put(out, length, 2);
    weft_packet_copy(out, packet);
    weft_put(frame + CRC_AT, crc_of(frame, length), 4);
    return WEFT_ETH_HEADERS + length;
}

bool weft_eth_frame_read(const uint8_t *frame, size_t length, weft_address *from,
                         weft_slice *packet)
{
    if (length < WEFT_ETH_HEADERS)
        return false;
    *packet = (weft_slice){frame + WEFT_ETH_HEADERS, weft_peek(frame + LENGTH_AT, 2)};
    if (packet->length > length - WEFT_ETH_HEADERS ||
        crc_of(frame, packet->length) != weft_peek(frame + CRC_AT, 4))
        return false;
    *from = (weft_address){0};
    memcpy(from->bytes, frame + ETH_ALEN, ETH_ALEN);
    memcpy(from->bytes + ETH_ALEN, frame + SENDER_AT, WEFT_ETH_STATION_SIZE);
    return true;
}
