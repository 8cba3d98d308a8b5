/* status.h: the node's part in weft-status and in the job's summary. Both go by notes, so neither
 * can start a timeout or make a peer. */
#ifndef WEFT_NODE_STATUS_H
#define WEFT_NODE_STATUS_H

#include <limits.h>
#include <pthread.h>

#include "common/discovery/pairs.h"
#include "common/runtime/node.h"
#include "common/status/door.h"

#define WEFT_CALLERS_MAX 4

/* A weft-status that is connected. It has a thread of its own, since that asks the launcher. */
typedef struct {
    weft_node *node;
    pthread_t thread;
    int fd;
    bool started; /* and not yet joined */
    bool open;
} weft_caller;

/* What rank 0 has of another. */
typedef struct {
    weft_parcel *parcel; /* while its pieces are arriving */
    weft_snapshot *last;
} weft_told;

typedef struct {
    int door;    /* or -1 */
    bool closed; /* to callers */
    weft_caller callers[WEFT_CALLERS_MAX];

    bool look_wanted;
    bool looking;
    bool blind;
    bool finalizing;
    weft_time started_at;
    weft_time looked_at;
    weft_time away;
    weft_look look;

    char json_path[PATH_MAX]; /* a copy, as the settings' strings may be gone */
    char pml[32];
    bool was_heard;  /* by rank 0 */
    weft_told *told; /* in rank 0, for each rank, if it is to give the summary */
} weft_node_status;

/* --- status.c; with the lock --- */

void weft_status_snap(weft_node *node, weft_snapshot *snapshot);

/* Sends a snapshot in pieces that begin as `head` does, the way that `note` goes. With no
 * address they go to a caller of our own. */
void weft_status_send(weft_node *node, weft_note note, weft_piece head);

/* The ways to a contact that are worth a try after this many misses. Returns how many it put in
 * `notes`, which has room for WEFT_NOTE_WAYS. They point into the contact, and have no body. */
#define WEFT_NOTE_WAYS 16
size_t weft_status_ways(weft_node *node, const weft_contact *contact, const weft_pairs *pairs,
                        unsigned misses, weft_note *notes);

/* Without the lock. False if the launcher does not know, or the rank runs without Weft. */
bool weft_status_find(weft_node *node, uint32_t rank, bool may_wait, weft_contact *contact,
                      weft_pairs *pairs);

/* The engine's `note`. */
void weft_status_on_note(void *context, const weft_note *note);

/* From a poll of the program's, which lets go of the lock meanwhile. */
void weft_status_look(weft_node *node);

/* --- callers.c --- */

/* A rank goes on without a door if it cannot have one. */
void weft_callers_open(weft_node *node);

/* From the helper thread, without the lock: the door is readable. False if the caller is turned
 * away, or there is no descriptor for it. The door should then be left alone for a while. */
bool weft_callers_admit(weft_node *node);

/* With the lock: passes a piece of `size` bytes on to the caller that asked for it. */
void weft_callers_pass(weft_node *node, uint32_t rank, const weft_piece *piece, size_t size);

/* --- gathering.c --- */

/* False when out of memory. */
bool weft_gathering_open(weft_node *node, const weft_options *options);

/* With the lock. Returns whether the rank's snapshot is now whole; false if it is not wanted. */
bool weft_gathering_take(weft_node *node, uint32_t rank, const weft_piece *piece, size_t size);

/* Reports whatever the settings ask of this rank. */
void weft_gathering_report(weft_node *node);
void weft_gathering_close(weft_node *node);

#endif
