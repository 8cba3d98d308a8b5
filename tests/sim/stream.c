#include "tests/sim/stream.h"

#include "tests/sim/harness.h"

#define PIECE_MAX (64 * WEFT_KIB)
#define READS_MAX 64 /* from one connection in one poll */

#define REPORT_EVERY   (10 * WEFT_MS)
#define HANDSHAKE_WAIT (150 * WEFT_MS)
#define SEGMENT_WAIT   (45 * WEFT_MS)
#define PROBE_TAKES    (8 * WEFT_MS)
#define RETRIES_TAKE   (500 * WEFT_MS) /* an adapter's */

/* One direction of a connection. */
typedef struct stream {
    weft_link link; /* in the receiving port's `streams` */
    sim_port *from;
    sim_port *to;
    weft_link frames;
    uint64_t unread; /* bytes */
    weft_time free_at;
    weft_time lateness; /* of what a reset has left */
    bool doomed;        /* the receiver has asked for a reset */
    bool broken;
    bool untold; /* the receiver is yet to hear of the reset */

    struct stream *reverse; /* until it is broken */
    unsigned mtu;
    const sim_port *caller;
    const sim_port *reset_by;
    weft_time stalled_at; /* when the sender first saw that; or 0 */
    weft_time reported_at;
    bool backed_off;
    bool opened_cut; /* while the link was, so a reset before its repair leaves nothing */
} stream;

typedef struct {
    weft_link link;
    sim_port *to;
    unsigned mtu;
    weft_time due;
    weft_event_kind result;
} probe;

/* Positions count from the start of the packet. */
typedef struct {
    weft_link link;
    weft_link pin; /* in the network's `pinned`, while `body` is the sender's memory */
    sim_packet *packet;
    const uint8_t *body;
    size_t head_length; /* 0 unless the packet is long */
    size_t done;
    size_t piece_end;
    size_t end; /* short of the packet's length if a reset has cut it */
    weft_time begins_at;
    bool placed;    /* the latest piece had somewhere to go */
    weft_loan loan; /* if it has `memory` */
} frame;

static stream *stream_of(weft_link *link)
{
    return WEFT_CONTAINER(link, stream, link);
}

static stream *find(const sim_port *from, sim_port *to)
{
    WEFT_LIST_EACH (at, &to->streams)
        if (stream_of(at)->from == from && !stream_of(at)->broken)
            return stream_of(at);
    return NULL;
}

static bool is_cut(const sim_port *one, const sim_port *other)
{
    const sim_link_faults *a = &one->link->faults;
    const sim_link_faults *b = &other->link->faults;

    return a->mute || a->deaf || b->mute || b->deaf;
}

static unsigned mtu_for(const sim_port *from, const sim_port *to)
{
    unsigned mtu = weft_engine_connection_mtu(from->engine, from->device_id, &to->address);
    return mtu ? mtu : SIM_FRAME_MTU;
}

static stream *add_stream(sim_port *from, sim_port *to, const sim_port *caller, unsigned mtu)
{
    stream *way = sim_allocate(sizeof *way);

    *way = (stream){
        .from = from, .to = to, .caller = caller, .mtu = mtu, .opened_cut = is_cut(from, to)};
    weft_list_init(&way->frames);
    weft_list_append(&to->streams, &way->link);
    return way;
}

/* A port that cannot be called is taken to call at once, as the tcp backend does after a reset. */
static stream *find_or_open(sim_port *from, sim_port *to)
{
    stream *way = find(from, to);

    if (way)
        return way;
    const sim_port *caller = to->uncallable ? to : from;
    unsigned mtu = mtu_for(caller, caller == to ? from : to);
    way = add_stream(from, to, caller, mtu);
    way->reverse = add_stream(to, from, caller, mtu);
    way->reverse->reverse = way;
    return way;
}

unsigned sim_stream_mtu(sim_port *one, sim_port *other)
{
    return find(one, other) ? find(one, other)->mtu : 0;
}

static weft_time time_for(const stream *way, size_t bytes)
{
    return bytes * 8 * WEFT_S / weft_min(way->from->link->rate, way->to->link->rate);
}

static bool drops_frames(const sim_port *one, const sim_port *other, size_t length)
{
    size_t a = one->link->faults.frame_mtu;
    size_t b = other->link->faults.frame_mtu;

    return (a && length > a) || (b && length > b);
}

/* The length of the frames that are being sent, or 0. */
static size_t frame_length(const stream *way)
{
    const frame *first = WEFT_LIST_FIRST(&way->frames, frame, link);
    return first ? weft_min(first->packet->length, way->mtu) : 0;
}

