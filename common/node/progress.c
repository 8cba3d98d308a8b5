/* progress.c: the calls that move data, and the upcalls that follow from them. */
#include <sched.h>

#include "common/node/internal.h"

/* In one call. The helper thread may refill the queue as fast as it is emptied. */
#define DELIVERIES_MAX 128

static void inform_habit(weft_node *node, bool sending, weft_time now)
{
    if (weft_habit_needs_cpu_time(&node->habit, sending, now))
        weft_habit_on_cpu_time(&node->habit, weft_clock_cpu(), now);
}

static void note_return(weft_node *node)
{
    weft_time now = weft_clock_now();

    weft_habit_on_return(&node->habit, now);
    weft_burst_on_return(&node->engine.burst, now);
}

bool weft_node_try_send(weft_node *node, weft_peer *peer, const weft_outgoing *message,
                        bool may_hold)
{
    /* Most likely more of the burst. Declining is always right, and this way costs no lock. */
    if (may_hold && weft_node_holding(node))
        return false;

    weft_time now = weft_node_enter(node);
    inform_habit(node, may_hold, now);
    /* A send that is declined comes again as a request, and is noted then. */
    weft_habit habit = node->habit;
    bool sent = weft_engine_try_send(&node->engine, peer, message,
                                     may_hold && weft_habit_on_send(&habit, now), now);
    if (sent && may_hold) {
        node->habit = habit;
        note_return(node);
    }

    pthread_mutex_unlock(&node->lock);
    return sent;
}

bool weft_node_send(weft_node *node, weft_peer *peer, weft_request *request, bool may_hold)
{
    weft_time now = weft_node_enter(node);
    inform_habit(node, may_hold, now);
    bool will_poll = !may_hold || weft_habit_on_send(&node->habit, now);
    weft_send_result result =
        weft_engine_send(&node->engine, peer, request, may_hold && will_poll, now);
    /* A send that waits for a path or for room needs the helper as a held one does, if the program
     * is likely to go and compute. */
    bool left_over = result == WEFT_SEND_HELD || (result == WEFT_SEND_QUEUED && !will_poll);
    bool called = result != WEFT_SEND_HELD;

    if (left_over && !weft_node_holding(node)) {
        weft_node_set_holding(node, true);
        weft_helper_set_alarm(node, now);
        called = true;
    } else if (!left_over && weft_list_empty(&node->engine.ready)) {
        weft_node_set_holding(node, false);
    }
    if (may_hold && called)
        note_return(node);
    pthread_mutex_unlock(&node->lock);
    return result == WEFT_SEND_DONE;
}

void weft_node_get(weft_node *node, weft_peer *peer, weft_request *request)
{
    weft_engine_get(&node->engine, peer, request, weft_node_enter(node));
    pthread_mutex_unlock(&node->lock);
}

void weft_node_put(weft_node *node, weft_peer *peer, weft_request *request)
{
    weft_engine_put(&node->engine, peer, request, weft_node_enter(node));
    pthread_mutex_unlock(&node->lock);
}

void weft_node_atomic(weft_node *node, weft_peer *peer, weft_request *request)
{
    weft_engine_atomic(&node->engine, peer, request, weft_node_enter(node));
    pthread_mutex_unlock(&node->lock);
}

weft_peer *weft_node_self(weft_node *node)
{
    pthread_mutex_lock(&node->lock);
    weft_peer *self = weft_engine_add_self(&node->engine);
    pthread_mutex_unlock(&node->lock);
    return self;
}

weft_key weft_node_expose(weft_node *node, void *base, size_t length, unsigned access)
{
    pthread_mutex_lock(&node->lock);
    weft_key key = weft_regions_add(&node->engine.regions, base, length, access);
    pthread_mutex_unlock(&node->lock);
    return key;
}

void weft_node_withdraw(weft_node *node, weft_key key)
{
    pthread_mutex_lock(&node->lock);
    weft_regions_remove(&node->engine.regions, key);
    pthread_mutex_unlock(&node->lock);
}

static int run_completions(weft_node *node)
{
    weft_request *request;
    int count = 0;

    for (; (request = weft_engine_take_completed(&node->engine)); count++) {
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
        if (!(message = weft_engine_take_message(&node->engine)))
            break;
        weft_list_append(&node->in_hand, &message->link);
    }
}

/* One thread at a time, or a later message could overtake an earlier one on its way up. That thread
 * may come here again from inside the upcall, and then goes on where it was. */
static int deliver_messages(weft_node *node)
{
    bool arrived = !weft_list_empty(&node->engine.messages);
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
        weft_engine_release(&node->engine, WEFT_CONTAINER(link, weft_message, link));
    node->deliveries--;
    return count;
}

int weft_node_call_up(weft_node *node)
{
    int delivered = deliver_messages(node);
    return delivered + run_completions(node);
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
    inform_habit(node, false, now);
    weft_habit_on_poll(&node->habit, now);
    /* Whatever ended a nap is to be found at once. */
    int events = (int)weft_poller_run(node, node->napper.napped);
    if (node->failed_at)
        return abort_once(node);
    weft_helper_clear_alarm(node, now);
    /* Skipped calls would look like the program at work. */
    if (!node->napper.enabled && weft_list_empty(&node->engine.messages))
        atomic_store_explicit(&node->skips, weft_poller_skips(node), memory_order_relaxed);
    events += weft_node_call_up(node);
    weft_time nap_until = node->napper.enabled ? weft_nap_plan(node, events > 0, now) : 0;
    pthread_mutex_unlock(&node->lock);
    if (nap_until)
        weft_nap_take(node, nap_until);
    return events;
}
