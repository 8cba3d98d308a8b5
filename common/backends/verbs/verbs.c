/* verbs.c: packets on the reliable connections of an RDMA adapter, RoCE or InfiniBand.
 *
 * A short packet is copied through registered envelopes. The body of a long one goes from the
 * user's memory to the user's memory. To the engine, a connection that breaks is only packets lost.
 */
#include <poll.h>
#include <stdlib.h>

#include "common/backends/errors.h"
#include "common/backends/verbs/internal.h"

#define PIN_THRESHOLD (64 * WEFT_KIB)  /* below it, a copy costs less than an offer */
#define RUN_BYTES     (64 * WEFT_KIB)  /* as for tcp */
#define SPARE_BYTES   (256 * WEFT_KIB) /* of freed arrivals, kept to spare calls of malloc */
#define EXPIRE_EVERY  (100 * WEFT_MS)  /* a tenth of the least tcp_idle_timeout */
#define EVENTS_MAX    64               /* bounds the time of one call */

/* The adapter holds the sender back by itself. This only bounds what the engine keeps track of. */
#define CAPACITY 1024

/* How long a queue pair in error is given to flush. Hardware says when it has, and so seldom needs
 * this. Soft-RoCE never says, and needs at most a tick of the kernel's clock. */
#define FLUSH_HARDWARE (50 * WEFT_MS)
#define FLUSH_SOFTWARE (10 * WEFT_MS)

/* InfiniBand's MTUs. 2048 is left out: what drops 4096 is nearly always Ethernet with 1500. */
static const uint16_t plateaus[] = {1024, 512, 256, 0};

static weft_verbs_device *verbs_of(weft_device *device)
{
    return (weft_verbs_device *)device;
}

static void verbs_close(weft_device *device)
{
    weft_verbs_device *verbs = verbs_of(device);
    weft_verbs_connection *connection;

    while ((connection = WEFT_LIST_FIRST(&verbs->table.all, weft_verbs_connection, link)))
        weft_verbs_destroy(verbs, connection, false);
    weft_verbs_unstage(verbs);
    weft_verbs_release(verbs);
    weft_verbs_table_destroy(&verbs->table);
    weft_pool_destroy(&verbs->pool);
    free(verbs);
}

static weft_status verbs_open(const weft_rail *rail, const weft_device_config *config,
                              weft_device **device, weft_text *why)
{
    weft_verbs_hca hca;
    weft_status status = weft_verbs_open_hca(rail, config->named, &hca, why);

    if (status != WEFT_OK)
        return status;
    weft_verbs_device *verbs = calloc(1, sizeof *verbs);
    if (!verbs) {
        weft_ibv.close_device(hca.context);
        return weft_backend_no_memory(why);
    }
    verbs->device = (weft_device){.backend = &weft_backend_verbs,
                                  .config = *config,
                                  .rail = *rail,
                                  .attr = {.pin_threshold = PIN_THRESHOLD,
                                           .capacity = CAPACITY,
                                           .run_bytes = RUN_BYTES,
                                           .run_count = WEFT_VERBS_CHAIN_MAX / 2,
                                           .plateaus = plateaus,
                                           .guard = WEFT_GUARD_ADAPTER,
                                           .lossless = true,
                                           .must_pin = true},
                                  .same_host = config->named};
    verbs->hca = hca;
    weft_pool_init(&verbs->pool, SPARE_BYTES);
    weft_verbs_table_init(&verbs->table);
    weft_list_init(&verbs->callers);
    weft_list_init(&verbs->draining);
    weft_list_init(&verbs->due);

    status = weft_verbs_acquire(verbs, why);
    if (status == WEFT_OK)
        *device = &verbs->device;
    else
        verbs_close(&verbs->device);
    return status;
}

/* Until the peer has said how large its envelopes are, only the least size is sure to fit. */
static size_t keep_first(weft_verbs_connection *connection, const weft_packet *packet)
{
    size_t length = weft_packet_length(packet);

    if (connection->state > WEFT_VERBS_ANSWERING || connection->kept || packet->is_long ||
        length > WEFT_PACKET_MIN || !(connection->kept = malloc(WEFT_PACKET_MIN)))
        return 0;
    weft_packet_copy(connection->kept, packet);
    connection->kept_length = (uint32_t)length;
    return 1;
}

