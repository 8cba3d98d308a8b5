/* engine.h: the protocol. Requests, packets and the time go in; packets, messages, completions and
 * the next deadline come out. It makes no system call, reads no clock and takes no lock, so the
 * same code runs in a process and in the simulator.
 *
 * Its owner polls it: receive each packet that has arrived, then advance, then take the messages
 * and the completed requests. `now` never goes back. */
#ifndef WEFT_ENGINE_H
#define WEFT_ENGINE_H

#include "common/base/counters.h"
#include "common/engine/directory.h"

/* What the engine's owner may want to act on, or tell the user. */
typedef enum {
    WEFT_NOTICE_DOWN,       /* the path has failed, and others carry its traffic */
    WEFT_NOTICE_BACK,       /* it works again */
    WEFT_NOTICE_MTU,        /* it drops packets longer than its `mtu.current` */
    WEFT_NOTICE_UNANSWERED, /* no path: the peer has been silent for a moment */
    WEFT_NOTICE_STALLED,    /* no path: the peer has taken nothing for WEFT_WARN_AFTER */
} weft_notice;

#define WEFT_WARN_AFTER (5 * WEFT_S)

typedef struct {
    uint64_t name;   /* unique among all who may meet */
    uint64_t secret; /* random; peers learn it from the launcher */
    char host[WEFT_HOST_MAX];
    weft_carrier carriers[WEFT_CARRIERS_MAX];

    uint64_t credit_window;    /* undelivered message bytes that one peer may send us */
    uint64_t transfer_budget;  /* bytes of gets that may be asked for at once, over all peers */
    weft_time connect_timeout; /* 0 is never */
    weft_time peer_timeout;    /* likewise */
    uint64_t large_threshold;  /* bytes from which a transfer, or a run of messages, is large */
    bool checksum;             /* have peers and us check every packet */
    bool coalesce;             /* see burst.h */
    uint64_t origin; /* where offsets, numbers and ids start. 0 but in tests of wrapping */

    /* No callback may call the engine, except that WEFT_NOTICE_UNANSWERED may add paths. */
    void *context;
    /* Sends packets, and returns how many were taken. The rest are offered again later. */
    size_t (*emit)(void *context, unsigned carrier, const weft_address *to,
                   const weft_packet *packets, size_t count);
    /* These three do what a backend's calls of the same names do. The first two are for lossless
     * carriers. */
    bool (*reach)(void *context, unsigned carrier, const weft_address *to);
    void (*disconnect)(void *context, unsigned carrier, const weft_address *address);
    bool (*pin)(void *context, unsigned carrier, const weft_address *to, weft_slice whole,
                weft_slice piece);
    void (*notice)(void *context, const weft_peer *peer, const weft_path *path, weft_notice notice);
    /* A peer is lost for good. With no peer, the engine has run out of memory. */
    void (*fail)(void *context, const weft_peer *peer, weft_status status);
} weft_engine_config;

struct weft_engine {
    weft_link ready;     /* activities with something to send */
    weft_link messages;  /* received, to be taken */
    weft_link completed; /* requests, to be taken */
    weft_timers timers;
    weft_burst_clock burst;
    weft_time advanced_at;
    weft_time awake_since; /* timeouts count from no earlier: our own absence is not the peer's */
    bool gap_seen;         /* data came ahead of its turn; the owner clears this */
    bool failed;

    weft_link pulling; /* activities that want more of the transfer budget, in turn */
    uint64_t asked;    /* of that budget */
    uint32_t contacted;
    uint32_t closing; /* peers in that state */

    weft_pool pool;
    weft_regions regions;
    weft_counters counters;
    weft_engine_config config;
    weft_directory directory;
};

void weft_engine_init(weft_engine *engine, const weft_engine_config *config);

/* Requests still in the engine are forgotten. Messages that were taken must have been released. */
void weft_engine_destroy(weft_engine *engine);

/* Returns the peer of that name, adding it if it is new. NULL when out of memory. */
weft_peer *weft_engine_add_peer(weft_engine *engine, uint64_t name, uint64_t secret,
                                const char *host);

/* The same for this process itself, which needs no path. */
weft_peer *weft_engine_add_self(weft_engine *engine);

/* Offers an address at which the peer may be reachable. It is probed when there is something to
 * send, and used once that proves it. A pair of carriers that is known already is left as it is. */
