/* test_results.c: what the schedules compute, on seeded layouts, sizes and orders of events. */
#include <stdio.h>

#include "tests/unit/coll/ranks.h"

#define SEEDS     300
#define RANKS_MAX 48
#define GUARD     0xa5 /* the byte after each output */

typedef struct {
    coll_ranks ranks;
    weft_layout *layout;
    weft_plan plan;
    size_t offsets[RANKS_MAX + 1];
    size_t length; /* of each buffer */
    uint8_t *inputs[RANKS_MAX];
    weft_coll_buffers buffers[RANKS_MAX];
} trial;

static void add_words(void *to, const void *from, size_t length)
{
    for (size_t i = 0; i < length / sizeof(uint32_t); i++)
        ((uint32_t *)to)[i] += ((const uint32_t *)from)[i];
}

/* Any other order or grouping of the operands gives other bits. */
static void mix_words(void *to, const void *from, size_t length)
{
    for (size_t i = 0; i < length / sizeof(uint32_t); i++)
        ((uint32_t *)to)[i] = ((uint32_t *)to)[i] * 2654435761U + ((const uint32_t *)from)[i] * 7;
}

static weft_layout *random_layout(sim_random *random)
{
    uint64_t hosts[RANKS_MAX];
    unsigned ranks = (unsigned)sim_spread(random, 3, RANKS_MAX);
    uint64_t most = sim_spread(random, 2, ranks);
    bool scattered = sim_chance(random, 0.5);

    for (unsigned rank = 0; rank < ranks; rank++)
        hosts[rank] = scattered ? sim_between(random, 1, most) : rank * most / ranks;
    hosts[ranks - 1] = hosts[ranks - 2] == hosts[0] ? UINT64_MAX : hosts[ranks - 1];
    weft_layout *layout = weft_layout_make(hosts, ranks);
    require(layout);
    return layout;
}

/* Few ranks get long messages, which take more segments than there are slots. */
static weft_coll_call random_call(trial *it, weft_coll_kind kind)
{
    sim_random *random = &it->ranks.random;
    unsigned ranks = it->layout->ranks;
    size_t most = 4 * WEFT_MIB / ranks;
    weft_coll_call call = {kind, .bytes = sim_spread(random, 1, most)};

    if (kind == WEFT_COLL_BCAST || kind == WEFT_COLL_REDUCE)
        call.root = (unsigned)sim_between(random, 0, ranks - 1);
    if (kind == WEFT_COLL_REDUCE || kind == WEFT_COLL_ALLREDUCE) {
        call.element = sizeof(uint32_t) << sim_between(random, 0, 3);
        call.bytes = weft_round_up(call.bytes, call.element);
    }
    it->length = call.bytes;
    if (kind == WEFT_COLL_ALLGATHER || kind == WEFT_COLL_ALLTOALL) {
        call.bytes = sim_spread(random, 1, kind == WEFT_COLL_ALLGATHER ? most / ranks : 1024);
        it->length = ranks * call.bytes;
    }
    if (kind == WEFT_COLL_ALLGATHER && sim_chance(random, 0.5)) {
        for (unsigned i = 0; i < ranks; i++)
            it->offsets[i + 1] =
                it->offsets[i] + (sim_chance(random, 0.3) ? 0 : sim_spread(random, 1, most / 8));
        call.offsets = it->offsets;
        it->length = it->offsets[ranks];
    }
    return call;
}

static void prepare_rank(trial *it, unsigned rank)
{
    const weft_coll_call *call = &it->plan.call;
    unsigned position = it->layout->position_of[rank];
    uint8_t *input = it->inputs[rank] = malloc(it->length + 1);
    uint8_t *output = malloc(it->length + 1);
    bool reduces = call->kind == WEFT_COLL_REDUCE || call->kind == WEFT_COLL_ALLREDUCE;
    bool in_place = reduces && rank % 3 == it->length % 3;

    require(input && output);
    memcpy(input, unit_noise() + 13 * (size_t)rank, it->length);
    memset(output, GUARD, it->length + 1);
    if (in_place || (call->kind == WEFT_COLL_BCAST && rank == call->root))
        memcpy(output, input, it->length);
    if (call->kind == WEFT_COLL_ALLGATHER) {
        size_t start = weft_coll_offset(call, position);
        memcpy(output + start, input + start, weft_coll_offset(call, position + 1) - start);
    }
    it->buffers[rank] = (weft_coll_buffers){rank, in_place ? output : input, output};
}

