/* internal.h: the node's state, and what its parts call in each other. */
#ifndef WEFT_NODE_INTERNAL_H
#define WEFT_NODE_INTERNAL_H

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/base/clock.h"
#include "common/discovery/candidates.h"
#include "common/discovery/links.h"
#include "common/report/notices.h"
#include "common/report/trace_file.h"
#include "common/runtime/node.h"
#include "common/runtime/readiness.h"
#include "common/runtime/status.h"

#define WEFT_DEVICE_FDS 2
#define WEFT_FDS_MAX    (WEFT_DEVICES_MAX * WEFT_DEVICE_FDS)

typedef struct {
    struct pollfd fds[WEFT_FDS_MAX]; /* by place: each device's, in turn */
    weft_time read_at[WEFT_FDS_MAX]; /* the latest packet from a socket */
    uint64_t sockets;                /* a bit for each place that takes a system call to read */
    uint32_t rings;                  /* a bit for each device that is free to look at */
    bool passed_over;                /* a socket, in the latest poll */
    weft_readiness readiness;
    weft_time now;     /* of the call that holds the lock */
    weft_time back_at; /* the latest call that followed an absence */
    weft_time used_at; /* the latest packet, either way */
    weft_time kept_at; /* when the engine's timers last ran */
    weft_time maintained_at;
    weft_time polled_at; /* by the program */
    unsigned stride;     /* of a quiet node: one call in this many does any work */
} weft_poller;

typedef struct {
    pthread_t thread;
    bool started;
    weft_time look_every;
    int stop_fd;
    int alarm_fd;
    weft_time alarm_at; /* 0 while it is not set */
    weft_time door_at;  /* the door is not watched before this */
    weft_time rested_at;
    bool resting;     /* since then */
    bool may_call_up; /* async_progress */
    bool calling_up;
    pthread_cond_t came_back; /* from calling up */
} weft_helper;

typedef struct {
    bool enabled;
    bool paused; /* before the latest poll; the next three were then read */
    long yields;
    long sleeps;
    weft_time cpu;
    weft_time quickest_poll;
    weft_time traffic_at;
    weft_time idle_since;
    weft_time left_at;         /* the end of the latest poll */
    weft_time slack;           /* by which the next pause may be longer, and still be no work */
    _Atomic weft_time woke_at; /* from the latest nap */
} weft_napper;

/* `lock` guards all but the atomics, and what never changes after open. */
struct weft_node {
    atomic_uint skips;   /* progress calls that will return at once */
    atomic_uint polls;   /* by the program; the helper thread watches it move */
    atomic_bool holding; /* a burst, which the next advance sends. Changed only with the lock */
    pthread_mutex_t lock;

    pthread_t deliverer; /* the one thread that may pass messages up, if `deliveries` is not 0 */
    unsigned deliveries;
    weft_link in_hand;   /* messages that it has taken, and may use without the lock */
    weft_link delivered; /* likewise, and not yet given back */
    bool losses_untold;
    weft_time failed_at; /* or 0 */
    bool aborted;
    atomic_flag told_of_version;

    weft_node_config config;
    weft_options options; /* its strings may be gone */
    weft_poller poller;
    weft_helper helper;
    weft_napper napper;
    weft_reporter reporter;
    weft_notices notices;
    weft_candidates candidates;
    weft_trace_file trace;
    weft_node_status status;
    weft_presence presence;
    weft_devices devices;
    weft_links links;
    weft_engine *engine;
    weft_rcache cache;
};

static inline bool weft_node_shares_job(const weft_node *node, uint64_t name)
{
    return name >> 32 == node->config.name >> 32;
}

static inline bool weft_node_holding(const weft_node *node)
{
    return atomic_load_explicit(&node->holding, memory_order_relaxed);
}

static inline void weft_node_set_holding(weft_node *node, bool holding)
{
    atomic_store_explicit(&node->holding, holding, memory_order_relaxed);
}

/* After this long between two calls the caches are cold, and packets may have piled up. */
#define WEFT_ABSENT_AFTER (50 * WEFT_US)

/* Takes the lock for work that may use the network, and returns the time. */
static inline weft_time weft_node_enter(weft_node *node)
{
    pthread_mutex_lock(&node->lock);
    atomic_store_explicit(&node->skips, 0, memory_order_relaxed);

    weft_time now = weft_clock_now();
    if (now > node->poller.now + WEFT_ABSENT_AFTER)
        node->poller.back_at = now;
    return node->poller.now = now;
}

