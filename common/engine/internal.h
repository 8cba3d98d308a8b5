/* internal.h: what the engine's parts call in each other, by the file that defines it. */
#ifndef WEFT_ENGINE_INTERNAL_H
#define WEFT_ENGINE_INTERNAL_H

#include "common/engine/engine.h"
#include "common/engine/records.h"

/* An activity with nothing to do is dropped after this long. */
#define WEFT_IDLE_AFTER (500 * WEFT_MS)

/* After a sign of loss, the way to a peer counts as lossy for this long. */
#define WEFT_LOSSY_FOR WEFT_S

static inline weft_request *weft_request_of(weft_link *link)
{
    return link ? WEFT_CONTAINER(link, weft_request, link) : NULL;
}

static inline void weft_request_complete(weft_engine *engine, weft_request *request,
                                         weft_status status)
{
    request->status = status;
    request->complete = true;
    weft_list_append(&engine->completed, &request->link);
}

/* Has the next advance look for something to send. */
static inline void weft_make_ready(weft_engine *engine, weft_activity *activity)
{
    if (!weft_list_linked(&activity->ready))
        weft_list_append(&engine->ready, &activity->ready);
}

/* Has the activity's deadlines looked at, no later than `at`. */
static inline void weft_schedule(weft_engine *engine, weft_activity *activity, weft_time at)
{
    if (!activity->timer.position || at < activity->timer.at)
        weft_timers_hasten(&engine->timers, &engine->pool, &activity->timer, at);
}

static inline void weft_notify(const weft_engine *engine, const weft_peer *peer,
                               const weft_path *path, weft_notice notice)
{
    if (peer->state == WEFT_PEER_OPEN)
        engine->config.notice(engine->config.context, peer, path, notice);
}

/* --- path.c --- */

/* Finds or adds the path between two carriers. NULL when out of memory or of paths. */
weft_path *weft_path_open(weft_engine *engine, weft_peer *peer, unsigned carrier,
                          unsigned remote_carrier, const weft_address *address);
weft_path *weft_path_with_id(const weft_peer *peer, unsigned id);

/* The path with traffic that leads to an address, and its activity; or NULL. It walks the timers,
 * of which each activity has one, and so visits no idle peer. */
weft_path *weft_path_at(const weft_engine *engine, unsigned carrier, const weft_address *address,
                        weft_activity **activity);

/* Makes the traffic of a path whose hello has been heard, if it has none. False if out of memory.
 */
bool weft_path_wake(weft_engine *engine, weft_peer *peer, weft_path *path);
void weft_path_sleep(weft_engine *engine, weft_peer *peer, weft_path *path);

/* Leaves the congestion window of a path with traffic for other peers on its host to start from. */
void weft_path_share_window(const weft_peer *peer, const weft_path *path);

static inline bool weft_paths_share_rails(const weft_engine *engine, const weft_path *a,
                                          const weft_path *b)
{
    const weft_carrier *carriers = engine->config.carriers;
    return carriers[a->carrier].rail == carriers[b->carrier].rail &&
           a->remote_rail == b->remote_rail;
}

static inline bool weft_path_reaches(const weft_engine *engine, const weft_path *path)
{
    return engine->config.reach(engine->config.context, path->carrier, &path->address);
}

/* Our name for a path, which the peer puts in each packet. */
static inline uint32_t weft_path_route(const weft_peer *peer, const weft_path *path)
{
    return peer->index << 8 | path->id;
}

/* --- lanes.c --- */

/* Sets the activity's lanes, and `quick`, from the usable paths. */
void weft_lanes_choose(weft_engine *engine, weft_activity *activity);

/* The path for the front of a backlog, which may have no room; or NULL if it is better to wait.
 * `piece` is how many bytes to give it, or UINT64_MAX if there is no other lane. */
weft_path *weft_lanes_pick(weft_engine *engine, weft_activity *activity, bool large,
                           uint64_t backlog, uint64_t *piece, weft_time now);

/* Now and then, times the lanes that tiny messages do not take, and moves those to a quicker one.
 */
void weft_lanes_survey(weft_engine *engine, weft_activity *activity, weft_time now);

/* --- health.c --- */