static bool is_stalled(const stream *way)
{
    return !weft_list_empty(&way->frames) && !way->broken &&
           (way->backed_off || is_cut(way->from, way->to) ||
            drops_frames(way->from, way->to, frame_length(way)));
}

static weft_time next_arrival(const stream *way)
{
    const frame *first = WEFT_LIST_FIRST(&way->frames, frame, link);

    if (!first || is_stalled(way))
        return WEFT_NEVER;
    return first->begins_at + time_for(way, first->piece_end) + way->to->delay + way->lateness;
}

static void choose_piece(sim_random *random, frame *next)
{
    next->piece_end = next->head_length == 0
                          ? next->end
                          : weft_min(next->done + sim_spread(random, 1, PIECE_MAX), next->end);
}

/* As weft_list_pop, from the other end of a list that is not empty. */
static weft_link *pop_last(weft_link *list)
{
    weft_link *last = list->previous;

    list->previous = last->previous;
    last->previous->next = list;
    return last;
}

/* Frees a frame that has left its stream's list. Returns its packet, for the caller to free. */
static sim_packet *release(stream *way, weft_link *link)
{
    frame *gone = WEFT_CONTAINER(link, frame, link);
    sim_packet *packet = gone->packet;

    way->unread -= packet->length;
    weft_list_remove(&gone->pin);
    weft_list_remove(&packet->link);
    free(gone);
    return packet;
}

static void enqueue(stream *way, sim_packet *packet, const weft_packet *source)
{
    sim_network *network = way->to->network;
    frame *added = sim_allocate(sizeof *added);
    size_t head_length = source->is_long ? source->head_length : 0;

    *added = (frame){.packet = packet,
                     .body = source->pin ? source->body : packet->bytes + head_length,
                     .head_length = head_length,
                     .done = head_length,
                     .end = packet->length,
                     .begins_at = weft_max(way->free_at, network->clock->now)};
    weft_list_init(&added->pin);
    if (source->pin)
        weft_list_append(&network->pinned, &added->pin);
    network->tally.long_packets += source->is_long;
    network->tally.pinned += source->pin;
    choose_piece(network->random, added);
    weft_list_append(&way->frames, &added->link);
    way->free_at = added->begins_at + time_for(way, packet->length);
    if (way->unread == 0 && next_arrival(way) != WEFT_NEVER)
        sim_clock_plan(network->clock, next_arrival(way), way->to->on_arrival, way->to->owner);
    way->unread += packet->length;
}

size_t sim_stream_send(sim_port *from, sim_port *to, const weft_packet *packets, size_t count)
{
    sim_network *network = from->network;
    size_t room = sim_port_room(from, count);
    stream *way = find_or_open(from, to);
    size_t taken = 0;

    for (; taken < room && way->unread < from->link->send_queue; taken++) {
        sim_packet *packet = sim_port_admit(from, to, &packets[taken]);
        if (packet)
            enqueue(way, packet, &packets[taken]);
    }
    network->tally.refused += count - taken;
    if (is_stalled(way) && !way->stalled_at)
        from->on_arrival(from->owner);
    if (taken > 0 && sim_chance(network->random, network->faults.reset))
        sim_stream_reset(from, to);
    return taken;
}

static void store_piece(sim_port *port, weft_engine *engine, frame *next)
{
    sim_tally *tally = &port->network->tally;
    const sim_packet *packet = next->packet;
    weft_slice head = {packet->bytes, next->head_length};
    size_t body_length = packet->length - head.length;
    size_t offset = next->done - head.length;
    size_t length = next->piece_end - next->done;
    uint8_t *place = weft_engine_locate(engine, port->device_id, head, body_length);

    if (place)
        memcpy(place + offset, next->body + offset, length);
    tally->orphaned += next->placed && !place;
    tally->stale_pieces += memcmp(next->body + offset, packet->bytes + next->done, length) != 0;
    next->placed = place != NULL;
    if (next->piece_end == packet->length)
        weft_engine_receive_placed(engine, port->device_id, head, body_length,
                                   port->network->clock->now);
}

