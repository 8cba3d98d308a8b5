/* pairs.c: an all-to-all of short blocks, with one message from each host to each other.
 *
 * A segment is a run of distances: each host sends to the hosts that far after it, and receives
 * from those that far before. Each rank gives the leader a row, of its blocks for those hosts. What
 * arrives makes a matrix with a row for each sender, and each rank gets its column. */
#include "common/coll/patterns.h"

typedef struct {
    weft_builder *builder;
    int64_t from, end; /* distances */
    size_t block;
    size_t ranks;  /* on this host */
    size_t row;    /* bytes that each of them sends */
    size_t column; /* and receives */
} exchange;

static unsigned host_at(const exchange *it, int64_t distance)
{
    return weft_layout_host_after(it->builder->layout, it->builder->host, distance);
}

/* The blocks, in a rank's input or output, for the ranks of one host. */
static weft_part blocks_at(const exchange *it, int64_t distance)
{
    const weft_layout *layout = it->builder->layout;
    unsigned host = host_at(it, distance);

    return (weft_part){layout->first[host] * it->block,
                       weft_layout_ranks_on(layout, host) * it->block};
}

static void pack_row(const exchange *it, uint8_t *row)
{
    for (int64_t distance = it->from; distance < it->end; distance++) {
        weft_part part = blocks_at(it, distance);
        weft_builder_copy(it->builder, row, it->builder->input + part.start, part.length);
        row += part.length;
    }
}

static void unpack_column(const exchange *it, const uint8_t *column)
{
    for (int64_t distance = it->from; distance < it->end; distance++) {
        weft_part part = blocks_at(it, -distance);
        weft_builder_copy(it->builder, it->builder->output + part.start, column, part.length);
        column += part.length;
    }
}

static void follow(const exchange *it)
{
    weft_builder *builder = it->builder;
    uint8_t *row = weft_builder_scratch(builder, it->row + it->column);

    if (!row)
        return;
    pack_row(it, row);
    weft_builder_send(builder, builder->leader, row, it->row);
    weft_builder_receive(builder, builder->leader, row + it->row, it->column);
    weft_builder_await_receives(builder);
    unpack_column(it, row + it->row);
}

static void gather_rows(const exchange *it, uint8_t *rows)
{
    weft_builder *builder = it->builder;
    unsigned first = builder->layout->first[builder->host];

    for (unsigned i = 0; i < it->ranks; i++) {
        if (first + i == builder->position)
            pack_row(it, rows + i * it->row);
        else
            weft_builder_receive(builder, first + i, rows + i * it->row, it->row);
    }
    weft_builder_await_receives(builder);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the steps write there when they run */
static void swap_with_hosts(const exchange *it, const uint8_t *rows, uint8_t *out, uint8_t *matrix)
{
    weft_builder *builder = it->builder;

    for (int64_t distance = it->from; distance < it->end; distance++) {
        size_t width = blocks_at(it, distance).length;
        size_t coming = it->ranks * blocks_at(it, -distance).length;
        weft_builder_add(builder, (weft_step){WEFT_STEP_COPY, .to = distance ? out : matrix,
                                              .from = rows, .length = width, .rows = it->ranks,
                                              .to_stride = width, .from_stride = it->row});
        if (distance > 0) {
            weft_builder_send(builder, weft_builder_leader(builder, host_at(it, distance)), out,
                              it->ranks * width);
            weft_builder_receive(builder, weft_builder_leader(builder, host_at(it, -distance)),
                                 matrix, coming);
        }
        rows += width;
        out += it->ranks * width;
        matrix += coming;
    }
    weft_builder_await_receives(builder);
}

static void scatter_columns(const exchange *it, const uint8_t *matrix, uint8_t *columns)
{
    weft_builder *builder = it->builder;
    unsigned first = builder->layout->first[builder->host];

    for (unsigned i = 0; i < it->ranks; i++) {
        uint8_t *column = columns + i * it->column;
        weft_builder_add(builder,
                         (weft_step){WEFT_STEP_COPY, .to = column, .from = matrix + i * it->block,
                                     .length = it->block, .rows = it->column / it->block,
                                     .to_stride = it->block, .from_stride = it->ranks * it->block});
        if (first + i == builder->position)
            unpack_column(it, column);
        else
            weft_builder_send(builder, first + i, column, it->column);
    }
}

static void lead(const exchange *it)
{
    size_t sent = it->ranks * it->row;
    size_t received = it->ranks * it->column;
    uint8_t *rows = weft_builder_scratch(it->builder, 2 * sent + 2 * received);

    if (!rows)
        return;
    uint8_t *matrix = rows + 2 * sent;
    gather_rows(it, rows);
    swap_with_hosts(it, rows, rows + sent, matrix);
    scatter_columns(it, matrix, matrix + received);
}

void weft_build_pairs(weft_builder *builder)
{
    weft_part distances = weft_part_of((weft_part){0, builder->layout->hosts}, builder->segment,
                                       builder->plan->segments, 1);
    exchange it = {.builder = builder,
                   .from = (int64_t)distances.start,
                   .end = (int64_t)(distances.start + distances.length),
                   .block = builder->plan->call.bytes,
                   .ranks = weft_layout_ranks_on(builder->layout, builder->host)};

    for (int64_t distance = it.from; distance < it.end; distance++) {
        it.row += blocks_at(&it, distance).length;
        it.column += blocks_at(&it, -distance).length;
    }
    (builder->position == builder->leader ? lead : follow)(&it);
}
