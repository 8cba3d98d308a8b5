/* grant.h: weft-rawsock's answer. It reads nothing, and sends this one message to its standard
 * output, which is a Unix socket. */
#ifndef WEFT_ETH_GRANT_H
#define WEFT_ETH_GRANT_H

#include <sys/socket.h>

#include "common/backends/eth/frame.h"

/* Changes with this message, and with what the filter takes a frame to be. */
#define WEFT_ETH_GRANT_VERSION 2

/* The sockets of a device, which come with the message unless it holds an error. */
enum {
    WEFT_ETH_RECEIVER, /* of the station's frames */
    WEFT_ETH_BATCHER,  /* receives nothing */
    WEFT_ETH_SOCKETS,
};

/* With protocol 0 nothing arrives until the bind, when the filter and the ring are in place. */
static inline int weft_eth_socket(void)
{
    return socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

typedef struct {
    int32_t version;
    int32_t error; /* an errno, or 0 */
    uint8_t station[WEFT_ETH_STATION_SIZE];
    uint8_t zeros[2]; /* so that no padding carries the stack of a privileged program */
} weft_eth_grant;

typedef struct {
    _Alignas(struct cmsghdr) uint8_t bytes[CMSG_SPACE(WEFT_ETH_SOCKETS * sizeof(int))];
} weft_eth_grant_control;

#endif
