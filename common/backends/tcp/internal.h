/* internal.h: the tcp backend's state, and what its parts call in each other.
 *
 * An address is a listening socket's, followed by a random key. Each end of a connection begins
 * with a greeting that holds both addresses, so only someone who was told ours can claim to be a
 * peer. The end that accepted greets a second time if it cannot call back, to have the connection
 * kept. */
#ifndef WEFT_TCP_INTERNAL_H
#define WEFT_TCP_INTERNAL_H

#include "common/backends/inet.h"
#include "common/backends/tcp/frames.h"
#include "common/backends/tcp/pin.h"
#include "common/backends/tcp/socket.h"
#include "common/base/clock.h"
#include "common/base/list.h"

#define WEFT_TCP_KEY_SIZE (sizeof(weft_address) - WEFT_INET_ADDRESS_SIZE)

/* The receiver's address; the sender's, and the connection's `mtu`; and a CRC32C of those two. */
#define WEFT_TCP_GREETER  (sizeof(weft_address) + 2)
#define WEFT_TCP_GREETING (sizeof(weft_address) + WEFT_TCP_GREETER + 4)

/* A connection ends without loss: one end stops writing, and reads until the other has too. */
typedef enum {
    WEFT_TCP_OPEN,
    WEFT_TCP_RETIRING, /* takes no more frames, and writes out what it holds */
    WEFT_TCP_SHUT,     /* only reads */
    WEFT_TCP_DEAD,     /* its socket is closed. It is freed later, since a caller may hold it */
} weft_tcp_state;

typedef struct {
    weft_link link;
    weft_tcp_state state;
    int fd;
    uint32_t events; /* that epoll watches */
    weft_address peer;
    weft_time opened_at;
    weft_time called_at; /* earlier, by as long as it was silent in the listener's queue */
    weft_time used_at;
    weft_time call_at;    /* when we may next dial the peer on this connection's account; or 0 */
    bool outgoing;        /* we made it */
    bool greeted;         /* by the peer */
    bool established;     /* the kernel has taken bytes */
    bool full;            /* a write fell short, and epoll has not yet said that there is room */
    bool ended;           /* the peer has stopped writing */
    bool lost_data;       /* perhaps, as it died */
    bool peer_reset;      /* it died of a reset from the peer, after the greeting */
    bool flooded;         /* the latest read filled its buffer with whole packets */
    bool cut;             /* by `disconnect`, so what has been read of it is dropped too */
    bool kept;            /* however idle, since only one end can call */
    uint8_t failed_calls; /* of ours, to a peer that called us */
    uint16_t mtu;         /* that its caller chose; 0 for the interface's */

    /* The rest of a frame that the kernel took only part of. Packets are borrowed, so it is a copy.
     */
    uint8_t *unsent;
    size_t unsent_length;
    size_t unsent_done;

    weft_tcp_parser parser;

    weft_tcp_health health; /* as of `sampled_at` */
    weft_time sampled_at;
    weft_time progress_at; /* the latest sample that showed progress, or no need of any */
} weft_tcp_connection;

typedef struct {
    weft_device device; /* its descriptor is an epoll set */
    int listener;
    bool callers_wait; /* in the listener's queue, for a connection to close */

    weft_link connections; /* the latest used first */
    weft_link dead;
    weft_link to_reopen; /* dead connections that a new call is to replace */
    weft_link probes;
    /* Of those that we accepted, and those that we made. The limit is for each kind, or ranks that
     * had used it all on calls to each other could accept none. */
    unsigned counts[2];
    unsigned limit;
    weft_address claimant; /* the peer for which the last outgoing place is reserved */
    weft_time claimed_until;

    weft_time now; /* of the call in progress */
    weft_time expired_at;
    weft_time watched_at;
    weft_tcp_pipe pipe;
    uint8_t staging[16 * WEFT_KIB];
    uint8_t incoming[128 * WEFT_KIB];
} weft_tcp_device;

/* Begins a call of the backend. */
static inline weft_tcp_device *weft_tcp_enter(weft_device *device)
{
    weft_tcp_device *tcp = (weft_tcp_device *)device;

    tcp->now = weft_clock_now();
    return tcp;
}

