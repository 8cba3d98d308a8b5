/* backend.h: one way of moving packets. A backend opened on a rail is a device.
 *
 * A device may lose, repeat and reorder packets, and drops those that its own checks find damaged.
 * A lossless one passes those of one connection on in order, long ones included.
 * It reports what happens to a connection, and never judges whether a path is dead or what its MTU
 * is. No call blocks. A device is used by one thread at a time. */
#ifndef WEFT_BACKEND_H
#define WEFT_BACKEND_H

#include "common/backends/ports.h"
#include "common/backends/rail.h"
#include "common/base/counters.h"
#include "common/base/packet.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/memory/rcache.h"

struct weft_device;

/* What only some backends have to say. These are called from `receive` and `maintain`, and any may
 * be NULL. */
typedef struct {
    void *context;
    /* Where the body of a long packet belongs, or NULL to drop it. The answer holds only until the
     * next call of any hook or sink, so it is asked for again before each piece is stored. */
    uint8_t *(*locate)(void *context, struct weft_device *device, weft_slice head,
                       size_t body_length);
    /* All of a long packet's body has been stored or dropped. */
    void (*placed)(void *context, struct weft_device *device, weft_slice head, size_t body_length);
    /* In place of those two, where an adapter stores the body. Fills in the loan, or returns false
     * if the body belongs nowhere: the packet is then passed to `placed` in its turn. */
    bool (*borrow)(void *context, struct weft_device *device, weft_slice head, size_t body_length,
                   weft_loan *loan);
    /* Ends a loan, once the adapter can no longer touch the memory. If the body has `arrived`,
     * this delivers the packet. Every loan must end soon after `disconnect`, unless the device is
     * closed first. */
    void (*repay)(void *context, struct weft_device *device, weft_loan *loan, weft_slice head,
                  size_t body_length, bool arrived);
    /* Something has happened to the connection with this address. */
    void (*event)(void *context, struct weft_device *device, const weft_address *address,
                  const weft_event *event);
    /* The MTU for a new connection to this address, or 0 for the interface's. Unlike the others,
     * this is asked from any call that connects. */
    unsigned (*mtu)(void *context, struct weft_device *device, const weft_address *address);
    /* In answer to `seek`: the device that was at one address is now at another. */
    void (*moved)(void *context, struct weft_device *device, const weft_address *was,
                  const weft_address *now);
} weft_device_hooks;

typedef struct {
    size_t envelope_size; /* only a long packet is larger; at least WEFT_PACKET_MIN */
    size_t envelope_count;
    unsigned port_min; /* 0 for any port */
    unsigned port_range;
    weft_ports inherited_v4; /* btl/tcp's, which come first if they are set */
    weft_ports inherited_v6;
    unsigned host_ranks;
    bool tcp_loaded;  /* btl/tcp is, beside us */
    size_t max_flows; /* of one device, each of which takes a descriptor */
    uint8_t service_level;
    bool offload;
    bool named;             /* by the user, and not just tried by auto */
    char rawsock[256];      /* btl_weft_rawsock: auto or empty, none, or an absolute path */
    size_t max_connections; /* of one device */
    uint64_t idle_timeout;  /* nanoseconds until an unused connection is closed; 0 is never */
    weft_device_hooks hooks;
    weft_rcache *cache;
    weft_counters *counters;
} weft_device_config;

enum {
    WEFT_FD = 1,
    WEFT_OTHER_FD = 2,
};

/* The part of a device that its user may read. The backend's own state follows it. */
typedef struct weft_device {
    const struct weft_backend *backend;
    weft_rail rail;
    weft_device_attr attr; /* all but the costs */
    weft_address address;
    int fd;             /* this one, or the next, is readable when there is something to receive */
    int other_fd;       /* or -1 */
    unsigned skipped;   /* which of the two `receive` need not read. The user sets this */
    int last_error;     /* the errno of the latest packet that the kernel would not send, or 0 */
    uint32_t envelopes; /* that are posted; 0 if attr.capacity says so */
    bool same_host;     /* it also connects the ranks of this host, in place of any on loopback */
    weft_time crowded_at;      /* when a peer last had to wait its turn for a connection; or 0 */
    weft_device_config config; /* as it was opened with */
} weft_device;

static inline void weft_device_report(weft_device *device, const weft_address *address,
                                      weft_event event)
{
    if (device->config.hooks.event)
        device->config.hooks.event(device->config.hooks.context, device, address, &event);
}

static inline unsigned weft_device_mtu(weft_device *device, const weft_address *address)
{
    const weft_device_hooks *hooks = &device->config.hooks;
    return hooks->mtu ? hooks->mtu(hooks->context, device, address) : 0;
}

