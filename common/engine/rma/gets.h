/* gets.h: pulling bulk data. The receiver asks for it chunk by chunk, from one budget that its
 * peers share in turn, and places each packet at its final address. A peer that waits for its turn
 * goes on within its allowance, so those that hold the budget cannot stop it. */
#ifndef WEFT_GETS_H
#define WEFT_GETS_H

#include "common/engine/directory.h"
#include "common/engine/rma/allowance.h"

/* The transfer budget, which all peers share. */
typedef struct {
    weft_link pulling; /* activities that want more of it, in turn */
    weft_link resting; /* those of them that do without their allowance for now */
    uint64_t asked;    /* of the budget, and beyond it within allowances */
    uint64_t arrived;  /* bytes of chunks, in all */
    uint64_t stashed;  /* bytes that are fetched ahead of the program, or are to be */
    uint32_t crowded_chunks;
} weft_budget;

/* One peer's part. */
typedef struct {
    weft_link requests; /* with bytes not yet asked for */
    weft_link chunks;   /* asked for */
    weft_link pulling;  /* on the budget's lists of those names */
    weft_link resting;
    weft_link stashes;    /* see stash.h */
    weft_time rest_until; /* at the latest; or 0 */
    uint64_t asked;       /* bytes in `chunks` */
    uint64_t arrived;     /* bytes of chunks, in all */
    weft_allowance allowance;
    unsigned chunk_count;
} weft_gets;

/* Readies a new get, and queues one for the bytes that it has not asked for. Their chunks are asked
 * for as the budget allows. */
void weft_gets_prepare(weft_request *request);
void weft_gets_queue(weft_engine *engine, weft_activity *activity, weft_request *request);

/* Has a get ask for no more. */
void weft_gets_cut_short(weft_engine *engine, weft_activity *activity, weft_request *request);

/* Ends the peer's rest, if that is due. */
void weft_gets_on_timer(weft_engine *engine, weft_activity *activity, weft_time now);

/* Where the body of a long packet belongs, or NULL if nowhere. */
uint8_t *weft_gets_locate(weft_engine *engine, weft_activity *activity, const weft_frames *frames);

/* Sums a checked packet's body in that place. False if the packet must not be taken. */
bool weft_gets_verify(weft_engine *engine, weft_activity *activity, const weft_frames *frames);

/* Lends that place to the backend of `path`. */
bool weft_gets_lend(weft_engine *engine, weft_activity *activity, weft_path *path,
                    const weft_frames *frames, weft_loan *loan);

/* A loan of the chunk's memory has ended. */
void weft_gets_on_repaid(weft_engine *engine, weft_activity *activity, uint32_t id);

/* Places bytes of a chunk; with no pointer they are in place already. False if none was new. */
bool weft_gets_on_data(weft_engine *engine, weft_activity *activity, uint32_t id, uint64_t offset,
                       weft_slice bytes);

/* The peer will not serve the chunk. An id that is not a chunk's is ignored. */
void weft_gets_on_refusal(weft_engine *engine, weft_activity *activity, uint32_t id);
void weft_gets_abandon(weft_engine *engine, weft_activity *activity, weft_status status);

#endif
