/* node.h: one process's end of Weft, where the engine meets the devices, the clock and the threads.
 *
 * Between open and close any thread may make any call, also from inside a hook or a request's
 * `done`: no lock is held across those. */
#ifndef WEFT_NODE_H
#define WEFT_NODE_H

#include "common/report/summary.h"
#include "common/status/look.h"

typedef struct weft_node weft_node;

typedef struct {
    uint64_t name; /* the job in the high half, and the rank in the low */
    const char *host;
    size_t host_ranks;   /* on this host, counting this one */
    size_t job_ranks;    /* on all hosts; 0 if unknown */
    bool loopback_only;  /* is worth opening for, if no other network is usable */
    bool optional;       /* nobody asked for Weft, and another transport can take its place */
    bool async_later;    /* with async_progress, no upcall until weft_node_begin_async */
    uint8_t program_tag; /* if not 0, the helper thread leaves messages with it to the program */

    void *context;
    /* Called from weft_node_progress, and with async_progress from the helper thread too. The
     * message is borrowed for the call. */
    void (*deliver)(void *context, const weft_message *message);
    /* For wait=sleep: whether other transports have had traffic since the last call. It is called
     * with the lock, so it may not call the node. May be NULL. */
    bool (*busy_elsewhere)(void *context);
    /* Called before a failure to open is explained. It may wait, so that another rank with the same
     * failure ends the job first. May be NULL. */
    void (*await_turn)(void);
    /* The job cannot go on, and the user has been told why. Called once, from weft_node_progress.
     */
    void (*abort)(void *context);
    /* The helper thread calls this in its place, if nobody polls for a second after the failure. */
    void (*abort_unattended)(void *context);
    /* If this is set, a peer that times out is lost and the job goes on. The user has been told.
     * Called from weft_node_progress, and perhaps again for the same peer. */
    void (*lose)(void *context, uint64_t name);
    /* The contact of a rank of this job, for free(); or NULL. Unless it `may_wait` for another
     * host, any thread may call it. If this is NULL, the node serves no weft-status and tells no
     * rank 0. */
    void *(*find)(uint32_t rank, bool may_wait, size_t *length);
    /* Fills in a look, which is zeroed. Called from weft_node_progress, with the number of threads
     * that serve weft-status. May be NULL. */
    void (*look)(weft_look *look, unsigned own_threads);
} weft_node_config;

/* Opens the devices and starts the helper thread. WEFT_OK with no node means that there is no
 * usable network and the user asked for none, or that an optional node could not have what it needs
 * of the host. That, and any error, has been explained to the user. */
weft_status weft_node_open(const weft_node_config *config, const weft_options *options,
                           weft_node **opened);

/* Open MPI's name for what has the messages. Until this is called it is taken for ob1. */
void weft_node_set_pml(weft_node *node, const char *name);

/* The program has finished with MPI. If the settings ask for a summary, this tells rank 0, which
 * takes up to two seconds if that does not answer. */
void weft_node_begin_finalize(weft_node *node);

/* On return `find` is not being called for weft-status, and never will be. */
void weft_node_dismiss_callers(weft_node *node);

/* Waits until the peers have acknowledged all that was sent to them, and makes no more upcalls.
 * With `fenced`, every rank of this job is known to need nothing more, and only other jobs count.
 * False, having told the user, if the job has failed. */
bool weft_node_drain(weft_node *node, bool fenced);

/* Tells the peers, waits for at most a second for their answers, and frees everything. No hook is
 * called any more, and requests that have not completed never will. */
void weft_node_close(weft_node *node);

/* Writes this node's contact, of at most WEFT_CONTACT_MAX bytes, and returns its length. */
size_t weft_node_contact(const weft_node *node, uint8_t *out);

/* Introduces a peer by its contact; nothing is sent yet. A peer lasts as long as the node, and may
 * be introduced again. WEFT_ERR_UNREACHABLE means that the two have no backend in common. Any other
 * error has been explained to the user. */
weft_status weft_node_connect(weft_node *node, uint64_t name, const void *bytes, size_t length,
                              bool same_host, weft_peer **peer);

/* This process as a peer. NULL when out of memory. */
weft_peer *weft_node_self(weft_node *node);

/* Opens the paths to every peer that has been introduced, and waits until that is done or the job
 * has failed. */
void weft_node_greet_all(weft_node *node);

/* Whether anything has been sent to the peer or received from it. */
bool weft_node_has_used(weft_node *node, const weft_peer *peer);

/* That rank is dead. If it is a peer, its requests fail, and nothing waits for it any more. */
void weft_node_lose(weft_node *node, uint64_t name);

/* Whether the peer is lost, by that call or by a timeout. */
bool weft_node_has_lost(weft_node *node, const weft_peer *peer);

/* Only with async_progress: lets the helper thread make upcalls. */
void weft_node_begin_async(weft_node *node);

/* On return the helper thread is in no upcall, and will make none. Not for use from an upcall. */
void weft_node_end_async(weft_node *node);

/* These do what the engine's calls of the same names do. A request's `done` is called as `deliver`
 * is, unless weft_node_send returns true: then the request is finished already. */
bool weft_node_try_send(weft_node *node, weft_peer *peer, const weft_outgoing *message,
                        bool may_hold);
bool weft_node_send(weft_node *node, weft_peer *peer, weft_request *request, bool may_hold);
void weft_node_get(weft_node *node, weft_peer *peer, weft_request *request);
void weft_node_put(weft_node *node, weft_peer *peer, weft_request *request);
void weft_node_atomic(weft_node *node, weft_peer *peer, weft_request *request);

/* Lets peers use some memory, until it is withdrawn. Returns 0 only when out of memory. `peer` is
 * the one that it may have been offered to, or NULL. */
weft_key weft_node_expose(weft_node *node, void *base, size_t length, unsigned access);
void weft_node_withdraw(weft_node *node, weft_peer *peer, weft_key key);

/* As weft_regions_move_to_copy and the three after it. */
void weft_node_move_to_copy(weft_node *node, const void *base);
void weft_node_make_sparse(weft_node *node, weft_key key);
bool weft_node_attach(weft_node *node, weft_key key, const void *base, size_t length);
void weft_node_detach(weft_node *node, weft_key key, const void *base);

/* Polls, delivers and completes; with wait=sleep it may then nap. Returns how much happened; 0 for
 * nothing. */
int weft_node_progress(weft_node *node);

/* As weft_stats_take and weft_notices_log_paths. `log` is called with the lock. */
void weft_node_stats(weft_node *node, weft_stats *stats);
void weft_node_log_paths(weft_node *node, weft_logger *log);

#endif
