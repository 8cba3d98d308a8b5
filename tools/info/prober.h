/* prober.h: paths that can be driven one at a time.
 *
 * A node hides a broken path by using another, which is just what must not happen here. So each
 * device gets an engine of its own, to which each device of another host is a peer with one path.
 * While it is polled, a prober also answers the others' probes, pings and transfers. */
#ifndef WEFT_INFO_PROBER_H
#define WEFT_INFO_PROBER_H

#include "common/discovery/contact.h"
#include "common/engine/engine.h"
#include "tools/info/host.h"

#define INFO_BUFFER_SIZE (4 * WEFT_MIB) /* the longest transfer: the default transfer_budget */

typedef struct {
    struct info_prober *prober;
    weft_device *device;
    weft_engine *engine;
    weft_key key; /* of the buffer, and the same in every engine */
} info_port;

/* One of our devices and one of another host's. It must stay in place until the prober closes. */
typedef struct {
    info_port *port;
    weft_peer *peer;
    weft_request request; /* the one transfer under way */
    bool busy;            /* that transfer has not completed */
    bool answered;        /* the latest ping has been answered */
    unsigned mtu;         /* the lower MTU that the engine has found; or 0 */
} info_link;

typedef struct info_prober {
    info_host *host;
    uint64_t secret;
    size_t count;
    info_port *ports;
    uint8_t *buffer;
    info_link *link; /* that is being measured, or NULL */

    weft_time now;
    info_port *hot; /* had the latest packet */
    weft_time hot_at;
    weft_time swept_at;
    weft_time measured_at; /* the latest sign that another host is measuring this one */
} info_prober;

/* For opening the host, which comes first. */
weft_device_hooks info_prober_hooks(info_prober *prober);

void info_prober_open(info_prober *prober, info_host *host, unsigned rank);
void info_prober_close(info_prober *prober);

void info_prober_contact(const info_prober *prober, weft_contact *contact);

/* Begins to probe from one of our devices to an entry of another rank's contact. */
void info_link_open(info_link *link, info_prober *prober, unsigned ours, unsigned rank,
                    const weft_contact *contact, unsigned theirs);

/* Sends nothing more on it. */
void info_link_close(info_link *link);

static inline bool info_link_validated(const info_link *link)
{
    return link->peer && weft_peer_describe(link->peer).contacted;
}

/* These begin a round trip of 8 bytes, and a transfer from or to the other end's buffer. */
void info_link_ping(info_link *link);
void info_link_transfer(info_link *link, size_t length, bool put);

/* Does what there is to do. If that is nothing and has been for a moment, sleeps briefly. */
void info_prober_poll(info_prober *prober);

#endif
