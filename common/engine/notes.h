/* notes.h: packets outside any peer's state. See weft_note. */
#ifndef WEFT_NOTES_H
#define WEFT_NOTES_H

#include "common/engine/wire.h"

/* Takes a packet that has a note and our token. False if it is refused. */
bool weft_notes_receive(weft_engine *engine, unsigned device_id, const weft_address *from,
                        const weft_frames *frames);

#endif
