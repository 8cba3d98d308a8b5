/* ob1_start.h: a call between the start of the BTLs and the launcher's exchange. */
#ifndef WEFT_QUIRKS_OB1_START_H
#define WEFT_QUIRKS_OB1_START_H

#include <stdbool.h>

/* Whether ob1 is open. Once the PML is chosen, no other is. */
bool weft_ob1_is_open(void);

/* While ob1 is open and has not started: has `then` called once it has tried to. */
void weft_ob1_after_start(void (*then)(bool started));

#endif
