/* engine.h: the protocol. Requests, packets and the time go in; packets, messages, completions and
 * the next deadline come out. It makes no system call, reads no clock and takes no lock, so the
 * same code runs in a process and in the simulator. This is its only header for other folders.
 *
 * Its owner polls it: receive each packet that has arrived, then advance, then take the messages
 * and the completed requests. `now` never goes back. */
#ifndef WEFT_ENGINE_H
#define WEFT_ENGINE_H

#include "common/base/counters.h"
#include "common/base/packet.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/memory/atomics.h"
#include "common/memory/regions.h"

#define WEFT_WIRE_VERSION 3
#define WEFT_DEVICES_MAX  32
#define WEFT_PATHS_MAX    128 /* to one peer: an id has seven bits on the wire */
#define WEFT_HOST_MAX     65  /* a host name with its terminator */
#define WEFT_MESSAGE_MAX  (UINT32_C(8) << 20)
#define WEFT_TAG_OFFER    UINT8_MAX /* the engine's own; messages have any other */

typedef struct weft_engine weft_engine;
typedef struct weft_peer weft_peer;

/* --- What goes in and comes out. --- */

/* A message to send: a header and a payload, either of which may be empty. */
typedef struct {
    weft_slice parts[2];
    weft_key offer; /* a region that the receiver is about to get; or 0. See rma/offers.h */
    uint8_t tag;
    bool begins_large; /* it announces a large message, which is counted */
} weft_outgoing;

static inline size_t weft_outgoing_length(const weft_outgoing *message)
{
    return message->parts[0].length + message->parts[1].length;
}

/* A message that has arrived. */
typedef struct {
    weft_link link;
    weft_peer *peer;
    uint64_t end; /* the stream offset after it */
    uint32_t length;
    uint8_t tag;
    _Alignas(8) uint8_t data[];
} weft_message;

/* The same length of memory here and at a peer. */
typedef struct {
    void *local;
    size_t length;
    weft_key key;    /* the peer's region */
    uint64_t offset; /* in that region */
} weft_span;

/* The caller owns the request, and keeps it and the memory that it names until it completes. */
typedef struct weft_request {
    /* The caller sets these. The engine never calls `done`: it queues the completed request. */
    void (*done)(struct weft_request *request);
    union {
        weft_outgoing message; /* for a send */
        struct {
            weft_span span;     /* for the others */
            weft_atomic atomic; /* `span.local` takes the word as it was, or is NULL */
        };
    };

    /* The engine sets these. */
    weft_link link;
    weft_status status;
    bool complete;
    bool on_behalf; /* not the caller's: a get by which this end carries out a peer's put */
    bool is_early;  /* nor this: a get of what a peer has offered, ahead of the program */
    bool is_atomic;
    bool is_read;       /* a get whose data rides in a record */
    uint32_t id;        /* of a put or an atomic operation */
    uint32_t chunks;    /* of a get: asked for and not yet here */
    uint64_t position;  /* a send: the stream offset after it. A get: bytes asked for so far */
    weft_key local_key; /* the region that holds `span.local`, where a peer depends on one */
} weft_request;

/* What the engine's owner may want to act on, or tell the user. */
typedef enum {
    WEFT_NOTICE_DOWN,        /* a path has failed, and others carry its traffic */
    WEFT_NOTICE_BACK,        /* it works again */
    WEFT_NOTICE_MTU,         /* it drops long packets */
    WEFT_NOTICE_UNANSWERED,  /* the peer has been silent for a moment */
    WEFT_NOTICE_STALLED,     /* the peer has taken nothing for WEFT_WARN_AFTER */
    WEFT_NOTICE_UNDELIVERED, /* the peer has closed, and a message to it was dropped */
} weft_notice_kind;

typedef struct {
    weft_notice_kind kind;
    unsigned device_id;  /* the path's, for the first three kinds */
    unsigned substitute; /* the device that has taken over from one that is down */
    unsigned mtu;        /* the longest packet that passes */
} weft_notice;

