/* internal.h: the verbs backend's state, and what its parts call in each other.
 *
 * A device has one completion queue, one shared receive queue of envelopes, and one queue pair for
 * datagrams, through which it arranges a reliable queue pair for each peer. Hooks and sinks are
 * called only from `receive`, and only there is a connection freed, so they may do as they like. */
#ifndef WEFT_VERBS_INTERNAL_H
#define WEFT_VERBS_INTERNAL_H

#include "common/backends/backend.h"
#include "common/backends/verbs/hca.h"
#include "common/backends/verbs/plan.h"
#include "common/backends/verbs/wire.h"
#include "common/base/clock.h"
#include "common/memory/pool.h"

#define WEFT_VERBS_POLL_MAX  32                    /* completions in one call of `receive` */
#define WEFT_VERBS_CHAIN_MAX 64                    /* requests in one post */
#define WEFT_VERBS_READS_MAX WEFT_VERBS_OFFERS_MAX /* one read for each offer */

/* A request's id holds its purpose, an epoch that tells it from those of an earlier queue pair with
 * the same number, and an index. A failed completion tells nothing else. */
typedef enum {
    WEFT_VERBS_FOR_ENVELOPE,
    WEFT_VERBS_FOR_WORK,
    WEFT_VERBS_FOR_DATAGRAM_IN,
    WEFT_VERBS_FOR_DATAGRAM_OUT,
} weft_verbs_purpose;

static inline uint64_t weft_verbs_id(weft_verbs_purpose purpose, uint64_t epoch, uint32_t index)
{
    return (uint64_t)index << 32 | (uint32_t)(epoch << 2) | purpose;
}

static inline weft_verbs_purpose weft_verbs_purpose_of(uint64_t id)
{
    return (weft_verbs_purpose)(id & 3);
}

static inline uint32_t weft_verbs_index_of(uint64_t id)
{
    return (uint32_t)(id >> 32);
}

static inline bool weft_verbs_is_of_epoch(uint64_t id, uint64_t epoch)
{
    return id == weft_verbs_id(weft_verbs_purpose_of(id), epoch, weft_verbs_index_of(id));
}

/* A long packet of ours that the peer has not released. */
typedef struct {
    const uint8_t *body;
    uint32_t length;
    uint32_t shorts_before;
    weft_registration *registration; /* NULL once a write has taken it over */
    weft_verbs_place target;         /* of length 0 until we are invited to write */
} weft_verbs_offer;

typedef enum {
    WEFT_VERBS_SHORT, /* it only waits its turn */
    WEFT_VERBS_TO_READ,
    WEFT_VERBS_READING,
    WEFT_VERBS_TO_INVITE,
    WEFT_VERBS_INVITED,
    WEFT_VERBS_STORED,
    WEFT_VERBS_UNWANTED, /* its body belongs nowhere */
    WEFT_VERBS_DECLINED,
} weft_verbs_stage;

/* A packet of the peer's that cannot be delivered yet. */
typedef struct {
    weft_link link;
    weft_verbs_stage stage;
    weft_verbs_place source;
    weft_loan loan;
    weft_registration *registration; /* of the loan, for as long as that lasts */
    uint32_t length;
    uint8_t bytes[]; /* a short packet, or the head of a long one */
} weft_verbs_arrival;

/* What a request on a send queue holds until it completes. */
typedef struct {
    uint8_t *envelope;
    weft_registration *registration;
    weft_verbs_arrival *reading;
    uint32_t length; /* of a request that is not inline */
} weft_verbs_work;

typedef enum {
    WEFT_VERBS_CALLING,   /* the peer's queue pair is unknown */
    WEFT_VERBS_ANSWERING, /* ours is joined to it, but the peer may not know ours */
    WEFT_VERBS_OPEN,
    WEFT_VERBS_RETIRING, /* takes no more packets, and ends when both ends have said bye */
    WEFT_VERBS_DRAINING, /* its queue pair is in error, and is destroyed once it has drained */
} weft_verbs_state;

typedef enum {
    WEFT_VERBS_BY_ADDRESS,
    WEFT_VERBS_BY_QPN,
    WEFT_VERBS_INDEXES
} weft_verbs_index;

