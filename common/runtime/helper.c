/* helper.c: the thread that stands in for a program that has stopped polling.
 *
 * It looks at the count of polls every few milliseconds, and stays off the sockets while that
 * moves. When it stops, the helper polls: it acknowledges, resends and serves gets. What needs an
 * upcall stays queued in the engine, unless async_progress lets the helper make it.
 *
 * While no peer is active it rests: it sleeps until a packet comes or goes, and looks only seldom.
 * Many helpers that woke for nothing would take much of a crowded host's time. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/runtime/internal.h"

/* Each look takes the program's core for a moment, so the usual pace is one scheduler tick. It is
 * quicker where traffic depends on the helper, and slower where there is none. */
#define LOOK_EVERY         (4 * WEFT_MS)
#define ASYNC_LOOK_EVERY   WEFT_MS
#define SENDING_LOOK_EVERY WEFT_MS
#define IDLE_LOOK_EVERY    (100 * WEFT_MS)

#define DOOR_RESTS (10 * WEFT_MS) /* so that another user's calls cannot take the rank's core */

#define ABORT_WAIT WEFT_S /* for the program to poll, and end a failed job itself */

/* An alarm that is no longer needed is silenced this long before it would go off. */
#define ALARM_NEAR (20 * WEFT_US)

typedef enum {
    WOKE_PLAINLY,
    WOKE_BY_ALARM,
    WOKE_TO_STOP,
} wake_reason;