#define WEFT_WARN_AFTER (5 * WEFT_S) /* a quarter of the default connect_timeout */

/* A few bytes between two processes that know each other's contacts. It is sent once and may be
 * lost. It makes no peer and starts no timeout, so it cannot affect a job. */
typedef struct {
    unsigned device_id;
    unsigned remote_device;
    const weft_address *address; /* the other end's, as is the next */
    uint64_t secret;
    uint64_t name; /* the sender's, of one that has arrived */
    weft_slice body;
} weft_note;

#define WEFT_NOTE_MAX (WEFT_PACKET_MIN - 40) /* so that any device carries it */

/* --- The engine, its peers and their paths. --- */

/* Which packets a rank wants checked. Between two ranks the higher wish holds. */
typedef enum {
    WEFT_CHECK_NONE,
    WEFT_CHECK_AUTO, /* those that no adapter guards */
    WEFT_CHECK_ALL,
} weft_checking;

typedef struct {
    uint64_t name;   /* unique among all who may meet */
    uint64_t secret; /* random; peers learn it from the launcher */
    char host[WEFT_HOST_MAX];
    weft_device_attr devices[WEFT_DEVICES_MAX];

    uint64_t credit_window;    /* undelivered message bytes that one peer may send us, as a rule */
    uint64_t transfer_budget;  /* bytes of gets that peers take turns to be asked for */
    weft_time connect_timeout; /* 0 is never */
    weft_time peer_timeout;    /* likewise */
    bool outlasts_outages;     /* see weft_engine_awaits_repair */
    uint64_t large_threshold;  /* bytes from which a transfer, or a run of messages, is large */
    weft_checking checking;    /* what we ask of peers and ourselves */
    bool coalesce;             /* see burst.h */
    bool check_invariants;     /* see invariants.h */
    uint64_t origin; /* where offsets, numbers and ids start. 0 but in tests of wrapping */

    /* A callback may look in, but changes the engine only where its comment says so.
     * WEFT_NOTICE_UNANSWERED may add paths. */
    void *context;
    /* Sends packets, and returns how many were taken. The rest are offered again later. */
    size_t (*emit)(void *context, unsigned device_id, const weft_address *to,
                   const weft_packet *packets, size_t count);
    /* These five do what a backend's calls of the same names do. The first four are only for
     * lossless devices. */
    bool (*reach)(void *context, unsigned device_id, const weft_address *to);
    void (*disconnect)(void *context, unsigned device_id, const weft_address *address);
    void (*reconnect)(void *context, unsigned device_id, const weft_address *address, bool reset);
    bool (*probe)(void *context, unsigned device_id, const weft_address *address, unsigned mtu);
    bool (*pin)(void *context, unsigned device_id, const weft_address *to, weft_slice whole,
                weft_slice piece);
    /* Likewise. It is asked once for each path. May be NULL, for the device's own limit. */
    uint32_t (*max_packet)(void *context, unsigned device_id, const weft_address *to);
    weft_time (*cpu_time)(
        void *context); /* of the calling thread. Only for sends that may be held */
    void (*notice)(void *context, weft_peer *peer, const weft_notice *notice);
    /* A peer is lost for good. With no peer, the engine has run out of memory. */
    void (*fail)(void *context, const weft_peer *peer, weft_status status);
    /* A note has arrived. This may send notes, and look in. May be NULL. */
    void (*note)(void *context, const weft_note *note);
    /* Takes a line of JSON; see trace.h. May be NULL. */
    void (*trace)(void *context, const char *line, size_t length);
} weft_engine_config;

/* Memory for an engine, for free(); or NULL. Its counters may be handed out before init. */
weft_engine *weft_engine_allocate(void);
void weft_engine_init(weft_engine *engine, const weft_engine_config *config);

/* Requests still in the engine are forgotten. Messages that were taken must have been released. */
void weft_engine_destroy(weft_engine *engine);

/* Returns the peer of that name, adding it if it is new. NULL when out of memory. */
weft_peer *weft_engine_add_peer(weft_engine *engine, uint64_t name, uint64_t secret,
                                const char *host);