/* --- node.c --- */

/* Makes a node with no devices, whose parts know of each other. */
void weft_node_wire_up(weft_node *node, const weft_node_config *config, weft_engine *engine);

/* --- hooks.c; called with the lock --- */

/* The engine's `emit`. */
size_t weft_hook_emit(void *context, unsigned device_id, const weft_address *to,
                      const weft_packet *packets, size_t count);

/* The engine's other calls of a backend, and the devices' hooks. */
bool weft_hook_reach(void *context, unsigned device_id, const weft_address *to);
void weft_hook_disconnect(void *context, unsigned device_id, const weft_address *address);
void weft_hook_reconnect(void *context, unsigned device_id, const weft_address *address,
                         bool reset);
bool weft_hook_probe(void *context, unsigned device_id, const weft_address *address, unsigned mtu);
bool weft_hook_pin(void *context, unsigned device_id, const weft_address *to, weft_slice whole,
                   weft_slice piece);
uint32_t weft_hook_max_packet(void *context, unsigned device_id, const weft_address *to);
weft_device_hooks weft_hooks_of(weft_node *node);

/* --- poller.c; all but the first need the lock --- */

void weft_poller_init(weft_node *node);

/* Before sleeping on the devices' descriptors: returns `deadline`, or 0 if a packet is waiting. */
weft_time weft_poller_arm(weft_node *node, weft_time deadline);

/* Sends a burst that is held, and receives once from each device that has something. Unless `all`,
 * it may stop at a message. Returns the number of packets. */
size_t weft_poller_receive(weft_node *node, bool all);

/* Whether the program has only just come back, and has sent or received something since. It then
 * most likely waits for one reply, and all else should wait for that too. */
bool weft_poller_is_hurried(const weft_poller *poller);

/* Sends what there is to send, and does what is due by the clock. If that `may_wait`, it does for a
 * few milliseconds. */
void weft_poller_keep_house(weft_node *node, bool may_wait);

/* Receives from all devices, and keeps house. */
void weft_poller_run(weft_node *node);

/* Lets go of the lock until a packet comes or something is due, and then runs. */
void weft_poller_await(weft_node *node);

/* How many progress calls may now be skipped: none unless the network has long been quiet. */
unsigned weft_poller_skips(weft_node *node, weft_time absence);

/* --- progress.c --- */

/* With the lock, which it lets go of meanwhile: delivers messages and completes requests. Returns
 * how many. */
int weft_node_call_up(weft_node *node);

/* Whether the next message is one that the helper thread may not deliver. */
static inline bool weft_node_awaits_program(const weft_node *node)
{
    const weft_message *next = weft_engine_peek_message(node->engine);

    return node->config.program_tag && next && next->tag == node->config.program_tag;
}

/* --- failure.c; with the lock --- */

/* The engine's `notice` and `fail`. */
void weft_failure_on_notice(void *context, weft_peer *peer, const weft_notice *notice);
void weft_failure_take(void *context, const weft_peer *peer, weft_status status);

/* Calls `lose`, and lets go of the lock meanwhile. */
void weft_failure_tell_losses(weft_node *node);

/* --- nap.c --- */

/* With the lock, at the end of a poll: until when to sleep, or 0 not to. */
weft_time weft_nap_plan(weft_node *node, bool busy, weft_time entered_at);

/* Without the lock. */
void weft_nap_take(weft_node *node, weft_time until);

/* --- helper.c --- */

/* As pthread_create, for a thread that takes no signals. */
int weft_thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

/* False, with errno, on failure. Stopping is safe after that too. */
bool weft_helper_start(weft_node *node, bool async);
void weft_helper_stop(weft_node *node);

/* With the lock: a burst has begun, which the helper must send if the program does not come back.
 */
void weft_helper_set_alarm(weft_node *node, weft_time now);

/* With the lock and no burst held: silences an alarm that is about to go off. */
void weft_helper_clear_alarm(weft_node *node, weft_time now);

/* With the lock: a packet has left, so a helper that rests must go back to its rounds. */
void weft_helper_rouse(weft_node *node);

/* Without the lock: sleeps until a device has a packet, or until `deadline`. */
void weft_helper_await_packets(weft_node *node, weft_time deadline);

#endif