static void set_timer(weft_helper *helper, weft_time at)
{
    struct itimerspec setting = {.it_value = weft_timespec_of(at)};

    helper->alarm_at = at;
    timerfd_settime(helper->alarm_fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

void weft_helper_set_alarm(weft_node *node, weft_time now)
{
    weft_time delay = weft_engine_flush_delay(node->engine);
    weft_time at = node->helper.alarm_at;

    /* Moving the alarm is dear, so one with enough time left serves this burst too. */
    if (at < now + delay / 3 || at > now + delay)
        set_timer(&node->helper, now + delay);
}

void weft_helper_clear_alarm(weft_node *node, weft_time now)
{
    weft_helper *helper = &node->helper;

    if (helper->alarm_at && helper->alarm_at < now + ALARM_NEAR && !helper->resting)
        set_timer(helper, 0);
}

void weft_helper_rouse(weft_node *node)
{
    weft_helper *helper = &node->helper;

    if (helper->resting && helper->alarm_at < helper->rested_at)
        set_timer(helper, node->poller.now + helper->look_every);
}

/* Sleeps on the given descriptors, which have room after them for the devices'. */
static void await(const weft_node *node, struct pollfd *fds, size_t own, bool devices,
                  weft_time deadline, weft_time longest)
{
    size_t count = devices ? node->devices.count * WEFT_DEVICE_FDS : 0;
    weft_time now = weft_clock_now();
    struct timespec timeout =
        weft_timespec_of(weft_min(deadline - weft_min(deadline, now), longest));

    memcpy(fds + own, node->poller.fds, count * sizeof *fds);
    if (ppoll(fds, own + count, &timeout, NULL) <= 0)
        return;
    /* A link that goes down leaves an error on its socket, which wakes us until it is read. */
    for (const struct pollfd *device = fds + own; device < fds + own + count; device++) {
        int error;
        if (device->revents & POLLERR)
            getsockopt(device->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
}

void weft_helper_await_packets(weft_node *node, weft_time deadline)
{
    struct pollfd fds[WEFT_FDS_MAX];
    await(node, fds, 0, true, deadline, node->helper.look_every);
}

static wake_reason doze(weft_node *node, bool devices, weft_time deadline, bool resting)
{
    struct pollfd fds[3 + WEFT_FDS_MAX];
    uint64_t expiries;

    fds[0] = (struct pollfd){.fd = node->helper.stop_fd, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = node->helper.alarm_fd, .events = POLLIN};
    fds[2] = (struct pollfd){.fd = weft_clock_now() < node->helper.door_at ? -1 : node->status.door,
                             .events = POLLIN};
    await(node, fds, 3, devices || resting, resting ? WEFT_NEVER : deadline,
          resting ? IDLE_LOOK_EVERY : node->helper.look_every);
    if (fds[0].revents)
        return WOKE_TO_STOP;
    if (fds[2].revents && !weft_callers_admit(node))
        node->helper.door_at = weft_clock_now() + DOOR_RESTS;
    if (!fds[1].revents)
        return WOKE_PLAINLY;
    /* The read finds nothing if the program has moved the alarm meanwhile, which is no matter. */
    eventfd_read(node->helper.alarm_fd, &expiries);
    return WOKE_BY_ALARM;
}

static void call_up(weft_node *node)
{
    weft_helper *helper = &node->helper;

    helper->calling_up = true;
    weft_node_call_up(node);
    helper->calling_up = false;
    pthread_cond_broadcast(&helper->came_back);
}

void weft_node_begin_async(weft_node *node)
{
    pthread_mutex_lock(&node->lock);
    node->helper.may_call_up = true;
    pthread_mutex_unlock(&node->lock);
}

void weft_node_end_async(weft_node *node)
{
    pthread_mutex_lock(&node->lock);
    node->helper.may_call_up = false;
    while (node->helper.calling_up)
        pthread_cond_wait(&node->helper.came_back, &node->lock);
    pthread_mutex_unlock(&node->lock);
}

/* Polls for the program, and returns when to do so again. With `if_holding` it polls only to send a
 * burst, and otherwise returns WEFT_NEVER. */
static weft_time stand_in(weft_node *node, bool if_holding)
{
    weft_time now = weft_node_enter(node);
    weft_time deadline = WEFT_NEVER;

    if (weft_node_holding(node) || !if_holding) {
        weft_engine_counters(node->engine)->helper_polls++;
        weft_poller_receive(node, true);
        if (!if_holding && !node->helper.may_call_up)
            weft_engine_fetch_ahead(node->engine);
        weft_poller_keep_house(node, false);
        if (node->helper.may_call_up && !node->failed_at)
            call_up(node);
        bool more = node->helper.may_call_up && !node->failed_at && node->deliveries == 0 &&
                    weft_engine_peek_message(node->engine) && !weft_node_awaits_program(node);
        deadline = more ? now
                        : weft_poller_arm(
                              node, weft_min(weft_engine_deadline(node->engine), now + LOOK_EVERY));
    }
    bool unattended = node->failed_at && !node->aborted && now > node->failed_at + ABORT_WAIT;
    node->aborted |= unattended;
    pthread_mutex_unlock(&node->lock);
    if (unattended)
        node->config.abort_unattended(node->config.context);
    return deadline;
}

/* The helper shares a core with a program that computes. Asking for a short time slice, which needs
 * no privilege, lets it in as soon as it wakes (Linux 6.12 and later; ignored before). */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};

    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = 100 * WEFT_US;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static bool is_in_a_call(weft_node *node)
{
    return pthread_mutex_trylock(&node->lock) != 0 || pthread_mutex_unlock(&node->lock) != 0;
}

static bool may_rest(weft_node *node)
{
    if (pthread_mutex_trylock(&node->lock) != 0)
        return false;
    bool idle = weft_engine_deadline(node->engine) == WEFT_NEVER && !node->failed_at &&
                !(node->helper.may_call_up && (weft_engine_peek_message(node->engine) ||
                                               weft_engine_describe(node->engine).has_completed));
    bool resting = node->helper.resting = idle && weft_poller_arm(node, WEFT_NEVER) != 0;
    node->helper.rested_at = weft_clock_now();
    pthread_mutex_unlock(&node->lock);
    return resting;
}

static void *run(void *argument)
{
    weft_node *node = argument;
    weft_time deadline = WEFT_NEVER; /* while the program polls */
    bool watching = false;           /* the devices */
    bool resting = false;
    unsigned seen = 0;
    wake_reason reason;

    pthread_setname_np(pthread_self(), "weft-helper");
    ask_for_short_slices();
    while ((reason = doze(node, watching, deadline, resting)) != WOKE_TO_STOP) {
        unsigned polls = atomic_load_explicit(&node->polls, memory_order_relaxed);
        bool away = polls == seen;
        seen = polls;
        /* A long loop of sends has no poll either. Waking for each packet, or for work that is
         * due, would take its core and its lock. */
        bool sending = away && is_in_a_call(node);
        deadline = away || reason == WOKE_BY_ALARM ? stand_in(node, !away) : WEFT_NEVER;
        watching = deadline != WEFT_NEVER && !sending;
        if (sending)
            deadline = weft_clock_now() + SENDING_LOOK_EVERY;
        resting = may_rest(node);
    }
    return NULL;
}

int weft_thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;

    /* The program's signals are not ours to handle, and a thread inherits its mask. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

bool weft_helper_start(weft_node *node, bool async)
{
    weft_helper *helper = &node->helper;

    helper->may_call_up = async && !node->config.async_later;
    helper->look_every = async ? ASYNC_LOOK_EVERY : LOOK_EVERY;
    pthread_cond_init(&helper->came_back, NULL);
    helper->stop_fd = eventfd(0, EFD_CLOEXEC);
    helper->alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (helper->stop_fd < 0 || helper->alarm_fd < 0)
        return false;

    errno = weft_thread_start(&helper->thread, run, node);
    helper->started = errno == 0;
    return helper->started;
}

void weft_helper_stop(weft_node *node)
{
    weft_helper *helper = &node->helper;

    if (helper->started && eventfd_write(helper->stop_fd, 1) == 0)
        pthread_join(helper->thread, NULL);
    if (helper->stop_fd >= 0)
        close(helper->stop_fd);
    if (helper->alarm_fd >= 0)
        close(helper->alarm_fd);
    pthread_cond_destroy(&helper->came_back);
}
