/* process.h: running a command with a time limit, so that nothing of it is left afterwards. */
#ifndef TUNE_PROCESS_H
#define TUNE_PROCESS_H

#include <signal.h>

typedef enum {
    TUNE_EXITED, /* `code` is its status */
    TUNE_KILLED, /* by the signal `code` */
    TUNE_TIMED_OUT,
    TUNE_NOT_STARTED, /* `code` is an errno */
} tune_ending;

typedef struct {
    tune_ending how;
    int code;
} tune_exit;

/* Hands on each line of the command's output and errors, cut if it is very long. If we are
 * interrupted meanwhile, it ends the command, and then this process by the same signal. */
tune_exit tune_process_run(char *const *command, double seconds,
                           void (*on_line)(void *context, const char *line), void *context);

/* Blocks the signals by which a user ends a program. `before` gets the mask to restore. */
void tune_hold_interruptions(sigset_t *before);

#endif
