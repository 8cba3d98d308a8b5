#include <stdlib.h>

#include "common/engine/deadlines.h"
#include "common/engine/peer.h"
#include "common/engine/state.h"
#include "common/engine/transmit.h"

#define POOL_SPARE (4 * WEFT_MIB) /* freed buffers kept for reuse: one default transfer budget */

/* A longer pause between two advances means that this process was stopped. */
#define ABSENCE (2 * WEFT_S)

weft_engine *weft_engine_allocate(void)
{
    return calloc(1, sizeof(weft_engine));
}

void weft_engine_init(weft_engine *engine, const weft_engine_config *config)
{
    *engine = (weft_engine){.config = *config,
                            .burst = {.cpu_time = config->cpu_time, .context = config->context}};
    weft_list_init(&engine->ready);
    weft_list_init(&engine->messages);
    weft_list_init(&engine->completed);
    weft_list_init(&engine->budget.pulling);
    weft_list_init(&engine->budget.resting);
    weft_pool_init(&engine->pool, POOL_SPARE);
    for (unsigned device_id = 0; device_id < WEFT_DEVICES_MAX; device_id++)
        engine->tokens[device_id] = weft_wire_token(config->secret, device_id);
}

void weft_engine_destroy(weft_engine *engine)
{
    weft_message *message;

    for (uint32_t i = 0; i < engine->directory.count; i++)
        engine->directory.peers[i]->state = WEFT_PEER_CLOSED;
    for (uint32_t i = 0; i < engine->directory.count; i++)
        weft_peer_sleep(engine, engine->directory.peers[i]);
    while ((message = weft_engine_take_message(engine)))
        weft_engine_release(engine, message);
    weft_directory_destroy(&engine->directory);
    weft_timers_destroy(&engine->timers, &engine->pool);
    weft_regions_destroy(&engine->regions);
    weft_pool_destroy(&engine->pool);
}

/* One turn for each activity that is ready now. Those that want another go to the back. */
void weft_engine_flush(weft_engine *engine, weft_time now)
{
    const weft_link *last = engine->ready.previous;
    const weft_link *link = &engine->ready;

    while (link != last) {
        link = engine->ready.next;
        weft_transmit(engine, WEFT_CONTAINER(link, weft_activity, ready), now);
    }
}

void weft_engine_advance(weft_engine *engine, weft_time now)
{
    weft_timer *timer;

    if (now - engine->advanced_at > ABSENCE)
        engine->awake_since = now;
    engine->advanced_at = now;
    while ((timer = weft_timers_pop(&engine->timers, now)))
        weft_deadlines_run(engine, WEFT_CONTAINER(timer, weft_activity, timer), now);
    weft_engine_flush(engine, now);
    weft_engine_check_memory(engine);
}

void weft_engine_check_memory(weft_engine *engine)
{
    if (engine->pool.exhausted && !engine->failed) {
        engine->failed = true;
        engine->config.fail(engine->config.context, NULL, WEFT_ERR_NO_MEMORY);
    }
}

weft_request *weft_engine_take_completed(weft_engine *engine)
{
    return weft_request_of(weft_list_pop(&engine->completed));
}

void weft_engine_close(weft_engine *engine, weft_time now)
{
    for (uint32_t i = 0; i < engine->directory.count; i++) {
        weft_peer *peer = engine->directory.peers[i];
        if (peer->state != WEFT_PEER_OPEN)
            continue;
        if (!peer->contacted || !weft_peer_wake(engine, peer, now)) {
            weft_peer_close(engine, peer, WEFT_ERR_CLOSED);
            continue;
        }
        peer->state = WEFT_PEER_CLOSING;
        engine->closing++;
        weft_make_ready(engine, peer->activity);
    }
}