static weft_verbs_connection *connection_to(weft_verbs_device *verbs, const weft_address *to)
{
    weft_verbs_connection *connection = weft_verbs_find(&verbs->table, to);
    return connection ? connection : weft_verbs_connect(verbs, to);
}

static bool takes_packets(const weft_verbs_connection *connection)
{
    return connection && connection->state == WEFT_VERBS_OPEN && !connection->kept;
}

static size_t verbs_send(weft_device *device, const weft_address *to, const weft_packet *packets,
                         size_t count)
{
    weft_verbs_device *verbs = verbs_of(device);
    weft_verbs_connection *connection = connection_to(verbs, to);
    size_t taken = count;

    if (takes_packets(connection))
        taken = weft_verbs_write(verbs, connection, packets, count);
    else if (connection && count > 0)
        taken = keep_first(connection, packets);
    weft_verbs_unstage(verbs);
    return taken;
}

static bool verbs_reach(weft_device *device, const weft_address *to)
{
    return takes_packets(connection_to(verbs_of(device), to));
}

static void verbs_disconnect(weft_device *device, const weft_address *address)
{
    weft_verbs_device *verbs = verbs_of(device);
    weft_verbs_connection *connection = weft_verbs_find(&verbs->table, address);

    if (connection)
        weft_verbs_abort(verbs, connection, 0);
}

static void verbs_reconnect(weft_device *device, const weft_address *address, bool reset)
{
    (void)reset;
    verbs_disconnect(device, address);
    verbs_reach(device, address);
}

static void take_completions(weft_verbs_device *verbs, int count)
{
    uint32_t emptied[WEFT_VERBS_POLL_MAX];
    size_t envelopes = 0;

    verbs->polled += (uint64_t)count;
    for (const struct ibv_wc *done = verbs->completions; done < verbs->completions + count;
         done++) {
        switch (weft_verbs_purpose_of(done->wr_id)) {
        case WEFT_VERBS_FOR_ENVELOPE:
            weft_verbs_on_message(verbs, done);
            emptied[envelopes++] = weft_verbs_index_of(done->wr_id);
            break;
        case WEFT_VERBS_FOR_WORK:
            weft_verbs_on_work(verbs, done);
            break;
        default:
            weft_verbs_on_datagram(verbs, done);
        }
    }
    if (!weft_verbs_post_envelopes(verbs, emptied, envelopes))
        verbs->device.last_error = EIO;
}

/* One that finds no room joins the end of the list again. */
static void post_all_due(weft_verbs_device *verbs)
{
    const weft_link *last = verbs->due.previous;

    for (weft_link *link = NULL; link != last && (link = weft_list_pop(&verbs->due));)
        weft_verbs_post_due(verbs, WEFT_CONTAINER(link, weft_verbs_connection, due));
}

static int poll_completions(weft_verbs_device *verbs)
{
    int count = ibv_poll_cq(verbs->cq, WEFT_VERBS_POLL_MAX, verbs->completions);
    return count > 0 ? count : 0;
}

static size_t verbs_receive(weft_device *device, weft_sink *sink, void *context)
{
    weft_verbs_device *verbs = verbs_of(device);
    int count = verbs->early ? verbs->early : poll_completions(verbs);
    bool empty = !verbs->early && count < WEFT_VERBS_POLL_MAX;

    verbs->early = 0;
    verbs->packets = 0;
    if (count > 0) {
        verbs->sink = sink;
        verbs->sink_context = context;
        take_completions(verbs, count);
    }
    if (!weft_list_empty(&verbs->draining))
        weft_verbs_reap(verbs, empty);
    if (!weft_list_empty(&verbs->due))
        post_all_due(verbs);
    return verbs->packets;
}

static void on_queue_pair_event(weft_verbs_device *verbs, const struct ibv_async_event *event)
{
    weft_verbs_connection *connection =
        weft_verbs_find_qpn(&verbs->table, event->element.qp->qp_num);

    verbs->datagrams.failed |= event->element.qp == verbs->datagrams.qp;
    if (!connection)
        return;
    weft_verbs_abort(verbs, connection, ECONNRESET);
    if (event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED)
        weft_verbs_flushed(verbs, connection);
}

