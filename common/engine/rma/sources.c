#include "common/engine/rma/sources.h"

#include "common/engine/rma/control.h"
#include "common/engine/state.h"

static void free_source(weft_engine *engine, weft_source *source)
{
    weft_list_remove(&source->link);
    weft_ranges_clear(&source->backlog.lost, &engine->pool);
    weft_pool_put(&engine->pool, source, sizeof *source);
}

void weft_sources_add(weft_engine *engine, weft_activity *activity, const weft_record *record)
{
    weft_source *source = weft_pool_get(&engine->pool, sizeof *source);

    if (!source)
        return;
    *source = (weft_source){.backlog.end = record->length,
                            .key = record->key,
                            .offset = record->offset,
                            .whole = record->whole,
                            .position = record->position,
                            .id = record->id,
                            .is_live = weft_regions_is_window(&engine->regions, record->key)};
    weft_list_append(&activity->sources.serving, &source->link);
    weft_make_ready(engine, activity);
}

/* Takes a source that has nothing more to send off the serving list. */
static void retire(weft_engine *engine, weft_activity *activity, weft_source *source)
{
    if (source->in_flight == 0) {
        free_source(engine, source);
        return;
    }
    weft_list_remove(&source->link);
    weft_list_append(&activity->sources.served, &source->link);
}

weft_source *weft_sources_next(weft_engine *engine, weft_activity *activity, const uint8_t **memory)
{
    weft_source *source;

    while ((source = WEFT_LIST_FIRST(&activity->sources.serving, weft_source, link))) {
        if (!weft_backlog_empty(&source->backlog)) {
            *memory = weft_regions_find(&engine->regions, source->key, source->offset,
                                        source->backlog.end, WEFT_ACCESS_READ);
            if (*memory)
                return source;
            source->refused = true;
            weft_control_answer(engine, activity, source->id, false);
        }
        retire(engine, activity, source);
    }
    return NULL;
}

weft_slice weft_sources_whole(const weft_engine *engine, const weft_source *source,
                              const uint8_t *memory)
{
    const uint8_t *start =
        weft_regions_find(&engine->regions, source->key, source->offset - source->position,
                          source->whole, WEFT_ACCESS_READ);
    bool covers = start && source->position <= source->offset &&
                  source->position + source->backlog.end <= source->whole;

    return covers ? (weft_slice){start, source->whole} : (weft_slice){memory, source->backlog.end};
}

bool weft_sources_on_loss(const weft_engine *engine, weft_source *source)
{
    source->resent = true;
    return weft_regions_find(&engine->regions, source->key, 0, 0, WEFT_ACCESS_READ);
}

void weft_sources_settle(weft_engine *engine, weft_activity *activity, weft_source *source,
                         weft_range lost)
{
    source->in_flight--;
    if (lost.start < lost.end && !source->refused) {
        /* Resends go first: the receiver can finish nothing without them. */
        weft_ranges_add(&source->backlog.lost, &engine->pool, lost.start, lost.end);
        weft_list_remove(&source->link);
        weft_list_insert_after(&activity->sources.serving, &source->link);
    } else if (source->in_flight == 0 &&
               (source->refused || weft_backlog_empty(&source->backlog))) {
        free_source(engine, source);
    }
}

void weft_sources_abandon(weft_engine *engine, weft_activity *activity)
{
    weft_link *link;

    while ((link = weft_list_pop(&activity->sources.serving)) ||
           (link = weft_list_pop(&activity->sources.served)))
        free_source(engine, WEFT_CONTAINER(link, weft_source, link));
}
