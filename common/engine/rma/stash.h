/* stash.h: the receiver's side of offers.h, which keeps a large message's data until its get
 * begins.
 *
 * Each offer has a get of the engine's own, with no memory. When the program's get comes, it takes
 * over that one's chunks. Usually none has begun to arrive, and so all go straight into place. One
 * that has is stashed, and copied once it is whole.
 *
 * While the program computes, its helper thread has that get ask for the rest too. */
#ifndef WEFT_STASH_H
#define WEFT_STASH_H

#include "common/engine/directory.h"
#include "common/engine/rma/records.h"

/* False if the offer makes no sense. */
bool weft_stash_on_offer(weft_engine *engine, weft_activity *activity, const weft_record *record);
void weft_stash_on_withdrawn(weft_engine *engine, weft_activity *activity, uint32_t id);

/* Data may overtake its offer. If that is what a chunk with this id would be, makes the chunk. */
void weft_stash_anticipate(weft_engine *engine, weft_activity *activity, uint32_t id);

/* Begins a get of the program's. It takes over whatever of its data is here or on its way. */
void weft_stash_start_get(weft_engine *engine, weft_activity *activity, weft_request *request);

/* After the gets have been abandoned. */
void weft_stash_abandon(weft_engine *engine, weft_activity *activity);

#endif