/* When the path is next to be pinged or judged, and doing so. */
weft_time weft_health_deadline(const weft_activity *activity, const weft_path *path);
void weft_health_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                          weft_time now);

/* A path that is down has itself brought the acknowledgement of its packet `number`. */
void weft_health_on_echo(weft_engine *engine, weft_activity *activity, weft_path *path,
                         uint64_t number, weft_time now);

/* Pings every proven path that is idle, those that rest or need a connection too. */
void weft_health_ping_all(weft_engine *engine, weft_activity *activity);

/* --- hello.c --- */

/* Begins to probe the peer's paths, unless that is under way. */
void weft_hello_start(weft_engine *engine, weft_activity *activity, weft_time now);

/* There is use for more paths. The first `large` transfer has those for its kind probed, and now
 * and then the candidates that never answered are tried again. */
void weft_hello_widen(weft_engine *engine, weft_activity *activity, bool large, weft_time now);

/* No path is known to work, so probes every candidate, until the peer takes data again. */
void weft_hello_search(weft_engine *engine, weft_activity *activity, weft_time now);

/* Sends the round of probes that is due, and plans the next. */
void weft_hello_probe(weft_engine *engine, weft_activity *activity, weft_time now);

/* Takes a packet that holds a hello. False if it is not for us. */
bool weft_hello_receive(weft_engine *engine, unsigned carrier, const weft_address *from,
                        const weft_frames *frames, weft_time now);

/* A packet that bears our name for the path has arrived on it. */
void weft_hello_prove(weft_engine *engine, weft_activity *activity, weft_path *path);

/* --- messages.c --- */

/* Moves waiting sends to the outbox, as far as credit goes and a batch needs. */
void weft_messages_admit(weft_engine *engine, weft_activity *activity);

/* Completes the sends that are wholly with a backend. */
void weft_messages_on_sent(weft_engine *engine, weft_activity *activity);

/* Raises the limit that the peer is held to, and returns it for sending. */
uint64_t weft_messages_grant(const weft_engine *engine, weft_activity *activity);

void weft_messages_on_credit(weft_engine *engine, weft_activity *activity, uint64_t limit);
void weft_messages_abandon(weft_engine *engine, weft_activity *activity, weft_status status);

/* --- control.c --- */

void weft_control_send(weft_engine *engine, weft_activity *activity, const weft_record *record);
void weft_control_answer(weft_engine *engine, weft_activity *activity, uint32_t id, bool done);

/* Acts on a record from the peer. False if it is malformed. */
bool weft_control_receive(weft_engine *engine, weft_activity *activity,
                          const weft_message *message);

/* --- gets.c --- */

/* Queues a get, whose chunks are asked for as the budget allows. */
void weft_gets_start(weft_engine *engine, weft_activity *activity, weft_request *request);

/* Where bytes of a chunk belong, or NULL if nowhere. */
uint8_t *weft_gets_locate(const weft_engine *engine, weft_activity *activity, uint32_t id,
                          uint64_t offset, size_t length);

/* Lends that place to the backend of `path`. */
bool weft_gets_lend(const weft_engine *engine, weft_activity *activity, weft_path *path,
                    const weft_frames *frames, weft_loan *loan);

/* A loan of the chunk's memory has ended. */
void weft_gets_on_repaid(weft_engine *engine, weft_activity *activity, uint32_t id);

/* Places bytes of a chunk; with no pointer they are in place already. False if none was new. */
bool weft_gets_on_data(weft_engine *engine, weft_activity *activity, uint32_t id, uint64_t offset,
                       weft_slice bytes);

/* The peer will not serve the chunk. An id that is not a chunk's is ignored. */
void weft_gets_on_refusal(weft_engine *engine, weft_activity *activity, uint32_t id);
void weft_gets_abandon(weft_engine *engine, weft_activity *activity, weft_status status);

/* --- puts.c --- */

void weft_puts_start(weft_engine *engine, weft_activity *activity, weft_request *request);

/* Carry out a peer's request. */
void weft_puts_serve(weft_engine *engine, weft_activity *activity, const weft_record *record);
void weft_puts_serve_atomic(weft_engine *engine, weft_activity *activity,
                            const weft_record *record);

