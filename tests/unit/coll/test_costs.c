/* test_costs.c: the bytes, messages and hops between hosts in the schedules, for jobs too big to
 * run. Only the leader of a segment talks to other hosts, so only its steps are read. */
#include <sys/mman.h>

#include "common/coll/builder.h"
#include "tests/unit/coll/ranks.h"

#define HOSTS_MAX  256
#define BUFFER_MAX (UINT64_C(4) << 30)

typedef struct {
    size_t port;     /* bytes in one direction of the busiest one */
    size_t messages; /* in all */
    size_t piece;    /* the longest message */
    unsigned hops;   /* in the longest chain of messages of one segment */
} cost;

typedef struct {
    weft_coll_schedule schedule;
    size_t next, awaited; /* steps */
    unsigned hops;        /* in the longest chain that has come here */
    size_t sent, received;
} leader;

static leader leaders[HOSTS_MAX];
/* For each step that has sent, the hops up to its arrival, until it is received. */
static unsigned arrivals[HOSTS_MAX][4096];
static uint8_t *untouched; /* stands for every buffer */

static unsigned host_of(const weft_plan *plan, unsigned rank)
{
    return plan->layout->host_at[plan->layout->position_of[rank]];
}

static bool take_message(const weft_plan *plan, unsigned from, unsigned to)
{
    for (size_t i = 0; i < leaders[from].next; i++) {
        if (arrivals[from][i] && host_of(plan, leaders[from].schedule.steps[i].peer) == to) {
            leaders[to].hops = (unsigned)weft_max(leaders[to].hops, arrivals[from][i]);
            arrivals[from][i] = 0;
            return true;
        }
    }
    return false;
}

static bool await_receives(const weft_plan *plan, unsigned host)
{
    for (leader *self = &leaders[host]; self->awaited < self->next; self->awaited++) {
        const weft_step *step = &self->schedule.steps[self->awaited];
        unsigned from = host_of(plan, step->peer);
        if (step->kind == WEFT_STEP_RECEIVE && from != host && !take_message(plan, from, host))
            return false;
    }
    return true;
}

/* Returns whether it got any further. */
static bool walk(const weft_plan *plan, unsigned host, cost *total)
{
    leader *self = &leaders[host];
    size_t before = self->next;

    for (; self->next < self->schedule.count; self->next++) {
        const weft_step *step = &self->schedule.steps[self->next];
        if (step->kind >= WEFT_STEP_AWAIT_RECEIVES && !await_receives(plan, host))
            break;
        if (step->kind != WEFT_STEP_SEND || host_of(plan, step->peer) == host)
            continue;
        arrivals[host][self->next] = self->hops + 1;
        self->sent += step->length;
        leaders[host_of(plan, step->peer)].received += step->length;
        total->messages++;
        total->piece = weft_max(total->piece, step->length);
    }
    return self->next > before;
}

static void add_segment(const weft_plan *plan, size_t segment, cost *total)
{
    const weft_layout *layout = plan->layout;
    weft_builder model = {.plan = plan, .layout = layout, .segment = segment};

    for (unsigned host = 0; host < layout->hosts; host++) {
        leader *self = &leaders[host];
        weft_coll_buffers buffers = {layout->rank_at[weft_builder_leader(&model, host)], untouched,
                                     untouched};
        require(weft_coll_schedule_build(&self->schedule, plan, &buffers, segment));
        require(self->schedule.count <= WEFT_COUNT_OF(arrivals[0]));
        self->next = self->awaited = self->hops = 0;
    }
    for (bool moving = true; moving;) {
        moving = false;
        for (unsigned host = 0; host < layout->hosts; host++)
            moving |= walk(plan, host, total);
    }
    for (leader *self = leaders; self < leaders + layout->hosts; self++) {
        require(self->next == self->schedule.count);
        total->hops = (unsigned)weft_max(total->hops, self->hops);
        total->port = weft_max(total->port, weft_max(self->sent, self->received));
        weft_coll_schedule_destroy(&self->schedule);
    }
}

