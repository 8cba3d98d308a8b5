/* osc_deadlock.c: to look up a dynamic window's memory, osc/rdma of 4.1.1 to 4.1.4 takes a remote
 * lock exclusively, and then spins for ever to take the same lock shared: it adds 1, sees the
 * exclusive bit, and takes the 1 away again. Open MPI's commit 5a663637b0 brought this in, and
 * b6b593d630 (pull request 10473) fixes it.
 *
 * A BTL cannot tell these operations from a program's. But when a rank has gone round that loop
 * many times on a word that it locked itself, there is no doubt. It is then shown the word without
 * the bit, which is safe: it holds the stronger lock already. */
#include <pthread.h>

#include "component/quirks/osc.h"

#define EXCLUSIVE (UINT64_C(1) << 63) /* osc/rdma's bit in a lock word */
#define ROUNDS    64 /* more than a program would do by chance, and yet only about 2 ms */

/* Locks that are tracked. The oldest are dropped: the loop follows its lock. */
#define HELD_MAX 64

typedef struct {
    const weft_peer *peer; /* NULL for none */
    weft_key key;
    uint64_t offset;
    unsigned steps; /* of the loop that have been seen; two a round */
} held_lock;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static held_lock held[HELD_MAX];
static unsigned next_to_drop;

static held_lock *find(const weft_peer *peer, const weft_span *span)
{
    for (held_lock *lock = held; lock < held + HELD_MAX; lock++)
        if (lock->peer == peer &&
            (!peer || (lock->key == span->key && lock->offset == span->offset)))
            return lock;
    return NULL;
}

static bool is_step(const held_lock *lock, const weft_request *request)
{
    bool adds = lock->steps % 2 == 0;

    return request->span.length == sizeof(uint64_t) && request->atomic.kind == WEFT_ATOMIC_ADD &&
           (request->span.local != NULL) == adds &&
           request->atomic.operand == (adds ? 1 : UINT64_MAX);
}

/* Steps are counted as they are issued, since other threads may complete them in any order. */
bool mca_btl_weft_osc_is_deadlocked(const weft_peer *peer, const weft_request *request)
{
    bool deadlocked = false;

    /* Another thread may be trying for the same lock. */
    if (request->atomic.kind == WEFT_ATOMIC_COMPARE_SWAP && request->atomic.compare == 0)
        return false;
    pthread_mutex_lock(&mutex);
    held_lock *lock = find(peer, &request->span);
    if (lock && (!is_step(lock, request) || (deadlocked = lock->steps++ == 2 * ROUNDS)))
        lock->peer = NULL;
    pthread_mutex_unlock(&mutex);
    return deadlocked;
}

void mca_btl_weft_osc_on_result(const weft_peer *peer, const weft_request *request, bool deadlocked)
{
    const weft_atomic *atomic = &request->atomic;
    const weft_span *span = &request->span;
    uint64_t before;

    if (span->length != sizeof before || !span->local)
        return;
    memcpy(&before, span->local, sizeof before);
    if (deadlocked)
        weft_atomic_store_result(span->local, sizeof before, before & ~EXCLUSIVE);
    if (atomic->kind != WEFT_ATOMIC_COMPARE_SWAP || atomic->compare != 0 ||
        atomic->operand != EXCLUSIVE || before != 0)
        return;
    pthread_mutex_lock(&mutex);
    held_lock *lock = find(peer, span);
    if (!lock && !(lock = find(NULL, NULL)))
        lock = &held[next_to_drop++ % HELD_MAX];
    *lock = (held_lock){.peer = peer, .key = span->key, .offset = span->offset};
    pthread_mutex_unlock(&mutex);
}
