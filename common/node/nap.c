/* nap.c: wait=sleep.
 *
 * Open MPI polls in the same way for a wait as for a test, and shared memory has no descriptor to
 * sleep on. So a rank that has been spinning to no purpose takes short naps on the sockets. */
#include "common/node/internal.h"

#define SPIN_FOR (100 * WEFT_US) /* a reply that comes sooner costs no wake-up */
#define NAP_MOST WEFT_MS

/* A longer pause between two polls is the program at work, as in a loop round MPI_Test. */
#define AT_WORK (10 * WEFT_US)

/* A message in shared memory does not end a nap, and its coming does not show here. So beside other
 * ranks naps are short, and each is followed by time to see to such messages. */
#define SHARED_NAP_MOST (100 * WEFT_US)
#define SHARED_SPIN_FOR (10 * WEFT_US)

weft_time weft_nap_plan(weft_node *node, bool busy, weft_time entered_at)
{
    weft_napper *napper = &node->napper;
    bool shared = node->config.host_ranks > 1;
    weft_time now = weft_clock_now();
    weft_time woke_at = atomic_load_explicit(&napper->woke_at, memory_order_relaxed);

    if (busy || node->deliveries > 0 || entered_at > weft_max(napper->left_at, woke_at) + AT_WORK)
        napper->idle_since = now;
    napper->left_at = now;
    napper->napped = false;
    if (now < napper->idle_since + SPIN_FOR || (shared && now < woke_at + SHARED_SPIN_FOR))
        return 0;

    weft_time until =
        weft_min(now + (shared ? SHARED_NAP_MOST : NAP_MOST), weft_engine_deadline(&node->engine));
    if (until <= now)
        return 0;
    napper->napped = true;
    node->engine.counters.naps++;
    atomic_store_explicit(&node->skips, 0, memory_order_relaxed);
    return until;
}

void weft_nap_take(weft_node *node, weft_time until)
{
    weft_helper_await_packets(node, until);
    atomic_store_explicit(&node->napper.woke_at, weft_clock_now(), memory_order_relaxed);
}
