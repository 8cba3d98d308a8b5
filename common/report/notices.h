/* notices.h: warnings about the network while the job goes on.
 *
 * The engine reports each path, and one cable carries many: one for each backend and each rank at
 * its far end. So the user hears only of changes for a host and a rail, and at a limited rate. */
#ifndef WEFT_NOTICES_H
#define WEFT_NOTICES_H

#include "common/report/report.h"

struct weft_logged_path {
    bool known;
    uint8_t state;
    uint8_t roles;
};

/* The owner sets `reporter`, and zeroes the rest. */
typedef struct {
    const weft_reporter *reporter;
    struct weft_link_state *links;
    bool deferred; /* the rate limit has held back a warning */
    weft_time told_stall_at;
    weft_time told_undelivered_at;
    struct weft_logged_path (*logged)[WEFT_PATHS_MAX]; /* by the peer's index and the path's id */
    uint32_t logged_peers;
} weft_notices;

void weft_notices_take(weft_notices *notices, const weft_peer *peer, const weft_notice *notice,
                       weft_time now);

/* Prints the deferred warnings that the rate limit now allows. */
void weft_notices_catch_up(weft_notices *notices, weft_time now);

/* Logs each path that is new, or whose state or roles have changed, since the last call. Its time
 * grows with the number of peers. */
void weft_notices_log_paths(weft_notices *notices, weft_logger *log);
void weft_notices_destroy(weft_notices *notices);

#endif