/* The same for this process itself, which needs no path. */
weft_peer *weft_engine_add_self(weft_engine *engine);

/* When a candidate path is probed. */
typedef enum {
    WEFT_PROBE_AT_ONCE,
    WEFT_PROBE_LAST,      /* only if the others stay silent */
    WEFT_PROBE_ON_DEMAND, /* then too, or for a large transfer */
} weft_probe_time;

/* Offers an address at which the peer may be reachable. It is probed when there is something to
 * send, and used once that proves it. A pair of devices that is known already is left as it is. */
void weft_engine_add_path(weft_engine *engine, weft_peer *peer, unsigned device_id,
                          unsigned remote_device, const weft_address *address,
                          weft_probe_time when);

/* Probes the peer's paths now, those for large transfers too, and pings those that are proven. */
void weft_engine_greet(weft_engine *engine, weft_peer *peer, weft_time now);

/* Whether greeting the peer has achieved all that it is likely to. */
bool weft_engine_greeted(const weft_peer *peer);

/* Address translation, or a firewall that lets only the peer begin, forgets a way that is idle. So
 * unless we are known to be able to call the peer's host, this sends a hello on each of its paths
 * of datagrams. Nothing follows if that is lost. */
void weft_engine_refresh(weft_engine *engine, weft_peer *peer);

/* Whether the peer's silence is taken for an outage, and so has `peer_timeout`. Before first
 * contact that needs `outlasts_outages`, and a host that has been called or seems cut off.
 * Otherwise there may never have been a way, and it has `connect_timeout`. */
bool weft_engine_awaits_repair(const weft_engine *engine, const weft_peer *peer);

/* The one of those two that applies. */
weft_time weft_engine_timeout(const weft_engine *engine, const weft_peer *peer);

/* There are signs that the link of the peer's host is broken. */
void weft_engine_presume_outage(weft_peer *peer);

/* The peer is dead. Its requests fail, and nothing waits for it any more. */
void weft_engine_lose(weft_engine *engine, weft_peer *peer);

/* For the last `span`, the ranks of the peer's host were silent for a good reason. That time counts
 * towards no warning and no timeout. */
void weft_engine_excuse(weft_engine *engine, const weft_peer *peer, weft_time span, weft_time now);

/* Whether anything has been sent to the peer or received from it. */
bool weft_engine_has_used(const weft_engine *engine, const weft_peer *peer);

/* --- Sending. A message has at most WEFT_MESSAGE_MAX bytes, and one peer's arrive in order. --- */

typedef enum {
    WEFT_SEND_DONE,       /* a backend has it; the request will not be queued as completed */
    WEFT_SEND_QUEUED,     /* it waits for a path, for credit or for room */
    WEFT_SEND_UNATTENDED, /* the same, and the program is not known to poll after its sends */
    WEFT_SEND_OFFERED,    /* as WEFT_SEND_DONE, but its offer is still to be served */
    WEFT_SEND_HELD,       /* it waits for more of its burst, and leaves at the next advance */
} weft_send_result;

/* `may_hold` allows WEFT_SEND_HELD. The request completes once a backend has all of the message. */
weft_send_result weft_engine_send(weft_engine *engine, weft_peer *peer, weft_request *request,
                                  bool may_hold, weft_time now);

/* Sends a message with no request. Does nothing and returns false if it would be queued or held. */
bool weft_engine_try_send(weft_engine *engine, weft_peer *peer, const weft_outgoing *message,
                          bool may_hold, weft_time now);

/* What burst.h needs to know: a send that may be held has returned from its system call, or the
 * program, and not a thread in its place, polls. */
void weft_engine_note_return(weft_engine *engine, weft_time now);
void weft_engine_note_poll(weft_engine *engine, weft_time now);

/* What credit.h needs to know: the program polls after that long elsewhere. 0 ends that poll. */
void weft_engine_note_absence(weft_engine *engine, weft_time absence, weft_time now);

