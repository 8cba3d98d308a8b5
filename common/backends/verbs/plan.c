#include "common/backends/verbs/plan.h"

#include "common/backends/verbs/wire.h"
#include "common/base/units.h"

#define CACHE_LINE     64
#define RECEIVES_LEAST 4
#define RECEIVES_FEW   16
#define DEPTH_LEAST    4
#define DEPTH_MOST     128
#define POOLS_WORTHY   (512 * WEFT_KIB) /* below this, envelopes are worth more than a cache */

static void lay_out(const weft_verbs_wishes *wishes, size_t size, size_t count,
                    weft_verbs_plan *plan)
{
    size_t queue = weft_max(wishes->max_qp_wr, 1);

    *plan = (weft_verbs_plan){
        .receives = (uint32_t)count,
        .sends = (uint32_t)weft_clamp(count / 4, 4, 256),
        .datagram_receives = (uint32_t)weft_min(weft_clamp(count / 2, 8, 256), queue),
        .datagram_sends = (uint32_t)weft_min(weft_clamp(count / 4, 4, 32), queue),
        .max_packet = (uint32_t)size,
        .stride = (uint32_t)weft_round_up(size + WEFT_VERBS_PLACE_SIZE, CACHE_LINE),
        .work_limit = (uint32_t)weft_clamp(4 * count, 64, 4096)};
    size_t datagrams = plan->datagram_receives + plan->datagram_sends;
    plan->bytes = weft_round_up((size_t)(plan->receives + plan->sends) * plan->stride +
                                    datagrams * WEFT_VERBS_DATAGRAM_STRIDE,
                                wishes->page);
    plan->completions = (uint32_t)(plan->receives + datagrams + plan->work_limit);
    plan->depth = DEPTH_MOST;
    while (plan->depth > weft_min(plan->work_limit / 2, queue))
        plan->depth /= 2;
}

bool weft_verbs_make_plan(const weft_verbs_wishes *wishes, weft_verbs_plan *plan)
{
    size_t size = wishes->envelope_size;
    size_t count = weft_min(wishes->envelope_count, wishes->max_srq_wr);

    for (;;) {
        lay_out(wishes, size, count, plan);
        bool locks_too_much = plan->bytes > wishes->room;
        if (!locks_too_much && plan->completions <= wishes->max_cqe)
            return count >= RECEIVES_LEAST && plan->depth >= DEPTH_LEAST;
        if (count <= RECEIVES_FEW && locks_too_much && size > WEFT_PACKET_MIN)
            size = weft_max(size - size / 8, WEFT_PACKET_MIN);
        else if (count > RECEIVES_LEAST)
            count -= weft_max(count / 16, 1);
        else
            return false;
    }
}

size_t weft_verbs_room(size_t limit, size_t taken, unsigned ports)
{
    size_t pools = weft_max(limit / 4, weft_min(limit - limit / 4, POOLS_WORTHY));

    return weft_min(pools / weft_max(ports, 1), limit - weft_min(taken, limit));
}
