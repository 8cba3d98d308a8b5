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
#include "common/backends/tcp/scout.h"
#include "common/backends/tcp/socket.h"
#include "common/base/clock.h"
#include "common/base/list.h"

#define WEFT_TCP_KEY_SIZE (sizeof(weft_address) - WEFT_INET_ADDRESS_SIZE)

/* The receiver's address; the sender's, and the connection's `mtu`; and a CRC32C of those two. */
#define WEFT_TCP_GREETER  (sizeof(weft_address) + 2)
#define WEFT_TCP_GREETING (sizeof(weft_address) + WEFT_TCP_GREETER + 4)

/* How long a connection must have been idle to give way: to packets that have no other way, and to
 * those that have. */
#define WEFT_TCP_PATIENCE_NEEDED WEFT_MS
#define WEFT_TCP_PATIENCE_WANTED (100 * WEFT_MS)

/* What a scout is to find out. */
typedef enum {
    WEFT_TCP_RESCUE, /* whether a new connection, perhaps with shorter packets, would not stick */
    WEFT_TCP_CHECK,  /* whether this one will stick as the one before may have */
    WEFT_TCP_WIDEN,  /* whether packets of full size pass again */
    WEFT_TCP_CALL_BACK, /* whether we can call the peer at all */
} weft_tcp_errand;

typedef struct {
    weft_time watched_at;
    weft_time looked_at; /* the next four are the kernel's, as of then */
    uint64_t acknowledged;
    weft_time rtt;
    bool holding;
    bool unanswered;
    weft_time moved_at; /* it was last seen to make progress, or to need none */

    weft_tcp_scout scout;
    weft_time scout_at; /* no other goes out before, and no redial */
    weft_tcp_errand errand;
    uint16_t trying; /* the scout's MTU */
    uint16_t passed; /* a lower one that the scout before found to work, or 0 */
    uint8_t calls_back;
} weft_tcp_watch;

/* The way to a host. There is a record only once something has gone wrong on it. */
typedef struct weft_tcp_way {
    struct weft_tcp_way *next;
    weft_ip ip;
    uint16_t mtu; /* for new connections; 0 for the interface's */
    bool doubted;
    weft_time widen_at;
    weft_time patience;
} weft_tcp_way;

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
    bool outgoing;    /* we made it */
    bool greeted;     /* by the peer */
    bool established; /* the kernel has taken bytes */
    bool full;        /* a write fell short, and epoll has not yet said that there is room */
    bool ended;       /* the peer has stopped writing */
    bool lost_data;   /* perhaps, as it died */
    bool flooded;     /* the latest read filled its buffer with whole packets */
    bool cut;         /* by `disconnect`, so what has been read of it is dropped too */
    bool kept;        /* however idle, since only one end can call */
    uint16_t mtu;     /* that its caller chose; 0 for the interface's */

    /* The rest of a frame that the kernel took only part of. Packets are borrowed, so it is a copy.
     */
    uint8_t *unsent;
    size_t unsent_length;
    size_t unsent_done;

    weft_tcp_parser parser;
    weft_tcp_watch watch;
} weft_tcp_connection;

typedef struct {
    weft_device device; /* its descriptor is an epoll set */
    weft_device_config config;
    int listener;
    bool callers_wait; /* in the listener's queue, for a connection to close */

    weft_link connections; /* the latest used first */
    weft_link dead;
    weft_link recalls;
    weft_tcp_way *ways;
    /* Of those that we accepted, and those that we made. The limit is for each kind, or ranks that
     * had used it all on calls to each other could accept none. */
    unsigned counts[2];
    unsigned limit;
    weft_address claimant; /* of the next connection that we make */
    weft_time claimed_until;

    weft_time now;       /* of the call in progress */
    weft_time polled_at; /* the epoll set */
    weft_time shared_at; /* a read moved from one connection to another */
    weft_time expired_at;
    weft_time watched_at;
    weft_tcp_pipe pipe;
    uint8_t staging[16 * WEFT_KIB];
    uint8_t incoming[128 * WEFT_KIB];
} weft_tcp_device;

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

/* Frees the dead, and with `tell` reports those that may have lost data. */
void weft_tcp_bury(weft_tcp_device *tcp, bool tell);

/* --- table.c: which connections there are --- */

/* The connection that frames for `peer` go on, or NULL. */
weft_tcp_connection *weft_tcp_find(weft_tcp_device *tcp, const weft_address *peer);

/* Starts a connection. NULL on failure, with errno EAGAIN if it is for want of room: a connection
 * that has been idle for `patience` is then asked to make some. */
weft_tcp_connection *weft_tcp_connect(weft_tcp_device *tcp, const weft_address *peer,
                                      weft_time patience);
void weft_tcp_accept(weft_tcp_device *tcp);

/* The connection has just been greeted. If there are now two to one peer, one of them ends. */
void weft_tcp_settle_rivals(weft_tcp_device *tcp, weft_tcp_connection *connection);

/* Ends the connections that are idle or stuck. */
void weft_tcp_expire(weft_tcp_device *tcp);

/* Does what the backend's `disconnect` does. */
void weft_tcp_disconnect(weft_tcp_device *tcp, const weft_address *peer);

/* --- watch.c --- */

/* To be called every few milliseconds. It may call hooks. */
void weft_tcp_watch_all(weft_tcp_device *tcp);

/* --- ways.c --- */

/* NULL if there is no record, and none is to be or can be made. */
weft_tcp_way *weft_tcp_way_to(weft_tcp_device *tcp, const weft_address *peer, bool make);

/* Has the next call to the peer's host find out whether long packets pass. */
void weft_tcp_doubt(weft_tcp_device *tcp, const weft_address *peer);

/* The connection is breaking with `error`. If we made it we call again, since the peer may have
 * something to send and be unable to call us. The second function makes the calls that are due. */
void weft_tcp_plan_recall(weft_tcp_device *tcp, const weft_tcp_connection *connection, int error);
void weft_tcp_recall(weft_tcp_device *tcp);

void weft_tcp_forget_ways(weft_tcp_device *tcp);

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
