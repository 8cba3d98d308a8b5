/* look.h: what a rank's program was doing in MPI, as seen from one of its own polls. */
#ifndef WEFT_LOOK_H
#define WEFT_LOOK_H

#include <stdint.h>

#define WEFT_WAITS_MAX   12
#define WEFT_ARRIVED_MAX 4

/* In place of a rank or a tag. */
enum {
    WEFT_ANY = -1,
    WEFT_OTHER_JOB = -2,
};

/* A pending request, or a message that no receive has matched. A tag below WEFT_ANY is one of Open
 * MPI's own, for a collective. */
typedef struct {
    int32_t peer; /* in MPI_COMM_WORLD */
    int32_t tag;
    uint32_t is_send;
    char communicator[28];
} weft_wait;

/* What would let the call return. */
typedef enum {
    WEFT_UNTIL_UNKNOWN, /* something other than messages might, or another thread may send some */
    WEFT_UNTIL_ANY,     /* none but the listed requests can */
    WEFT_UNTIL_ALL,
} weft_until;

typedef struct {
    char call[28];        /* such as MPI_Recv; or empty */
    uint32_t until;       /* a weft_until */
    uint32_t fingerprint; /* differs once any request has begun or ended */
    uint32_t receiving;   /* a receive is matched, and its data is on its way */
    uint32_t wait_count;
    uint32_t arrived_count;
    weft_wait waits[WEFT_WAITS_MAX];
    weft_wait arrived[WEFT_ARRIVED_MAX];
} weft_look;

#endif