static inline weft_tcp_connection *weft_tcp_connection_of(weft_link *link)
{
    return WEFT_CONTAINER(link, weft_tcp_connection, link);
}

static inline void weft_tcp_touch(weft_tcp_device *tcp, weft_tcp_connection *connection)
{
    connection->used_at = tcp->now;
    weft_list_remove(&connection->link);
    weft_list_insert_after(&tcp->connections, &connection->link);
}

/* --- connection.c: one connection's life --- */

/* Takes over a socket. NULL, having closed it, on failure. */
weft_tcp_connection *weft_tcp_adopt(weft_tcp_device *tcp, int fd, bool outgoing);

/* Gives a call that has had no answer a new socket. */
void weft_tcp_redial(weft_tcp_device *tcp, weft_tcp_connection *connection);

void weft_tcp_keep(weft_tcp_connection *connection);

/* Moves on after a change of state: has epoll watch what is needed, shuts, closes. */
void weft_tcp_update(weft_tcp_device *tcp, weft_tcp_connection *connection);
void weft_tcp_retire(weft_tcp_device *tcp, weft_tcp_connection *connection);

/* Closes at once, and leaves the kernel to deliver what it has taken. */
void weft_tcp_close(weft_tcp_device *tcp, weft_tcp_connection *connection);

/* Resets the connection, whatever is lost. `error` is an errno for the user, or 0. */
void weft_tcp_abort(weft_tcp_device *tcp, weft_tcp_connection *connection, int error);

/* Frees the dead. With `tell` it reports those that may have lost data, and keeps those that are to
 * be reopened. */
void weft_tcp_reap(weft_tcp_device *tcp, bool tell);

/* Makes the calls that are due for those. */
void weft_tcp_reopen_due(weft_tcp_device *tcp);

/* Does what the backend's `reconnect` does. */
void weft_tcp_reconnect(weft_device *device, const weft_address *peer, bool reset);

/* --- table.c: which connections there are --- */

/* The connection that frames for `peer` go on, or NULL. */
weft_tcp_connection *weft_tcp_find(weft_tcp_device *tcp, const weft_address *peer);

/* Starts a connection. NULL on failure, with errno EAGAIN if it is for want of room: an idle
 * connection is then asked to make some. If the packets have no other path, the call is `urgent`,
 * and a busy connection may have to give way too. */
weft_tcp_connection *weft_tcp_connect(weft_tcp_device *tcp, const weft_address *peer, bool urgent);
void weft_tcp_accept(weft_tcp_device *tcp);

/* The connection has just been greeted. If there are now two to one peer, one of them ends. */
void weft_tcp_drop_duplicate(weft_tcp_device *tcp, weft_tcp_connection *connection);

/* Ends the connections that are idle or stuck. */
void weft_tcp_expire(weft_tcp_device *tcp);

/* Does what the backend's `disconnect` does. */
void weft_tcp_disconnect(weft_device *device, const weft_address *peer);

/* --- watch.c --- */

/* To be called every few milliseconds. It may call hooks. */
void weft_tcp_watch(weft_tcp_device *tcp);

/* Does what the backend's `probe` does. */
bool weft_tcp_probe_mtu(weft_device *device, const weft_address *peer, unsigned mtu);
void weft_tcp_end_probes(weft_tcp_device *tcp);

/* --- writer.c --- */

/* Returns how many packets were taken: all of them if the connection breaks. */
size_t weft_tcp_write(weft_tcp_device *tcp, weft_tcp_connection *connection,
                      const weft_packet *packets, size_t count);

/* Has the greeting go before any frame. */
void weft_tcp_greet(weft_tcp_device *tcp, weft_tcp_connection *connection);

/* The socket has room. */
void weft_tcp_flush(weft_tcp_device *tcp, weft_tcp_connection *connection);

/* --- reader.c --- */

/* Reads once. Returns the number of packets, counting progress on a long one as one. */
size_t weft_tcp_read(weft_tcp_device *tcp, weft_tcp_connection *connection, weft_sink *sink,
                     void *context);

#endif