/* Takes one packet, which is borrowed for the call. It may send. */
typedef void weft_sink(void *context, const weft_address *from, const uint8_t *packet,
                       size_t length);

typedef struct weft_backend {
    const char *name;
    uint8_t id;         /* names it between ranks, so it never changes */
    uint8_t quick_rank; /* among backends, from 0: by the delay of one packet */
    uint8_t bulk_rank;  /* by the time that a run of packets takes */
    uint8_t large_rank; /* by the throughput of a large transfer */
    bool free_poll;     /* finding nothing to receive costs no system call */
    bool over_ip;       /* a device has one IP address, and reaches only others of its kind */
    bool loopback;      /* it connects the ranks of one host */
    bool broadcast;     /* each rank on a host pays for the packets of all the others */
    bool adapter;       /* it bypasses the kernel, so it is better than the others on any rail */

    /* On failure adds the cause and the fix to `why`. WEFT_ERR_UNAVAILABLE means that this rail or
     * this user cannot have the backend; any other error is one of settings or resources. */
    weft_status (*open)(const weft_rail *rail, const weft_device_config *config,
                        weft_device **device, weft_text *why);
    void (*close)(weft_device *device);

    /* Sends up to two of the device's runs, and returns how many packets were taken. The rest met
     * a full queue and may be offered again. A packet that can never be sent counts as taken. */
    size_t (*send)(weft_device *device, const weft_address *to, const weft_packet *packets,
                   size_t count);

    /* Passes a bounded number of waiting packets to `sink`, and returns how many. */
    size_t (*receive)(weft_device *device, weft_sink *sink, void *context);

    /* Packets dropped for want of an envelope since the last call. NULL if it drops none. */
    uint64_t (*take_overruns)(weft_device *device);

    void (*describe)(const weft_address *address, weft_text *text);

    /* The longest packet for this address, which its route may put below the device's. NULL if it
     * never does, or if the kernel cuts the frames. */
    uint32_t (*max_packet)(const weft_device *device, const weft_address *to);

    /* For backends with connections; otherwise NULL. Whether a packet would leave at once. If not,
     * this begins to connect, provided that no busy connection has to give way. */
    bool (*reach)(weft_device *device, const weft_address *to);

    /* Likewise. Ends the connection to this address at once, whatever is lost. It calls no hook,
     * and may be called from any hook or sink. */
    void (*disconnect)(weft_device *device, const weft_address *address);

    /* Likewise. Replaces the connection by a new one, with the MTU that the hook now gives. With
     * `reset` the old one is reset. Otherwise it ends without loss, if the backend has `probe`. */
    void (*reconnect)(weft_device *device, const weft_address *address, bool reset);

    /* May be NULL. Tests whether a new connection would pass frames of `mtu` bytes, or with 0 of
     * the interface's MTU, and leaves the present one alone. One event tells the result. False if
     * descriptors or memory are short. */
    bool (*probe)(weft_device *device, const weft_address *address, unsigned mtu);

    /* For a device that must pin; otherwise NULL. Readies `piece`, which lies in the buffer
     * `whole`, to be the body of a long packet in the next call of `send`. False if it has to be
     * copied. */
    bool (*pin)(weft_device *device, const weft_address *to, weft_slice whole, weft_slice piece);

    /* Has the descriptors become readable for the next packet. False if there is one already. NULL
     * if they always do. */
    bool (*arm)(weft_device *device);

    /* The rail's interface may have been deleted and made again, and the device's `rail` has the
     * index and the MAC that it has now. Moves the device there, under the same descriptors. Does
     * no harm if nothing has changed. False if it must be tried again later. */
    bool (*relink)(weft_device *device);

    /* For a backend whose addresses `relink` can change; otherwise NULL. Asks the network where a
     * device that has long been silent is. Only the latest question's answer counts. */
    void (*seek)(weft_device *device, const weft_address *address);

    /* Does what is due by the clock. To be called every few milliseconds. May be NULL. */
    void (*maintain)(weft_device *device);
} weft_backend;

static inline uint32_t weft_device_max_packet(const weft_device *device, const weft_address *to)
{
    return device->backend->max_packet ? device->backend->max_packet(device, to)
                                       : device->attr.max_packet;
}

extern const weft_backend weft_backend_eth, weft_backend_udp, weft_backend_tcp, weft_backend_verbs;

#define WEFT_VERBS_ID 4 /* also that of the stand-in in a build without libibverbs */

/* Every backend, ending with NULL. */
extern const weft_backend *const weft_backends[];

#endif
