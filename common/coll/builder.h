/* builder.h: what the patterns write their schedules with. Peers are positions here. */
#ifndef WEFT_BUILDER_H
#define WEFT_BUILDER_H

#include "common/coll/schedule.h"

typedef struct {
    weft_coll_schedule *schedule;
    const weft_plan *plan;
    const weft_layout *layout;
    const uint8_t *input;
    uint8_t *output;
    size_t segment;
    unsigned position, host; /* of this rank */
    unsigned leader;         /* of its host */
} weft_builder;

/* Bytes of a buffer, or a run of hosts. */
typedef struct {
    size_t start, length;
} weft_part;

/* One of `count` parts that differ by a unit at most. */
weft_part weft_part_of(weft_part whole, size_t index, size_t count, size_t unit);

/* The segment's part of a message or a vector. */
weft_part weft_builder_segment(const weft_builder *builder);

/* The position that sends and receives this segment for a host. */
unsigned weft_builder_leader(const weft_builder *builder, unsigned host);

/* Memory that lasts as long as the segment. Call it once at most. NULL when there is none. */
uint8_t *weft_builder_scratch(weft_builder *builder, size_t length);

void weft_builder_add(weft_builder *builder, weft_step step);
void weft_builder_send(weft_builder *builder, unsigned peer, const uint8_t *from, size_t length);
void weft_builder_receive(weft_builder *builder, unsigned peer, uint8_t *to, size_t length);
void weft_builder_copy(weft_builder *builder, uint8_t *to, const uint8_t *from, size_t length);
void weft_builder_combine(weft_builder *builder, uint8_t *to, const uint8_t *from, size_t length);
void weft_builder_await_receives(weft_builder *builder);
void weft_builder_await_all(weft_builder *builder);

#endif
