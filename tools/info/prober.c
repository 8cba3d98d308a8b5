#include "tools/info/prober.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>

#include "common/base/clock.h"
#include "tools/info/output.h"

/* After a packet it spins as a rank does, but briefly, or hosts that share a core would starve each
 * other. The other two keep the backends' timers served, as a rank's polling does. */
#define SPIN_FOR    (100 * WEFT_US)
#define SWEEP_EVERY (500 * WEFT_US)
#define SLEEP_MOST  (4 * WEFT_MS)

/* A packet this long is part of a measurement, since probes are shorter. */
#define BULK_PACKET 512

enum {
    PING = 1,
    PONG,
};

static uint64_t name_of(unsigned rank, unsigned device)
{
    return (uint64_t)device << 32 | rank;
}

/* --- From an engine to its device --- */

static size_t emit(void *context, unsigned device_id, const weft_address *to,
                   const weft_packet *packets, size_t count)
{
    info_port *port = context;

    (void)device_id;
    return port->device->backend->send(port->device, to, packets, count);
}

static bool reach(void *context, unsigned device_id, const weft_address *to)
{
    weft_device *device = ((info_port *)context)->device;

    (void)device_id;
    return !device->backend->reach || device->backend->reach(device, to);
}

static void disconnect(void *context, unsigned device_id, const weft_address *address)
{
    weft_device *device = ((info_port *)context)->device;

    (void)device_id;
    if (device->backend->disconnect)
        device->backend->disconnect(device, address);
}

static void reconnect(void *context, unsigned device_id, const weft_address *address, bool reset)
{
    weft_device *device = ((info_port *)context)->device;

    (void)device_id;
    device->backend->reconnect(device, address, reset);
}

static bool probe(void *context, unsigned device_id, const weft_address *address, unsigned mtu)
{
    weft_device *device = ((info_port *)context)->device;

    (void)device_id;
    return device->backend->probe(device, address, mtu);
}

static bool pin(void *context, unsigned device_id, const weft_address *to, weft_slice whole,
                weft_slice piece)
{
    weft_device *device = ((info_port *)context)->device;

    (void)device_id;
    return device->backend->pin(device, to, whole, piece);
}

static uint32_t max_packet(void *context, unsigned device_id, const weft_address *to)
{
    (void)device_id;
    return weft_device_max_packet(((info_port *)context)->device, to);
}

static void on_notice(void *context, weft_peer *peer, const weft_notice *notice)
{
    info_link *link = ((info_port *)context)->prober->link;

    if (link && link->peer == peer && notice->kind == WEFT_NOTICE_MTU)
        link->mtu = notice->mtu;
}

/* A peer's failure needs no action here: its transfer fails too. */
static void on_failure(void *context, const weft_peer *peer, weft_status status)
{
    (void)context;
    (void)status;
    if (!peer)
        info_die("out of memory. Give the process more.");
}

/* --- From a device to its engine --- */

static info_port *port_of(void *context, const weft_device *device)
{
    info_port *port = ((info_prober *)context)->ports;

    while (port->device != device)
        port++;
    return port;
}

static void note_traffic(info_prober *prober, info_port *port)
{
    prober->hot = port;
    prober->hot_at = prober->now;
}

static uint8_t *locate(void *context, weft_device *device, weft_slice head, size_t body_length)
{
    info_prober *prober = context;
    info_port *port = port_of(prober, device);

    note_traffic(prober, port);
    prober->measured_at = prober->now;
    return weft_engine_locate(port->engine, 0, head, body_length);
}

static void placed(void *context, weft_device *device, weft_slice head, size_t body_length)
{
    weft_engine_receive_placed(port_of(context, device)->engine, 0, head, body_length,
                               ((info_prober *)context)->now);
}

static bool borrow(void *context, weft_device *device, weft_slice head, size_t body_length,
                   weft_loan *loan)
{
    return weft_engine_borrow(port_of(context, device)->engine, 0, head, body_length, loan);
}

static void repay(void *context, weft_device *device, weft_loan *loan, weft_slice head,
                  size_t body_length, bool arrived)
{
    weft_engine_repay(port_of(context, device)->engine, 0, loan, head, body_length, arrived,
                      ((info_prober *)context)->now);
}

