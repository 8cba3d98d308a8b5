/* progress.c: the calls that move data, and the upcalls that follow from them. */
#include <sched.h>

#include "common/runtime/internal.h"

/* In one call. The helper thread may refill the queue as fast as it is emptied. */
#define DELIVERIES_MAX 128

/* A program that tests now and then keeps a ninth of its time, and no call seems to hang. */
#define DRAIN_PER_ABSENCE 8
#define DRAIN_MAX         (20 * WEFT_MS)

bool weft_node_try_send(weft_node *node, weft_peer *peer, const weft_outgoing *message,
                        bool may_hold)
{
    /* Most likely more of the burst. Declining is always right, and this way costs no lock. */
    if (may_hold && weft_node_holding(node))
        return false;

    weft_time now = weft_node_enter(node);
    bool sent = weft_engine_try_send(node->engine, peer, message, may_hold, now);
    if (sent && may_hold)
        weft_engine_note_return(node->engine, weft_clock_now());
    pthread_mutex_unlock(&node->lock);
    return sent;
}

/* Something is left for the next poll, so the helper thread must step in if none comes. Returns
 * whether that took a system call. */
static bool leave_over(weft_node *node)
{
    if (weft_node_holding(node))
        return false;
    weft_node_set_holding(node, true);
    weft_helper_set_alarm(node, weft_clock_now());
    return true;
}

bool weft_node_send(weft_node *node, weft_peer *peer, weft_request *request, bool may_hold)
{
    weft_time now = weft_node_enter(node);
    weft_send_result result = weft_engine_send(node->engine, peer, request, may_hold, now);
    bool called = result != WEFT_SEND_HELD;

    if (result != WEFT_SEND_DONE && result != WEFT_SEND_QUEUED)
        called |= leave_over(node);
    else if (weft_engine_deadline(node->engine) != 0)
        weft_node_set_holding(node, false);
    if (may_hold && called)
        weft_engine_note_return(node->engine, weft_clock_now());
    pthread_mutex_unlock(&node->lock);
    return result == WEFT_SEND_DONE || result == WEFT_SEND_OFFERED;
}

static void transfer(weft_node *node, weft_peer *peer, weft_request *request,
                     bool (*start)(weft_engine *, weft_peer *, weft_request *, weft_time))
{
    weft_time now = weft_node_enter(node);

    if (!start(node->engine, peer, request, now) || leave_over(node))
        weft_engine_note_return(node->engine, weft_clock_now());
    pthread_mutex_unlock(&node->lock);
}

void weft_node_get(weft_node *node, weft_peer *peer, weft_request *request)
{
    transfer(node, peer, request, weft_engine_get);
}

void weft_node_put(weft_node *node, weft_peer *peer, weft_request *request)
{
    transfer(node, peer, request, weft_engine_put);
}

void weft_node_atomic(weft_node *node, weft_peer *peer, weft_request *request)
{
    transfer(node, peer, request, weft_engine_atomic);
}

weft_peer *weft_node_self(weft_node *node)
{
    pthread_mutex_lock(&node->lock);
    weft_peer *self = weft_engine_add_self(node->engine);
    pthread_mutex_unlock(&node->lock);
    return self;
}

weft_key weft_node_expose(weft_node *node, void *base, size_t length, unsigned access)
{
    pthread_mutex_lock(&node->lock);
    weft_key key = weft_regions_add(weft_engine_regions(node->engine), base, length, access);
    pthread_mutex_unlock(&node->lock);
    return key;
}

void weft_node_withdraw(weft_node *node, weft_peer *peer, weft_key key)
{
    pthread_mutex_lock(&node->lock);
    weft_engine_withdraw(node->engine, peer, key);
    pthread_mutex_unlock(&node->lock);
}

void weft_node_move_to_copy(weft_node *node, const void *base)
{
    pthread_mutex_lock(&node->lock);
    weft_regions_move_to_copy(weft_engine_regions(node->engine), base);
    pthread_mutex_unlock(&node->lock);
}

void weft_node_make_sparse(weft_node *node, weft_key key)
{
    pthread_mutex_lock(&node->lock);
    weft_regions_make_sparse(weft_engine_regions(node->engine), key);
    pthread_mutex_unlock(&node->lock);
}

bool weft_node_attach(weft_node *node, weft_key key, const void *base, size_t length)
{
    pthread_mutex_lock(&node->lock);
    bool attached = weft_regions_attach(weft_engine_regions(node->engine), key, base, length);
    pthread_mutex_unlock(&node->lock);
    return attached;
}

void weft_node_detach(weft_node *node, weft_key key, const void *base)
{
    pthread_mutex_lock(&node->lock);
    weft_regions_detach(weft_engine_regions(node->engine), key, base);
    pthread_mutex_unlock(&node->lock);
}

static int run_completions(weft_node *node)
{
    weft_request *request;
    int count = 0;

    for (; (request = weft_engine_take_completed(node->engine)); count++) {
        pthread_mutex_unlock(&node->lock);
        request->done(request);
        pthread_mutex_lock(&node->lock);
    }
    return count;
}

