/* failures.h: makes this thread's allocations and system calls fail, as if memory had run out. The
 * linker sends the project's calls here. */
#ifndef WEFT_UNIT_FAILURES_H
#define WEFT_UNIT_FAILURES_H

#include <stdbool.h>

/* Lets `count` calls pass and fails the next; if `lasting`, all later ones too. */
void failures_begin(unsigned count, bool lasting);

/* Returns the name of the first call that failed, or NULL. */
const char *failures_end(void);

/* Allocations not freed, and threads not joined. */
long failures_live_allocations(void);
long failures_live_threads(void);

#endif
