/* one_sided.c: put, get and accumulate, from every rank to every rank and to itself. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "away.h"
#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"
#include "window.h"

enum {
    TAG_PUT = TAG_SPARE,
    TAG_GET,
    MOST_ELEMENTS = 20480,
    STRIDED_ELEMENTS = 24 /* Open MPI moves each by itself */
};

/* In each window, every rank has a slot for each of these. */
static const size_t slot_sizes[] = {16, 2 * KIB, 80 * KIB, 600 * KIB};

typedef struct {
    label id;
    size_t offset; /* in the target's part */
} transfer;

static size_t slots_before(size_t slot)
{
    size_t bytes = 0;

    while (slot--)
        bytes += slot_sizes[slot];
    return bytes;
}

static transfer plan(int tag, int origin, int target, size_t round, size_t slot)
{
    label id = {tag == TAG_PUT ? origin : target, tag == TAG_PUT ? target : origin, tag,
                round * COUNT_OF(slot_sizes) + slot, 0};
    uint64_t draw = pattern_key(id);
    size_t least = slot ? slot_sizes[slot - 1] / 2 : 0;
    size_t start = origin * slots_before(COUNT_OF(slot_sizes)) + slots_before(slot);

    id.size = least + pattern_size(draw, slot_sizes[slot] - least);
    return (transfer){id, start + pattern_mix(draw, 2) % (slot_sizes[slot] - id.size + 1)};
}

static void check_untouched(const window *shared)
{
    for (size_t i = 0; i < shared->size; i++) {
        /* Bytes that all equal their neighbours equal the first; memcmp sees that fastest. */
        if (shared->data[i] != GUARD_BYTE)
            job_fail("window %zu: byte %zu was overwritten", shared->serial, i);
        if (i == 0 && memcmp(shared->data, shared->data + 1, shared->size - 1) == 0)
            return;
    }
}

static void put_to_all(const window *shared, epoch_style style, size_t round)
{
    size_t slots = COUNT_OF(slot_sizes);
    size_t count = job.ranks * slots;
    message *sent = job_allocate(count, sizeof *sent);

    epoch_begin(shared, style);
    for (size_t i = 0; i < count; i++) {
        int target = (int)(i / slots);
        transfer put = plan(TAG_PUT, job.rank, target, round, i % slots);

        sent[i] = message_outgoing(put.id);
        MPI_Put(sent[i].memory.data, (int)put.id.size, MPI_BYTE, target,
                window_at(shared, target, put.offset), (int)put.id.size, MPI_BYTE, shared->handle);
    }
    epoch_end(shared, style);
    /* Last first, and before all else, to catch any that is still on its way. */
    for (size_t i = count; i-- > 0;) {
        transfer put = plan(TAG_PUT, (int)(i / slots), job.rank, round, i % slots);

        pattern_check(put.id, shared->data + put.offset);
        memset(shared->data + put.offset, GUARD_BYTE, put.id.size);
        job_count(put.id.sender, put.id.size);
    }
    for (size_t i = 0; i < count; i++)
        message_sent(sent[i]);
    free(sent);
    check_untouched(shared);
}

static void check_fetched(message fetched)
{
    pattern_check(fetched.id, fetched.memory.data);
    buffer_release(fetched.memory, fetched.id.size, fetched.id);
    job_count(fetched.id.sender, fetched.id.size);
}

static void get_from_all(const window *shared, epoch_style style, size_t round)
{
    size_t slots = COUNT_OF(slot_sizes);
    size_t count = job.ranks * slots;
    message *fetched = job_allocate(count, sizeof *fetched);

    for (size_t i = 0; i < count; i++) {
        transfer get = plan(TAG_GET, (int)(i / slots), job.rank, round, i % slots);

        pattern_fill(get.id, shared->data + get.offset);
    }
    epoch_begin(shared, style);
    for (size_t i = 0; i < count; i++) {
        int target = (int)(i / slots);
        transfer get = plan(TAG_GET, job.rank, target, round, i % slots);

        fetched[i] = message_incoming(get.id);
        MPI_Get(fetched[i].memory.data, (int)get.id.size, MPI_BYTE, target,
                window_at(shared, target, get.offset), (int)get.id.size, MPI_BYTE, shared->handle);
    }
    epoch_end(shared, style);
    for (size_t i = 0; i < count; i++) {
        transfer get = plan(TAG_GET, (int)(i / slots), job.rank, round, i % slots);

        memset(shared->data + get.offset, GUARD_BYTE, get.id.size);
        check_fetched(fetched[i]);
    }
    free(fetched);
}

