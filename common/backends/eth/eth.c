/* eth.c: packets as raw Ethernet frames, through memory-mapped rings. Needs CAP_NET_RAW or
 * weft-rawsock, and reaches only the hosts on the rail's own segment. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/backends/eth/filter.h"
#include "common/backends/eth/frame.h"
#include "common/backends/eth/rawsock.h"
#include "common/backends/eth/socket.h"
#include "common/base/units.h"

#define RUN_FRAMES      8   /* a frame costs far more than a call, so longer runs only add delay */
#define TRANSMIT_FRAMES 256 /* many batches, since a slot is busy until the NIC has sent it */
#define RECEIVE_MAX     64  /* frames in one call */

/* Where the kernel expects a frame in a transmit slot. */
#define TRANSMIT_OFFSET (TPACKET2_HDRLEN - sizeof(struct sockaddr_ll))

/* A socket with a transmit ring can send in no other way, and for one frame a plain send is
 * quicker. So the receiving socket sends single frames, and a second one sends batches. */
typedef struct {
    weft_device device;
    weft_address sought; /* by the latest call of `seek` */
    weft_envelopes receive_ring;
    weft_envelopes transmit_ring;
    int batch_fd; /* -1 once its ring has proved impossible */
    uint8_t frame[];
} eth_device;

static uint32_t slot_status(const struct tpacket2_hdr *slot)
{
    return __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE);
}

static void set_slot_status(struct tpacket2_hdr *slot, uint32_t status)
{
    __atomic_store_n(&slot->tp_status, status, __ATOMIC_RELEASE);
}

static size_t frame_size(const eth_device *eth)
{
    return WEFT_ETH_HEADERS + eth->device.attr.max_packet;
}

static void eth_describe(const weft_address *address, weft_text *text)
{
    for (int i = 0; i < ETH_ALEN; i++)
        weft_text_add(text, "%02x%c", address->bytes[i], i + 1 < ETH_ALEN ? ':' : '/');
    weft_text_add(text, "%02x%02x", address->bytes[ETH_ALEN], address->bytes[ETH_ALEN + 1]);
}

static void eth_close(weft_device *device)
{
    eth_device *eth = (eth_device *)device;

    weft_envelopes_unmap(&eth->receive_ring);
    weft_envelopes_unmap(&eth->transmit_ring);
    if (eth->batch_fd >= 0)
        close(eth->batch_fd);
    if (device->fd >= 0)
        close(device->fd);
    free(eth);
}

static weft_status cannot_set_up(weft_text *why)
{
    weft_text_add(why, "cannot set up a packet socket: %s. Use udp on this kernel.",
                  strerror(errno));
    return WEFT_ERR_UNAVAILABLE;
}

static weft_status borrow_sockets(eth_device *eth, const char *rawsock, weft_text *why)
{
    int fds[WEFT_ETH_SOCKETS] = {-1, -1};
    weft_text cause = {0};
    weft_status status =
        weft_rawsock_open(rawsock, fds, eth->device.address.bytes + ETH_ALEN, &cause);

    eth->device.fd = fds[WEFT_ETH_RECEIVER];
    eth->batch_fd = fds[WEFT_ETH_BATCHER];
    if (status != WEFT_OK)
        weft_text_add(
            why, "cannot open a packet socket, which needs CAP_NET_RAW; udp needs no privilege. %s",
            cause.string);
    return status;
}

/* Gets both sockets, and a station with its filter. */
static weft_status open_sockets(eth_device *eth, const char *rawsock, weft_text *why)
{
    weft_device *device = &eth->device;

    device->fd = weft_eth_socket();
    if (device->fd < 0 && errno == EPERM)
        return borrow_sockets(eth, rawsock, why);
    if (device->fd < 0 || (eth->batch_fd = weft_eth_socket()) < 0)
        return weft_backend_no_socket("packet", why);
    if (!weft_eth_filter_new_station(device->fd, device->address.bytes + ETH_ALEN))
        return cannot_set_up(why);
    return WEFT_OK;
}

static weft_status start_receiving(eth_device *eth, size_t envelope_count, weft_text *why)
{
    weft_device *device = &eth->device;

    if (!weft_eth_socket_ring(device->fd, PACKET_RX_RING, frame_size(eth), envelope_count,
                              &eth->receive_ring) &&
        errno == ENOMEM)
        return weft_backend_no_memory(why);
    if (!eth->receive_ring.memory ||
        !weft_eth_socket_bind(device->fd, &device->rail, WEFT_ETH_TYPE))
        return cannot_set_up(why);
    device->attr.capacity = (uint32_t)eth->receive_ring.count;
    return WEFT_OK;
}

