/* plan.h: how large a device's pools and queues are, within the limits of the adapter and of locked
 * memory. */
#ifndef WEFT_VERBS_PLAN_H
#define WEFT_VERBS_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The buffer of one datagram, with the 40 bytes of routing header that the adapter puts first. */
#define WEFT_VERBS_DATAGRAM_STRIDE 128
#define WEFT_VERBS_ROUTING_HEADER  40

typedef struct {
    size_t envelope_size; /* as the user asked */
    size_t envelope_count;
    size_t room;  /* bytes that the block may take */
    size_t limit; /* bytes that may be locked, for that, the queues and one connection */
    size_t page;
    size_t max_srq_wr; /* as the adapter says */
    size_t max_qp_wr;
    size_t max_cqe;
} weft_verbs_bounds;

/* The one registered block holds these in this order. */
typedef struct {
    uint32_t receives; /* envelopes on the shared receive queue */
    uint32_t sends;    /* envelopes to send from */
    uint32_t datagram_receives;
    uint32_t datagram_sends;

    uint32_t max_packet;
    uint32_t stride; /* of envelopes */
    size_t bytes;    /* of the block, in whole pages */

    uint32_t depth;       /* of one connection's send queue; a power of two */
    uint32_t work_limit;  /* requests on all send queues together */
    uint32_t completions; /* enough for everything to complete at once, as it does in an error */

    /* What the adapter locks besides the block. No query tells, so these are mlx5's sizes. */
    size_t queue_bytes;      /* the completion queue, the shared receive queue, and for datagrams */
    size_t connection_bytes; /* each connection's send queue */
} weft_verbs_plan;

/* The least locked memory with which a device is of use. */
static inline size_t weft_verbs_plan_locks(const weft_verbs_plan *plan)
{
    return plan->bytes + plan->queue_bytes + plan->connection_bytes;
}

/* Gives up envelopes until few are left, and then makes them smaller. False if even the least plan,
 * which it then leaves in `plan`, is too much. */
bool weft_verbs_make_plan(const weft_verbs_bounds *bounds, weft_verbs_plan *plan);

/* One device's `room`, when the process may lock `limit` bytes and the host has so many `ports`.
 * Most of a fair limit is left for connections and the user's buffers. */
size_t weft_verbs_room(size_t limit, unsigned ports);

#endif
