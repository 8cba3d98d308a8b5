/* batch.h: packets for one path, built together and handed to its backend in one call. The
 * acknowledgements and the credit that the peer is owed are piggybacked on the first. */
#ifndef WEFT_BATCH_H
#define WEFT_BATCH_H

#include "common/engine/rma/sources.h"

/* The most that acknowledgements and credit take. It leaves any packet room for payload. */
#define WEFT_BATCH_PIGGYBACK_MAX 128

/* The head of any packet but the first. A long one's has two checksums. */
#define WEFT_BATCH_HEAD_MAX (WEFT_WIRE_HEADER + WEFT_WIRE_CONTENT_MAX + 2 * WEFT_WIRE_CHECKSUM)

typedef struct {
    weft_engine *engine;
    weft_activity *activity;
    weft_path *path;
    weft_time now;
    size_t count;
    size_t limit;
    uint64_t left;   /* bytes of payload that it may still take */
    size_t max_long; /* in one packet; 0 for no long packets */
    bool is_striped;
    uint8_t role;    /* see weft_sent */
    size_t numbered; /* packets that entered the flight: all of them, or none */
    uint8_t *free;   /* in `heads` */

    bool must_copy;          /* a short packet's body may change while it is being sent */
    size_t piggyback_length; /* they lie in `heads`, after the first packet's header */
    bool has_credit;
    unsigned ack_count;
    weft_acks *acks[WEFT_WIRE_ACKS_MAX];

    weft_packet packets[WEFT_BATCH_MAX];
    uint8_t heads[WEFT_BATCH_PIGGYBACK_MAX + WEFT_BATCH_MAX * WEFT_BATCH_HEAD_MAX];
} weft_batch;

/* Starts a batch and gathers what is worth piggybacking. Nothing is committed until a packet
 * is added. */
void weft_batch_begin(weft_batch *batch, weft_engine *engine, weft_activity *activity,
                      weft_time now);

/* The same for a packet with no payload. It takes what is owed for `own`, which may be NULL, and
 * with `all` everything else that is owed. */
void weft_batch_begin_bare(weft_batch *batch, weft_engine *engine, weft_activity *activity,
                           weft_path *own, bool all, weft_time now);

/* Bytes of `content` that the next packet could hold on `path`, if it is not long. */
size_t weft_batch_room(const weft_batch *batch, const weft_path *path, weft_content content);

/* Chooses the path, which has traffic. `piece` is as weft_lanes_pick gives it. */
void weft_batch_aim(weft_batch *batch, weft_path *path, uint64_t piece);

/* Lets data go in long packets of up to `length` bytes, and keeps the batch to `count` packets. */
static inline void weft_batch_allow_long(weft_batch *batch, size_t length, size_t count)
{
    batch->max_long = length;
    batch->limit = weft_min(batch->limit, count);
    /* Nothing leaves until all of a batch is summed, and what is refused is summed in vain. */
    if (batch->path->checked && length > 0)
        batch->left = weft_min(batch->left, length);
}

/* Whether the batch and the congestion window have room for another packet. */
bool weft_batch_open(const weft_batch *batch);

/* The same for its first. If the path is being paced, this plans a retry. */
bool weft_batch_may_begin(weft_batch *batch);

/* Cuts the front of `payload` into packets while the batch is open, and returns how many bytes that
 * took. `source` is the chunk, for data. */
size_t weft_batch_add(weft_batch *batch, weft_content content, weft_source *source, uint64_t offset,
                      weft_slice payload);

/* In place of aiming and adding: the only packet, with this much of the messages. The window has
 * room. False if it does not fit. */
bool weft_batch_add_only(weft_batch *batch, weft_path *path, uint64_t offset, weft_slice payload);

/* Adds the only packet, which has no payload and ignores the congestion window. A ping and a close
 * ask for an answer at once. */
void weft_batch_add_bare(weft_batch *batch, bool ping, bool close);

/* Hands the packets over. Those that the backend has no room for are taken back, as if never
 * framed, and a retry is planned. Returns whether there were packets and it took them all. */
bool weft_batch_send(weft_batch *batch);

/* Sends a ping that is padded to `size` bytes. False if the backend has no room. */
bool weft_batch_send_padded(weft_engine *engine, weft_activity *activity, weft_path *path,
                            uint16_t size, bool is_probe, weft_time now);

/* Hands packets to the owner, and counts those that it took. */
size_t weft_emit(weft_engine *engine, weft_path *path, const weft_packet *packets, size_t count);

#endif
