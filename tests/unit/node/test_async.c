/* test_async.c: async_progress. Every name holds "async", by which a run under ThreadSanitizer
 * chooses these tests. */
#include <sched.h>

#include "tests/unit/node/ranks.h"

static operation operations[2];
static uint8_t memory[2 * WEFT_MIB];
static _Atomic weft_key source; /* a sanitizer cannot see the order that the network gives */

/* Waits without polling. */
static void compute_until(const atomic_uint *count, unsigned goal)
{
    for (weft_time deadline = unit_deadline(); *count < goal; unit_sleep(100 * WEFT_US))
        patience(deadline);
    assert_int_equal(*count, goal);
}

static void open_async(void)
{
    ranks_options.async_progress = true;
    memset(memory, 0, sizeof memory);
    ranks_open();
    source = weft_node_expose(alice.node, (void *)unit_noise(), UNIT_NOISE_SIZE, WEFT_ACCESS_READ);
}

static void start_get(rank *self)
{
    operations[1].request.span = (weft_span){memory, sizeof memory, source, 0};
    weft_node_get(self->node, self->peer, &operations[1].request);
}

/* This is ob1's rendezvous. */
TEST(async_message_and_the_get_that_it_starts_finish_with_nobody_polling)
{
    bob.on_message = start_get;
    rank_transfer(&operations[1], (weft_span){0});
    open_async();
    rank_send(&alice, &operations[0], 0, 50 * WEFT_KIB, false);
    compute_until(&operations[0].completions, 1);
    compute_until(&operations[1].completions, 1);
    assert_int_equal(operations[1].request.status, WEFT_OK);
    assert_memory_equal(memory, unit_noise(), sizeof memory);
    assert_int_equal(alice.node->polls + bob.node->polls, 0);
}

static atomic_uint upcalls_left;

static void dawdle(__attribute__((unused)) rank *self)
{
    unit_sleep(30 * WEFT_MS);
    upcalls_left++;
}

TEST(ending_async_waits_for_the_upcall_and_leaves_the_next_to_the_program)
{
    upcalls_left = 0;
    bob.on_message = dawdle;
    open_async();
    rank_send(&alice, &operations[0], 0, 8, false);
    compute_until(&bob.received, 1);
    weft_node_end_async(bob.node);
    assert_int_equal(upcalls_left, 1);

    rank_send(&alice, &operations[1], 0, 8, false);
    rank_await_acknowledgement(&alice);
    assert_int_equal(bob.received, 1);
    ranks_poll_until(&bob, &bob.received, 2);
}

TEST(closing_waits_for_an_async_upcall)
{
    upcalls_left = 0;
    bob.on_message = dawdle;
    open_async();
    rank_send(&alice, &operations[0], 0, 8, false);
    compute_until(&bob.received, 1);
    rank_close(&bob);
    assert_int_equal(upcalls_left, 1);
}

/* --- The stress test. Each rank has two program threads. Alice's send; bob's upcall answers each
 * message, and starts a get for the first of a round. The rounds differ in who polls. --- */

#define ROUNDS    48
#define THREADS   2
#define BATCH     8 /* messages of one thread in one round */
#define PER_ROUND (THREADS * BATCH)
#define GET_SIZE  (160 * WEFT_KIB)

typedef enum {
    OVERLAP, /* bob's threads come back while his helper is in an upcall */
    AWAY,    /* only the helpers work */
    POLLING,
    FITFUL, /* the threads leave for about as long as the helper takes to notice */
    MANNERS,
} manner;

/* Its counts are relaxed, or they would order the threads and hide a race from the sanitizer. */
static struct {
    operation sends[THREADS][ROUNDS * BATCH];
    operation answers[ROUNDS * PER_ROUND];
    operation gets[ROUNDS];
    uint8_t fetched[ROUNDS][GET_SIZE];
    unsigned delivered; /* guarded only by the node's promise to deliver in turn */
    unsigned by_program;
    unsigned overlaps;
    atomic_uint helper_waits;
    atomic_uint bobs_polls;
    weft_time deadline;
} stress;

static _Thread_local bool is_program;

static unsigned peek(const atomic_uint *count)
{
    return atomic_load_explicit(count, memory_order_relaxed);
}

/* Of so many polls that end, at least one began after this did. */
static void stay_until_the_program_has_polled(void)
{
    unsigned goal = peek(&stress.bobs_polls) + THREADS + 1;

    atomic_store_explicit(&stress.helper_waits, 1, memory_order_relaxed);
    while (peek(&stress.bobs_polls) < goal && unit_in_time(stress.deadline))
        unit_sleep(20 * WEFT_US);
    atomic_store_explicit(&stress.helper_waits, 0, memory_order_relaxed);
    stress.overlaps++;
}

