/* tree.c: a broadcast down a tree of hosts, a reduction up it, and a short allreduce as both.
 *
 * A long message moves in a pipeline, along a chain of hosts if they are few. One binary tree would
 * send it twice through half of the ports, and not at all through the others. So many hosts make
 * two trees, and each is a leaf of one (Sanders, Speck and Träff, "Two-tree algorithms for full
 * bandwidth broadcast, reduction and scan"). */
#include "common/coll/patterns.h"

/* Gives the position of a tree's node. Node 0 is its root. */
typedef unsigned node_position(const weft_builder *builder, unsigned node);

static unsigned rank_in_host(const weft_builder *builder, unsigned node)
{
    unsigned first = builder->layout->first[builder->host];

    return first +
           (builder->leader - first + node) % weft_layout_ranks_on(builder->layout, builder->host);
}

static unsigned root_host(const weft_builder *builder)
{
    return builder->layout->host_at[builder->layout->position_of[builder->plan->call.root]];
}

/* The second twin takes the hosts in the opposite order. */
static int64_t direction(const weft_builder *builder)
{
    return builder->plan->pattern == WEFT_PATTERN_TWINS && builder->segment % 2 ? -1 : 1;
}

static unsigned leader_of_host(const weft_builder *builder, unsigned node)
{
    return weft_builder_leader(builder, weft_layout_host_after(builder->layout, root_host(builder),
                                                               direction(builder) * node));
}

static void link_knomial(const weft_builder *builder, weft_tree *tree, node_position *position,
                         unsigned node, unsigned nodes)
{
    unsigned radix = builder->plan->radix;
    uint64_t span = 1;

    for (; span < nodes && node % (span * radix) == 0; span *= radix)
        for (uint64_t child = node + span; child < nodes && child < node + span * radix;
             child += span)
            tree->children[tree->count++] = position(builder, (unsigned)child);
    if (node > 0)
        tree->parent = position(builder, (unsigned)(node - node % (span * radix)));
}

/* The root has one child, which heads a heap. With a fan-out of 1, that is a chain. */
static void link_heap(const weft_builder *builder, weft_tree *tree, unsigned fan_out, unsigned node,
                      unsigned nodes)
{
    uint64_t first = node == 0 ? 1 : (uint64_t)(node - 1) * fan_out + 2;

    for (uint64_t child = first + (node == 0 ? 1 : fan_out); child-- > first;)
        if (child < nodes)
            tree->children[tree->count++] = leader_of_host(builder, (unsigned)child);
    if (node > 0)
        tree->parent = leader_of_host(builder, (node + fan_out - 2) / fan_out);
}

void weft_tree_link_host(const weft_builder *builder, weft_tree *tree)
{
    unsigned ranks = weft_layout_ranks_on(builder->layout, builder->host);

    tree->parent = WEFT_NO_PARENT;
    tree->count = 0;
    link_knomial(builder, tree, rank_in_host, (builder->position + ranks - builder->leader) % ranks,
                 ranks);
}

static void link_hosts(const weft_builder *builder, weft_tree *tree)
{
    unsigned hosts = builder->layout->hosts;
    unsigned node = weft_layout_host_after(
        builder->layout, 0, direction(builder) * ((int64_t)builder->host - root_host(builder)));

    if (builder->plan->pattern == WEFT_PATTERN_TREE)
        link_knomial(builder, tree, leader_of_host, node, hosts);
    else
        link_heap(builder, tree, builder->plan->pattern == WEFT_PATTERN_TWINS ? 2 : 1, node, hosts);
}

void weft_tree_reduce(weft_builder *builder, const weft_tree *tree, const uint8_t *own,
                      uint8_t *sum, uint8_t *spare, size_t length)
{
    if (tree->count == 0 && tree->parent != WEFT_NO_PARENT) {
        weft_builder_send(builder, tree->parent, own, length);
        return;
    }
    if (tree->count == 0)
        weft_builder_copy(builder, sum, own, length);
    for (unsigned i = 0; i < tree->count; i++) {
        /* The operation commutes, so the first result can arrive where the sum will be. */
        bool direct = i == 0 && sum != own;
        weft_builder_receive(builder, tree->children[i], direct ? sum : spare, length);
        weft_builder_await_receives(builder);
        weft_builder_combine(builder, sum, direct ? own : spare, length);
    }
    if (tree->parent != WEFT_NO_PARENT)
        weft_builder_send(builder, tree->parent, sum, length);
}

void weft_tree_spread(weft_builder *builder, const weft_tree *tree, uint8_t *data, size_t length)
{
    if (tree->parent != WEFT_NO_PARENT) {
        weft_builder_receive(builder, tree->parent, data, length);
        if (tree->count > 0)
            weft_builder_await_receives(builder);
    }
    for (unsigned i = tree->count; i-- > 0;)
        weft_builder_send(builder, tree->children[i], data, length);
}

static void reduce(weft_builder *builder, const weft_tree *tree, weft_part part)
{
    bool is_root = tree->parent == WEFT_NO_PARENT;
    uint8_t *scratch = weft_builder_scratch(builder, tree->count > 0 ? 2 * part.length : 0);

    if (scratch)
        weft_tree_reduce(builder, tree, builder->input + part.start,
                         is_root ? builder->output + part.start : scratch,
                         tree->count > 0 ? scratch + part.length : NULL, part.length);
}

/* Both hosts put the operands in the same order, which shows in the sign of a zero or a NaN. */
static void exchange(weft_builder *builder, uint8_t *spare, size_t length)
{
    unsigned other = weft_builder_leader(builder, !builder->host);

    weft_builder_send(builder, other, builder->output, length);
    weft_builder_receive(builder, other, spare, length);
    weft_builder_await_all(builder);
    if (builder->host == 0) {
        weft_builder_combine(builder, builder->output, spare, length);
    } else {
        weft_builder_combine(builder, spare, builder->output, length);
        weft_builder_copy(builder, builder->output, spare, length);
    }
}

static void allreduce(weft_builder *builder, const weft_tree *tree, bool exchanges)
{
    size_t length = builder->plan->call.bytes;
    uint8_t *spare = weft_builder_scratch(builder, length);

    weft_tree_reduce(builder, tree, builder->input, builder->output, spare, length);
    weft_builder_await_all(builder);
    if (exchanges)
        exchange(builder, spare, length);
    weft_tree_spread(builder, tree, builder->output, length);
}

void weft_build_tree(weft_builder *builder)
{
    weft_coll_kind kind = builder->plan->call.kind;
    bool leads = builder->position == builder->leader;
    bool exchanges = leads && kind == WEFT_COLL_ALLREDUCE && builder->layout->hosts == 2;
    weft_part part = weft_builder_segment(builder);
    weft_tree tree;

    weft_tree_link_host(builder, &tree);
    if (leads && !exchanges)
        link_hosts(builder, &tree);
    if (kind == WEFT_COLL_BCAST)
        weft_tree_spread(builder, &tree, builder->output + part.start, part.length);
    else if (kind == WEFT_COLL_REDUCE)
        reduce(builder, &tree, part);
    else
        allreduce(builder, &tree, exchanges);
}
