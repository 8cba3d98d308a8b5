/* collective_mixes.c: collectives wherever MPI allows them. All ranks draw the same calls from the
 * seed, and each draws its own datatypes. Every element is a 32-bit word. */

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include "cases.h"
#include "job.h"
#include "message.h"
#include "options.h"

enum {
    THREADS = 3,
    CALLS_A_COMMUNICATOR = 24,
    EVERYONE = -1, /* as a receiver */
    UNTOUCHED = 0x5a5a5a5a
};

typedef struct {
    MPI_Comm communicator;
    int rank, ranks;
    uint64_t key; /* the same on all ranks */
    int root;
    bool in_place;
} call;

static uint64_t draw(const call *it, uint64_t what)
{
    return pattern_mix(it->key, what);
}

static uint32_t word(const call *it, int sender, int receiver, size_t index)
{
    return (uint32_t)it->key + (uint32_t)index * 2654435761U + (uint32_t)sender * 40503U +
           (uint32_t)receiver * 97U;
}

static int words_up_to(uint64_t drawn, size_t bytes)
{
    return (int)pattern_size(drawn, bytes / sizeof(uint32_t));
}

/* A buffer of blocks, and a datatype for one of its words. */
typedef struct {
    uint32_t *memory, *expected;
    size_t length, lead, stride; /* in words */
    MPI_Datatype type;
    int *counts, *displacements;
} side;

static size_t place(const side *of, int block, size_t index)
{
    return of->lead + ((size_t)of->displacements[block] + index) * of->stride;
}

/* Takes the counts. Loose blocks may be out of order, with room between them. */
static side make_side(const call *it, uint64_t which, int *counts, int blocks, bool loose)
{
    uint64_t own = pattern_mix(draw(it, which), (uint64_t)it->rank);
    side made = {.lead = own % 5 == 0 ? 3 : 0, .stride = own % 3 == 0 ? 2 : 1};
    MPI_Datatype shifted;
    int total = 0;

    loose &= own % 2;
    made.counts = counts;
    made.displacements = job_allocate(blocks, sizeof(int));
    for (int i = 0; i < blocks; i++) {
        int block = loose ? blocks - 1 - i : i;
        made.displacements[block] = total + loose;
        total += counts[block] + loose;
    }
    made.length = made.lead + (size_t)total * made.stride + 1;
    made.memory = job_allocate(made.length, sizeof(uint32_t));
    made.expected = job_allocate(made.length, sizeof(uint32_t));
    for (size_t i = 0; i < made.length; i++)
        made.memory[i] = made.expected[i] = UNTOUCHED;
    MPI_Type_create_indexed_block(1, 1, (int[]){(int)made.lead}, MPI_UINT32_T, &shifted);
    MPI_Type_create_resized(shifted, 0, (MPI_Aint)(made.stride * sizeof(uint32_t)), &made.type);
    MPI_Type_commit(&made.type);
    MPI_Type_free(&shifted);
    return made;
}

static int *all_of(int count, int blocks)
{
    int *counts = job_allocate(blocks, sizeof *counts);

    for (int i = 0; i < blocks; i++)
        counts[i] = count;
    return counts;
}

static void fill(const call *it, const side *of, uint32_t *words, int block, int sender,
                 int receiver)
{
    for (size_t i = 0; i < (size_t)of->counts[block]; i++)
        words[place(of, block, i)] = word(it, sender, receiver, i);
}

static void give(const call *it, const side *of, int block, int receiver)
{
    fill(it, of, of->memory, block, it->rank, receiver);
    fill(it, of, of->expected, block, it->rank, receiver);
}

static void compare(const call *it, const char *name, const uint32_t *found,
                    const uint32_t *expected, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (found[i] != expected[i])
            job_fail("%s on rank %d of %d, root %d, in place %d: word %zu of %zu is %x, not %x",
                     name, it->rank, it->ranks, it->root, it->in_place, i, length, found[i],
                     expected[i]);
}

static void check(const call *it, const char *name, side of)
{
    compare(it, name, of.memory, of.expected, of.length);
    MPI_Type_free(&of.type);
    free(of.memory);
    free(of.expected);
    free(of.counts);
    free(of.displacements);
}

/* Some ranks make one element of the whole message. */
static void bcast(const call *it)
{
    int count = words_up_to(draw(it, 1), 2 * MIB);
    side data = make_side(it, 2, all_of(count, 1), 1, false);
    bool as_one = it->rank % 2 && count > 0;
    MPI_Datatype whole;

    MPI_Type_contiguous(count, data.type, &whole);
    MPI_Type_commit(&whole);
    if (it->rank == it->root)
        give(it, &data, 0, EVERYONE);
    fill(it, &data, data.expected, 0, it->root, EVERYONE);
    MPI_Bcast(data.memory, as_one ? 1 : count, as_one ? whole : data.type, it->root,
              it->communicator);
    MPI_Type_free(&whole);
    check(it, "bcast", data);
}

