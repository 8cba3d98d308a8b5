/* control.h: the control stream. It gives records the delivery that messages have, once and in
 * order, but needs no credit: each end acts on a record at once, and has few outstanding. */
#ifndef WEFT_CONTROL_H
#define WEFT_CONTROL_H

#include "common/engine/directory.h"
#include "common/engine/rma/records.h"
#include "common/engine/stream/outbox.h"

void weft_record_append(weft_outbox *outbox, weft_pool *pool, const weft_record *record,
                        uint8_t tag);

void weft_control_send(weft_engine *engine, weft_activity *activity, const weft_record *record);
void weft_control_answer(weft_engine *engine, weft_activity *activity, uint32_t id, bool done);

#endif
