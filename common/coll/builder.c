#include "common/coll/builder.h"

#include <stdlib.h>

#include "common/base/units.h"

/* One core may not fill a fast port. But each one that takes turns needs paths of its own. */
#define LEADERS_MAX 4

weft_part weft_part_of(weft_part whole, size_t index, size_t count, size_t unit)
{
    size_t each = whole.length / unit / count;
    size_t longer = whole.length / unit % count;

    return (weft_part){whole.start + (index * each + weft_min(index, longer)) * unit,
                       (each + (index < longer)) * unit};
}

weft_part weft_builder_segment(const weft_builder *builder)
{
    const weft_plan *plan = builder->plan;

    return weft_part_of((weft_part){0, plan->call.bytes}, builder->segment, plan->segments,
                        plan->call.element);
}

unsigned weft_builder_leader(const weft_builder *builder, unsigned host)
{
    const weft_layout *layout = builder->layout;
    const weft_coll_call *call = &builder->plan->call;
    unsigned root = layout->position_of[call->root];

    if (call->kind == WEFT_COLL_BCAST || call->kind == WEFT_COLL_REDUCE)
        return host == layout->host_at[root] ? root : layout->first[host];
    return layout->first[host] +
           (unsigned)(builder->segment % weft_min(weft_layout_ranks_on(layout, host), LEADERS_MAX));
}

uint8_t *weft_builder_scratch(weft_builder *builder, size_t length)
{
    weft_coll_schedule *schedule = builder->schedule;

    free(schedule->scratch);
    schedule->scratch = malloc(weft_max(length, 1));
    schedule->failed |= !schedule->scratch;
    return schedule->scratch;
}

void weft_builder_add(weft_builder *builder, weft_step step)
{
    weft_coll_schedule *schedule = builder->schedule;

    if (schedule->count == schedule->capacity) {
        size_t capacity = weft_max(2 * schedule->capacity, 16);
        weft_step *steps = reallocarray(schedule->steps, capacity, sizeof *steps);
        if (!steps) {
            schedule->failed = true;
            return;
        }
        schedule->steps = steps;
        schedule->capacity = capacity;
    }
    schedule->steps[schedule->count++] = step;
}

void weft_builder_send(weft_builder *builder, unsigned peer, const uint8_t *from, size_t length)
{
    weft_builder_add(builder, (weft_step){WEFT_STEP_SEND, builder->layout->rank_at[peer],
                                          .from = from, .length = length});
}

/* NOLINTBEGIN(readability-non-const-parameter): the step writes there when it runs */
void weft_builder_receive(weft_builder *builder, unsigned peer, uint8_t *to, size_t length)
{
    weft_builder_add(builder, (weft_step){WEFT_STEP_RECEIVE, builder->layout->rank_at[peer],
                                          .to = to, .length = length});
}

void weft_builder_copy(weft_builder *builder, uint8_t *to, const uint8_t *from, size_t length)
{
    if (to != from && length > 0)
        weft_builder_add(builder, (weft_step){WEFT_STEP_COPY, .to = to, .from = from,
                                              .length = length, .rows = 1});
}

void weft_builder_combine(weft_builder *builder, uint8_t *to, const uint8_t *from, size_t length)
{
    if (length > 0)
        weft_builder_add(builder,
                         (weft_step){WEFT_STEP_COMBINE, .to = to, .from = from, .length = length});
}
/* NOLINTEND(readability-non-const-parameter) */

void weft_builder_await_receives(weft_builder *builder)
{
    weft_builder_add(builder, (weft_step){.kind = WEFT_STEP_AWAIT_RECEIVES});
}

void weft_builder_await_all(weft_builder *builder)
{
    weft_builder_add(builder, (weft_step){.kind = WEFT_STEP_AWAIT_ALL});
}
