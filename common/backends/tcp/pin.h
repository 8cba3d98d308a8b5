/* pin.h: sending the user's pages in place of a copy of them, by vmsplice and splice.
 *
 * The kernel reads the pages until the receiver has the data, and never says when that is. So this
 * suits only memory that stays as it is until the receiver itself says so. */
#ifndef WEFT_TCP_PIN_H
#define WEFT_TCP_PIN_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/bytes.h"

/* Not yet open when zeroed. One serves all sockets: it is empty between calls. */
typedef struct {
    int ends[2];
    int sink; /* /dev/null */
    bool open;
    bool impossible;
} weft_tcp_pipe;

void weft_tcp_pipe_close(weft_tcp_pipe *pipe);

/* Returns what send() would. If the pages cannot be pinned it does call send(). */
ssize_t weft_tcp_send_pinned(weft_tcp_pipe *pipe, int fd, weft_slice bytes);

#endif
