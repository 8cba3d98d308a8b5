/* circle.c: an allgather among hosts that have a block each, and a long allreduce.
 *
 * In each round a host passes some blocks to an earlier host of the circle, and gets as many from a
 * later one. A ring passes one block to the neighbour. Doubling passes all that it has, twice as
 * far each time (Bruck and others, "Efficient algorithms for all-to-all communications in multiport
 * message-passing systems"). Either way each block crosses each port once.
 *
 * Run backwards, with a sum at each arrival, the same rounds leave each host with the total of its
 * own block. An allreduce does that first. */
#include "common/base/units.h"
#include "common/coll/patterns.h"

/* The blocks of `count` hosts, from the one that is `from` places after ours. */
typedef struct {
    int64_t from, count;
} blocks;

/* A host sends these blocks, and receives those that are `distance` further on. */
typedef struct {
    blocks sent;
    int64_t distance;
} circle_round;

static unsigned count_rounds(const weft_builder *builder)
{
    unsigned hosts = builder->layout->hosts;

    if (builder->plan->pattern == WEFT_PATTERN_RING)
        return hosts - 1;
    return (unsigned)__builtin_ctzll(weft_power_of_two(hosts));
}

static circle_round round_number(const weft_builder *builder, unsigned number)
{
    if (builder->plan->pattern == WEFT_PATTERN_RING)
        return (circle_round){{number, 1}, 1};

    uint64_t distance = UINT64_C(1) << number;
    return (circle_round){{0, (int64_t)weft_min(distance, builder->layout->hosts - distance)},
                          (int64_t)distance};
}

static blocks received_in(circle_round round)
{
    return (blocks){round.sent.from + round.distance, round.sent.count};
}

static unsigned leader_at(const weft_builder *builder, int64_t distance)
{
    return weft_builder_leader(builder,
                               weft_layout_host_after(builder->layout, builder->host, distance));
}

/* What an allgather has from the positions up to `end`. */
static weft_part gathered_from(const weft_builder *builder, unsigned first, unsigned end)
{
    size_t start = weft_coll_offset(&builder->plan->call, first);

    return (weft_part){start, weft_coll_offset(&builder->plan->call, end) - start};
}

static weft_part block_at(const weft_builder *builder, int64_t distance)
{
    const weft_layout *layout = builder->layout;
    const weft_plan *plan = builder->plan;
    unsigned host = weft_layout_host_after(layout, builder->host, distance);

    if (plan->call.kind == WEFT_COLL_ALLREDUCE)
        return weft_part_of(weft_builder_segment(builder), host, layout->hosts, plan->call.element);
    return weft_part_of(gathered_from(builder, layout->first[host], layout->first[host + 1]),
                        builder->segment, plan->segments, 1);
}

/* Takes as many of the blocks as lie together, which make one message. False when none are left. */
static bool take_run(const weft_builder *builder, blocks *left, weft_part *run)
{
    *run = (weft_part){0};
    for (; left->count > 0; left->from++, left->count--) {
        weft_part next = block_at(builder, left->from);
        if (run->length == 0)
            *run = next;
        else if (next.start == run->start + run->length)
            run->length += next.length;
        else
            break;
    }
    return run->length > 0;
}

static void send_blocks(weft_builder *builder, int64_t distance, blocks left)
{
    for (weft_part run; take_run(builder, &left, &run);)
        weft_builder_send(builder, leader_at(builder, distance), builder->output + run.start,
                          run.length);
}

static void spread_blocks(weft_builder *builder, const weft_tree *tree, blocks left)
{
    for (weft_part run; take_run(builder, &left, &run);)
        weft_tree_spread(builder, tree, builder->output + run.start, run.length);
}

/* Blocks spread within the host while the next ones are on the wire. */
static void circulate(weft_builder *builder, const weft_tree *tree)
{
    bool leads = builder->position == builder->leader;
    blocks latest = {0, 1};

    for (unsigned number = 0; number < count_rounds(builder); number++) {
        circle_round round = round_number(builder, number);
        blocks coming = received_in(round);
        if (leads)
            send_blocks(builder, -round.distance, round.sent);
        for (weft_part run; leads && take_run(builder, &coming, &run);)
            weft_builder_receive(builder, leader_at(builder, round.distance),
                                 builder->output + run.start, run.length);
        spread_blocks(builder, tree, latest);
        if (leads)
            weft_builder_await_receives(builder);
        latest = received_in(round);
    }
    spread_blocks(builder, tree, latest);
}

static blocks mirrored(blocks ahead)
{
    return (blocks){1 - ahead.from - ahead.count, ahead.count};
}

/* The rounds are mirrored too, so that all segments go the same way round the circle. `spare` is
 * as long as the segment. */
static void scatter_sums(weft_builder *builder, uint8_t *spare)
{
    size_t start = weft_builder_segment(builder).start;

    for (unsigned number = count_rounds(builder); number-- > 0;) {
        circle_round round = round_number(builder, number);
        blocks coming = mirrored(round.sent);
        blocks arrived = coming;
        send_blocks(builder, -round.distance, mirrored(received_in(round)));
        for (weft_part run; take_run(builder, &coming, &run);)
            weft_builder_receive(builder, leader_at(builder, round.distance),
                                 spare + (run.start - start), run.length);
        weft_builder_await_receives(builder);
        for (weft_part run; take_run(builder, &arrived, &run);)
            weft_builder_combine(builder, builder->output + run.start, spare + (run.start - start),
                                 run.length);
    }
}

static void reduce_to_leaders(weft_builder *builder, const weft_tree *tree)
{
    bool leads = builder->position == builder->leader;
    weft_part part = weft_builder_segment(builder);
    uint8_t *spare = weft_builder_scratch(builder, leads || tree->count > 0 ? part.length : 0);

    if (!spare)
        return;
    weft_tree_reduce(builder, tree, builder->input + part.start, builder->output + part.start,
                     spare, part.length);
    if (leads)
        scatter_sums(builder, spare);
    weft_builder_await_all(builder);
}

static void gather_at_leaders(weft_builder *builder)
{
    const unsigned *first = &builder->layout->first[builder->host];
    weft_part block = block_at(builder, 0);

    for (unsigned position = first[0]; position < first[1]; position++) {
        weft_part own = gathered_from(builder, position, position + 1);
        size_t start = weft_max(own.start, block.start);
        size_t end = weft_min(own.start + own.length, block.start + block.length);
        if (start >= end || position == builder->leader)
            continue;
        if (builder->position == builder->leader)
            weft_builder_receive(builder, position, builder->output + start, end - start);
        else if (builder->position == position)
            weft_builder_send(builder, builder->leader, builder->output + start, end - start);
    }
    weft_builder_await_all(builder);
}

void weft_build_circle(weft_builder *builder)
{
    weft_tree tree;

    weft_tree_link_host(builder, &tree);
    if (builder->plan->call.kind == WEFT_COLL_ALLREDUCE)
        reduce_to_leaders(builder, &tree);
    else
        gather_at_leaders(builder);
    circulate(builder, &tree);
}
