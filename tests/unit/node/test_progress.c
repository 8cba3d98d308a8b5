#include "tests/unit/node/ranks.h"

#define THREAD_MESSAGES 1000

static operation operations[RANK_TAGS][THREAD_MESSAGES];
static uint8_t memory[2 * WEFT_MIB];

TEST(messages_of_every_class_cross_in_order)
{
    unsigned count = 0;

    ranks_open();
    for (size_t length = 0; length < 300 * WEFT_KIB; length += 1 + length / 8, count++) {
        rank_send(&alice, &operations[0][count], count % RANK_TAGS, length, true);
        rank_send(&bob, &operations[1][count], 0, length, false);
    }
    ranks_poll_until(NULL, &bob.received, count);
    ranks_poll_until(NULL, &alice.received, count);
    for (unsigned i = 0; i < 2 * count; i++) {
        ranks_poll_until(NULL, &operations[i % 2][i / 2].completions, 1);
        assert_int_equal(operations[i % 2][i / 2].request.status, WEFT_OK);
    }
    assert_true(rank_counters(&alice).tiny_messages > 0);
    assert_true(rank_counters(&alice).small_messages > 0);
}

/* Or a flood that the helper thread keeps taking in would never let the call return. */
TEST(one_round_of_upcalls_delivers_only_so_many)
{
    ranks_meet();
    unsigned before = bob.received;
    for (unsigned i = 0; i < THREAD_MESSAGES; i++)
        rank_send(&alice, &operations[0][i], 0, 8, false);
    ranks_poll_until(&alice, &operations[0][THREAD_MESSAGES - 1].completions, 1);
    rank_await_acknowledgement(&alice);
    weft_node_enter(bob.node);
    weft_node_call_up(bob.node);
    pthread_mutex_unlock(&bob.node->lock);
    assert_true(bob.received > before);
    assert_true(bob.received < before + THREAD_MESSAGES);
    ranks_poll_until(&bob, &bob.received, before + THREAD_MESSAGES);
}

TEST(try_send_declines_until_there_is_a_path)
{
    operation *send = &operations[0][0];

    ranks_open();
    rank_compose(&alice, send, 1, 8);
    assert_false(weft_node_try_send(alice.node, alice.peer, &send->request.message, false));
    ranks_pass(&alice, &bob, 0);
    assert_true(weft_node_try_send(alice.node, alice.peer, &send->request.message, false));
    ranks_poll_until(NULL, &bob.received, 2);
    assert_int_equal(send->completions, 0);
}

static weft_status transfer(void (*start)(weft_node *, weft_peer *, weft_request *), weft_span span)
{
    operation *request = &operations[0][0];

    start(alice.node, alice.peer, rank_transfer(request, span));
    ranks_poll_until(NULL, &request->completions, 1);
    return request->request.status;
}

static void expect_placed(size_t length)
{
    assert_memory_equal(memory + 1, unit_noise() + 3, length);
    assert_int_equal(memory[0] | memory[length + 1], 0);
    memset(memory, 0, length + 2);
}

static void get_and_put(size_t most)
{
    void *noise = (void *)unit_noise();
    weft_key source = weft_node_expose(bob.node, noise, UNIT_NOISE_SIZE, WEFT_ACCESS_READ);
    weft_key target = weft_node_expose(bob.node, memory, sizeof memory, WEFT_ACCESS_WRITE);

    for (size_t length = 1; length <= most; length = length * 32 - 1) {
        assert_int_equal(transfer(weft_node_get, (weft_span){memory + 1, length, source, 3}),
                         WEFT_OK);
        expect_placed(length);
        assert_int_equal(
            transfer(weft_node_put, (weft_span){(uint8_t *)noise + 3, length, target, 1}), WEFT_OK);
        expect_placed(length);
    }
}

TEST(get_and_put_place_just_their_bytes)
{
    ranks_open();
    get_and_put(WEFT_MIB);
}

TEST(smallest_pool_carries_everything)
{
    ranks_options.envelope_size = 256;
    ranks_options.envelope_count = 16;
    ranks_meet();
    ranks_pass(&alice, &bob, 64 * WEFT_KIB);
    get_and_put(64 * WEFT_KIB);
    assert_true(rank_counters(&alice).packets_sent > 64 * WEFT_KIB / 256);
}