typedef struct weft_verbs_connection {
    weft_verbs_state state;
    struct ibv_qp *qp;
    weft_address peer;
    uint64_t generation;
    uint64_t peer_generation; /* 0 while calling */
    uint32_t max_packet;      /* the peer's */
    uint8_t mtu;              /* that we proposed */
    uint8_t path_mtu;
    uint16_t suspect_mtu; /* the connection before it timed out on frames of this length; or 0 */
    bool can_read;
    bool used; /* since the last look for idle ones */

    weft_link link;      /* among all */
    weft_link unsettled; /* among the callers, or those that drain */
    weft_link due;       /* among those that have something to post */
    struct weft_verbs_connection *next[WEFT_VERBS_INDEXES];

    weft_time since;   /* it was made, last seen in use, or began to retire or to drain */
    weft_time call_at; /* again */
    weft_time give_up_at;
    weft_time copy_until; /* the peer has lately declined an offer */
    uint64_t drained_at; /* once flushed: the device's `polled` that none of its completions pass */
    bool lost_data;      /* perhaps, as it ended */
    bool ready_due;
    bool bye_sent;
    bool bye_received;

    /* The packet that caused the call, so that it leaves as soon as it can. */
    uint8_t *kept;
    uint32_t kept_length;

    /* Each ring is indexed by counts that run freely. */
    uint32_t shorts;
    uint32_t offered;
    uint32_t released;
    weft_verbs_offer offers[WEFT_VERBS_OFFERS_MAX];

    weft_link arrivals;
    uint32_t waiting; /* short ones among them */
    uint32_t taken;   /* long ones */
    uint32_t delivered;
    uint32_t told; /* that the peer may release */
    bool declined; /* one of those that it has not been told of */
    weft_verbs_arrival *longs[WEFT_VERBS_OFFERS_MAX];

    uint32_t posted;
    uint32_t signalled;
    uint32_t completed;
    uint32_t envelopes; /* that the requests hold */
    uint32_t stalls;    /* looks for idle ones since a request that was waited for completed */
    weft_verbs_work work[];
} weft_verbs_connection;

typedef struct {
    weft_link all;
    size_t count;
    size_t size; /* of each index; a power of two */
    weft_verbs_connection **buckets;
} weft_verbs_table;

typedef struct {
    struct ibv_qp *qp;
    uint8_t *memory;
    struct ibv_ah **handles; /* for each buffer to send from; NULL if that is free */
    uint32_t epoch;
    bool failed;
} weft_verbs_datagrams;

typedef struct {
    weft_device device; /* its descriptors are for completions and for the adapter's events */
    weft_verbs_hca hca;
    struct ibv_device_attr limits;
    weft_verbs_plan plan;
    uint32_t max_inline;
    bool always_global;
    bool withholds; /* libibverbs keeps registered pages from a forked child */

    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_mr *mr;
    uint8_t *memory;
    uint8_t **spares; /* envelopes to send from; the one used last is on top */
    uint32_t spare_count;
    uint32_t outstanding; /* requests on all send queues */
    weft_verbs_datagrams datagrams;

    weft_rcache_domain domain;
    weft_registration *staged; /* by `pin`, for the next call of `send` */
    weft_pool pool;

    weft_verbs_table table;
    weft_link callers;
    weft_link draining;
    weft_link due;
    uint64_t generation;

    bool armed;
    bool ran_dry; /* and the adapter has not been asked to tell of the next time */
    uint64_t overruns;
    uint64_t polled; /* completions */
    weft_time expired_at;
    int early; /* completions that `arm` has found, and left here for `receive` */
    struct ibv_wc completions[WEFT_VERBS_POLL_MAX];

    /* Of the call of `receive` in progress. */
    weft_sink *sink;
    void *sink_context;
    size_t packets;
} weft_verbs_device;

static inline uint8_t *weft_verbs_envelope(const weft_verbs_device *verbs, size_t index)
{
    return verbs->memory + index * verbs->plan.stride;
}

static inline const struct ibv_mr *weft_verbs_mr_of(const weft_registration *registration)
{
    return registration->handle;
}

/* Has weft_verbs_post_due called for this connection before `receive` returns. */
static inline void weft_verbs_make_due(weft_verbs_device *verbs, weft_verbs_connection *connection)
{
    if (!weft_list_linked(&connection->due))
        weft_list_append(&verbs->due, &connection->due);
}

/* --- resources.c: what a device has of the adapter --- */

