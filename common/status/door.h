/* door.h: how weft-status talks to a rank of its own host, which asks the others for it.
 *
 * Each rank listens on an abstract Unix socket, which leaves no file behind and is no network port.
 * Both ends check that the other is of the same user. They exchange these structures as they are.
 */
#ifndef WEFT_DOOR_H
#define WEFT_DOOR_H

#include <sys/socket.h>
#include <sys/un.h>

#include "common/backends/rail.h"
#include "common/status/snapshot.h"

#define WEFT_DOOR_PREFIX "weft-status/"

/* The parts of a socket's name, which follow that prefix. */
typedef struct {
    unsigned user;
    unsigned job;
    unsigned size;
    unsigned rank;
    unsigned pid;
} weft_door_name;

/* Returns the address's length. */
socklen_t weft_door_address(const weft_door_name *name, struct sockaddr_un *address);

/* Takes what follows the prefix. */
bool weft_door_parse(const char *text, weft_door_name *name);

/* Whether the process at the other end is of our user. */
bool weft_door_is_own(int fd);

typedef struct {
    uint32_t rank;
    uint16_t serial;
    uint8_t misses; /* of earlier asks. With each, the rank is asked by more ways */
    uint8_t wants_place;
} weft_door_ask;

typedef enum {
    WEFT_DOOR_GREETING = 1,
    WEFT_DOOR_PLACE, /* where a rank is */
    WEFT_DOOR_PIECE,
} weft_door_kind;

#define WEFT_DOOR_PROBES 2

typedef struct {
    uint32_t kind;
    uint32_t rank;
    union {
        uint32_t version; /* WEFT_DOOR_VERSION */
        struct {
            char host[WEFT_HOST_MAX];
            uint32_t count; /* of ways to probe its TCP port */
            weft_rail rails[WEFT_DOOR_PROBES];
            weft_address addresses[WEFT_DOOR_PROBES];
        } place;
        weft_piece piece;
    };
} weft_door_reply;

#define WEFT_DOOR_HEAD    offsetof(weft_door_reply, piece)
#define WEFT_DOOR_VERSION ((uint32_t)(WEFT_WIRE_VERSION << 24 | sizeof(weft_snapshot)))

#endif