static weft_status eth_open(const weft_rail *rail, const weft_device_config *config,
                            weft_device **device, weft_text *why)
{
    uint32_t mtu = weft_rail_frame_mtu(rail);

    if (!rail->ethernet || mtu < WEFT_ETH_LINK_HEADER + WEFT_PACKET_MIN) {
        weft_text_add(why, "it needs an Ethernet interface with an MTU of at least %d.",
                      WEFT_ETH_LINK_HEADER + WEFT_PACKET_MIN);
        return WEFT_ERR_UNAVAILABLE;
    }
    uint32_t max_packet = (uint32_t)weft_min(mtu - WEFT_ETH_LINK_HEADER, config->envelope_size);
    eth_device *eth = calloc(1, sizeof *eth + WEFT_ETH_HEADERS + max_packet);
    if (!eth)
        return weft_backend_no_memory(why);
    eth->device = (weft_device){.backend = &weft_backend_eth,
                                .config = *config,
                                .rail = *rail,
                                .attr = {.max_packet = max_packet,
                                         .run_bytes = RUN_FRAMES * max_packet,
                                         .run_count = RUN_FRAMES,
                                         .guard = WEFT_GUARD_BACKEND,
                                         .pays_by_packet = true},
                                .other_fd = -1};
    memcpy(eth->device.address.bytes, rail->mac, ETH_ALEN);
    eth->batch_fd = -1;

    weft_status status = open_sockets(eth, config->rawsock, why);
    if (status == WEFT_OK)
        status = start_receiving(eth, config->envelope_count, why);
    if (status == WEFT_OK)
        *device = &eth->device;
    else
        eth_close(&eth->device);
    return status;
}

/* Setting up a ring takes milliseconds, and beside udp this one is hardly ever needed. */
static bool have_transmit_ring(eth_device *eth)
{
    int room = TRANSMIT_FRAMES * (int)weft_power_of_two(frame_size(eth));

    if (eth->transmit_ring.memory || eth->batch_fd < 0)
        return eth->transmit_ring.memory;
    setsockopt(eth->batch_fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    if (weft_eth_socket_bind(eth->batch_fd, &eth->device.rail, 0) &&
        weft_eth_socket_ring(eth->batch_fd, PACKET_TX_RING, frame_size(eth), TRANSMIT_FRAMES,
                             &eth->transmit_ring))
        return true;
    close(eth->batch_fd);
    eth->batch_fd = -1;
    return false;
}

static size_t fill_slots(eth_device *eth, const weft_address *to, const weft_packet *packets,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct tpacket2_hdr *slot = weft_envelopes_at(&eth->transmit_ring, i);
        if (slot_status(slot) & (TP_STATUS_SEND_REQUEST | TP_STATUS_SENDING))
            return i;
        slot->tp_len = (uint32_t)weft_eth_frame_write((uint8_t *)slot + TRANSMIT_OFFSET,
                                                      &eth->device.address, to, &packets[i]);
        set_slot_status(slot, TP_STATUS_SEND_REQUEST);
    }
    return count;
}

static size_t send_batch(eth_device *eth, const weft_address *to, const weft_packet *packets,
                         size_t count)
{
    weft_envelopes *ring = &eth->transmit_ring;
    struct sockaddr_ll device = {.sll_family = AF_PACKET,
                                 .sll_protocol = htons(WEFT_ETH_TYPE),
                                 .sll_ifindex = (int)eth->device.rail.index,
                                 .sll_halen = ETH_ALEN};
    size_t filled = fill_slots(eth, to, packets, count);
    bool refused = filled > 0 && sendto(eth->batch_fd, NULL, 0, MSG_DONTWAIT,
                                        (struct sockaddr *)&device, sizeof device) < 0;

    /* The kernel stops at the first frame that it cannot send, and will resume at that slot. Take
     * the rest back, or they would leave unasked with some later batch. */
    size_t taken = filled;
    while (taken > 0 && slot_status(weft_envelopes_at(ring, taken - 1)) == TP_STATUS_SEND_REQUEST)
        set_slot_status(weft_envelopes_at(ring, --taken), TP_STATUS_AVAILABLE);
    weft_envelopes_advance(ring, taken);
    return refused ? weft_device_refused(&eth->device, taken, count) : taken;
}

