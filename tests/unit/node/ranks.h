/* ranks.h: whole nodes in this process, on the test network, and numbered messages between them. */
#ifndef WEFT_UNIT_RANKS_H
#define WEFT_UNIT_RANKS_H

#include "common/engine/state.h"
#include "common/runtime/internal.h"
#include "tests/unit/groups.h"
#include "tests/unit/support/network.h"
#include "tests/unit/support/process.h"

#define RANK_TAGS 4

typedef struct rank {
    weft_node_config config;
    weft_node *node;
    weft_peer *peer;
    void (*on_message)(struct rank *rank); /* called inside the upcall, if set */

    uint32_t sent[RANK_TAGS];     /* each tag numbers its own messages */
    uint32_t expected[RANK_TAGS]; /* guarded only by the node's promise to deliver in turn */
    atomic_uint received;
    atomic_uint wrong; /* messages that were damaged or out of order */
    atomic_uint aborts;
    atomic_uint unattended_aborts;
} rank;

/* It must outlive the node unless it completes, so tests keep theirs in static storage. */
typedef struct {
    weft_request request;
    uint32_t header[2]; /* a message's number, and the length of its payload */
    atomic_uint completions;
} operation;

extern weft_options ranks_options; /* for the next node */
extern rank alice;                 /* rank 0, on node0 */
extern rank bob;                   /* rank 1, on node1 */

/* The state of such a test is its setting of `backends`. It fails if any message was wrong. */
#define RANKS_TEST(name, backends)                                                                 \
    cmocka_unit_test_prestate_setup_teardown(name, ranks_set_up, ranks_tear_down,                  \
                                             (void *)(backends))
int ranks_set_up(void **state);
int ranks_tear_down(void **state);

weft_status rank_open(rank *self, int host);
void rank_close(rank *self);
weft_status rank_connect(rank *self, const rank *other, bool same_host);

/* Opens alice HERE and bob THERE, and introduces them. */
void ranks_open(void);

/* The same, and passes one message each way. `received` then starts again from 0. */
void ranks_meet(void);

/* Describes the next message with this tag, without sending it. */
void rank_compose(rank *self, operation *send, uint8_t tag, size_t length);
void rank_send(rank *self, operation *send, uint8_t tag, size_t length, bool may_hold);

/* Makes a request for weft_node_get or weft_node_put. */
weft_request *rank_transfer(operation *transfer, weft_span span);

/* Polls one rank, or with NULL all that are open, until `count` has reached `goal`. */
void ranks_poll_until(rank *only, const atomic_uint *count, unsigned goal);

/* Sends one message, and polls all until it has been delivered and has completed. */
void ranks_pass(rank *from, rank *to, size_t length);

/* Waits, without polling, until the peer has acknowledged all of the rank's messages. */
void rank_await_acknowledgement(rank *self);

/* Polls until the rank has taken one more nap. */
void rank_poll_until_nap(rank *self);

weft_counters rank_counters(rank *self);

#endif