void weft_engine_add_path(weft_engine *engine, weft_peer *peer, unsigned carrier,
                          unsigned remote_carrier, const weft_address *address,
                          weft_probe_time when);

/* Probes the peer's paths now, those for large transfers too, and pings those that are proven. */
void weft_engine_greet(weft_engine *engine, weft_peer *peer, weft_time now);

/* Whether greeting the peer has achieved all that it is likely to. */
bool weft_engine_greeted(const weft_peer *peer);

/* Whether anything has been sent to the peer or received from it. */
bool weft_engine_has_used(const weft_engine *engine, const weft_peer *peer);

/* --- Sending. A message has at most WEFT_MESSAGE_MAX bytes, and one peer's arrive in order. --- */

typedef enum {
    WEFT_SEND_DONE,   /* a backend has it; the request will not be queued as completed */
    WEFT_SEND_QUEUED, /* it waits for a path, for credit or for room */
    WEFT_SEND_HELD,   /* it waits for more of its burst, and leaves at the next advance */
} weft_send_result;

/* `may_hold` allows WEFT_SEND_HELD. The request completes once a backend has all of the message. */
weft_send_result weft_engine_send(weft_engine *engine, weft_peer *peer, weft_request *request,
                                  bool may_hold, weft_time now);

/* Sends a message with no request. Does nothing and returns false if it would be queued or held. */
bool weft_engine_try_send(weft_engine *engine, weft_peer *peer, const weft_outgoing *message,
                          bool may_hold, weft_time now);

/* A get completes when its data is here, and a put when its data is in place at the peer. They are
 * not ordered, with each other or with messages. A peer's keys come from its `regions`. */
void weft_engine_get(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now);
void weft_engine_put(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now);

/* Likewise. It is carried out exactly once, on a span of 4 or 8 bytes. */
void weft_engine_atomic(weft_engine *engine, weft_peer *peer, weft_request *request, weft_time now);

/* --- Polling. --- */

/* Takes one packet, which may be any bytes at all, and keeps no pointer to it. */
void weft_engine_receive(weft_engine *engine, unsigned carrier, const weft_address *from,
                         const uint8_t *packet, size_t length, weft_time now);

/* For a long packet, whose body is stored by the backend: where it belongs, or NULL if nowhere. The
 * answer holds until the engine is next called. */
uint8_t *weft_engine_locate(weft_engine *engine, unsigned carrier, weft_slice head,
                            size_t body_length);

/* Takes a long packet, each piece of whose body went where weft_engine_locate then said. */
void weft_engine_receive_placed(weft_engine *engine, unsigned carrier, weft_slice head,
                                size_t body_length, weft_time now);

/* In place of those two, where an adapter stores the body. False if it belongs nowhere: the packet
 * then goes to weft_engine_receive_placed. No get completes while any of its memory is on loan. */
bool weft_engine_borrow(weft_engine *engine, unsigned carrier, weft_slice head, size_t body_length,
                        weft_loan *loan);
void weft_engine_repay(weft_engine *engine, unsigned carrier, weft_loan *loan, weft_slice head,
                       size_t body_length, bool arrived, weft_time now);

/* A lossless carrier may have lost packets to this address, so find out now. */
void weft_engine_suspect(weft_engine *engine, unsigned carrier, const weft_address *address);

/* The active peer that a carrier reaches at this address, or NULL. */
const weft_peer *weft_engine_peer_at(const weft_engine *engine, unsigned carrier,
                                     const weft_address *address);

/* Acts on the deadlines that have passed, and sends what can be sent. Ends every burst. */
void weft_engine_advance(weft_engine *engine, weft_time now);

/* When to advance next: 0 for at once, WEFT_NEVER if nothing is to be done. */
static inline weft_time weft_engine_deadline(const weft_engine *engine)
{
    return weft_list_empty(&engine->ready) ? weft_timers_next(&engine->timers) : 0;
}

/* The next message, or NULL. It counts against its sender's credit until it is released. */
weft_message *weft_engine_take_message(weft_engine *engine);
void weft_engine_release(weft_engine *engine, weft_message *message);

/* The next completed request, or NULL. */
weft_request *weft_engine_take_completed(weft_engine *engine);

/* --- Closing. --- */

/* Tells each peer that was in contact, once it has acknowledged all messages. Keep polling until
 * `closing` is 0, for as long as is decent. */
void weft_engine_close(weft_engine *engine, weft_time now);

#endif
