/* frame.h: a packet in an Ethernet frame.
 *
 * An address is the NIC's six bytes and a station of ten, which is random and tells apart the
 * ranks and jobs that share the NIC. Its first two bytes may be shown. The other eight are a
 * secret, which keeps each rank from reading the others' frames. */
#ifndef WEFT_ETH_FRAME_H
#define WEFT_ETH_FRAME_H

#include <net/ethernet.h>

#include "common/base/packet.h"

#define WEFT_ETH_TYPE         0x88b5 /* IEEE 802's first local experimental EtherType */
#define WEFT_ETH_STATION_SIZE 10
#define WEFT_ETH_STATION_AT   (ETH_HLEN + 4) /* the receiver's */
#define WEFT_ETH_LINK_HEADER  26             /* ours, which counts against the MTU */
#define WEFT_ETH_HEADERS      (ETH_HLEN + WEFT_ETH_LINK_HEADER)

/* Returns the frame's length. */
size_t weft_eth_frame_write(uint8_t *frame, const weft_address *from, const weft_address *to,
                            const weft_packet *packet);

/* Finds the packet and its sender. False if the frame is cut short or damaged. */
bool weft_eth_frame_read(const uint8_t *frame, size_t length, weft_address *from,
                         weft_slice *packet);

#endif
