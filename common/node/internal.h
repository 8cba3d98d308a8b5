/* internal.h: the node's state, and what its parts call in each other. */
#ifndef WEFT_NODE_INTERNAL_H
#define WEFT_NODE_INTERNAL_H

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/base/clock.h"
#include "common/engine/engine.h"
#include "common/node/devices.h"
#include "common/node/habit.h"
#include "common/node/node.h"
#include "common/node/seeking.h"
#include "common/node/tally.h"

#define WEFT_DEVICE_FDS 2
#define WEFT_FDS_MAX    (WEFT_CARRIERS_MAX * WEFT_DEVICE_FDS)

typedef struct {
    struct pollfd fds[WEFT_CARRIERS_MAX][WEFT_DEVICE_FDS];
    weft_time used_at[WEFT_CARRIERS_MAX]; /* the latest packet, either way */
    weft_time socket_used_at;             /* the latest of those on a device that is not a ring */
    uint32_t rings;                       /* a bit for each device that is free to look at */
    unsigned latest;                      /* the device that was used last */
    weft_time now;                        /* of the call that holds the lock */
    weft_time read_at;                    /* when the sockets in use were last read */
    weft_time swept_at;
    weft_time maintained_at;
    weft_time polled_at;
    unsigned stride; /* of a quiet node: one call in this many does any work */
} weft_poller;

typedef struct {
    pthread_t thread;
    bool started;
    weft_time look_every;
    int stop_fd;
    int alarm_fd;
    weft_time alarm_at; /* 0 while it is not set */
    bool may_call_up;   /* async_progress */
    bool calling_up;
    pthread_cond_t came_back; /* from calling up */
} weft_helper;

typedef struct {
    bool enabled;
    bool napped; /* after the latest poll */
    bool paused; /* before it; the next three were then read */
    long yields;
    long sleeps;
    weft_time cpu;
    weft_time quickest_poll;
    weft_time traffic_at;
    weft_time idle_since;
    weft_time left_at;         /* the end of the latest poll */
    _Atomic weft_time woke_at; /* from the latest nap */
} weft_napper;

typedef struct {
    struct weft_news *news;
    bool held_back; /* some of it, as too soon after the last */
    weft_time told_stall_at;
} weft_notices;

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
    weft_time failed_at; /* or 0 */
    bool aborted;

    weft_node_config config;
    weft_options options; /* its strings may be gone */
    weft_poller poller;
    weft_habit habit;
    weft_helper helper;
    weft_napper napper;
    weft_notices notices;
    weft_seeker seeker;
    weft_devices devices;
    weft_engine engine;
    weft_rcache cache;
};

static inline bool weft_node_holding(const weft_node *node)
{
    return atomic_load_explicit(&node->holding, memory_order_relaxed);
}

static inline void weft_node_set_holding(weft_node *node, bool holding)
{
    atomic_store_explicit(&node->holding, holding, memory_order_relaxed);
}

/* Takes the lock for work that may use the network, and returns the time. */
static inline weft_time weft_node_enter(weft_node *node)
{
    pthread_mutex_lock(&node->lock);
    atomic_store_explicit(&node->skips, 0, memory_order_relaxed);
    return node->poller.now = weft_clock_now();
}

/* --- poller.c; all but the first need the lock --- */

void weft_poller_init(weft_node *node);

/* The engine's `emit`. */
size_t weft_poller_emit(void *context, unsigned carrier, const weft_address *to,
                        const weft_packet *packets, size_t count);

/* The engine's `reach`, `disconnect` and `pin`, and the devices' hooks. */
bool weft_poller_reach(void *context, unsigned carrier, const weft_address *to);
void weft_poller_disconnect(void *context, unsigned carrier, const weft_address *address);
bool weft_poller_pin(void *context, unsigned carrier, const weft_address *to, weft_slice whole,
                     weft_slice piece);
weft_device_hooks weft_poller_hooks(weft_node *node);

/* Before sleeping on the devices' descriptors: returns `deadline`, or 0 if a packet is waiting. */
weft_time weft_poller_arm(weft_node *node, weft_time deadline);

/* Receives from the devices that are worth a look, or from `all`, and advances the engine. Returns
 * the number of packets. */
size_t weft_poller_run(weft_node *node, bool all);

/* How many progress calls may now be skipped: none unless the network has long been quiet. */
unsigned weft_poller_skips(weft_node *node);

/* --- progress.c --- */

/* With the lock, which it lets go of meanwhile: delivers messages and completes requests. Returns
 * how many. */
int weft_node_call_up(weft_node *node);

/* Whether the next message is one that the helper thread may not deliver. */
static inline bool weft_node_awaits_program(const weft_node *node)
{
    const weft_link *messages = &node->engine.messages;

    return node->config.program_tag && !weft_list_empty(messages) &&
           WEFT_CONTAINER(messages->next, weft_message, link)->tag == node->config.program_tag;
}

/* --- nap.c --- */

/* With the lock, at the end of a poll: until when to sleep, or 0 not to. */
weft_time weft_nap_plan(weft_node *node, bool busy, weft_time entered_at);

/* Without the lock. */
void weft_nap_take(weft_node *node, weft_time until);

/* --- helper.c --- */

/* False, with errno, on failure. Stopping is safe after that too. */
bool weft_helper_start(weft_node *node, bool async);
void weft_helper_stop(weft_node *node);

/* With the lock: a burst has begun, which the helper must send if the program does not come back.
 */
void weft_helper_set_alarm(weft_node *node, weft_time now);

/* With the lock and no burst held: silences an alarm that is about to go off. */
void weft_helper_clear_alarm(weft_node *node, weft_time now);

/* Without the lock: sleeps until a device has a packet, or until `deadline`. */
void weft_helper_await_packets(weft_node *node, weft_time deadline);

/* --- notices.c; with the lock --- */

/* The engine's `notice`. */
void weft_notices_take(void *context, const weft_peer *peer, const weft_path *path,
                       weft_notice notice);

/* Packets longer than `length` do not get from the device to the host. */
void weft_notices_on_mtu(weft_node *node, const weft_host *host, const weft_device *device,
                         unsigned length);

/* Tells what was held back, if its time has come. */
void weft_notices_catch_up(weft_node *node);
void weft_notices_destroy(weft_notices *notices);

/* --- report.c --- */

void weft_report(const weft_node *node, const weft_text *text);
void weft_report_stall(const weft_node *node, const weft_peer *peer);
void weft_report_failure(const weft_node *node, const weft_peer *peer, weft_status status);
void weft_report_add_peer(const weft_peer *peer, weft_text *text);
void weft_report_add_address(const weft_device *device, const weft_address *address,
                             weft_text *text);

/* --- summary.c; without the lock --- */

void weft_report_summary(weft_node *node);

#endif