static void run(trial *it)
{
    for (unsigned rank = 0; rank < it->layout->ranks; rank++)
        prepare_rank(it, rank);
    it->ranks.plan = &it->plan;
    coll_ranks_run(&it->ranks, it->buffers);
    for (unsigned rank = 0; rank < it->layout->ranks; rank++) {
        assert_int_equal(it->buffers[rank].output[it->length], GUARD);
        require(memcmp(it->inputs[rank], unit_noise() + 13 * (size_t)rank, it->length) == 0);
    }
}

static void free_buffers(trial *it)
{
    for (unsigned rank = 0; rank < it->layout->ranks; rank++) {
        free(it->inputs[rank]);
        free(it->buffers[rank].output);
    }
}

/* Returns the patterns that were used, as bits. */
static unsigned try_seeds(weft_coll_kind kind, void (*combine)(void *, const void *, size_t),
                          void (*check)(trial *it))
{
    unsigned patterns = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        trial it = {
            .ranks = {.random = {seed}, .buffering = (double)(seed % 3) / 2, .combine = combine}};
        it.layout = random_layout(&it.ranks.random);
        if (weft_plan_make(&it.plan, it.layout, random_call(&it, kind))) {
            /* Twin trees are for more hosts than most of these layouts have. */
            if (seed % 2 == 0 && it.plan.pattern == WEFT_PATTERN_CHAIN)
                it.plan.pattern = WEFT_PATTERN_TWINS;
            /* Some in more segments than any plan of this size has. */
            if (seed % 5 == 0 && it.plan.segments > 1 && kind != WEFT_COLL_ALLTOALL)
                it.plan.segments += 3 * WEFT_COLL_SLOTS;
            if (seed % 2 == 0 && kind == WEFT_COLL_ALLTOALL)
                it.plan.segments = sim_between(&it.ranks.random, 1, it.layout->hosts);
            patterns |= 1U << it.plan.pattern;
            run(&it);
            check(&it);
            free_buffers(&it);
        }
        free(it.layout);
    }
    return patterns;
}

static void check_output(const trial *it, unsigned rank, const uint8_t *expected)
{
    require(memcmp(it->buffers[rank].output, expected, it->length) == 0);
}

static void check_bcast(trial *it)
{
    for (unsigned rank = 0; rank < it->layout->ranks; rank++)
        check_output(it, rank, it->inputs[it->plan.call.root]);
}

static void check_sum(trial *it)
{
    uint8_t *sum = calloc(1, it->length);

    require(sum);
    for (unsigned rank = 0; rank < it->layout->ranks; rank++)
        add_words(sum, it->inputs[rank], it->length);
    for (unsigned rank = 0; rank < it->layout->ranks; rank++)
        if (it->plan.call.kind == WEFT_COLL_ALLREDUCE || rank == it->plan.call.root)
            check_output(it, rank, sum);
    free(sum);
}

static void check_same_bits(trial *it)
{
    uint8_t *first = malloc(it->length);

    require(first);
    memcpy(first, it->buffers[0].output, it->length);
    free_buffers(it);
    it->ranks.buffering = 1 - it->ranks.buffering;
    run(it);
    for (unsigned rank = 0; rank < it->layout->ranks; rank++)
        check_output(it, rank, first);
    free(first);
}

static void check_allgather(trial *it)
{
    for (unsigned position = 0; position < it->layout->ranks; position++) {
        size_t start = weft_coll_offset(&it->plan.call, position);
        require(memcmp(it->buffers[0].output + start,
                       it->inputs[it->layout->rank_at[position]] + start,
                       weft_coll_offset(&it->plan.call, position + 1) - start) == 0);
        check_output(it, position, it->buffers[0].output);
    }
}

