#include "tests/unit/node/ranks.h"

weft_options ranks_options;
rank alice;
rank bob;

static const uint8_t *payload_of(uint32_t number)
{
    return unit_noise() + number % WEFT_MIB;
}

static bool is_next(rank *self, const weft_message *message)
{
    uint32_t header[2];

    if (message->length < sizeof header || message->tag >= RANK_TAGS)
        return false;
    memcpy(header, message->data, sizeof header);
    return header[0] == self->expected[message->tag]++ &&
           header[1] == message->length - sizeof header &&
           memcmp(message->data + sizeof header, payload_of(header[0]), header[1]) == 0;
}

/* cmocka's assertions work only in the main thread, so the hooks just count. */
static void on_deliver(void *context, const weft_message *message)
{
    rank *self = context;
    uint8_t last = message->data[message->length - 1];

    self->wrong += !is_next(self, message);
    self->received++;
    if (self->on_message)
        self->on_message(self);
    self->wrong += message->data[message->length - 1] != last;
}

static void on_abort(void *context)
{
    ((rank *)context)->aborts++;
}

static void on_abort_unattended(void *context)
{
    ((rank *)context)->unattended_aborts++;
}

static void on_done(weft_request *request)
{
    WEFT_CONTAINER(request, operation, request)->completions++;
}

static void reset(rank *self, uint32_t number, const char *host)
{
    *self = (rank){.config = {.name = UINT64_C(77) << 32 | number,
                              .host = host,
                              .host_ranks = 1,
                              .context = self,
                              .deliver = on_deliver,
                              .abort = on_abort,
                              .abort_unattended = on_abort_unattended}};
}

int ranks_set_up(void **state)
{
    weft_options_init(&ranks_options);
    ranks_options.backends = *state;
    reset(&alice, 0, "node0");
    reset(&bob, 1, "node1");
    network_create();
    return 0;
}

int ranks_tear_down(__attribute__((unused)) void **state)
{
    process_end_capture();
    rank_close(&alice);
    rank_close(&bob);
    network_destroy();
    assert_int_equal(alice.wrong + bob.wrong, 0);
    return 0;
}

weft_status rank_open(rank *self, int host)
{
    network_enter(host);
    return weft_node_open(&self->config, &ranks_options, &self->node);
}

void rank_close(rank *self)
{
    if (self->node)
        weft_node_close(self->node);
    self->node = NULL;
}

weft_status rank_connect(rank *self, const rank *other, bool same_host)
{
    uint8_t contact[WEFT_CONTACT_MAX];

    require(self->node && other->node);
    return weft_node_connect(self->node, other->config.name, contact,
                             weft_node_contact(other->node, contact), same_host, &self->peer);
}

void ranks_open(void)
{
    require(rank_open(&alice, HERE) == WEFT_OK && rank_open(&bob, THERE) == WEFT_OK);
    require(rank_connect(&alice, &bob, false) == WEFT_OK);
    require(rank_connect(&bob, &alice, false) == WEFT_OK);
}

void ranks_meet(void)
{
    ranks_open();
    ranks_pass(&alice, &bob, 0);
    ranks_pass(&bob, &alice, 0);
    alice.received = bob.received = 0;
}

void rank_compose(rank *self, operation *send, uint8_t tag, size_t length)
{
    uint32_t number = self->sent[tag]++;

    *send = (operation){.request.done = on_done, .header = {number, (uint32_t)length}};
    send->request.message = (weft_outgoing){
        .parts = {{send->header, sizeof send->header}, {payload_of(number), length}}, .tag = tag};
}

void rank_send(rank *self, operation *send, uint8_t tag, size_t length, bool may_hold)
{
    rank_compose(self, send, tag, length);
    if (weft_node_send(self->node, self->peer, &send->request, may_hold))
        send->completions++;
}

weft_request *rank_transfer(operation *transfer, weft_span span)
{
    *transfer = (operation){.request = {.done = on_done, .span = span}};
    return &transfer->request;
}

void ranks_poll_until(rank *only, const atomic_uint *count, unsigned goal)
{
    for (weft_time deadline = unit_deadline(); *count < goal;) {
        int events = 0;
        patience(deadline);
        if (alice.node && only != &bob)
            events += weft_node_progress(alice.node);
        if (bob.node && only != &alice)
            events += weft_node_progress(bob.node);
        /* The other rank's helper thread may be waiting for this core. */
        if (only && events == 0)
            unit_sleep(WEFT_US);
    }
    assert_int_equal(*count, goal);
}

void ranks_pass(rank *from, rank *to, size_t length)
{
    static operation send;
    unsigned before = to->received;

    rank_send(from, &send, 0, length, false);
    ranks_poll_until(NULL, &to->received, before + 1);
    ranks_poll_until(NULL, &send.completions, 1);
}

static bool all_acknowledged(rank *self)
{
    pthread_mutex_lock(&self->node->lock);
    const weft_activity *activity = self->peer->activity;
    bool empty = !activity || weft_outbox_empty(&activity->outboxes[WEFT_CONTENT_MESSAGES]);
    pthread_mutex_unlock(&self->node->lock);
    return empty;
}

void rank_await_acknowledgement(rank *self)
{
    for (weft_time deadline = unit_deadline(); !all_acknowledged(self); unit_sleep(WEFT_MS))
        patience(deadline);
}

void rank_poll_until_nap(rank *self)
{
    uint64_t before = rank_counters(self).naps;

    for (weft_time deadline = unit_deadline(); rank_counters(self).naps == before;) {
        patience(deadline);
        weft_node_progress(self->node);
    }
}

weft_counters rank_counters(rank *self)
{
    pthread_mutex_lock(&self->node->lock);
    weft_counters counters = *weft_engine_counters(self->node->engine);
    pthread_mutex_unlock(&self->node->lock);
    return counters;
}