TEST(memory_that_is_withdrawn_or_read_only_is_refused)
{
    ranks_meet();
    weft_span span = {memory, 100, weft_node_expose(bob.node, memory + 100, 100, WEFT_ACCESS_READ),
                      0};
    assert_int_equal(transfer(weft_node_get, span), WEFT_OK);
    assert_int_equal(transfer(weft_node_put, span), WEFT_ERR_ACCESS);
    weft_node_withdraw(bob.node, NULL, span.key);
    assert_int_equal(transfer(weft_node_get, span), WEFT_ERR_ACCESS);
}

/* Answers, and waits for the next message from inside the upcall, as a blocking MPI call would. */
static void answer_and_wait(rank *self)
{
    unsigned depth = self->received;
    operation *answer = &operations[1][depth];

    rank_send(self, answer, 0, 100 * WEFT_KIB, false);
    ranks_poll_until(NULL, &answer->completions, 1);
    ranks_poll_until(NULL, &self->received, 10);
}

TEST(progress_inside_an_upcall_delivers_and_completes)
{
    ranks_meet();
    bob.on_message = answer_and_wait;
    for (size_t i = 0; i < 10; i++)
        rank_send(&alice, &operations[0][i], 0, 1000 * i, false);
    ranks_poll_until(NULL, &alice.received, 10);
    assert_int_equal(bob.received, 10);
}

static atomic_uint inside;

static void check_alone(rank *self)
{
    self->wrong += inside++ != 0;
    if (self->received % 100 == 0)
        unit_sleep(100 * WEFT_US);
    inside--;
}

/* Each thread has a tag of its own, and polls both nodes. */
static void *send_and_poll(void *argument)
{
    operation(*sends)[THREAD_MESSAGES] = argument;
    uint8_t tag = (uint8_t)(sends - operations);
    weft_time deadline = unit_deadline();
    size_t sent = 0;

    while (unit_in_time(deadline) && (bob.received < RANK_TAGS * THREAD_MESSAGES ||
                                      !(*sends)[THREAD_MESSAGES - 1].completions)) {
        for (size_t i = 0; i <= tag && sent < THREAD_MESSAGES; i++, sent++)
            rank_send(&alice, &(*sends)[sent], tag, sent % 50 ? sent % 64 : 5000, tag % 2);
        weft_node_progress(alice.node);
        weft_node_progress(bob.node);
    }
    return NULL;
}

TEST(threads_that_send_and_poll_at_once_keep_their_order)
{
    pthread_t threads[RANK_TAGS];

    ranks_meet();
    bob.on_message = check_alone;
    for (size_t i = 0; i < RANK_TAGS; i++)
        require(pthread_create(&threads[i], NULL, send_and_poll, &operations[i]) == 0);
    for (size_t i = 0; i < RANK_TAGS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(bob.received, RANK_TAGS * THREAD_MESSAGES);
    for (size_t i = 0; i < RANK_TAGS * THREAD_MESSAGES; i++)
        ranks_poll_until(NULL, &operations[i % RANK_TAGS][i / RANK_TAGS].completions, 1);
}

TEST(node_that_has_long_been_quiet_still_hears_a_message)
{
    int events = 0;

    ranks_meet();
    for (weft_time end = weft_clock_now() + 20 * WEFT_MS; unit_in_time(end);)
        events += weft_node_progress(alice.node) + weft_node_progress(bob.node);
    assert_in_range(events, 0, 100);
    ranks_pass(&alice, &bob, 8);
}

int test_progress(const char *backends)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(messages_of_every_class_cross_in_order, backends),
        RANKS_TEST(one_round_of_upcalls_delivers_only_so_many, backends),
        RANKS_TEST(try_send_declines_until_there_is_a_path, backends),
        RANKS_TEST(get_and_put_place_just_their_bytes, backends),
        RANKS_TEST(smallest_pool_carries_everything, backends),
        RANKS_TEST(memory_that_is_withdrawn_or_read_only_is_refused, backends),
        RANKS_TEST(progress_inside_an_upcall_delivers_and_completes, backends),
        RANKS_TEST(threads_that_send_and_poll_at_once_keep_their_order, backends),
        RANKS_TEST(node_that_has_long_been_quiet_still_hears_a_message, backends),
    };
    return cmocka_run_group_tests_name("progress", tests, NULL, NULL);
}
