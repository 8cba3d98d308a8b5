#include "common/backends/verbs/plan.h"

#include "common/backends/verbs/wire.h"
#include "common/base/units.h"

#define RECEIVES_LEAST 4
#define RECEIVES_FEW   16 /* from here down, envelopes get smaller before they get fewer */
#define DEPTH_LEAST    4
#define DEPTH_MOST     128              /* two full posts */
#define POOLS_WORTHY   (512 * WEFT_KIB) /* below this, envelopes are worth more than a cache */

/* Bytes of an entry in each kind of queue. */
#define COMPLETION_ENTRY 64
#define RECEIVE_ENTRY    32
#define DATAGRAM_ENTRY   128
#define SEND_ENTRY       320 /* with the most inline data */

static size_t ring_bytes(size_t entries, size_t entry, size_t page)
{
    return weft_round_up(weft_power_of_two(entries * entry), page);
}

/* A ring that is filled from one side keeps an entry free. The doorbells take a page. */
static void size_queues(size_t page, weft_verbs_plan *plan)
{
    plan->queue_bytes = ring_bytes(plan->completions + 1, COMPLETION_ENTRY, page) +
                        ring_bytes(plan->receives + 1, RECEIVE_ENTRY, page) +
                        ring_bytes(plan->datagram_receives, RECEIVE_ENTRY, page) +
                        ring_bytes(plan->datagram_sends, DATAGRAM_ENTRY, page) + page;
    plan->connection_bytes = ring_bytes(plan->depth, SEND_ENTRY, page);
}

static void lay_out(const weft_verbs_bounds *bounds, size_t size, size_t count,
                    weft_verbs_plan *plan)
{
    size_t queue = weft_max(bounds->max_qp_wr, 1);

    *plan = (weft_verbs_plan){
        .receives = (uint32_t)count,
        .sends = (uint32_t)weft_clamp(count / 4, 4, 256),
        .datagram_receives = (uint32_t)weft_min(weft_clamp(count / 2, 8, 256), queue),
        .datagram_sends = (uint32_t)weft_min(weft_clamp(count / 4, 4, 32), queue),
        .max_packet = (uint32_t)size,
        .stride = (uint32_t)weft_round_up(size + WEFT_VERBS_PLACE_SIZE, WEFT_CACHE_LINE),
        .work_limit = (uint32_t)weft_clamp(4 * count, 64, 4096)};
    size_t datagrams = plan->datagram_receives + plan->datagram_sends;
    plan->bytes = weft_round_up((size_t)(plan->receives + plan->sends) * plan->stride +
                                    datagrams * WEFT_VERBS_DATAGRAM_STRIDE,
                                bounds->page);
    plan->completions = (uint32_t)(plan->receives + datagrams + plan->work_limit);
    plan->depth = DEPTH_MOST;
    while (plan->depth > weft_min(plan->work_limit / 2, queue))
        plan->depth /= 2;
    size_queues(bounds->page, plan);
}

bool weft_verbs_make_plan(const weft_verbs_bounds *bounds, weft_verbs_plan *plan)
{
    size_t size = bounds->envelope_size;
    size_t count = weft_min(bounds->envelope_count, bounds->max_srq_wr);

    for (;;) {
        lay_out(bounds, size, count, plan);
        bool locks_too_much =
            plan->bytes > bounds->room || weft_verbs_plan_locks(plan) > bounds->limit;
        if (!locks_too_much && plan->completions <= bounds->max_cqe)
            return count >= RECEIVES_LEAST && plan->depth >= DEPTH_LEAST;
        if (count <= RECEIVES_FEW && locks_too_much && size > WEFT_PACKET_MIN)
            size = weft_max(size - size / 8, WEFT_PACKET_MIN);
        else if (count > RECEIVES_LEAST)
            count -= weft_max(count / 16, 1);
        else
            return false;
    }
}

size_t weft_verbs_room(size_t limit, unsigned ports)
{
    size_t pools = weft_max(limit / 4, weft_min(limit - limit / 4, POOLS_WORTHY));

    return pools / weft_max(ports, 1);
}