static void answer(rank *self)
{
    unsigned number = stress.delivered++;
    unsigned round = number / PER_ROUND;

    stress.by_program += is_program;
    if (number % PER_ROUND == 0) {
        weft_span span = {stress.fetched[round], GET_SIZE, source, round};
        weft_node_get(self->node, self->peer, rank_transfer(&stress.gets[round], span));
        if (!is_program && round % MANNERS == OVERLAP)
            stay_until_the_program_has_polled();
    }
    rank_send(self, &stress.answers[number], 0, number % 100, number % 2);
}

static void take_part(rank *self, unsigned round, const uint8_t *dice)
{
    manner how = round % MANNERS;
    weft_time poll_until = 0;

    for (size_t step = 0;
         peek(&alice.received) < (round + 1) * PER_ROUND && unit_in_time(stress.deadline); step++) {
        if (how == OVERLAP && (self == &alice || peek(&stress.helper_waits)))
            how = POLLING;
        if (how == AWAY || how == OVERLAP) {
            unit_sleep(100 * WEFT_US);
            continue;
        }
        if (how == FITFUL && !unit_in_time(poll_until)) {
            unit_sleep(dice[step % 100] * (12 * WEFT_US));
            poll_until = weft_clock_now() + dice[step % 100 + 1] * WEFT_US;
        }
        weft_key key = weft_node_expose(self->node, memory, 1, WEFT_ACCESS_READ);
        if (weft_node_progress(self->node) == 0)
            sched_yield();
        weft_node_withdraw(self->node, NULL, key);
        atomic_fetch_add_explicit(&stress.bobs_polls, self == &bob, memory_order_relaxed);
    }
}

static void *run_program(void *argument)
{
    size_t number = *(const size_t *)argument;
    rank *self = number < THREADS ? &alice : &bob;

    is_program = true;
    for (unsigned round = 0; round < ROUNDS; round++) {
        const uint8_t *dice = unit_noise() + 200 * (number * ROUNDS + round);
        /* On a busy machine bob's helper could otherwise beat his threads to every message. */
        bool without_helper = number == 0 && round == POLLING;
        if (without_helper)
            weft_node_end_async(bob.node);
        for (unsigned i = 0; self == &alice && i < BATCH; i++)
            rank_send(self, &stress.sends[number][round * BATCH + i], (uint8_t)number,
                      dice[i] < 32 ? 20 * WEFT_KIB : dice[i], dice[i] % 4 > 0);
        take_part(self, round, dice);
        if (without_helper)
            weft_node_begin_async(bob.node);
    }
    return NULL;
}

static void run_stress(void)
{
    pthread_t threads[2 * THREADS];
    size_t numbers[2 * THREADS];

    memset(&stress, 0, sizeof stress);
    stress.deadline = unit_deadline();
    bob.on_message = answer;
    open_async();
    for (size_t i = 0; i < 2 * THREADS; i++) {
        numbers[i] = i;
        require(pthread_create(&threads[i], NULL, run_program, &numbers[i]) == 0);
    }
    for (size_t i = 0; i < 2 * THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(alice.received, ROUNDS * PER_ROUND);
    for (size_t i = 0; i < ROUNDS * PER_ROUND; i++) {
        compute_until(&stress.sends[i % THREADS][i / THREADS].completions, 1);
        compute_until(&stress.answers[i].completions, 1);
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        compute_until(&stress.gets[round].completions, 1);
        require(memcmp(stress.fetched[round], unit_noise() + round, GET_SIZE) == 0);
    }
    weft_node_end_async(bob.node);
    assert_in_range(stress.by_program, 1, stress.delivered - 1);
    assert_true(stress.overlaps > 0);
}

TEST(async_helper_and_program_threads_take_turns_and_overlap)
{
    run_stress();
}

TEST(async_helper_and_sleeping_threads_take_turns_and_overlap)
{
    ranks_options.wait.value = WEFT_WAIT_SLEEP;
    run_stress();
    rank_poll_until_nap(&bob);
}

int test_async(const char *backends)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(async_message_and_the_get_that_it_starts_finish_with_nobody_polling, backends),
        RANKS_TEST(ending_async_waits_for_the_upcall_and_leaves_the_next_to_the_program, backends),
        RANKS_TEST(closing_waits_for_an_async_upcall, backends),
        RANKS_TEST(async_helper_and_program_threads_take_turns_and_overlap, backends),
        RANKS_TEST(async_helper_and_sleeping_threads_take_turns_and_overlap, backends),
    };
    return cmocka_run_group_tests_name("async", tests, NULL, NULL);
}
