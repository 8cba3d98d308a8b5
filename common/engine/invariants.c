#include "common/engine/invariants.h"

#undef NDEBUG
#include <assert.h>

#include "common/engine/state.h"

static void check_path(const weft_path *path)
{
    const weft_traffic *traffic = path->traffic;
    const weft_flight *flight = &traffic->flight;

    assert(flight->count <= flight->next - flight->first);
    assert(weft_flight_empty(flight) || !weft_flight_at(flight, flight->first)->settled);
    assert(traffic->loss.acked_end <= flight->next);
    assert(!traffic->flow.number || traffic->flow.parent->traffic);
    assert(path->mtu.current <= path->mtu.allowed);
    assert(path->state == WEFT_PATH_PROBING || traffic->congestion.cwnd > 0);
}

void weft_invariants_check(const weft_engine *engine, const weft_activity *activity)
{
    const weft_peer *peer = activity->peer;

    assert(peer->activity == activity);
    WEFT_EACH_PATH (path, peer) {
        assert(path->state == WEFT_PATH_PROBING || peer->contacted);
        if (path->traffic)
            check_path(path);
    }
    WEFT_EACH_LANE (lane, activity)
        assert(weft_path_usable(lane->quick) && weft_path_usable(lane->bulk) &&
               weft_path_usable(lane->small) && weft_path_usable(lane->large));
    for (int stream = 0; stream < WEFT_STREAMS; stream++) {
        const weft_outbox *outbox = &activity->outboxes[stream];
        assert(outbox->acked <= outbox->backlog.sent);
        assert(outbox->backlog.sent <= outbox->backlog.end);
        assert(outbox->backlog.end - outbox->acked <= outbox->capacity);
    }
    assert(activity->credit.consumed <= activity->inboxes[WEFT_CONTENT_MESSAGES].received);
    assert(weft_list_empty(&activity->sends.waiting) == (activity->sends.waiting_bytes == 0));
    assert(weft_list_empty(&activity->gets.chunks) == (activity->gets.chunk_count == 0));
    assert(activity->gets.asked <= engine->budget.asked);
}