/* Needs `hca` and the settings. Fails as a backend's `open` does, and must be undone even so.
 */
weft_status weft_verbs_acquire(weft_verbs_device *verbs, weft_text *why);
void weft_verbs_release(weft_verbs_device *verbs);

/* Puts at most WEFT_VERBS_POLL_MAX envelopes on the shared receive queue. */
bool weft_verbs_post_envelopes(weft_verbs_device *verbs, const uint32_t *indexes, size_t count);

/* Asks for an event when the last envelope is taken. */
void weft_verbs_watch_envelopes(weft_verbs_device *verbs);

/* A reliable queue pair that is not yet joined to another, or NULL with errno. */
struct ibv_qp *weft_verbs_create_qp(weft_verbs_device *verbs);
void weft_verbs_destroy_qp(weft_verbs_device *verbs, struct ibv_qp *qp);

/* --- table.c: connections by their peer's address, and by the number of their queue pair --- */

void weft_verbs_table_init(weft_verbs_table *table);
void weft_verbs_table_destroy(weft_verbs_table *table);
bool weft_verbs_table_add(weft_verbs_table *table, weft_verbs_connection *connection);
void weft_verbs_table_remove(weft_verbs_table *table, weft_verbs_connection *connection);

/* Passes over those that drain. */
weft_verbs_connection *weft_verbs_find(const weft_verbs_table *table, const weft_address *peer);
weft_verbs_connection *weft_verbs_find_qpn(const weft_verbs_table *table, uint32_t qpn);

/* --- datagrams.c --- */

/* False, with errno, on failure. Closing is needed even then. */
bool weft_verbs_datagrams_open(weft_verbs_device *verbs);
void weft_verbs_datagrams_close(weft_verbs_device *verbs);

/* Starts the queue pair again after it has failed. */
void weft_verbs_datagrams_mend(weft_verbs_device *verbs);

/* Fills in the address vector for a peer. False, having set the device's error, if it cannot be
 * reached yet. */
bool weft_verbs_resolve_peer(weft_verbs_device *verbs, const weft_address *peer,
                             struct ibv_ah_attr *ah_attr);

/* False if it could not leave. */
bool weft_verbs_send_call(weft_verbs_device *verbs, const weft_verbs_call *call);
void weft_verbs_on_datagram(weft_verbs_device *verbs, const struct ibv_wc *completion);

/* --- handshake.c: how a connection begins --- */

/* NULL, having set the device's error, on failure. */
weft_verbs_connection *weft_verbs_connect(weft_verbs_device *verbs, const weft_address *peer);
void weft_verbs_on_call(weft_verbs_device *verbs, const weft_verbs_call *call);

/* A request of `length` bytes has had no answer. Ends the connection, and finds out whether
 * its frames were too big. */
void weft_verbs_time_out(weft_verbs_device *verbs, weft_verbs_connection *connection,
                         size_t length);

/* The peer has shown that it knows our queue pair. */
void weft_verbs_establish(weft_verbs_device *verbs, weft_verbs_connection *connection);

/* Repeats the calls that have had no answer, or gives them up. */
void weft_verbs_call_again(weft_verbs_device *verbs, weft_time now);

/* --- connection.c: its life and its end --- */

weft_verbs_connection *weft_verbs_create(weft_verbs_device *verbs, const weft_address *peer);

/* Takes what has come in an envelope. */
void weft_verbs_on_message(weft_verbs_device *verbs, const struct ibv_wc *completion);

/* Posts what the connection owes its peer, as far as there is room. */
void weft_verbs_post_due(weft_verbs_device *verbs, weft_verbs_connection *connection);

/* Ends it, whatever is lost. `error` is an errno for the user, or 0. Aborting also tells the peer.
 */
void weft_verbs_drain(weft_verbs_device *verbs, weft_verbs_connection *connection, int error);
void weft_verbs_abort(weft_verbs_device *verbs, weft_verbs_connection *connection, int error);

/* The adapter has nothing more to add to the completion queue for this draining connection. */
void weft_verbs_flushed(weft_verbs_device *verbs, weft_verbs_connection *connection);

/* Frees the connections that have drained. `empty` says that the completion queue has just been. */
void weft_verbs_reap(weft_verbs_device *verbs, bool empty);

