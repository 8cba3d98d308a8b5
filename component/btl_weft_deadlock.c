/* btl_weft_deadlock.c: getting osc/rdma of Open MPI 4.1.1 to 4.1.4 out of a deadlock with itself.
 *
 * To look up a dynamic window's memory it takes a remote lock exclusively, and then spins for ever
 * to take the same lock shared: it adds 1, sees the exclusive bit, and takes the 1 away again. A
 * BTL cannot tell these operations from a program's. But when a rank has gone round that loop
 * hundreds of times on a word that it locked itself, there is no doubt. It is then shown the word
 * without the bit, which is safe: it holds the stronger lock already. */
#include <pthread.h>

#include "component/btl_weft.h"

#define EXCLUSIVE (UINT64_C(1) << 63)
#define ROUNDS    256

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The word that this rank locked last. */
static struct {
    const weft_peer *peer; /* NULL once anything else has been done to the word */
    weft_key key;
    uint64_t offset;
    unsigned steps; /* two a round */
} held;

static bool is_step(const weft_request *request)
{
    bool adds = held.steps % 2 == 0;

    return request->atomic.kind == WEFT_ATOMIC_ADD && (request->span.local != NULL) == adds &&
           request->atomic.operand == (adds ? 1 : UINT64_MAX);
}

void mca_btl_weft_break_deadlock(const weft_peer *peer, const weft_request *request)
{
    const weft_atomic *atomic = &request->atomic;
    const weft_span *span = &request->span;
    uint64_t before = 0;

    if (span->length != sizeof before)
        return;
    if (span->local)
        memcpy(&before, span->local, sizeof before);
    pthread_mutex_lock(&lock);
    if (atomic->kind == WEFT_ATOMIC_COMPARE_SWAP && atomic->compare == 0 &&
        atomic->operand == EXCLUSIVE && before == 0) {
        held.peer = peer;
        held.key = span->key;
        held.offset = span->offset;
        held.steps = 0;
    } else if (held.peer == peer && held.key == span->key && held.offset == span->offset) {
        if (!is_step(request)) {
            held.peer = NULL;
        } else if (held.steps++ == 2 * ROUNDS) {
            weft_atomic_store_result(span->local, sizeof before, before & ~EXCLUSIVE);
            held.peer = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
}