/* After a send that is held or unattended: when to advance, if the program has not polled. */
weft_time weft_engine_flush_delay(const weft_engine *engine);

/* A get completes when its data is here, and a put when its data is in place at the peer. They are
 * not ordered, with each other or with messages. A peer's keys come from its `regions`. Short
 * ones make bursts as messages do: these return whether one is held. */
bool weft_engine_get(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now);
bool weft_engine_put(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now);

/* Likewise. It is carried out exactly once, on a span of 4 or 8 bytes. */
bool weft_engine_atomic(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now);

/* Removes a region. `peer` is the one that it may have been offered to, or NULL. */
void weft_engine_withdraw(weft_engine *engine, weft_peer *peer, weft_key key);

/* The program is away: begins to get what peers have offered, into memory of the engine's. */
void weft_engine_fetch_ahead(weft_engine *engine);

/* The body has from 1 to WEFT_NOTE_MAX bytes. A note that has arrived, given another, is its reply.
 */
void weft_engine_send_note(weft_engine *engine, const weft_note *note);

/* --- Polling. --- */

/* Takes one packet, which may be any bytes at all, and keeps no pointer to it. */
void weft_engine_receive(weft_engine *engine, unsigned device_id, const weft_address *from,
                         const uint8_t *packet, size_t length, weft_time now);

/* For a long packet, whose body is stored by the backend: where it belongs, or NULL if nowhere. The
 * answer holds until the engine is next called. */
uint8_t *weft_engine_locate(weft_engine *engine, unsigned device_id, weft_slice head,
                            size_t body_length);

/* Takes a long packet, each piece of whose body went where weft_engine_locate then said. If it is
 * checked, the body is summed there first. */
void weft_engine_receive_placed(weft_engine *engine, unsigned device_id, weft_slice head,
                                size_t body_length, weft_time now);

/* In place of those two, where an adapter stores the body. False if it belongs nowhere: the packet
 * then goes to weft_engine_receive_placed. No get completes while any of its memory is on loan. */
bool weft_engine_borrow(weft_engine *engine, unsigned device_id, weft_slice head,
                        size_t body_length, weft_loan *loan);
void weft_engine_repay(weft_engine *engine, unsigned device_id, weft_loan *loan, weft_slice head,
                       size_t body_length, bool arrived, weft_time now);

/* For lossless devices: takes a backend's event, and gives the MTU for a new connection, which is 0
 * for the interface's. The second may be called from a callback. */
void weft_engine_on_event(weft_engine *engine, unsigned device_id, const weft_address *address,
                          const weft_event *event, weft_time now);
unsigned weft_engine_connection_mtu(const weft_engine *engine, unsigned device_id,
                                    const weft_address *address);

/* A remote device that was at one address is now at another. */
void weft_engine_redirect(weft_engine *engine, unsigned device_id, const weft_address *was,
                          const weft_address *now);

/* Sends what can be sent. */
void weft_engine_flush(weft_engine *engine, weft_time now);

/* Acts on the deadlines that have passed, and flushes. */
void weft_engine_advance(weft_engine *engine, weft_time now);

/* A failed allocation may have lost track of data, so there is no going on: this calls `fail`.
 * Advancing does it too. Take no message or request that arrived since the last of those. */
void weft_engine_check_memory(weft_engine *engine);

/* When to advance next: 0 for at once, WEFT_NEVER if nothing is to be done. */
weft_time weft_engine_deadline(const weft_engine *engine);

/* The next message, or NULL. It counts against its sender's credit until it is released. */
const weft_message *weft_engine_peek_message(const weft_engine *engine);
weft_message *weft_engine_take_message(weft_engine *engine);
void weft_engine_release(weft_engine *engine, weft_message *message);

/* The next completed request, or NULL. */
weft_request *weft_engine_take_completed(weft_engine *engine);

/* --- Closing. --- */

/* Tells each peer that was in contact, once it has acknowledged all messages. Keep polling until
 * `closing` is 0, for as long as is decent. */
void weft_engine_close(weft_engine *engine, weft_time now);