/* A link that went down leaves ENETDOWN on the socket, for the next call to trip over however long
 * ago it came back. */
static bool send_frame(const eth_device *eth, size_t length)
{
    return send(eth->device.fd, eth->frame, length, 0) >= 0 ||
           (errno == ENETDOWN && send(eth->device.fd, eth->frame, length, 0) >= 0);
}

static size_t eth_send(weft_device *device, const weft_address *to, const weft_packet *packets,
                       size_t count)
{
    eth_device *eth = (eth_device *)device;

    if (count > 1 && have_transmit_ring(eth))
        return send_batch(eth, to, packets, count);
    for (size_t i = 0; i < count; i++) {
        if (send_frame(eth, weft_eth_frame_write(eth->frame, &device->address, to, &packets[i])))
            continue;
        if (errno != EMSGSIZE)
            return weft_device_refused(device, i, count);
        device->last_error = errno;
    }
    return count;
}

static bool eth_relink(weft_device *device)
{
    memcpy(device->address.bytes, device->rail.mac, ETH_ALEN);
    /* Each batch names its interface, so the other socket can stay as it is. */
    return weft_eth_socket_bind(device->fd, &device->rail, WEFT_ETH_TYPE);
}

static void send_empty_frame(eth_device *eth, const weft_address *to)
{
    send_frame(eth, weft_eth_frame_write(eth->frame, &eth->device.address, to, &(weft_packet){0}));
}

/* An interface that is made again may have a new MAC, and then hears nothing that is sent to the
 * old one. So, as with ARP, a broadcast asks for the station, and that answers. Neither frame holds
 * a packet, which would show its token to the whole network. */
static void eth_seek(weft_device *device, const weft_address *address)
{
    eth_device *eth = (eth_device *)device;
    weft_address anywhere = eth->sought = *address;

    memset(anywhere.bytes, 0xff, ETH_ALEN);
    send_empty_frame(eth, &anywhere);
}

static void take_empty_frame(eth_device *eth, const uint8_t *frame, const weft_address *from)
{
    const weft_device_hooks *hooks = &eth->device.config.hooks;
    weft_address was = eth->sought;
    bool broadcast = frame[0] & 1;

    if (broadcast) {
        send_empty_frame(eth, from);
    } else if (memcmp(from->bytes + ETH_ALEN, was.bytes + ETH_ALEN, WEFT_ETH_STATION_SIZE) == 0 &&
               memcmp(from->bytes, was.bytes, ETH_ALEN) != 0 && hooks->moved) {
        hooks->moved(hooks->context, &eth->device, &was, from);
    }
}

static size_t eth_receive(weft_device *device, weft_sink *sink, void *context)
{
    eth_device *eth = (eth_device *)device;
    size_t count = 0;

    for (int looked = 0; looked < RECEIVE_MAX; looked++) {
        struct tpacket2_hdr *slot = weft_envelopes_at(&eth->receive_ring, 0);
        weft_address from;
        weft_slice packet;

        if (!(slot_status(slot) & TP_STATUS_USER))
            break;
        const uint8_t *frame = (uint8_t *)slot + slot->tp_mac;
        if (!weft_eth_frame_read(frame, slot->tp_snaplen, &from, &packet)) {
            eth->device.config.counters->damaged++;
        } else if (packet.length == 0) {
            take_empty_frame(eth, frame, &from);
        } else {
            sink(context, &from, packet.data, packet.length);
            count++;
        }
        set_slot_status(slot, TP_STATUS_KERNEL);
        weft_envelopes_advance(&eth->receive_ring, 1);
    }
    return count;
}

static uint64_t eth_take_overruns(weft_device *device)
{
    struct tpacket_stats statistics = {0};
    socklen_t length = sizeof statistics;

    getsockopt(device->fd, SOL_PACKET, PACKET_STATISTICS, &statistics, &length);
    return statistics.tp_drops;
}

const weft_backend weft_backend_eth = {
    .name = "eth",
    .id = 1,
    .quick_rank = 1,
    .bulk_rank = 3,
    .large_rank = 3,
    .free_poll = true,
    .broadcast = true,
    .open = eth_open,
    .close = eth_close,
    .send = eth_send,
    .receive = eth_receive,
    .take_overruns = eth_take_overruns,
    .describe = eth_describe,
    .relink = eth_relink,
    .seek = eth_seek,
};
