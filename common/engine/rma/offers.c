#include "common/engine/rma/offers.h"

#include "common/engine/rma/control.h"
#include "common/engine/state.h"

/* An offer that is declined costs about what eight save. At the most, 1,024 are skipped. */
#define BACKOFF_UNIT 8
#define BACKOFF_MAX  7

/* Most offers are taken, and their end is no news. So it is told late, and of many at once. */
#define TELL_AFTER (2 * WEFT_MS)

typedef struct {
    weft_link link;
    weft_key key; /* 0 once it is withdrawn */
    uint64_t end; /* of its record in the stream */
    uint32_t id;
    uint32_t pushed;
    bool has_more; /* than that */
} offer;

/* An adapter fetches into the user's buffer with no copy and no help, which is better. And until
 * something is acknowledged, data would take the first path that answered, and not that for bulk.
 */
static bool may_offer(const weft_engine *engine, const weft_activity *activity)
{
    return !engine->config.devices[activity->lanes.quick->device_id].must_pin &&
           activity->outboxes[WEFT_CONTENT_MESSAGES].acked != engine->config.origin &&
           activity->offers.count < WEFT_OFFERS_MAX;
}

/* The peer's first credit is its measure of what it can keep for each rank that it knows. A sliver
 * is not worth a chunk of its own. */
static uint32_t room_to_push(const weft_engine *engine, const weft_activity *activity,
                             uint64_t length)
{
    uint64_t window = weft_min(weft_min(activity->peer->first_window, WEFT_PUSH_MAX),
                               engine->config.transfer_budget / 4);
    uint64_t room = window - weft_min(window, activity->offers.pushed);

    return (uint32_t)(room >= length ? length : room >= window / 2 ? room : 0);
}

void weft_offers_make(weft_engine *engine, weft_activity *activity, weft_key key)
{
    weft_peer *peer = activity->peer;
    uint64_t length = weft_regions_readable(&engine->regions, key);

    if (length == 0 || !may_offer(engine, activity))
        return;
    if (peer->offer_skips > 0) {
        peer->offer_skips--;
        return;
    }
    offer *made = weft_pool_get(&engine->pool, sizeof *made);
    if (!made)
        return;
    *made = (offer){.key = key,
                    .id = peer->offers_made++ | WEFT_OFFER_BIT,
                    .pushed = room_to_push(engine, activity, length)};
    made->has_more = made->pushed < length;
    weft_list_append(&activity->offers.made, &made->link);
    activity->offers.count++;
    activity->offers.pushed += made->pushed;
    engine->counters.pushed_bytes += made->pushed;
    /* The back-off decays by a step for each round of offers. */
    peer->offer_backoff -= peer->offer_backoff > 0 && made->id % WEFT_OFFERS_MAX == 0;

    weft_record record = {.type = WEFT_RECORD_OFFER,
                          .id = made->id,
                          .key = key,
                          .length = made->pushed,
                          .whole = length};
    weft_outbox *outbox = &activity->outboxes[WEFT_CONTENT_MESSAGES];
    weft_record_append(outbox, &engine->pool, &record, WEFT_TAG_OFFER);
    made->end = outbox->backlog.end;
    if (made->pushed > 0)
        weft_sources_add(engine, activity, &record);
}

bool weft_offers_need_serving(const weft_activity *activity)
{
    return !weft_list_empty(&activity->sources.serving) ||
           (activity->offers.count > 0 &&
            WEFT_CONTAINER(activity->offers.made.previous, offer, link)->has_more);
}

static void forget(weft_engine *engine, weft_activity *activity, offer *made)
{
    weft_list_remove(&made->link);
    activity->offers.count--;
    activity->offers.pushed -= made->pushed;
    weft_pool_put(&engine->pool, made, sizeof *made);
}

static void tell_soon(weft_engine *engine, weft_activity *activity)
{
    if (!activity->offers.tell_at)
        activity->offers.tell_at = activity->active_at + TELL_AFTER;
    weft_schedule(engine, activity, activity->offers.tell_at);
}

/* An end is told on the other stream, so it waits until its offer has arrived. */
void weft_offers_on_timer(weft_engine *engine, weft_activity *activity, weft_time now)
{
    weft_offers *offers = &activity->offers;

    if (!offers->tell_at || now < offers->tell_at)
        return;
    offers->tell_at = 0;
    for (weft_link *at = offers->made.next, *next; at != &offers->made; at = next) {
        offer *made = WEFT_CONTAINER(at, offer, link);
        next = at->next;
        if (!made->key && made->end > activity->outboxes[WEFT_CONTENT_MESSAGES].acked) {
            offers->tell_at = now + TELL_AFTER;
        } else if (!made->key) {
            weft_control_send(engine, activity,
                              &(weft_record){.type = WEFT_RECORD_WITHDRAWN, .id = made->id});
            forget(engine, activity, made);
        }
    }
}

void weft_engine_withdraw(weft_engine *engine, weft_peer *peer, weft_key key)
{
    weft_activity *activity = peer ? peer->activity : NULL;

    weft_regions_remove(&engine->regions, key);
    if (!activity)
        return;
    WEFT_LIST_EACH (at, &activity->offers.made) {
        offer *made = WEFT_CONTAINER(at, offer, link);
        if (made->key == key) {
            activity->offers.pushed -= made->pushed;
            made->key = made->pushed = 0;
            tell_soon(engine, activity);
            return;
        }
    }
}

void weft_offers_on_declined(weft_peer *peer)
{
    peer->offer_skips = (uint16_t)(BACKOFF_UNIT << peer->offer_backoff);
    peer->offer_backoff += peer->offer_backoff < BACKOFF_MAX;
}

void weft_offers_abandon(weft_engine *engine, weft_activity *activity)
{
    for (weft_link *link; (link = weft_list_pop(&activity->offers.made));)
        forget(engine, activity, WEFT_CONTAINER(link, offer, link));
    activity->offers.tell_at = 0;
}
