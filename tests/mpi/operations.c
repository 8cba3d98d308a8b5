/* operations.c: each predefined operation on each width, whether or not a transport offers it. */

#include <stdbool.h>
#include <string.h>

#include "buffer.h"
#include "cases.h"
#include "job.h"
#include "window.h"

enum {
    PART_SIZE = 32
};

typedef struct {
    MPI_Datatype handle;
    size_t width;
    bool integer;
} number_type;

/* Of either sign, and small enough that no product overflows. */
static void draw_number(number_type type, uint64_t draw, uint8_t *place)
{
    int64_t value = (int64_t)(draw >> (64 - 4 * type.width)) - (1LL << (4 * type.width - 1));

    if (!type.integer)
        memcpy(place, &(double){(double)value}, sizeof(double));
    else if (type.width == sizeof(int64_t))
        memcpy(place, &value, sizeof value);
    else if (type.width == sizeof(int32_t))
        memcpy(place, &(int32_t){(int32_t)value}, sizeof(int32_t));
    else
        memcpy(place, &(int16_t){(int16_t)value}, sizeof(int16_t));
}

/* Each rank works on the next one's part, with the same numbers. */
static void apply(const window *shared, number_type type, MPI_Op operation, size_t offset,
                  size_t round)
{
    int next = (job.rank + 1) % job.ranks;
    uint64_t before = 0;
    uint64_t operand = 0;
    uint64_t fetched = 0;
    uint64_t after;
    uint8_t expected[PART_SIZE];

    draw_number(type, pattern_mix(job.seed, 2 * round), (uint8_t *)&before);
    draw_number(type, pattern_mix(job.seed, 2 * round + 1), (uint8_t *)&operand);
    after = operation == MPI_REPLACE ? operand : before;
    if (operation != MPI_REPLACE && operation != MPI_NO_OP)
        MPI_Reduce_local(&operand, &after, 1, type.handle, operation);
    memset(expected, GUARD_BYTE, PART_SIZE);
    memcpy(expected + offset, &before, type.width);
    memcpy(shared->data, expected, PART_SIZE);
    memcpy(expected + offset, &after, type.width);

    epoch_begin(shared, EPOCH_FENCE);
    MPI_Fetch_and_op(&operand, &fetched, type.handle, next, window_at(shared, next, offset),
                     operation, shared->handle);
    epoch_end(shared, EPOCH_FENCE);
    if (fetched != before || memcmp(shared->data, expected, PART_SIZE) != 0)
        job_fail("round %zu, %zu bytes at offset %zu: the value %s is wrong", round, type.width,
                 offset, fetched != before ? "fetched" : "left");
    job_count(next, type.width);
}

static void apply_all(const window *shared)
{
    const number_type types[] = {{MPI_INT16_T, 2, true},
                                 {MPI_INT32_T, 4, true},
                                 {MPI_INT64_T, 8, true},
                                 {MPI_DOUBLE, 8, false}};
    const MPI_Op operations[] = {MPI_SUM,  MPI_PROD, MPI_MIN,  MPI_MAX,  MPI_REPLACE, MPI_NO_OP,
                                 MPI_BAND, MPI_BOR,  MPI_BXOR, MPI_LAND, MPI_LOR,     MPI_LXOR};
    const size_t for_any_type = 6;
    size_t round = 1000 * shared->serial;

    /* MPI lets a displacement be odd. */
    for (size_t offset = 8; offset <= 13; offset += 5)
        for (size_t i = 0; i < COUNT_OF(types); i++)
            /* NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer. */
            for (size_t j = 0; j < (types[i].integer ? COUNT_OF(operations) : for_any_type); j++)
                apply(shared, types[i], operations[j], offset, round++);
}

void case_operations(void)
{
    window_try_flavours(PART_SIZE, apply_all);
}