/* As an adapter does: it asks once, and goes on writing whatever the engine learns meanwhile. */
static void store_on_loan(sim_port *port, weft_engine *engine, frame *next)
{
    const sim_packet *packet = next->packet;
    weft_slice head = {packet->bytes, next->head_length};
    size_t body_length = packet->length - head.length;
    size_t offset = next->done - head.length;
    weft_time now = port->network->clock->now;
    bool arrived = next->piece_end == packet->length;

    if (offset == 0)
        port->network->tally.loans +=
            weft_engine_borrow(engine, port->device_id, head, body_length, &next->loan);
    port->network->tally.longest_pin =
        weft_max(port->network->tally.longest_pin, next->loan.whole.length);
    /* The loans of a peer that has closed are void. */
    bool lent = next->loan.memory && weft_list_linked(&next->loan.link);
    if (lent)
        memcpy(next->loan.memory + offset, next->body + offset, next->piece_end - next->done);
    if (next->loan.memory && next->piece_end == next->end)
        weft_engine_repay(engine, port->device_id, &next->loan, head, body_length, arrived, now);
    else if (arrived)
        weft_engine_receive_placed(engine, port->device_id, head, body_length, now);
}

static void read_piece(stream *way, weft_engine *engine)
{
    sim_port *port = way->to;
    frame *next = WEFT_CONTAINER(way->frames.next, frame, link);

    if (next->head_length == 0) {
        /* Out of the stream first: the answer to a hello may reset the connection. */
        sim_packet *packet = release(way, weft_list_pop(&way->frames));
        weft_engine_receive(engine, port->device_id, &way->from->address, packet->bytes,
                            packet->length, port->network->clock->now);
        free(packet);
        return;
    }
    (port->limits.must_pin ? store_on_loan : store_piece)(port, engine, next);
    next->done = next->piece_end;
    if (next->done == next->end)
        free(release(way, weft_list_pop(&way->frames)));
    else
        choose_piece(port->network->random, next);
}

static weft_event event_of(weft_event_kind kind, const stream *way, weft_time now)
{
    if (!way || !way->stalled_at || !is_stalled(way))
        return (weft_event){.kind = kind};
    return (weft_event){.kind = kind,
                        .stalled_for = now - way->stalled_at,
                        .caller_heard = way->caller == way->to && !is_cut(way->from, way->to)};
}

static void report(const sim_port *port, const sim_port *peer, weft_event event)
{
    weft_engine_on_event(port->engine, port->device_id, &peer->address, &event,
                         port->network->clock->now);
}

/* What the sender's backend sees of a stream. Returns when to look again. */
static weft_time watch(stream *way, weft_time now)
{
    if (!is_stalled(way)) {
        way->stalled_at = 0;
        return WEFT_NEVER;
    }
    if (!way->stalled_at)
        way->stalled_at = way->reported_at = now;
    /* An idle engine ignores stalls, and the world must be able to go quiet. */
    if (way->from->engine->timers.count == 0)
        return WEFT_NEVER;
    if (now < way->reported_at + REPORT_EVERY)
        return way->reported_at + REPORT_EVERY;
    way->reported_at = now;
    way->backed_off |= way->from->network->faults.backs_off && is_cut(way->from, way->to);
    if (way->from->limits.can_probe) {
        report(way->from, way->to, event_of(WEFT_EVENT_STALLED, way, now));
    } else if (now >= way->stalled_at + RETRIES_TAKE && !is_cut(way->from, way->to) &&
               !way->backed_off) {
        report(way->from, way->to,
               (weft_event){.kind = WEFT_EVENT_TOO_BIG, .mtu = (unsigned)frame_length(way)});
        sim_stream_disconnect(way->from, way->to);
    }
    return now + REPORT_EVERY;
}

bool sim_stream_probe(sim_port *from, sim_port *to, unsigned mtu)
{
    sim_network *network = from->network;

    SIM_REQUIRE(from->limits.can_probe);
    if (network->faults.no_probes)
        return false;
    probe *sent = sim_allocate(sizeof *sent);
    *sent = (probe){.to = to, .mtu = mtu ? mtu : SIM_FRAME_MTU, .due = network->clock->now};
    if (to->uncallable || network->faults.outage || is_cut(from, to)) {
        sent->result = WEFT_EVENT_PROBE_FAILED;
        sent->due += HANDSHAKE_WAIT;
    } else if (drops_frames(from, to, sent->mtu)) {
        sent->result = WEFT_EVENT_PROBE_LOST;
        sent->due += SEGMENT_WAIT;
    } else {
        sent->result = WEFT_EVENT_PROBE_ACKED;
        sent->due += PROBE_TAKES;
    }
    network->tally.probes++;
    weft_list_append(&from->probes, &sent->link);
    sim_clock_plan(network->clock, sent->due, from->on_arrival, from->owner);
    return true;
}