static void on_event(void *context, weft_device *device, const weft_address *address,
                     const weft_event *event)
{
    weft_engine_on_event(port_of(context, device)->engine, 0, address, event,
                         ((info_prober *)context)->now);
}

static unsigned connection_mtu(void *context, weft_device *device, const weft_address *address)
{
    return weft_engine_connection_mtu(port_of(context, device)->engine, 0, address);
}

weft_device_hooks info_prober_hooks(info_prober *prober)
{
    return (weft_device_hooks){.context = prober,
                               .locate = locate,
                               .placed = placed,
                               .borrow = borrow,
                               .repay = repay,
                               .event = on_event,
                               .mtu = connection_mtu};
}

static void take_packet(void *context, const weft_address *from, const uint8_t *packet,
                        size_t length)
{
    info_port *port = context;

    if (length >= BULK_PACKET)
        port->prober->measured_at = port->prober->now;
    weft_engine_receive(port->engine, 0, from, packet, length, port->prober->now);
}

/* --- Opening and closing --- */

static void open_port(info_prober *prober, unsigned rank, unsigned number)
{
    const weft_options *options = &prober->host->settings->options;
    info_port *port = &prober->ports[number];
    weft_device *device = prober->host->devices.items[number];
    weft_engine_config config = {.name = name_of(rank, number),
                                 .secret = prober->secret + number,
                                 .devices = {device->attr},
                                 .credit_window = options->credit_window,
                                 .transfer_budget = options->transfer_budget,
                                 .large_threshold = options->tcp_threshold,
                                 .checking = weft_options_checking(options),
                                 .context = port,
                                 .emit = emit,
                                 .reach = reach,
                                 .disconnect = disconnect,
                                 .reconnect = reconnect,
                                 .probe = probe,
                                 .pin = pin,
                                 .max_packet = max_packet,
                                 .notice = on_notice,
                                 .fail = on_failure};

    memcpy(config.host, prober->host->name, sizeof config.host);
    port->prober = prober;
    port->device = device;
    port->engine = weft_engine_allocate();
    if (!port->engine)
        on_failure(port, NULL, WEFT_ERR_NO_MEMORY);
    weft_engine_init(port->engine, &config);
    port->key = weft_regions_add(weft_engine_regions(port->engine), prober->buffer,
                                 INFO_BUFFER_SIZE, WEFT_ACCESS_READ | WEFT_ACCESS_WRITE);
    if (!port->key)
        on_failure(port, NULL, WEFT_ERR_NO_MEMORY);
}

void info_prober_open(info_prober *prober, info_host *host, unsigned rank)
{
    *prober = (info_prober){.host = host, .count = host->devices.count, .now = weft_clock_now()};
    if (getrandom(&prober->secret, sizeof prober->secret, 0) != sizeof prober->secret)
        info_die("cannot get random bytes: %s. Allow the getrandom system call.", strerror(errno));
    prober->ports = info_allocate(prober->count, sizeof *prober->ports);
    /* Its pages are touched now rather than in a measurement. It outlasts the devices, so it may
     * stay registered with no watch on the process's memory. */
    prober->buffer = memset(info_allocate(INFO_BUFFER_SIZE, 1), 'w', INFO_BUFFER_SIZE);
    for (unsigned i = 0; i < prober->count; i++)
        open_port(prober, rank, i);
}

void info_prober_close(info_prober *prober)
{
    for (size_t i = 0; i < prober->count; i++) {
        weft_engine_destroy(prober->ports[i].engine);
        free(prober->ports[i].engine);
    }
    weft_devices_close(&prober->host->devices);
    free(prober->ports);
    free(prober->buffer);
}

void info_prober_contact(const info_prober *prober, weft_contact *contact)
{
    *contact = (weft_contact){.secret = prober->secret};
    memcpy(contact->host, prober->host->name, sizeof contact->host);
    weft_devices_describe(&prober->host->devices, contact);
}

/* --- Links --- */

void info_link_open(info_link *link, info_prober *prober, unsigned ours, unsigned rank,
                    const weft_contact *contact, unsigned theirs)
{
    weft_engine *engine = prober->ports[ours].engine;

    link->port = &prober->ports[ours];
    link->peer = weft_engine_add_peer(engine, name_of(rank, theirs), contact->secret + theirs,
                                      contact->host);
    if (!link->peer)
        on_failure(link->port, NULL, WEFT_ERR_NO_MEMORY);
    weft_engine_add_path(engine, link->peer, 0, 0, &contact->entries[theirs].address,
                         WEFT_PROBE_AT_ONCE);
    weft_engine_greet(engine, link->peer, prober->now = weft_clock_now());
}