/* With `tell`, repays its loans and reports what it may have lost. */
void weft_verbs_destroy(weft_verbs_device *verbs, weft_verbs_connection *connection, bool tell);

/* Retires the connections that are idle. Ends those whose bye is not answered, and those that hold
 * the envelopes that others need. */
void weft_verbs_expire(weft_verbs_device *verbs, weft_time now);

/* --- queue.c: a connection's send queue --- */

/* Requests on their way to one post. */
typedef struct {
    weft_verbs_device *verbs;
    weft_verbs_connection *connection;
    uint32_t count;
    bool holds; /* something that is wanted back soon */
    struct ibv_send_wr requests[WEFT_VERBS_CHAIN_MAX];
    struct ibv_sge pieces[WEFT_VERBS_CHAIN_MAX][2];
    uint8_t places[WEFT_VERBS_CHAIN_MAX][WEFT_VERBS_PLACE_SIZE];
} weft_verbs_chain;

void weft_verbs_chain_begin(weft_verbs_chain *chain, weft_verbs_device *verbs,
                            weft_verbs_connection *connection);
bool weft_verbs_chain_has_room(const weft_verbs_chain *chain, uint32_t requests);

/* These return false if there is no room. What they are given must last until the post. */
bool weft_verbs_add_packet(weft_verbs_chain *chain, const weft_packet *packet);
bool weft_verbs_add_notice(weft_verbs_chain *chain, weft_verbs_kind kind, uint32_t number);
bool weft_verbs_add_place(weft_verbs_chain *chain, weft_verbs_kind kind, uint32_t number,
                          const weft_verbs_place *place, weft_slice head);

/* Adds a read or a write, for which there must be room. */
weft_verbs_work *weft_verbs_add_rdma(weft_verbs_chain *chain, enum ibv_wr_opcode opcode,
                                     const uint8_t *local, const weft_registration *registration,
                                     const weft_verbs_place *remote);

/* Whether the requests of all connections hold most of the envelopes, or of the completions. */
bool weft_verbs_runs_short(const weft_verbs_device *verbs);

/* A failure ends the connection. */
void weft_verbs_chain_post(weft_verbs_chain *chain);

void weft_verbs_on_work(weft_verbs_device *verbs, const struct ibv_wc *completion);

/* Gives back what the requests below `end` hold. */
void weft_verbs_retire_work(weft_verbs_device *verbs, weft_verbs_connection *connection,
                            uint32_t end);

/* --- offers.c: sending packets --- */

bool weft_verbs_pin(weft_device *device, const weft_address *to, weft_slice whole,
                    weft_slice piece);
void weft_verbs_unstage(weft_verbs_device *verbs);

/* Returns how many were taken. */
size_t weft_verbs_write(weft_verbs_device *verbs, weft_verbs_connection *connection,
                        const weft_packet *packets, size_t count);

/* These return false if the notice makes no sense. */
bool weft_verbs_on_invite(weft_verbs_connection *connection, const weft_verbs_notice *notice);
bool weft_verbs_on_release(weft_verbs_device *verbs, weft_verbs_connection *connection,
                           const weft_verbs_notice *notice);

/* Adds the writes that we are invited to. False if some had no room. */
bool weft_verbs_add_writes(weft_verbs_chain *chain);

/* Ends the offers below `end`. */
void weft_verbs_release_offers(weft_verbs_connection *connection, uint32_t end);

/* --- arrivals.c: receiving packets, and passing them on in order --- */

/* These return false if the peer has broken the rules, or there is no memory. */
bool weft_verbs_on_packet(weft_verbs_device *verbs, weft_verbs_connection *connection,
                          weft_slice packet);
bool weft_verbs_on_offer(weft_verbs_device *verbs, weft_verbs_connection *connection,
                         const weft_verbs_notice *notice);
bool weft_verbs_on_written(weft_verbs_connection *connection, const weft_verbs_notice *notice);

/* Passes on all that no unfinished packet stands before. */
void weft_verbs_deliver(weft_verbs_device *verbs, weft_verbs_connection *connection);

/* Adds the reads, invitations and releases that are due. False if some had no room. */
bool weft_verbs_add_replies(weft_verbs_chain *chain);

/* Once the queue pair is gone. With `tell`, repays the loans. */
void weft_verbs_drop_arrivals(weft_verbs_device *verbs, weft_verbs_connection *connection,
                              bool tell);

#endif