static void finish_probes(sim_port *port, weft_time now)
{
    for (weft_link *at = port->probes.next, *next; at != &port->probes; at = next) {
        probe *sent = WEFT_CONTAINER(at, probe, link);
        next = at->next;
        if (now < sent->due)
            continue;
        weft_event event = event_of(sent->result, find(port, sent->to), now);
        event.mtu = sent->mtu;
        weft_list_remove(at);
        report(port, sent->to, event);
        free(sent);
    }
}

void sim_stream_reconnect(sim_port *from, sim_port *to, bool reset)
{
    if (reset)
        sim_stream_disconnect(from, to);
    else if (find(from, to))
        find(from, to)->mtu = find(to, from)->mtu = mtu_for(from, to);
}

weft_time sim_stream_read(sim_port *port, weft_engine *engine)
{
    weft_time now = port->network->clock->now;
    weft_time more_at = WEFT_NEVER;

    finish_probes(port, now);
    for (weft_link *at = port->streams.next, *next; at != &port->streams; at = next) {
        stream *way = stream_of(at);
        next = at->next;
        if (way->doomed && !way->broken) {
            way->reverse->reset_by = port;
            sim_stream_reset(port, way->from);
        }
        for (unsigned i = 0; i < READS_MAX && next_arrival(way) <= now; i++)
            read_piece(way, engine);
        more_at = weft_min(more_at, next_arrival(way));
        /* Only the sender hears of a stall. */
        if (is_stalled(way) && !way->stalled_at)
            way->from->on_arrival(way->from->owner);
        if (!way->broken)
            more_at = weft_min(more_at, watch(way->reverse, now));
        if (way->untold)
            report(port, way->from,
                   (weft_event){.kind = WEFT_EVENT_RESET,
                                .by_callee = way->caller == port && way->reset_by == way->from});
        way->untold = false;
        if (way->broken && way->unread == 0) {
            weft_list_remove(at);
            free(way);
        }
    }
    return more_at;
}

/* Loses the last frame, or only its end. Returns whether it is gone. */
static bool cut(stream *way, frame *last)
{
    sim_network *network = way->to->network;

    if (last->loan.memory && last->piece_end == last->end)
        return false;
    network->tally.lost++;
    if (last->head_length > 0 && last->piece_end < last->end &&
        (last->loan.memory || sim_chance(network->random, 0.5))) {
        last->end = sim_between(network->random, last->piece_end, last->end - 1);
        network->tally.halved++;
        return false;
    }
    network->tally.halved += last->done > last->head_length;
    free(release(way, pop_last(&way->frames)));
    return true;
}

static void break_stream(stream *way)
{
    if (!way)
        return;

    sim_network *network = way->to->network;
    bool lost = way->backed_off || (way->opened_cut && is_cut(way->from, way->to)) ||
                drops_frames(way->from, way->to, frame_length(way));
    uint64_t kept = lost ? 0
                    : sim_chance(network->random, 0.25)
                        ? way->unread
                        : sim_between(network->random, 1, way->unread) - 1;
    while (way->unread > kept && cut(way, WEFT_CONTAINER(way->frames.previous, frame, link)))
        continue;
    way->broken = true;
    way->untold = !network->faults.silent_resets;
    way->lateness = sim_between(network->random, 1, network->faults.straggle);
    way->to->on_arrival(way->to->owner);
}

void sim_stream_reset(sim_port *one, sim_port *other)
{
    one->network->tally.resets += find(one, other) != NULL;
    break_stream(find(one, other));
    break_stream(find(other, one));
}

void sim_stream_disconnect(sim_port *one, sim_port *other)
{
    stream *way = find(other, one);

    if (way) {
        way->doomed = true;
        one->on_arrival(one->owner);
    }
}

void sim_stream_unpin(sim_network *network, const uint8_t *memory, size_t length)
{
    for (weft_link *at = network->pinned.next, *next; at != &network->pinned; at = next) {
        frame *pinned = WEFT_CONTAINER(at, frame, pin);
        uint8_t *copy = pinned->packet->bytes + pinned->head_length;
        next = at->next;
        if ((uintptr_t)pinned->body - (uintptr_t)memory >= length)
            continue;
        memcpy(copy, pinned->body, pinned->packet->length - pinned->head_length);
        pinned->body = copy;
        weft_list_remove(at);
    }
}

void sim_stream_destroy_all(sim_port *port)
{
    weft_link *link;

    while ((link = weft_list_pop(&port->probes)))
        free(WEFT_CONTAINER(link, probe, link));
    while ((link = weft_list_pop(&port->streams))) {
        stream *way = stream_of(link);
        while ((link = weft_list_pop(&way->frames)))
            free(release(way, link));
        free(way);
    }
}