/* A port that goes down needs nothing done: its connections time out if it stays so. */
static void take_events(weft_verbs_device *verbs)
{
    struct ibv_async_event event;

    for (int i = 0; i < EVENTS_MAX && !weft_ibv.get_async_event(verbs->hca.context, &event); i++) {
        switch (event.event_type) {
        case IBV_EVENT_QP_FATAL:
        case IBV_EVENT_QP_REQ_ERR:
        case IBV_EVENT_QP_ACCESS_ERR:
        case IBV_EVENT_QP_LAST_WQE_REACHED:
            on_queue_pair_event(verbs, &event);
            break;
        case IBV_EVENT_SRQ_LIMIT_REACHED:
            verbs->overruns++;
            verbs->ran_dry = true;
            break;
        case IBV_EVENT_CQ_ERR:
        case IBV_EVENT_SRQ_ERR:
        case IBV_EVENT_DEVICE_FATAL:
            verbs->device.last_error = EIO;
            break;
        default:
            break;
        }
        weft_ibv.ack_async_event(&event);
    }
}

/* An event must be read, or its descriptor stays readable. One may be left from long ago, since a
 * thread that polls never reads them. */
static bool verbs_arm(weft_device *device)
{
    weft_verbs_device *verbs = verbs_of(device);
    struct pollfd fds[] = {{.fd = device->fd, .events = POLLIN},
                           {.fd = device->other_fd, .events = POLLIN}};
    struct ibv_cq *cq;
    void *context;

    poll(fds, WEFT_COUNT_OF(fds), 0);
    if (fds[0].revents && weft_ibv.get_cq_event(verbs->channel, &cq, &context) == 0) {
        weft_ibv.ack_cq_events(cq, 1);
        verbs->armed = false;
    }
    if (fds[1].revents)
        take_events(verbs);
    if (!verbs->armed)
        verbs->armed = ibv_req_notify_cq(verbs->cq, 0) == 0;
    /* What completed before that raises no event, and a completion queue cannot be peeked at. */
    if (!verbs->early)
        verbs->early = poll_completions(verbs);
    return !verbs->early;
}

static void await_flushes(weft_verbs_device *verbs, weft_time now)
{
    weft_time flush_time = verbs->hca.software ? FLUSH_SOFTWARE : FLUSH_HARDWARE;

    take_events(verbs);
    WEFT_LIST_EACH (at, &verbs->draining) {
        weft_verbs_connection *connection = WEFT_CONTAINER(at, weft_verbs_connection, unsettled);
        if (now >= connection->since + flush_time)
            weft_verbs_flushed(verbs, connection);
    }
}

static void verbs_maintain(weft_device *device)
{
    weft_verbs_device *verbs = verbs_of(device);
    weft_time now = weft_clock_now();

    if (verbs->datagrams.failed)
        weft_verbs_datagrams_mend(verbs);
    weft_verbs_call_again(verbs, now);
    if (!weft_list_empty(&verbs->draining))
        await_flushes(verbs, now);
    if (now < verbs->expired_at + EXPIRE_EVERY)
        return;
    verbs->expired_at = now;
    take_events(verbs);
    if (verbs->ran_dry)
        weft_verbs_watch_envelopes(verbs);
    verbs->ran_dry = false;
    weft_verbs_expire(verbs, now);
}

/* Nothing is dropped, since the sender tries again. This counts the tenths of a second in which the
 * envelopes ran out. */
static uint64_t verbs_take_overruns(weft_device *device)
{
    weft_verbs_device *verbs = verbs_of(device);

    take_events(verbs);
    uint64_t overruns = verbs->overruns;
    verbs->overruns = 0;
    return overruns;
}

/* The adapter outlasts a bond or a VLAN on it. Connections by the old one time out, and the next
 * call looks for our GID on the new one. */
static bool verbs_relink(weft_device *device)
{
    weft_verbs_hca *hca = &verbs_of(device)->hca;

    if (!hca->infiniband)
        hca->gid.interface = device->rail.index;
    return true;
}

const weft_backend weft_backend_verbs = {
    .name = "verbs",
    .id = WEFT_VERBS_ID,
    .free_poll = true,
    .adapter = true,
    .open = verbs_open,
    .close = verbs_close,
    .send = verbs_send,
    .receive = verbs_receive,
    .take_overruns = verbs_take_overruns,
    .describe = weft_verbs_describe,
    .reach = verbs_reach,
    .disconnect = verbs_disconnect,
    .reconnect = verbs_reconnect,
    .pin = weft_verbs_pin,
    .arm = verbs_arm,
    .relink = verbs_relink,
    .maintain = verbs_maintain,
};