/* A word is a function of 16-bit numbers, x -> high * x + low. This composes them. */
static uint32_t compose(uint32_t first, uint32_t second)
{
    return ((first >> 16) * (second >> 16)) << 16 |
           (((first & 0xffff) * (second >> 16) + second) & 0xffff);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is MPI's */
static void compose_all(void *from, void *to, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((uint32_t *)to)[i] = compose(((uint32_t *)from)[i], ((uint32_t *)to)[i]);
}

static uint32_t apply(MPI_Op op, uint32_t first, uint32_t second)
{
    if (op == MPI_SUM)
        return first + second;
    if (op == MPI_MAX)
        return first > second ? first : second;
    return op == MPI_BXOR ? first ^ second : compose(first, second);
}

static void reduce_by(const call *it, MPI_Op op, bool to_all)
{
    size_t count = (size_t)words_up_to(draw(it, 1), 2 * MIB);
    bool has_result = to_all || it->rank == it->root;
    uint32_t *input = job_allocate(3 * (count + 1), sizeof *input);
    uint32_t *output = input + count + 1;
    uint32_t *expected = output + count + 1;
    bool in_place = it->in_place && has_result;

    for (size_t i = 0; i < count; i++) {
        (in_place ? output : input)[i] = word(it, it->rank, EVERYONE, i);
        expected[i] = word(it, 0, EVERYONE, i);
        for (int rank = 1; has_result && rank < it->ranks; rank++)
            expected[i] = apply(op, expected[i], word(it, rank, EVERYONE, i));
    }
    if (to_all)
        MPI_Allreduce(in_place ? MPI_IN_PLACE : input, output, (int)count, MPI_UINT32_T, op,
                      it->communicator);
    else
        MPI_Reduce(in_place ? MPI_IN_PLACE : input, has_result ? output : NULL, (int)count,
                   MPI_UINT32_T, op, it->root, it->communicator);
    if (has_result)
        compare(it, to_all ? "allreduce" : "reduce", output, expected, count + 1);
    for (size_t i = 0; !in_place && i < count; i++)
        if (input[i] != word(it, it->rank, EVERYONE, i))
            job_fail("a reduction changed word %zu of its input", i);
    free(input);
}

static void reduce(const call *it)
{
    MPI_Op ordered;

    MPI_Op_create(compose_all, false, &ordered);
    reduce_by(it, (MPI_Op[]){MPI_SUM, MPI_MAX, MPI_BXOR, ordered}[draw(it, 2) % 4],
              draw(it, 3) % 2);
    MPI_Op_free(&ordered);
}

static void allgather(const call *it)
{
    bool varies = draw(it, 4) % 2;
    int *counts = all_of(words_up_to(draw(it, 1), 2 * MIB / it->ranks), it->ranks);

    for (int rank = 0; varies && rank < it->ranks; rank++)
        counts[rank] = words_up_to(draw(it, 100 + rank), 4 * sizeof(uint32_t) * counts[rank]);
    side out = make_side(it, 2, all_of(counts[it->rank], 1), 1, false);
    side in = make_side(it, 3, counts, it->ranks, varies);
    void *input = it->in_place ? MPI_IN_PLACE : out.memory;

    give(it, it->in_place ? &in : &out, it->in_place ? it->rank : 0, EVERYONE);
    for (int rank = 0; rank < it->ranks; rank++)
        fill(it, &in, in.expected, rank, rank, EVERYONE);
    if (varies)
        MPI_Allgatherv(input, out.counts[0], out.type, in.memory, in.counts, in.displacements,
                       in.type, it->communicator);
    else
        MPI_Allgather(input, out.counts[0], out.type, in.memory, in.counts[0], in.type,
                      it->communicator);
    check(it, "allgather's input", out);
    check(it, varies ? "allgatherv" : "allgather", in);
}

/* In place, a pair's blocks must be of one size. */
static int *counts_for(const call *it, bool varies, bool sent)
{
    int most = words_up_to(draw(it, 1), 4 * KIB);
    int *counts = all_of(most, it->ranks);

    for (int rank = 0; varies && rank < it->ranks; rank++) {
        bool forward = it->in_place ? it->rank < rank : sent;
        int pair = forward ? it->rank * it->ranks + rank : rank * it->ranks + it->rank;
        counts[rank] = (int)(draw(it, 100 + pair) % (uint64_t)(most + 1));
    }
    return counts;
}

static void alltoall(const call *it)
{
    bool varies = draw(it, 4) % 2;
    side out = make_side(it, 2, counts_for(it, varies, true), it->ranks, varies);
    side in = make_side(it, 3, counts_for(it, varies, false), it->ranks, varies);
    void *input = it->in_place ? MPI_IN_PLACE : out.memory;

    for (int rank = 0; rank < it->ranks; rank++) {
        give(it, it->in_place ? &in : &out, rank, rank);
        fill(it, &in, in.expected, rank, rank, it->rank);
    }
    if (varies)
        MPI_Alltoallv(input, out.counts, out.displacements, out.type, in.memory, in.counts,
                      in.displacements, in.type, it->communicator);
    else
        MPI_Alltoall(input, out.counts[0], out.type, in.memory, in.counts[0], in.type,
                     it->communicator);
    check(it, "alltoall's input", out);
    check(it, varies ? "alltoallv" : "alltoall", in);
}

/* MPI forbids a receive that is longer than its block, but programs do it and Open MPI allows it.
 */
static void alltoallv_with_room(const call *it)
{
    side out = make_side(it, 2, all_of(3, it->ranks), it->ranks, true);
    side in = make_side(it, 3, all_of(5, it->ranks), it->ranks, true);
    int *room = in.counts;

    in.counts = out.counts;
    for (int rank = 0; rank < it->ranks; rank++) {
        give(it, &out, rank, rank);
        fill(it, &in, in.expected, rank, rank, it->rank);
    }
    in.counts = room;
    room[it->rank] = out.counts[it->rank]; /* Open MPI checks this one */
    MPI_Alltoallv(out.memory, out.counts, out.displacements, out.type, in.memory, in.counts,
                  in.displacements, in.type, it->communicator);
    check(it, "alltoallv's input", out);
    check(it, "alltoallv with room", in);
}

/* The hosts are on one machine, and so share a clock. */
static void barrier(const call *it)
{
    struct timespec clock;
    long long times[2];

    if (it->rank == it->root)
        job_nap(1);
    for (int i = 0; i < 2; i++) {
        clock_gettime(CLOCK_MONOTONIC, &clock);
        times[i] = (i ? -1 : 1) * (clock.tv_sec * 1000000000LL + clock.tv_nsec);
        if (i == 0)
            MPI_Barrier(it->communicator);
    }
    MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_LONG_LONG, MPI_MAX, it->communicator);
    if (times[0] > -times[1])
        job_fail("a rank left a barrier before another had entered it");
}