/* --- Looking in. --- */

/* The owner may add to the counters, and exposes memory through the regions. */
weft_counters *weft_engine_counters(weft_engine *engine);
weft_regions *weft_engine_regions(weft_engine *engine);

typedef struct {
    const weft_engine_config *config;
    uint32_t peers;
    uint32_t contacted;
    uint32_t closing;
    bool has_completed; /* requests, to be taken */
    bool out_of_memory; /* the next advance will fail */
} weft_engine_info;

weft_engine_info weft_engine_describe(const weft_engine *engine);

/* By an index below `peers`, and by name. The second may give NULL. */
weft_peer *weft_engine_peer(const weft_engine *engine, uint32_t index);
weft_peer *weft_engine_find_peer(const weft_engine *engine, uint64_t name);

typedef enum {
    WEFT_PEER_OPEN,
    WEFT_PEER_CLOSING, /* we are finalizing, and it does not know yet */
    WEFT_PEER_CLOSED,  /* either end has finalized, or the peer has failed */
    WEFT_PEER_SELF,    /* it is this process */
} weft_peer_state;

typedef struct {
    uint64_t name;
    const char *host; /* the same pointer for all ranks of one host */
    uint32_t index;
    weft_peer_state state;
    bool contacted; /* a path has been validated */
    bool lost;      /* it has failed, or was given to weft_engine_lose */

    /* These are true only of a peer that is open. */
    bool active;         /* it has had traffic lately */
    bool awaited;        /* it owes an answer */
    bool silent;         /* and has given none since a WEFT_NOTICE_UNANSWERED */
    bool unacknowledged; /* a message or a record has yet to reach it */

    weft_time answered_at; /* last, if it is active */
} weft_peer_info;

weft_peer_info weft_peer_describe(const weft_peer *peer);

/* What this process has sent to all ranks of one host. */
typedef struct {
    uint64_t bytes;   /* acknowledged, of those that tell a rate: see gauge.h */
    weft_time busy;   /* for which some of them were in flight */
    uint64_t best;    /* megabits a second, over a spell of them; or 0 */
    uint64_t packets; /* acknowledged or lost, since the first loss or bulk data */
    uint64_t lost;
    uint64_t slump_bytes; /* the part of `bytes` in spells far below the best before them */
    weft_time slump_busy;
} weft_link_info;

/* False unless the peer is the one that stands for its host. */
bool weft_engine_describe_link(const weft_engine *engine, const weft_peer *peer,
                               weft_link_info *info);

/* See path/path.h for how one leads to another. */
typedef enum {
    WEFT_PATH_PROBING,
    WEFT_PATH_VALID,
    WEFT_PATH_SUSPECT, /* an acknowledgement is late, but it still carries traffic */
    WEFT_PATH_DOWN,
} weft_path_state;

/* The messages for which a path is chosen. */
enum {
    WEFT_ROLE_TINY = 1,
    WEFT_ROLE_SMALL = 2,
    WEFT_ROLE_LARGE = 4,
};

typedef struct {
    const struct weft_path *cursor;
    const weft_address *address; /* lasts as long as the engine */
    unsigned id;                 /* among the peer's paths */
    unsigned device_id;
    weft_path_state state;
    weft_probe_time probe_time;
    unsigned roles;     /* none while the peer is not active */
    unsigned probes;    /* hellos sent, up to 255 */
    unsigned pto_count; /* pings since the latest answer */
    unsigned mtu;       /* the longest packet that is sent */
    unsigned mtu_allowed;
    weft_time smoothed_rtt;
    uint64_t bytes_sent; /* these two on all of its flows */
    uint64_t bytes_received;
} weft_path_info;

/* Moves on to the peer's next path, or to its first if `info` is zeroed. False after the last. */
bool weft_peer_next_path(const weft_peer *peer, weft_path_info *info);

#define WEFT_EACH_PATH_INFO(info, peer)                                                            \
    for (weft_path_info info = {0}; weft_peer_next_path(peer, &(info));)

#endif
