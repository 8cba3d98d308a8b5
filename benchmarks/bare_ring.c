/* bare_ring.c: raw Ethernet frames, sent by one call each and received in a mapped ring. */

#include "benchmarks/bare.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define ETHERTYPE  0x88b6 /* for local experiments, and not Weft's */
#define SLOT_BYTES 16384
#define SLOTS      8

static struct {
    int fd;
    char *slots;
    unsigned next;
    char frame[ETH_HLEN + 9000];
} ring;

static void ring_open(const bench_run *run, const char *interface)
{
    struct tpacket_req request = {.tp_block_size = SLOTS * SLOT_BYTES,
                                  .tp_block_nr = 1,
                                  .tp_frame_size = SLOT_BYTES,
                                  .tp_frame_nr = SLOTS};
    struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                  .sll_protocol = htons(ETHERTYPE),
                                  .sll_ifindex = (int)if_nametoindex(interface)};
    struct ethhdr header = {.h_proto = htons(ETHERTYPE)};
    socklen_t length = sizeof address;

    bench_bare_require(address.sll_ifindex > 0, interface);
    ring.fd = socket(AF_PACKET, SOCK_RAW, 0);
    bench_bare_require(ring.fd >= 0, "a packet socket needs CAP_NET_RAW");
    bench_bare_require(
        setsockopt(ring.fd, SOL_PACKET, PACKET_VERSION, &(int){TPACKET_V2}, sizeof(int)) == 0 &&
            setsockopt(ring.fd, SOL_PACKET, PACKET_RX_RING, &request, sizeof request) == 0 &&
            bind(ring.fd, (struct sockaddr *)&address, length) == 0 &&
            getsockname(ring.fd, (struct sockaddr *)&address, &length) == 0,
        "cannot make a packet ring");
    ring.slots = mmap(NULL, request.tp_block_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    bench_bare_require(ring.slots != MAP_FAILED, "cannot map the packet ring");

    memcpy(header.h_source, address.sll_addr, ETH_ALEN);
    memcpy(header.h_dest, address.sll_addr, ETH_ALEN);
    bench_bare_swap(run, header.h_dest, ETH_ALEN);
    memcpy(ring.frame, &header, sizeof header);
}

static void ring_send(bench_run *run)
{
    size_t length = ETH_HLEN + (size_t)run->size;
    if (length > sizeof ring.frame)
        bench_abort("a message on the ring must fit one frame");
    memcpy(ring.frame + ETH_HLEN, run->outgoing, (size_t)run->size);
    bench_bare_require(send(ring.fd, ring.frame, length, 0) >= 0, "cannot send a frame");
}

static void ring_receive(bench_run *run)
{
    char *slot = ring.slots + ring.next++ % SLOTS * SLOT_BYTES;
    struct tpacket2_hdr *header = (struct tpacket2_hdr *)slot;
    bench_wait wait = {0};

    while (!(__atomic_load_n(&header->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER))
        bench_bare_keep_waiting(&wait);
    if (header->tp_snaplen < ETH_HLEN + (size_t)run->size)
        bench_abort("a frame on the ring is not the peer's message");
    memcpy(run->incoming, slot + header->tp_mac + ETH_HLEN, (size_t)run->size);
    __atomic_store_n(&header->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
}

const bench_bare bench_bare_ring = {"ring", ring_open, ring_send, ring_receive, NULL, NULL};
