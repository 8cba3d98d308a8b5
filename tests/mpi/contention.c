/* contention.c: all ranks fight over one word, so that an atomic operation that is lost, repeated
 * or not atomic shows. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "buffer.h"
#include "cases.h"
#include "job.h"
#include "window.h"

enum {
    WORD_OFFSET = 8, /* with bytes that must not change on each side */
    TALLY_OFFSET = 24,
    PART_SIZE = 32
};

typedef struct {
    const window *shared;
    int owner;
    size_t width;
    MPI_Datatype type;
    uint64_t first; /* the word's value at the start */
} word;

typedef union {
    uint32_t narrow;
    uint64_t wide;
} operand;

static operand encode(const word *contended, uint64_t value)
{
    return contended->width == sizeof(uint32_t) ? (operand){.narrow = (uint32_t)value}
                                                : (operand){.wide = value};
}

/* Values are given and returned relative to the first. */
static operand absolute(const word *contended, uint64_t value)
{
    return encode(contended, contended->first + value);
}

static uint64_t relative(const word *contended, operand value)
{
    return contended->width == sizeof(uint32_t) ? (uint32_t)(value.narrow - contended->first)
                                                : value.wide - contended->first;
}

static uint64_t fetch_and_op(const word *contended, operand value, MPI_Op operation)
{
    operand old = {0};

    MPI_Fetch_and_op(&value, &old, contended->type, contended->owner,
                     window_at(contended->shared, contended->owner, WORD_OFFSET), operation,
                     contended->shared->handle);
    MPI_Win_flush(contended->owner, contended->shared->handle);
    job_count(contended->owner, contended->width);
    return relative(contended, old);
}

static uint64_t compare_and_swap(const word *contended, uint64_t expected, uint64_t value)
{
    operand compare = absolute(contended, expected);
    operand swap = absolute(contended, value);
    operand old = {0};

    MPI_Compare_and_swap(&swap, &compare, &old, contended->type, contended->owner,
                         window_at(contended->shared, contended->owner, WORD_OFFSET),
                         contended->shared->handle);
    MPI_Win_flush(contended->owner, contended->shared->handle);
    job_count(contended->owner, contended->width);
    return relative(contended, old);
}

/* Not atomic: only a lock makes it safe. */
static uint64_t raise_tally(const word *contended)
{
    MPI_Win handle = contended->shared->handle;
    MPI_Aint place = window_at(contended->shared, contended->owner, TALLY_OFFSET);
    uint64_t old;
    uint64_t raised;

    MPI_Get(&old, 1, MPI_UINT64_T, contended->owner, place, 1, MPI_UINT64_T, handle);
    MPI_Win_flush(contended->owner, handle);
    raised = old + 1;
    MPI_Put(&raised, 1, MPI_UINT64_T, contended->owner, place, 1, MPI_UINT64_T, handle);
    MPI_Win_flush(contended->owner, handle);
    job_count(contended->owner, sizeof old);
    return old;
}

/* Each of these takes the next ticket in its own way. */

static uint64_t by_fetch_and_add(const word *contended)
{
    return fetch_and_op(contended, encode(contended, 1), MPI_SUM);
}

static uint64_t by_compare_and_swap(const word *contended)
{
    uint64_t guess = 0;
    uint64_t found;

    while ((found = compare_and_swap(contended, guess, guess + 1)) != guess)
        guess = found;
    return found;
}

static uint64_t under_own_lock(const word *contended)
{
    uint64_t mine = 1 + (uint64_t)job.rank;

    /* Polls, since a swap on the rank's own memory need not, and the holder may share its core. */
    for (int ready; compare_and_swap(contended, 0, mine) != 0;)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &ready, MPI_STATUS_IGNORE);

    uint64_t ticket = raise_tally(contended);
    uint64_t holder = compare_and_swap(contended, mine, 0);

    if (holder != mine)
        job_fail("the lock held %" PRIu64 " while this rank had it", holder);
    return ticket;
}

static uint64_t under_window_lock(const word *contended)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, contended->owner, 0, contended->shared->handle);
    uint64_t ticket = raise_tally(contended);

    MPI_Win_unlock(contended->owner, contended->shared->handle);
    return ticket;
}

static void write_part(const word *contended, uint8_t *part, uint64_t value, uint64_t tally)
{
    operand stored = absolute(contended, value);

    memset(part, GUARD_BYTE, PART_SIZE);
    memcpy(part + WORD_OFFSET, &stored, contended->width);
    memcpy(part + TALLY_OFFSET, &tally, sizeof tally);
}

/* Every ticket must go to exactly one rank. */
static void draw_tickets(const word *contended, uint64_t (*take)(const word *), size_t each)
{
    const window *shared = contended->shared;
    size_t total = each * job.ranks;
    int *takers = job_allocate(total, sizeof *takers);
    uint8_t expected[PART_SIZE];

    write_part(contended, shared->data, 0, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (take != under_window_lock)
        MPI_Win_lock_all(0, shared->handle);
    for (size_t i = 0; i < each; i++) {
        uint64_t ticket = take(contended);

        if (ticket >= total)
            job_fail("%zu-byte word: ticket %" PRIu64 " of %zu", contended->width, ticket, total);
        takers[ticket]++;
    }
    if (take != under_window_lock)
        MPI_Win_unlock_all(shared->handle);
    MPI_Allreduce(MPI_IN_PLACE, takers, (int)total, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (size_t ticket = 0; ticket < total; ticket++)
        if (takers[ticket] != 1)
            job_fail("%zu-byte word of rank %d, window %zu: ticket %zu was taken %d times",
                     contended->width, contended->owner, shared->serial, ticket, takers[ticket]);
    free(takers);

    size_t count = job.rank == contended->owner ? total : 0;

    if (take == under_own_lock || take == under_window_lock)
        write_part(contended, expected, 0, count);
    else
        write_part(contended, expected, count, 0);
    if (memcmp(shared->data, expected, PART_SIZE) != 0)
        job_fail("%zu-byte word: it ended wrong, or its neighbours changed", contended->width);
}

/* Both start just short of a carry out of 32 bits, which only the wide one may make. */
static word narrow_word(const window *shared, int owner)
{
    return (word){shared, owner, sizeof(uint32_t), MPI_UINT32_T, UINT32_MAX - 1};
}

static word wide_word(const window *shared, int owner)
{
    return (word){shared, owner, sizeof(uint64_t), MPI_UINT64_T, 0x89abcdeffffffffe};
}

/* The first rank of a host keeps the locks of all its ranks, so the last rank is unlike it. */
static void contend(const window *shared, uint64_t (*take)(const word *), size_t each)
{
    for (int owner = 0; owner < job.ranks; owner += job.ranks - 1) {
        word words[] = {narrow_word(shared, owner), wide_word(shared, owner)};

        for (size_t i = 0; i < COUNT_OF(words); i++)
            draw_tickets(&words[i], take, each);
    }
}

static void count_together(const window *shared)
{
    contend(shared, by_fetch_and_add, job_share(200));
    contend(shared, by_compare_and_swap, job_share(100));
}

void case_counter(void)
{
    window_try_flavours(PART_SIZE, count_together);
}

static void take_turns(const window *shared)
{
    contend(shared, under_own_lock, job_share(60));
    contend(shared, under_window_lock, job_share(60));
}

void case_mutex(void)
{
    window_try_flavours(PART_SIZE, take_turns);
}