/* In turn all ranks in order, all shuffled, and two shuffled parts. */
static MPI_Comm split(MPI_Comm parent, uint64_t key, size_t number)
{
    uint64_t own = pattern_mix(key, (uint64_t)job.rank);
    MPI_Comm made;

    MPI_Comm_split(parent, number % 3 == 2 && own % 3 == 0, number % 3 ? (int)(own >> 40) : 0,
                   &made);
    return made;
}

typedef struct {
    pthread_t thread;
    MPI_Comm parent;
    uint64_t seed;
} worker;

static void *mix(void *argument)
{
    static void (*const operations[])(const call *) = {bcast,     reduce,   reduce,   allgather,
                                                       allgather, alltoall, alltoall, barrier};
    const worker *self = argument;
    call it = {.communicator = MPI_COMM_NULL};

    for (size_t number = 0; number < options.count; number++) {
        it.key = pattern_mix(self->seed, number);
        if (number % CALLS_A_COMMUNICATOR == 0) {
            if (number > 0)
                MPI_Comm_free(&it.communicator);
            it.communicator = split(self->parent, it.key, number / CALLS_A_COMMUNICATOR);
            MPI_Comm_rank(it.communicator, &it.rank);
            MPI_Comm_size(it.communicator, &it.ranks);
        }
        it.root = (int)(draw(&it, 10) % (uint64_t)it.ranks);
        it.in_place = draw(&it, 11) % 3 == 0;
        operations[number % COUNT_OF(operations)](&it);
    }
    MPI_Comm_free(&it.communicator);
    return NULL;
}

void case_coll_mix(void)
{
    alltoallv_with_room(&(call){MPI_COMM_WORLD, job.rank, job.ranks, .key = job.seed});
    mix(&(worker){.parent = MPI_COMM_WORLD, .seed = job.seed});
}

void case_coll_threads(void)
{
    worker workers[THREADS];

    for (int i = 0; i < THREADS; i++) {
        workers[i].seed = pattern_mix(job.seed, (uint64_t)i);
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].parent);
    }
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&workers[i].thread, NULL, mix, &workers[i]) != 0)
            job_fail("cannot start a thread");
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        MPI_Comm_free(&workers[i].parent);
    }
}
