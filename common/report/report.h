/* report.h: what a rank says to the user. Every line goes to standard error. */
#ifndef WEFT_REPORT_H
#define WEFT_REPORT_H

#include "common/discovery/presence.h"

typedef struct {
    weft_address to;
    int error; /* or 0 */
} weft_send_error;

/* What the messages are made from. */
typedef struct {
    weft_engine *engine;
    const weft_devices *devices;
    const weft_presence *presence;
    weft_send_error errors[WEFT_DEVICES_MAX]; /* the latest of each device */
    bool draining;                            /* the rank is finalizing */
} weft_reporter;

/* These print a message, after the word weft, the host and the rank. */
void weft_tell_user(const char *host, uint64_t name, const char *message);
WEFT_PRINTF(2) void weft_report(const weft_reporter *reporter, const char *format, ...);

void weft_report_stall(const weft_reporter *reporter, const weft_peer *peer);
void weft_report_undelivered(const weft_reporter *reporter, const weft_peer *peer);

/* `peer` is NULL if memory has run out. */
void weft_report_failure(const weft_reporter *reporter, const weft_peer *peer, weft_status status);

/* Such as "node03, rank 4". */
weft_text weft_peer_label(const weft_peer *peer);

#endif
