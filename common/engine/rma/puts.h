/* puts.h: changing a peer's memory. An atomic operation or a short put rides in its record, which
 * the control stream delivers exactly once. A long put asks the target to get the data, so that the
 * receiver paces all bulk data, and a late packet can never overwrite what came after it.
 *
 * A short get is arranged here too, since its data rides in the answer, packed with others. */
#ifndef WEFT_PUTS_H
#define WEFT_PUTS_H

#include "common/engine/directory.h"
#include "common/engine/rma/records.h"

typedef struct {
    weft_link queued;
    weft_link announced; /* to the peer */
    uint32_t bytes;      /* that those cost */
} weft_puts;

void weft_puts_start(weft_engine *engine, weft_activity *activity, weft_request *request);

/* Carry out a peer's request. */
void weft_puts_serve(weft_engine *engine, weft_activity *activity, const weft_record *record);
void weft_puts_serve_read(weft_engine *engine, weft_activity *activity, const weft_record *record);
void weft_puts_serve_atomic(weft_engine *engine, weft_activity *activity,
                            const weft_record *record);

/* Gives an atomic operation's caller the word as it was, if that is wanted. */
void weft_puts_keep_result(const weft_request *request, uint64_t value);

/* False if the id is not that of an operation that was begun here. */
bool weft_puts_on_answer(weft_engine *engine, weft_activity *activity, const weft_record *answer);
void weft_puts_abandon(weft_engine *engine, weft_activity *activity, weft_status status);

#endif