/* Gives an atomic operation's caller the word as it was, if that is wanted. */
void weft_puts_keep_result(const weft_request *request, uint64_t value);

/* False if the id is not that of a put or an atomic operation. */
bool weft_puts_on_answer(weft_engine *engine, weft_activity *activity, const weft_record *answer);
void weft_puts_abandon(weft_engine *engine, weft_activity *activity, weft_status status);

/* --- self.c --- */

void weft_self_send(weft_engine *engine, weft_peer *self, const weft_outgoing *outgoing);

/* Carries out and completes a get, a put or an atomic operation, as `access` says. */
void weft_self_transfer(weft_engine *engine, weft_request *request, unsigned access);

/* --- sources.c --- */

/* A chunk of our memory that a peer has asked for. */
typedef struct weft_source {
    weft_link link;
    weft_backlog backlog; /* in offsets within the chunk */
    weft_key key;
    uint64_t offset; /* of the chunk in its region */
    uint32_t id;
    uint64_t whole;     /* the length of its get */
    uint64_t position;  /* in that get */
    uint32_t in_flight; /* packets */
    bool refused;
} weft_source;

void weft_sources_add(weft_engine *engine, weft_activity *activity, const weft_record *record);

/* The chunk to send from now, and its memory. NULL if there is none. */
weft_source *weft_sources_next(weft_engine *engine, weft_activity *activity,
                               const uint8_t **memory);

/* The memory of the chunk's whole get, given that of the chunk. Not its whole region, which may be
 * a window whose other pages the program is giving back at this moment. */
weft_slice weft_sources_whole(const weft_engine *engine, const weft_source *source,
                              const uint8_t *memory);

/* A packet of the chunk has left the flight. `lost` is what must be sent again, if anything. */
void weft_sources_settle(weft_engine *engine, weft_activity *activity, weft_source *source,
                         weft_range lost);
void weft_sources_abandon(weft_engine *engine, weft_activity *activity);

/* --- transmit.c --- */

/* Sends what the peer's windows allow. After a fair share it leaves the activity ready instead. */
void weft_transmit(weft_engine *engine, weft_activity *activity, weft_time now);

/* The short way for a message that is alone in the backlog, when the quick path's window has room.
 * False, having done nothing, if it takes more than one packet or there is more to be done. */
bool weft_transmit_tiny(weft_engine *engine, weft_activity *activity, weft_time now);

/* Sends a ping of this size. False if the backend has no room. */
bool weft_transmit_padded(weft_engine *engine, weft_activity *activity, weft_path *path,
                          uint16_t size, bool is_probe, weft_time now);

/* --- batch.c --- */

/* Hands packets to the owner, and counts those that it took. */
size_t weft_emit(weft_engine *engine, weft_path *path, const weft_packet *packets, size_t count);

/* --- recovery.c --- */

/* `via` is the path that brought it. */
void weft_recovery_on_ack(weft_engine *engine, weft_activity *activity, const weft_path *via,
                          const weft_ack *ack, weft_time now);

/* Acts on a path's deadlines for overtaken packets and for probes of its MTU. */
void weft_recovery_on_timer(weft_engine *engine, weft_activity *activity, weft_path *path,
                            weft_time now);
weft_time weft_recovery_deadline(const weft_path *path);

/* Takes all that is in flight on the path for lost, and forgets its pings. */
void weft_recovery_write_off(weft_engine *engine, weft_activity *activity, weft_path *path,
                             weft_time now);

/* Whether the peer has acknowledged all that was, or is to be, framed for it. */
bool weft_recovery_all_taken(const weft_activity *activity);

/* Queues again what a packet carried. */
void weft_recovery_requeue(weft_engine *engine, weft_activity *activity, weft_traffic *traffic,
                           const weft_sent *sent);

/* --- deadlines.c --- */

/* A peer that has taken nothing for this long is sought by every means. */
#define WEFT_SEEK_AFTER (250 * WEFT_MS)

static inline bool weft_is_alarmed(const weft_activity *activity)
{
    return activity->stalled_since && activity->alarmed_at > activity->stalled_since;
}

/* Acts on every deadline of the activity that has passed, and schedules the next. May drop it. */
void weft_deadlines_run(weft_engine *engine, weft_activity *activity, weft_time now);

#endif