static void put_and_get(const window *shared)
{
    size_t rounds = EPOCH_STYLES * job_share(10);

    for (size_t round = 0; round < rounds; round++) {
        put_to_all(shared, round % EPOCH_STYLES, shared->serial * rounds + round);
        get_from_all(shared, round % EPOCH_STYLES, shared->serial * rounds + round);
    }
}

void case_put_get(void)
{
    window_try_flavours(job.ranks * slots_before(COUNT_OF(slot_sizes)), put_and_get);
}

static void put_and_fence(const window *shared)
{
    int next = (job.rank + 1) % job.ranks;
    int previous = (job.rank + job.ranks - 1) % job.ranks;

    for (size_t i = 0; i < options.count; i++) {
        size_t round = shared->serial * options.count + i;
        message sent = message_outgoing(to(next, TAG_PUT, round, options.size));
        label expected = from(previous, TAG_PUT, round, options.size);

        epoch_begin(shared, EPOCH_FENCE);
        MPI_Put(sent.memory.data, (int)options.size, MPI_BYTE, next, window_at(shared, next, 0),
                (int)options.size, MPI_BYTE, shared->handle);
        epoch_end(shared, EPOCH_FENCE);
        pattern_check(expected, shared->data);
        job_count(previous, options.size);
        message_sent(sent);
    }
}

void case_put_fence(void)
{
    window_try_flavours(options.size, put_and_fence);
}

/* What `origin` adds to an element. Never 0, so that an update that is lost or repeated shows. */
static uint64_t addend(int origin, size_t round, size_t element)
{
    return pattern_mix(pattern_mix(pattern_mix(job.seed, origin), round), element) | 1;
}

static uint64_t *addends(int origin, size_t round, size_t count)
{
    uint64_t *values = job_allocate(count, sizeof *values);

    for (size_t i = 0; i < count; i++)
        values[i] = addend(origin, round, i);
    return values;
}

static void expect_element(const char *what, size_t round, size_t element, uint64_t found,
                           uint64_t expected)
{
    if (found != expected)
        job_fail("%s, round %zu, element %zu: 0x%" PRIx64 ", expected 0x%" PRIx64, what, round,
                 element, found, expected);
}

/* All ranks add to every `stride`th element of every part. */
static void accumulate(const window *shared, epoch_style style, size_t round, int count, int stride)
{
    uint64_t *sums = (uint64_t *)shared->data;
    uint64_t *values = addends(job.rank, round, count);
    MPI_Datatype layout;

    MPI_Type_vector(count, 1, stride, MPI_UINT64_T, &layout);
    MPI_Type_commit(&layout);
    memset(sums, 0, shared->size);
    epoch_begin(shared, style);
    for (int target = 0; target < job.ranks; target++)
        MPI_Accumulate(values, count, MPI_UINT64_T, target, window_at(shared, target, 0), 1, layout,
                       MPI_SUM, shared->handle);
    epoch_end(shared, style);
    for (size_t i = 0; i < MOST_ELEMENTS; i++) {
        uint64_t expected = 0;

        for (int rank = 0; i % stride == 0 && i / stride < (size_t)count && rank < job.ranks;
             rank++)
            expected += addend(rank, round, i / stride);
        expect_element("accumulate", round, i, sums[i], expected);
    }
    for (int rank = 0; rank < job.ranks; rank++)
        job_count(rank, count * sizeof *values);
    MPI_Type_free(&layout);
    free(values);
}

/* All add the same to one part, so each element is fetched once at each multiple of its addend. */
static void get_accumulate(const window *shared, epoch_style style, size_t round, int count)
{
    int target = (int)(pattern_mix(job.seed, round) % job.ranks);
    uint64_t *sums = (uint64_t *)shared->data;
    uint64_t *values = addends(target, round, count);
    uint64_t *fetched = job_allocate(count, sizeof *fetched);

    memset(sums, 0, shared->size);
    memset(fetched, GUARD_BYTE, count * sizeof *fetched);
    epoch_begin(shared, style);
    MPI_Get_accumulate(values, count, MPI_UINT64_T, fetched, count, MPI_UINT64_T, target,
                       window_at(shared, target, 0), count, MPI_UINT64_T, MPI_SUM, shared->handle);
    epoch_end(shared, style);
    /* Scrambled, so that no other set of values has the same sum. */
    for (int i = 0; i < count; i++)
        fetched[i] = pattern_mix(fetched[i], 0);
    MPI_Allreduce(MPI_IN_PLACE, fetched, count, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) {
        uint64_t digest = 0;

        for (int turn = 0; turn < job.ranks; turn++)
            digest += pattern_mix(turn * values[i], 0);
        expect_element("digest of what get-accumulate fetched", round, i, fetched[i], digest);
        expect_element("get-accumulate", round, i, sums[i],
                       job.rank == target ? job.ranks * values[i] : 0);
    }
    job_count(target, count * sizeof *fetched);
    free(fetched);
    free(values);
}