static void take_messages(weft_node *node)
{
    weft_message *message;

    for (int count = 0; count < DELIVERIES_MAX; count++) {
        if (weft_node_awaits_program(node) && pthread_equal(node->helper.thread, pthread_self()))
            break;
        if (!(message = weft_engine_take_message(node->engine)))
            break;
        weft_list_append(&node->in_hand, &message->link);
    }
}

/* One thread at a time, or a later message could overtake an earlier one on its way up. That thread
 * may come here again from inside the upcall, and then goes on where it was. */
static int deliver_messages(weft_node *node)
{
    bool arrived = weft_engine_peek_message(node->engine);
    weft_link *link;
    int count = 0;

    if (node->deliveries == 0 && !arrived)
        return 0;
    if (node->deliveries > 0 && !pthread_equal(node->deliverer, pthread_self())) {
        /* The other thread may be waiting for this very core. */
        pthread_mutex_unlock(&node->lock);
        sched_yield();
        pthread_mutex_lock(&node->lock);
        return 0;
    }
    node->deliverer = pthread_self();
    node->deliveries++;
    if (weft_list_empty(&node->in_hand))
        take_messages(node);
    pthread_mutex_unlock(&node->lock);
    for (; (link = weft_list_pop(&node->in_hand)); count++) {
        node->config.deliver(node->config.context, WEFT_CONTAINER(link, weft_message, link));
        weft_list_append(&node->delivered, link);
    }
    pthread_mutex_lock(&node->lock);
    while ((link = weft_list_pop(&node->delivered)))
        weft_engine_release(node->engine, WEFT_CONTAINER(link, weft_message, link));
    node->deliveries--;
    return count;
}

int weft_node_call_up(weft_node *node)
{
    int delivered = deliver_messages(node);
    return delivered + run_completions(node);
}

static int call_up_unless_failed(weft_node *node)
{
    if (node->losses_untold && !node->failed_at)
        weft_failure_tell_losses(node);
    return node->failed_at ? 0 : weft_node_call_up(node);
}

/* Housekeeping comes after delivery, so that what it would send rides with the answers. */
static int poll_once(weft_node *node)
{
    int events = (int)weft_poller_receive(node, false);

    events += events > 0 ? call_up_unless_failed(node) : 0;
    weft_poller_keep_house(node, weft_poller_is_hurried(&node->poller));
    return events + call_up_unless_failed(node);
}

/* A program that was away may be away again after this call, as in a loop round MPI_Test. So the
 * call goes on while anything moves, for a time in proportion to that absence. */
static int drain(weft_node *node, weft_time absence)
{
    weft_poller *poller = &node->poller;
    weft_time budget =
        absence > WEFT_ABSENT_AFTER ? weft_min(DRAIN_PER_ABSENCE * absence, DRAIN_MAX) : 0;
    weft_time until = poller->now + budget;
    int events = 0;

    for (;;) {
        poller->polled_at = poller->now;
        int more = poll_once(node);
        events += more;
        if (budget == 0 || poller->now >= until || node->failed_at ||
            (more == 0 && weft_engine_deadline(node->engine) != 0))
            return events;
        poller->now = weft_clock_now();
    }
}

/* Releases the lock. */
static int abort_once(weft_node *node)
{
    bool first = !node->aborted;

    node->aborted = true;
    pthread_mutex_unlock(&node->lock);
    if (first)
        node->config.abort(node->config.context);
    return 0;
}

int weft_node_progress(weft_node *node)
{
    /* Threads may race on this count. The worst outcome is a few more calls skipped. */
    unsigned skips = atomic_load_explicit(&node->skips, memory_order_relaxed);
    if (skips > 0) {
        atomic_store_explicit(&node->skips, skips - 1, memory_order_relaxed);
        return 0;
    }

    weft_time now = weft_node_enter(node);
    unsigned polls = atomic_load_explicit(&node->polls, memory_order_relaxed);
    atomic_store_explicit(&node->polls, polls + 1, memory_order_relaxed);
    weft_engine_note_poll(node->engine, now);
    weft_time absence = now - node->poller.polled_at;
    if (absence > WEFT_ABSENT_AFTER)
        node->status.away +=
            now - weft_max(node->poller.polled_at, weft_min(node->status.started_at, now));
    /* A nap is no absence: a packet ends it. */
    weft_time woke_at = atomic_load_explicit(&node->napper.woke_at, memory_order_relaxed);
    weft_engine_note_absence(node->engine, weft_min(absence, now - weft_min(now, woke_at)), now);
    int events = drain(node, absence);
    weft_engine_note_absence(node->engine, 0, now);
    if (node->status.look_wanted)
        weft_status_look(node);
    if (node->failed_at)
        return abort_once(node);
    weft_helper_clear_alarm(node, now);
    /* Skipped calls would look like the program at work. */
    if (!node->napper.enabled && events == 0)
        atomic_store_explicit(&node->skips, weft_poller_skips(node, absence), memory_order_relaxed);
    weft_time nap_until = node->napper.enabled ? weft_nap_plan(node, events > 0, now) : 0;
    pthread_mutex_unlock(&node->lock);
    if (nap_until)
        weft_nap_take(node, nap_until);
    return events;
}
