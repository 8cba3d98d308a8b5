/* process.h: watching what this process holds and does, and taking things away from it. */
#ifndef WEFT_UNIT_PROCESS_H
#define WEFT_UNIT_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t descriptors;
    size_t inheritable; /* descriptors that an exec would keep */
    size_t mapped;      /* bytes that code of this project has mapped */
} process_holdings;

process_holdings process_holds(void);

/* Fails the test unless the process holds just what it did. */
void process_assert_holds(process_holdings before);

/* Lets only `count` more descriptors be opened, until the limit is lifted. */
void process_limit_descriptors(unsigned count);
void process_lift_limit(void);

/* Gives up CAP_NET_RAW, or takes it back. */
void process_allow_raw_sockets(bool allow);

/* Runs `action` in a traced copy of the process, and counts its system calls. */
size_t process_count_calls(void (*action)(void *context), void *context);

/* Collects standard error. Ending returns the text, which lasts until the next capture ends. */
void process_begin_capture(void);
const char *process_end_capture(void);

#endif