static void accumulate_in_every_way(const window *shared)
{
    size_t rounds = EPOCH_STYLES * job_share(10);

    for (size_t i = 0; i < rounds; i++) {
        size_t round = shared->serial * rounds + i;
        int count = 1 + (int)pattern_size(pattern_mix(~job.seed, round), MOST_ELEMENTS - 2);

        accumulate(shared, i % EPOCH_STYLES, round, count, 1);
        accumulate(shared, i % EPOCH_STYLES, round, 1 + count % STRIDED_ELEMENTS, 3);
        /* osc/rdma works in pieces of 512 elements. Left to itself, before Open MPI 4.1.5, it
         * fetches rubbish for a last piece of 32 or fewer. */
        get_accumulate(shared, i % EPOCH_STYLES, round,
                       count > 512 && i % 2 ? count / 512 * 512 + count % 32 : count);
    }
}

void case_accumulate(void)
{
    window_try_flavours(MOST_ELEMENTS * sizeof(uint64_t), accumulate_in_every_way);
}

/* The absent rank's part is two counters, and then --size bytes for each visitor. */
static size_t visitor_slot(int visitor)
{
    return 2 * sizeof(uint64_t) + visitor * options.size;
}

static void visit(const window *shared, int absent)
{
    MPI_Aint slot = window_at(shared, absent, visitor_slot(job.rank));
    message sent = message_outgoing(to(absent, TAG_PUT, shared->serial, options.size));
    message fetched = message_incoming(from(absent, TAG_GET, shared->serial, options.size));
    int size = (int)options.size;
    uint64_t one = 1;
    uint64_t visits;
    uint64_t next;
    uint64_t swapped;

    signal_await(absent, "left MPI");
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, absent, 0, shared->handle);
    MPI_Get(fetched.memory.data, size, MPI_BYTE, absent, slot, size, MPI_BYTE, shared->handle);
    MPI_Fetch_and_op(&one, &visits, MPI_UINT64_T, absent, window_at(shared, absent, 0), MPI_SUM,
                     shared->handle);
    MPI_Win_flush(absent, shared->handle);
    next = visits + 1;
    MPI_Compare_and_swap(&next, &visits, &swapped, MPI_UINT64_T, absent,
                         window_at(shared, absent, sizeof visits), shared->handle);
    MPI_Put(sent.memory.data, size, MPI_BYTE, absent, slot, size, MPI_BYTE, shared->handle);
    MPI_Win_unlock(absent, shared->handle);
    signal_give(absent);
    expect_element("compare-and-swap", shared->serial, 1, swapped, visits);
    check_fetched(fetched);
    message_sent(sent);
}

static void be_visited(const window *shared)
{
    uint64_t *counters = (uint64_t *)shared->data;
    int visitors = job.ranks - 1;

    counters[0] = counters[1] = 0;
    for (int peer = 0; peer < visitors; peer++)
        pattern_fill(to(peer, TAG_GET, shared->serial, options.size),
                     shared->data + visitor_slot(peer));
    for (int peer = 0; peer < visitors; peer++)
        signal_give(peer);
    for (int peer = 0; peer < visitors; peer++)
        signal_await(peer, "locked, used and unlocked this rank's window");
    for (int peer = 0; peer < visitors; peer++) {
        pattern_check(from(peer, TAG_PUT, shared->serial, options.size),
                      shared->data + visitor_slot(peer));
        job_count(peer, options.size);
    }
    for (size_t i = 0; i < 2; i++)
        expect_element("visits", shared->serial, i, counters[i], visitors);
}

static void visit_the_last_rank(const window *shared)
{
    if (job.rank == job.ranks - 1)
        be_visited(shared);
    else
        visit(shared, job.ranks - 1);
}

void case_passive(void)
{
    window_try_flavours(visitor_slot(job.ranks), visit_the_last_rank);
}
