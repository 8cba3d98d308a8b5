/* Time is counted in the bytes that a port sends meanwhile. The two constants suit a few gigabits,
 * and the cost of a wrong guess grows only as its square root. */
#include "common/coll/plan.h"

#include <math.h>

#include "common/base/units.h"

#define HOP     (8 * WEFT_KIB) /* from a send until the next host can pass it on */
#define MESSAGE (2 * WEFT_KIB) /* what one more message costs its sender */

/* Pieces on their way to one neighbour at once, so that the wire is busy while each waits. */
#define OVERLAP 4

#define PIECE_MIN (16 * WEFT_KIB)
#define PIECE_MAX (256 * WEFT_KIB) /* this bounds the memory that a call takes */

/* Of an all-to-all. Longer blocks fill packets of their own. */
#define BLOCK_MAX      WEFT_KIB
#define BLOCK_PER_RANK UINT64_C(128)

static size_t parts_of(size_t whole, size_t part)
{
    return weft_max(1, (whole + part - 1) / part);
}

/* A host passes nothing of a piece on until it has all. The port's rate is not known, and on a slow
 * one a longer piece takes milliseconds, in which the rank may lose its core. */
static size_t longest_piece(const weft_layout *layout)
{
    return layout->hosts > 2 ? PIECE_MIN : PIECE_MAX;
}

static unsigned levels(unsigned nodes, unsigned radix)
{
    unsigned count = 0;

    for (uint64_t reached = 1; reached < nodes; reached *= radix)
        count++;
    return count;
}

/* The root sends to radix - 1 children on each level. */
static size_t tree_cost(unsigned hosts, unsigned radix, size_t bytes)
{
    return levels(hosts, radix) * (HOP + (weft_min(radix, hosts) - 1) * (bytes + MESSAGE));
}

/* A pipeline takes as long as the whole message, and then as `tail` pieces more. Shorter pieces cut
 * that time, and cost more messages. */
static void consider_pipeline(weft_plan *plan, weft_pattern pattern, size_t hops, size_t tail,
                              size_t *least_cost)
{
    size_t bytes = plan->call.bytes;
    /* A leader also sends each piece within its host, where a byte costs far less. */
    unsigned children = levels(plan->layout->most, 2);
    size_t per_piece = (1 + children) * MESSAGE;
    size_t best =
        (size_t)sqrt((double)bytes * ((double)tail + children / 16.0) / (double)per_piece);
    size_t segments = weft_max(best, parts_of(bytes, longest_piece(plan->layout)));

    if (pattern == WEFT_PATTERN_TWINS)
        segments = weft_round_up(segments, 2);
    size_t cost = bytes + segments * per_piece + hops * HOP + tail * (bytes / segments);
    if (cost < *least_cost) {
        *least_cost = cost;
        plan->pattern = pattern;
        plan->segments = segments;
    }
}

/* Twin trees send the last piece twice on each level. And a port is shared by both trees, so one
 * tree's pieces may wait there behind all that the other has under way. */
static void plan_rooted(weft_plan *plan)
{
    size_t bytes = plan->call.bytes;
    unsigned hosts = plan->layout->hosts;
    size_t depth = levels(hosts, 2);
    size_t cost = bytes > PIECE_MAX ? SIZE_MAX : tree_cost(hosts, plan->radix, bytes);

    if (bytes <= HOP)
        return;
    consider_pipeline(plan, WEFT_PATTERN_CHAIN, hosts - 1, hosts - 2, &cost);
    consider_pipeline(plan, WEFT_PATTERN_TWINS, depth, 2 * (depth - 1) + WEFT_COLL_SLOTS / 2,
                      &cost);
}

/* A ring keeps each port to one sender, but is worth its many hops only if they are long. */
static weft_pattern circle_for(size_t bytes, unsigned hosts)
{
    return bytes >= hosts * HOP ? WEFT_PATTERN_RING : WEFT_PATTERN_DOUBLING;
}

static void plan_allreduce(weft_plan *plan)
{
    size_t bytes = plan->call.bytes;
    unsigned hosts = plan->layout->hosts;
    size_t longest = weft_min(hosts * longest_piece(plan->layout), 2 * PIECE_MAX);
    size_t by_circle = levels(hosts, 2) * (HOP + 2 * MESSAGE) + bytes;

    /* Between two hosts a tree is one exchange, which takes half the hops for the same bytes. */
    if (hosts == 2 ? bytes <= 2 * PIECE_MIN : tree_cost(hosts, plan->radix, bytes) <= by_circle)
        return;
    plan->segments = parts_of(bytes, weft_clamp(bytes / OVERLAP, 2 * PIECE_MIN, longest));
    plan->pattern = circle_for(bytes / plan->segments, hosts);
}

static void plan_allgather(weft_plan *plan)
{
    const weft_layout *layout = plan->layout;
    size_t largest = 0;

    plan->pattern = circle_for(weft_coll_offset(&plan->call, layout->ranks), layout->hosts);
    if (plan->pattern != WEFT_PATTERN_RING)
        return;
    for (unsigned host = 0; host < layout->hosts; host++)
        largest = weft_max(largest, weft_coll_offset(&plan->call, layout->first[host + 1]) -
                                        weft_coll_offset(&plan->call, layout->first[host]));
    plan->segments =
        parts_of(largest, weft_clamp(largest / OVERLAP, PIECE_MIN, longest_piece(layout)));
}

static bool plan_alltoall(weft_plan *plan)
{
    const weft_layout *layout = plan->layout;
    size_t for_a_host = (size_t)layout->most * layout->most * weft_max(plan->call.bytes, 1);

    /* The more ranks a host has, the more packets one message saves. */
    if (layout->most == 1 || for_a_host > PIECE_MAX ||
        plan->call.bytes > weft_min(BLOCK_PER_RANK * layout->most, BLOCK_MAX))
        return false;
    plan->pattern = WEFT_PATTERN_PAIRS;
    plan->segments = parts_of(layout->hosts, PIECE_MAX / for_a_host);
    return true;
}

bool weft_plan_make(weft_plan *plan, const weft_layout *layout, weft_coll_call call)
{
    *plan = (weft_plan){.layout = layout,
                        .call = call,
                        .pattern = WEFT_PATTERN_TREE,
                        .radix = call.bytes + MESSAGE < HOP ? 4 : 2,
                        .segments = 1};
    plan->call.element = weft_max(call.element, 1);
    if (layout->hosts < 2)
        return false;
    switch (call.kind) {
    case WEFT_COLL_BCAST:
    case WEFT_COLL_REDUCE:
        plan_rooted(plan);
        break;
    case WEFT_COLL_ALLREDUCE:
        plan_allreduce(plan);
        break;
    case WEFT_COLL_ALLGATHER:
        plan->radix = weft_coll_offset(&call, layout->ranks) + MESSAGE < HOP ? 4 : 2;
        plan_allgather(plan);
        break;
    case WEFT_COLL_ALLTOALL:
        return plan_alltoall(plan);
    }
    /* With one rank on each host, only a pipeline is news to Open MPI. */
    return layout->most > 1 || plan->segments > 1;
}
