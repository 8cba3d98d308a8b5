#include "tests/unit/node/ranks.h"

#define STEP  100 /* ns, as in a loop of MPI_Test */
#define STEPS 10000

/* The test holds the lock and sets the time, so the machine's speed does not matter. */
TEST(silent_socket_is_read_ever_more_seldom_but_never_long_neglected)
{
    unsigned reads = 0;
    weft_time longest = 0;

    ranks_meet();
    weft_poller *poller = &alice.node->poller;
    weft_time start = weft_node_enter(alice.node);
    poller->read_at = poller->socket_used_at = poller->used_at[poller->latest] = start;
    for (int i = 0; i < STEPS; i++) {
        poller->now += STEP;
        weft_poller_run(alice.node, false);
        reads += poller->read_at == poller->now;
        longest = weft_max(longest, poller->now - poller->read_at);
    }
    unit_sleep(poller->now - start);
    pthread_mutex_unlock(&alice.node->lock);
    assert_in_range(reads, 32, STEPS / 8);
    assert_in_range(longest, STEP, STEPS * STEP / 32);
    ranks_pass(&bob, &alice, 8);
}

int test_poller(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(silent_socket_is_read_ever_more_seldom_but_never_long_neglected, "udp"),
    };
    return cmocka_run_group_tests_name("poller", tests, NULL, NULL);
}
