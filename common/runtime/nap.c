/* nap.c: wait=sleep.
 *
 * Open MPI polls in the same way for a wait as for a test, and shared memory has no descriptor to
 * sleep on. So a rank that has been spinning to no purpose takes short naps on the sockets. */
#include <sys/resource.h>

#include "common/runtime/internal.h"

#define SPIN_FOR (100 * WEFT_US) /* a reply that comes sooner costs no wake-up */
#define NAP_MAX  WEFT_MS

/* A message in shared memory does not end a nap. So beside other ranks a nap adds no more than this
 * share to the time already waited. */
#define SHARED_NAP_SHARE 8
#define SHARED_NAP_MIN   (20 * WEFT_US)

/* A longer pause between two polls is the program at work, as in a loop round MPI_Test. The first
 * after a nap or another system call is slow in any case. */
#define AT_WORK          (3 * WEFT_US)
#define AT_WORK_AFTER_OS (20 * WEFT_US)

/* The most CPU time that it takes to give the core away and get it back. */
#define SWITCH_COST (20 * WEFT_US)

/* Those three are for a CPU on which an idle poll takes no longer than this. On a slower one, such
 * as an emulated one, they grow in proportion. */
#define QUICK_POLL 500

static weft_time scaled(const weft_napper *napper, weft_time span)
{
    return span * weft_max(napper->quickest_poll, QUICK_POLL) / QUICK_POLL;
}

static weft_time time_of(struct timeval value)
{
    return (weft_time)value.tv_sec * WEFT_S + (weft_time)value.tv_usec * WEFT_US;
}

/* Ranks that share a core yield it to each other between polls, which is a pause but no work. */
static bool only_yielded(weft_napper *napper)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    weft_time cpu = time_of(usage.ru_utime) + time_of(usage.ru_stime);
    bool yielded = napper->paused && usage.ru_nivcsw != napper->yields &&
                   usage.ru_nvcsw == napper->sleeps &&
                   cpu < napper->cpu + scaled(napper, SWITCH_COST);
    napper->cpu = cpu;
    napper->yields = usage.ru_nivcsw;
    napper->sleeps = usage.ru_nvcsw;
    return yielded;
}

static bool has_worked(weft_napper *napper, weft_time entered_at)
{
    weft_time woke_at = atomic_load_explicit(&napper->woke_at, memory_order_relaxed);
    bool paused = entered_at > weft_max(napper->left_at + scaled(napper, AT_WORK) + napper->slack,
                                        woke_at + scaled(napper, AT_WORK_AFTER_OS));
    bool worked = paused && !only_yielded(napper);

    /* Asking the kernel lengthens the next pause, which must not make us ask for ever. */
    napper->slack = worked && napper->paused ? AT_WORK_AFTER_OS : 0;
    napper->paused = paused;
    return worked;
}

weft_time weft_nap_plan(weft_node *node, bool busy, weft_time entered_at)
{
    weft_napper *napper = &node->napper;
    const weft_node_config *config = &node->config;
    bool shared = config->host_ranks > 1;
    bool others = shared && config->busy_elsewhere && config->busy_elsewhere(config->context);
    bool traffic = busy || others || node->deliveries > 0;
    bool worked = !traffic && has_worked(napper, entered_at);
    weft_time now = weft_clock_now();

    if (!traffic && (!napper->quickest_poll || now - entered_at < napper->quickest_poll))
        napper->quickest_poll = now - entered_at;
    if (traffic || !napper->traffic_at)
        napper->traffic_at = now;
    if (traffic || worked)
        napper->idle_since = now;
    napper->left_at = now;
    if (now < napper->idle_since + SPIN_FOR)
        return 0;

    weft_time length = shared ? (now - napper->traffic_at) / SHARED_NAP_SHARE : NAP_MAX;
    weft_time until = weft_min(now + weft_clamp(length, SHARED_NAP_MIN, NAP_MAX),
                               weft_engine_deadline(node->engine));
    if (until <= now || !weft_poller_arm(node, until))
        return 0;
    weft_engine_counters(node->engine)->naps++;
    return until;
}

void weft_nap_take(weft_node *node, weft_time until)
{
    weft_helper_await_packets(node, until);
    atomic_store_explicit(&node->napper.woke_at, weft_clock_now(), memory_order_relaxed);
}
