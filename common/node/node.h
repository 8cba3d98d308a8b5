/* node.h: one process's end of Weft, where the engine meets the devices, the clock and the threads.
 *
 * Between open and close any thread may make any call, also from inside a hook or a request's
 * `done`: no lock is held across those. */
#ifndef WEFT_NODE_H
#define WEFT_NODE_H

#include "common/memory/rcache.h"
#include "common/node/card.h"
#include "common/node/options.h"

typedef struct weft_node weft_node;

typedef struct {
    uint64_t name; /* the job in the high half, and the rank in the low */
    const char *host;
    size_t host_ranks;   /* on this host, counting this one */
    size_t job_ranks;    /* on all hosts; 0 if unknown */
    bool loopback_only;  /* is worth opening for, if no other network is usable */
    bool async_later;    /* with async_progress, no upcall until weft_node_begin_async */
    uint8_t program_tag; /* if not 0, the helper thread leaves messages with it to the program */

    void *context;
    /* Called from weft_node_progress, and with async_progress from the helper thread too. The
     * message is borrowed for the call. */
    void (*deliver)(void *context, const weft_message *message);
    /* For wait=sleep: whether other transports have had traffic since the last call. It is called
     * with the lock, so it may not call the node. May be NULL. */
    bool (*busy_elsewhere)(void *context);
    /* Has every range of memory that the process gives back be passed to weft_rcache_forget, until
     * the node is closed. False, or NULL, if that cannot be: nothing then stays registered. */
    bool (*watch_memory)(weft_rcache *cache);
    /* Leaves a request with the launcher for the rank of that name; and has the launcher pass those
     * for this rank to weft_node_hear, later and on another thread. They are called with the lock,
     * perhaps from the helper thread, and must not wait. Both may be NULL. */
    void (*post)(void *context, uint64_t name, const void *request, size_t length);
    void (*collect)(void *context);
    /* Called before a failure to open is explained. It may wait, so that another rank with the same
     * failure ends the job first. May be NULL. */
    void (*await_turn)(void);
    /* The job cannot go on, and the user has been told why. Called once, from weft_node_progress.
     */
    void (*abort)(void *context);
    /* The helper thread calls this in its place, if nobody polls for a second after the failure. */
    void (*abort_unattended)(void *context);
} weft_node_config;

/* Opens the devices and starts the helper thread. WEFT_OK with no node means that there is no
 * usable network and the user asked for none. Any error has been explained to the user. */
weft_status weft_node_open(const weft_node_config *config, const weft_options *options,
                           weft_node **opened);

/* Takes leave of the peers, for at most a second, and frees everything. No hook is called any more,
 * and requests that have not completed never will. */
void weft_node_close(weft_node *node);

/* Writes this node's card, of at most WEFT_CARD_MAX bytes, and returns its length. */
size_t weft_node_card(const weft_node *node, uint8_t *out);

/* Introduces a peer by its card; nothing is sent yet. A peer lasts as long as the node, and may be
 * introduced again. WEFT_ERR_UNREACHABLE means that the two have no backend in common. Any other
 * error has been explained to the user. */
weft_status weft_node_connect(weft_node *node, uint64_t name, const void *bytes, size_t length,
                              bool same_host, weft_peer **peer);

/* This process as a peer. NULL when out of memory. */
weft_peer *weft_node_self(weft_node *node);

/* Takes a request that another rank has posted, and calls that rank. */
void weft_node_hear(weft_node *node, const void *request, size_t length);

/* Opens the paths to every peer that has been introduced, and waits until that is done or the job
 * has failed. */
void weft_node_greet_all(weft_node *node);

/* Whether anything has been sent to the peer or received from it. */
bool weft_node_has_used(weft_node *node, const weft_peer *peer);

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

/* Lets peers use some memory, until it is withdrawn. Returns 0 only when out of memory. */
weft_key weft_node_expose(weft_node *node, void *base, size_t length, unsigned access);
void weft_node_withdraw(weft_node *node, weft_key key);

/* Polls, delivers and completes; with wait=sleep it may then nap. Returns how much happened; 0 for
 * nothing. */
int weft_node_progress(weft_node *node);

/* Prints a message for the user, after the word weft, the host and the rank. */
void weft_tell_user(const char *host, uint64_t name, const char *message);

#endif