void info_link_close(info_link *link)
{
    if (link->peer)
        weft_engine_lose(link->port->engine, link->peer);
}

static weft_outgoing eight_bytes(uint8_t tag)
{
    return (weft_outgoing){.parts = {{"weftinfo", 8}}, .tag = tag};
}

static void on_sent(weft_request *request)
{
    free(request);
}

static void send_message(info_port *port, weft_peer *peer, uint8_t tag)
{
    weft_outgoing message = eight_bytes(tag);
    weft_time now = port->prober->now;

    if (weft_engine_try_send(port->engine, peer, &message, false, now))
        return;
    weft_request *request = info_allocate(1, sizeof *request);
    *request = (weft_request){.done = on_sent, .message = message};
    if (weft_engine_send(port->engine, peer, request, false, now) == WEFT_SEND_DONE)
        free(request);
}

static void begin(info_link *link)
{
    info_prober *prober = link->port->prober;

    prober->now = weft_clock_now();
    note_traffic(prober, link->port);
}

void info_link_ping(info_link *link)
{
    begin(link);
    link->answered = false;
    send_message(link->port, link->peer, PING);
}

static void on_transferred(weft_request *request)
{
    WEFT_CONTAINER(request, info_link, request)->busy = false;
}

void info_link_transfer(info_link *link, size_t length, bool put)
{
    info_port *port = link->port;

    begin(link);
    link->busy = true;
    link->request =
        (weft_request){.done = on_transferred,
                       .span = {.local = port->prober->buffer, .length = length, .key = port->key}};
    (put ? weft_engine_put : weft_engine_get)(port->engine, link->peer, &link->request,
                                              port->prober->now);
}

/* --- Polling --- */

static void serve(info_port *port)
{
    info_prober *prober = port->prober;
    weft_engine *engine = port->engine;

    if (port->device->backend->receive(port->device, take_packet, port) > 0)
        note_traffic(prober, port);
    weft_engine_advance(engine, prober->now);
    for (weft_message *message; (message = weft_engine_take_message(engine));) {
        if (message->tag == PING) {
            prober->measured_at = prober->now;
            send_message(port, message->peer, PONG);
        } else if (prober->link && prober->link->peer == message->peer) {
            prober->link->answered = true;
        }
        weft_engine_release(engine, message);
    }
    for (weft_request *request; (request = weft_engine_take_completed(engine));)
        request->done(request);
}

static void sleep_on_devices(const info_prober *prober)
{
    struct pollfd fds[2 * WEFT_DEVICES_MAX];
    weft_time until = prober->now + SLEEP_MOST;

    for (size_t i = 0; i < prober->count; i++) {
        weft_device *device = prober->ports[i].device;
        fds[2 * i] = (struct pollfd){.fd = device->fd, .events = POLLIN};
        fds[2 * i + 1] = (struct pollfd){.fd = device->other_fd, .events = POLLIN};
        until = weft_min(until, weft_engine_deadline(prober->ports[i].engine));
        if (device->backend->arm && !device->backend->arm(device))
            until = 0;
    }
    struct timespec timeout = weft_timespec_of(until - weft_min(until, prober->now));
    if (ppoll(fds, 2 * prober->count, &timeout, NULL) <= 0)
        return;
    /* An error stays on a socket, and ends every sleep, until it is read. */
    for (size_t i = 0; i < 2 * prober->count; i++)
        if (fds[i].revents & POLLERR)
            getsockopt(fds[i].fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
}

void info_prober_poll(info_prober *prober)
{
    prober->now = weft_clock_now();
    if (prober->now >= prober->hot_at + SPIN_FOR) {
        sleep_on_devices(prober);
        prober->now = weft_clock_now();
    } else if (prober->now < prober->swept_at + SWEEP_EVERY) {
        serve(prober->hot);
        return;
    }
    prober->swept_at = prober->now;
    for (info_port *port = prober->ports; port < prober->ports + prober->count; port++) {
        if (port->device->backend->maintain)
            port->device->backend->maintain(port->device);
        serve(port);
    }
}
