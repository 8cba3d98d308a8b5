/* status.h: the one status type. */
#ifndef WEFT_STATUS_H
#define WEFT_STATUS_H

typedef enum {
    WEFT_OK = 0,
    WEFT_ERR_NO_MEMORY,
    WEFT_ERR_INVALID,     /* a setting or an address that makes no sense */
    WEFT_ERR_UNAVAILABLE, /* no network, privilege or backend for the job */
    WEFT_ERR_NO_PORT,     /* btl/tcp's range of ports has none to spare */
    WEFT_ERR_UNREACHABLE, /* no path to the peer was ever validated */
    WEFT_ERR_TIMEOUT,     /* the peer was reached once, and takes no data now */
    WEFT_ERR_CLOSED,      /* the peer has finalized */
    WEFT_ERR_ACCESS,      /* the remote memory is not registered for this */
    WEFT_ERR_PROTOCOL,    /* the peer sent what no Weft sends */
} weft_status;

#endif
