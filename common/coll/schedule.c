#include <stdlib.h>

#include "common/coll/patterns.h"

bool weft_coll_schedule_build(weft_coll_schedule *schedule, const weft_plan *plan,
                              const weft_coll_buffers *buffers, size_t segment)
{
    weft_builder builder = {.schedule = schedule,
                            .plan = plan,
                            .layout = plan->layout,
                            .input = buffers->input,
                            .output = buffers->output,
                            .segment = segment,
                            .position = plan->layout->position_of[buffers->rank]};

    builder.host = plan->layout->host_at[builder.position];
    builder.leader = weft_builder_leader(&builder, builder.host);
    schedule->count = 0;
    if (plan->pattern == WEFT_PATTERN_RING || plan->pattern == WEFT_PATTERN_DOUBLING)
        weft_build_circle(&builder);
    else if (plan->pattern == WEFT_PATTERN_PAIRS)
        weft_build_pairs(&builder);
    else
        weft_build_tree(&builder);
    weft_builder_await_all(&builder);
    return !schedule->failed;
}

void weft_coll_schedule_destroy(weft_coll_schedule *schedule)
{
    free(schedule->steps);
    free(schedule->scratch);
    *schedule = (weft_coll_schedule){0};
}
