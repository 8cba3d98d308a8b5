/* snapshot.h: all that a rank tells of itself, to weft-status and for the job's summary. It holds
 * no payload. It travels as 32-bit words, since Open MPI too needs hosts of one architecture. */
#ifndef WEFT_SNAPSHOT_H
#define WEFT_SNAPSHOT_H

#include <net/if.h>

#include "common/engine/engine.h"
#include "common/status/look.h"

#define WEFT_LINKS_TOLD   8 /* the hosts that a rank's data was longest on its way to */
#define WEFT_DEVICES_TOLD 12

typedef struct {
    uint64_t peer; /* a rank of that host */
    weft_link_info info;
} weft_snapshot_link;

typedef struct {
    char rail[IF_NAMESIZE];
    char backend[8];
    uint64_t bytes_sent;
} weft_snapshot_device;

typedef struct {
    char host[72];
    weft_time now; /* by the rank's own clock, as are the next four */
    weft_time polled_at;
    weft_time looked_at; /* or 0 */
    weft_time heard_at;  /* from silent_peer */
    weft_time away;      /* in all, between its program's polls */
    uint64_t bytes_sent; /* to other hosts */
    uint64_t bytes_received;
    uint32_t peers;
    uint32_t blind; /* the program's polls do not come by Weft */
    uint32_t finalizing;
    uint32_t unacknowledged; /* something that it sent has yet to arrive */
    int32_t silent_peer;     /* the rank that first stopped answering it, or WEFT_ANY */
    uint32_t link_count;
    uint32_t device_count;
    weft_look look;
    weft_counters counters;
    weft_snapshot_link links[WEFT_LINKS_TOLD];
    weft_snapshot_device devices[WEFT_DEVICES_TOLD];
} weft_snapshot;

#define WEFT_SNAPSHOT_MAX (sizeof(weft_snapshot) / 4 * WEFT_VARINT_MAX)

/* Writes at most WEFT_SNAPSHOT_MAX bytes, and returns how many. */
size_t weft_snapshot_encode(const weft_snapshot *snapshot, uint8_t *out);

/* Safe for any bytes. Counts are then within bounds, and strings end. */
bool weft_snapshot_decode(weft_slice bytes, weft_snapshot *snapshot);

/* A note's body. A snapshot takes several. */
typedef enum {
    WEFT_ASK = 1,
    WEFT_ANSWER, /* a piece of one */
    WEFT_TELL,   /* a piece of a rank's last, for the summary */
    WEFT_TOLD,   /* that has all arrived */
} weft_piece_kind;

typedef struct {
    uint8_t kind;
    uint8_t asker;   /* one of a rank's callers */
    uint16_t serial; /* the asker's, which an answer repeats */
    uint16_t offset;
    uint16_t total;
    uint8_t bytes[WEFT_NOTE_MAX - 8];
} weft_piece;

#define WEFT_PIECE_HEAD offsetof(weft_piece, bytes)

/* Pieces that are being put together. Empty when zeroed. */
typedef struct {
    uint16_t serial;
    uint16_t length;
    uint8_t bytes[WEFT_SNAPSHOT_MAX];
} weft_parcel;

/* `size` is that of the whole piece. Returns true, with the snapshot, if this was its last and none
 * was missing. */
bool weft_parcel_add(weft_parcel *parcel, const weft_piece *piece, size_t size,
                     weft_snapshot *snapshot);

#endif