static cost cost_of(unsigned hosts, unsigned ranks_each, weft_coll_call call)
{
    weft_layout *layout = coll_layout(hosts, &ranks_each, 1);
    cost total = {0};
    weft_plan plan;

    memset(leaders, 0, sizeof leaders);
    require(weft_plan_make(&plan, layout, call));
    for (size_t segment = 0; segment < plan.segments; segment++)
        add_segment(&plan, segment, &total);
    free(layout);
    return total;
}

TEST(long_bcast_and_reduce_cross_each_port_once_in_few_short_hops)
{
    for (weft_coll_kind kind = WEFT_COLL_BCAST; kind <= WEFT_COLL_REDUCE; kind++) {
        for (size_t bytes = 512 * WEFT_KIB; bytes <= 4 * WEFT_MIB; bytes *= 8) {
            cost found = cost_of(256, 64, (weft_coll_call){kind, 777, bytes, .element = 8});
            assert_in_range(found.port, bytes, bytes + bytes / 100);
            assert_int_equal(found.hops, 8);
            assert_in_range(found.piece, 1, 16 * WEFT_KIB);
        }
    }
}

TEST(long_allreduce_sends_no_more_than_it_must)
{
    for (size_t bytes = 512 * WEFT_KIB; bytes <= 8 * WEFT_MIB; bytes *= 4) {
        for (unsigned hosts = 255; hosts <= 256; hosts++) {
            size_t least = 2 * bytes / hosts * (hosts - 1);
            cost found = cost_of(
                hosts, 64, (weft_coll_call){WEFT_COLL_ALLREDUCE, .bytes = bytes, .element = 8});
            assert_in_range(found.port, least - least / 50, least + least / 50);
            assert_int_equal(found.hops, 2 * 8);
        }
    }
}

TEST(allgather_sends_no_more_than_it_must)
{
    for (size_t bytes = 8; bytes <= 512; bytes *= 8) {
        cost found = cost_of(256, 64, (weft_coll_call){WEFT_COLL_ALLGATHER, .bytes = bytes});
        assert_int_equal(found.port, bytes * 64 * 255);
        /* Many hops only if each is long. */
        assert_int_equal(found.hops, bytes * 64 < 8 * WEFT_KIB ? 8 : 255);
    }
}

TEST(short_allreduce_and_barrier_take_two_messages_a_host)
{
    for (size_t bytes = 0; bytes <= 8; bytes += 8) {
        weft_coll_call call = {WEFT_COLL_ALLREDUCE, .bytes = bytes, .element = 8};
        assert_int_equal(cost_of(256, 64, call).messages, 2 * 255);
        assert_int_equal(cost_of(256, 64, call).hops, 8);
        assert_int_equal(cost_of(4, 5, call).messages, 6);
        assert_int_equal(cost_of(2, 5, call).hops, 1);
    }
}

TEST(short_alltoall_takes_one_message_for_each_pair_of_hosts)
{
    cost found = cost_of(256, 64, (weft_coll_call){WEFT_COLL_ALLTOALL, .bytes = 16});

    assert_int_equal(found.messages, 256 * 255);
    assert_int_equal(found.port, 255 * 64 * 64 * 16);
    assert_int_equal(found.hops, 1);
}

TEST(message_above_4_gib_goes_in_bounded_pieces)
{
    size_t bytes = BUFFER_MAX + 24;
    cost found = cost_of(2, 2, (weft_coll_call){WEFT_COLL_BCAST, .bytes = bytes});

    assert_int_equal(found.port, bytes);
    assert_in_range(found.piece, 1, 256 * WEFT_KIB);
}

int test_costs(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_bcast_and_reduce_cross_each_port_once_in_few_short_hops),
        cmocka_unit_test(long_allreduce_sends_no_more_than_it_must),
        cmocka_unit_test(allgather_sends_no_more_than_it_must),
        cmocka_unit_test(short_allreduce_and_barrier_take_two_messages_a_host),
        cmocka_unit_test(short_alltoall_takes_one_message_for_each_pair_of_hosts),
        cmocka_unit_test(message_above_4_gib_goes_in_bounded_pieces),
    };

    untouched = mmap(NULL, 2 * BUFFER_MAX, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return untouched == MAP_FAILED || cmocka_run_group_tests_name("costs", tests, NULL, NULL);
}