static void check_alltoall(trial *it)
{
    const unsigned *rank_at = it->layout->rank_at;
    size_t block = it->plan.call.bytes;

    for (unsigned to = 0; to < it->layout->ranks; to++)
        for (unsigned from = 0; from < it->layout->ranks; from++)
            require(memcmp(it->buffers[rank_at[to]].output + from * block,
                           it->inputs[rank_at[from]] + to * block, block) == 0);
}

enum {
    TREE = 1 << WEFT_PATTERN_TREE,
    PIPELINES = 1 << WEFT_PATTERN_CHAIN | 1 << WEFT_PATTERN_TWINS,
    CIRCLES = 1 << WEFT_PATTERN_RING | 1 << WEFT_PATTERN_DOUBLING,
    PAIRS = 1 << WEFT_PATTERN_PAIRS,
};

TEST(bcast_gives_every_rank_the_roots_bytes)
{
    assert_int_equal(try_seeds(WEFT_COLL_BCAST, NULL, check_bcast), TREE | PIPELINES);
}

TEST(reduce_gives_the_root_the_sum)
{
    assert_int_equal(try_seeds(WEFT_COLL_REDUCE, add_words, check_sum), TREE | PIPELINES);
}

TEST(allreduce_gives_every_rank_the_sum)
{
    assert_int_equal(try_seeds(WEFT_COLL_ALLREDUCE, add_words, check_sum), TREE | CIRCLES);
}

TEST(allreduce_gives_the_same_bits_on_every_rank_and_in_every_run)
{
    assert_int_equal(try_seeds(WEFT_COLL_ALLREDUCE, mix_words, check_same_bits), TREE | CIRCLES);
}

TEST(allgather_gives_every_rank_every_block)
{
    assert_int_equal(try_seeds(WEFT_COLL_ALLGATHER, NULL, check_allgather), CIRCLES);
}

TEST(alltoall_gives_every_rank_its_blocks)
{
    assert_int_equal(try_seeds(WEFT_COLL_ALLTOALL, NULL, check_alltoall), PAIRS);
}

TEST(rank_that_only_sends_cannot_run_far_ahead)
{
    trial it = {.ranks = {.buffering = 1, .combine = add_words}, .length = 4 * WEFT_MIB - 64};

    it.layout = coll_layout(2, (unsigned[]){2}, 1);
    require(weft_plan_make(&it.plan, it.layout,
                           (weft_coll_call){WEFT_COLL_REDUCE, .bytes = it.length, .element = 4}));
    it.plan.segments = 512;
    run(&it);
    check_sum(&it);
    /* The root has two children. */
    assert_in_range(it.ranks.most_buffered, 1, 2 * (WEFT_MIB + WEFT_COLL_SLOTS * it.length / 512));
    free_buffers(&it);
    free(it.layout);
}

TEST(hosts_are_in_the_order_of_their_lowest_ranks)
{
    weft_layout *layout = weft_layout_make((uint64_t[]){9, 0, 9, 5, 0, 9}, 6);

    require(layout);
    assert_memory_equal(layout->rank_at, ((unsigned[]){0, 2, 5, 1, 4, 3}), 6 * sizeof(unsigned));
    assert_memory_equal(layout->first, ((unsigned[]){0, 3, 5, 6}), 4 * sizeof(unsigned));
    assert_int_equal(layout->most, 3);
    assert_false(layout->in_rank_order);
    free(layout);
}

int test_results(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_are_in_the_order_of_their_lowest_ranks),
        cmocka_unit_test(bcast_gives_every_rank_the_roots_bytes),
        cmocka_unit_test(reduce_gives_the_root_the_sum),
        cmocka_unit_test(allreduce_gives_every_rank_the_sum),
        cmocka_unit_test(allreduce_gives_the_same_bits_on_every_rank_and_in_every_run),
        cmocka_unit_test(allgather_gives_every_rank_every_block),
        cmocka_unit_test(alltoall_gives_every_rank_its_blocks),
        cmocka_unit_test(rank_that_only_sends_cannot_run_far_ahead),
    };
    return cmocka_run_group_tests_name("results", tests, NULL, NULL);
}
