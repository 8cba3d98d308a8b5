/* node.c: opening and closing a node. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "common/backends/errors.h"
#include "common/memory/locked.h"
#include "common/node/internal.h"

#define LINGER WEFT_S

static void on_failure(void *context, const weft_peer *peer, weft_status status)
{
    weft_node *node = context;

    if (node->failed_at)
        return;
    node->failed_at = node->poller.now;
    weft_report_failure(node, peer, status);
}

static weft_status open_devices(weft_node *node, const weft_options *options, weft_text *why)
{
    size_t count = 0;
    weft_interface *interfaces = weft_interfaces_list(&count);
    weft_rails rails;

    if (!interfaces) {
        int error = errno;
        weft_text_add(why, "cannot list the network interfaces: %s.", strerror(error));
        if (!weft_backend_advise_on_shortage(error, why))
            weft_text_add(why, " To run without Weft, pass --mca btl ^weft.");
        return WEFT_ERR_UNAVAILABLE;
    }
    weft_status status = weft_rails_choose(&rails, interfaces, count, options, why);
    free(interfaces);
    if (status != WEFT_OK)
        return status;
    weft_rcache_init(&node->cache, &node->engine.counters);
    status = weft_devices_open(&node->devices, &rails, options, node->config.host_ranks,
                               &node->cache, weft_poller_hooks(node), why);
    if (status == WEFT_OK && why->length > 0) {
        weft_tell_user(node->config.host, node->config.name, why->string);
        *why = (weft_text){0};
    }
    return status;
}

static bool is_useful(const weft_node *node)
{
    for (size_t i = 0; i < node->devices.count; i++)
        if (!node->devices.items[i]->rail.loopback || node->config.loopback_only)
            return true;
    return false;
}

static weft_status start(weft_node *node, const weft_options *options, weft_text *why)
{
    weft_engine_config config = {.name = node->config.name,
                                 .credit_window = options->credit_window,
                                 .transfer_budget = options->transfer_budget,
                                 .connect_timeout = options->connect_timeout * WEFT_S,
                                 .peer_timeout = options->peer_timeout * WEFT_S,
                                 .large_threshold = options->tcp_threshold,
                                 .checksum = options->checksum,
                                 .coalesce = options->coalesce,
                                 .context = node,
                                 .emit = weft_poller_emit,
                                 .reach = weft_poller_reach,
                                 .disconnect = weft_poller_disconnect,
                                 .pin = weft_poller_pin,
                                 .notice = weft_notices_take,
                                 .fail = on_failure};

    if (getrandom(&config.secret, sizeof config.secret, 0) != sizeof config.secret) {
        weft_text_add(why, "cannot get random bytes: %s. Allow the getrandom system call.",
                      strerror(errno));
        return WEFT_ERR_UNAVAILABLE;
    }
    snprintf(config.host, sizeof config.host, "%s", node->config.host);
    for (size_t i = 0; i < node->devices.count; i++)
        config.carriers[i] = node->devices.items[i]->carrier;
    weft_engine_init(&node->engine, &config);
    weft_poller_init(node);
    node->options = *options;
    node->napper.enabled = options->wait.value == WEFT_WAIT_SLEEP;
    if (node->cache.budget > 0 &&
        !(node->config.watch_memory && node->config.watch_memory(&node->cache)))
        node->cache.budget = 0;
    if (weft_helper_start(node, options->async_progress))
        return WEFT_OK;
    weft_text_add(why,
                  "cannot start the helper thread: %s. Raise the limits on processes and open "
                  "files (ulimit -u and -n).",
                  strerror(errno));
    weft_helper_stop(node);
    return WEFT_ERR_NO_MEMORY;
}

static void discard(weft_node *node)
{
    weft_devices_close(&node->devices);
    weft_seeking_destroy(&node->seeker);
    weft_notices_destroy(&node->notices);
    pthread_mutex_destroy(&node->lock);
    free(node);
}

weft_status weft_node_open(const weft_node_config *config, const weft_options *options,
                           weft_node **opened)
{
    weft_node *node = calloc(1, sizeof *node);
    weft_text why = {0};

    *opened = NULL;
    if (!node) {
        weft_tell_user(config->host, config->name, "out of memory. Give the rank more.");
        return WEFT_ERR_NO_MEMORY;
    }
    node->config = *config;
    pthread_mutex_init(&node->lock, NULL);
    weft_list_init(&node->in_hand);
    weft_list_init(&node->delivered);
    weft_status status = weft_options_check(options, config->host_ranks, weft_host_memory(), &why);
    if (status == WEFT_OK)
        status = open_devices(node, options, &why);
    if (status == WEFT_OK && is_useful(node)) {
        status = start(node, options, &why);
        *opened = status == WEFT_OK ? node : NULL;
    }
    if (!*opened)
        discard(node);
    if (status != WEFT_OK && config->await_turn)
        config->await_turn();
    if (status != WEFT_OK)
        weft_tell_user(config->host, config->name, why.string);
    return status;
}

/* The helper has gone, so this is the only thread, and needs no lock. */
static void take_leave(weft_node *node)
{
    weft_engine *engine = &node->engine;
    weft_time *now = &node->poller.now;

    *now = weft_clock_now();
    weft_time end = *now + LINGER;
    weft_engine_close(engine, *now);
    for (weft_poller_run(node, true); engine->closing > 0 && *now < end;
         weft_poller_run(node, true)) {
        weft_helper_await_packets(node, weft_poller_arm(node, weft_engine_deadline(engine)));
        *now = weft_clock_now();
    }
}

void weft_node_close(weft_node *node)
{
    weft_helper_stop(node);
    take_leave(node);
    if (node->options.report)
        weft_report_summary(node);
    weft_engine_destroy(&node->engine);
    discard(node);
}
