#include "common/backends/eth/socket.h"

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <sys/socket.h>

/* What the kernel puts before a received frame, at most. */
#define SLOT_HEADER (TPACKET_ALIGN(TPACKET2_HDRLEN + 16) - ETH_HLEN)

bool weft_eth_socket_bind(int fd, const weft_rail *rail, uint16_t type)
{
    struct sockaddr_ll address = {
        .sll_family = AF_PACKET, .sll_protocol = htons(type), .sll_ifindex = (int)rail->index};

    return bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

bool weft_eth_socket_ring(int fd, int kind, size_t frame_size, size_t count, weft_envelopes *ring)
{
    /* Version 3 hands over frames a block at a time, which delays them. */
    int version = TPACKET_V2;
    /* Without this, one frame that the kernel dislikes stops the transmit ring for good. */
    int skip_bad_frames = 1;

    weft_envelopes_plan(ring, SLOT_HEADER + frame_size, count);
    size_t block = weft_envelopes_block(ring);
    struct tpacket_req request = {.tp_block_size = (unsigned)block,
                                  .tp_block_nr = (unsigned)(ring->stride * ring->count / block),
                                  .tp_frame_size = (unsigned)ring->stride,
                                  .tp_frame_nr = (unsigned)ring->count};
    return setsockopt(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof version) == 0 &&
           setsockopt(fd, SOL_PACKET, PACKET_LOSS, &skip_bad_frames, sizeof skip_bad_frames) == 0 &&
           setsockopt(fd, SOL_PACKET, kind, &request, sizeof request) == 0 &&
           weft_envelopes_map(ring, fd);
}
