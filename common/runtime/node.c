/* node.c: opening and closing a node. */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/backends/errors.h"
#include "common/memory/locked.h"
#include "common/runtime/internal.h"

#define LINGER WEFT_S /* for closes to be answered; see weft_node_close */

#ifndef WEFT_INVARIANTS
#define WEFT_INVARIANTS 0
#endif

static weft_status open_devices(weft_node *node, const weft_options *options, weft_text *why)
{
    size_t count = 0;
    weft_interface *interfaces =
        weft_links_open(&node->links) ? weft_interfaces_list(&count) : NULL;
    weft_rails rails;

    if (!interfaces) {
        int error = errno;
        weft_text_add(why, "cannot list the network interfaces: %s.", strerror(error));
        if (!weft_backend_advise_on_shortage(error, why))
            weft_text_add(why, " Allow netlink sockets, or pass --mca btl ^weft.");
        return WEFT_ERR_UNAVAILABLE;
    }
    weft_status status = weft_rails_choose(&rails, interfaces, count, options, why);
    free(interfaces);
    if (status != WEFT_OK)
        return status;
    weft_rcache_init(&node->cache, weft_engine_counters(node->engine));
    status = weft_devices_open(&node->devices, &rails, options, node->config.host_ranks,
                               &node->cache, weft_hooks_of(node), why);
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

/* A user who has chosen a connect_timeout gets just that. */
static bool outlasts_outages(const weft_options *options)
{
    weft_options usual;

    weft_options_init(&usual);
    return options->connect_timeout == usual.connect_timeout &&
           (!options->peer_timeout || options->peer_timeout > options->connect_timeout);
}

static weft_time cpu_time(void *context)
{
    (void)context;
    return weft_clock_cpu();
}

static weft_status open_trace(weft_node *node, const char *folder, weft_text *why)
{
    weft_time epoch = weft_clock_read(CLOCK_REALTIME) - weft_clock_now();

    if (fnmatch("@([01]|true|false|yes|no|on|off)", folder, FNM_EXTMATCH | FNM_CASEFOLD) == 0) {
        weft_option_reject("trace", folder, "but must be a folder, or empty for no trace.", why);
        return WEFT_ERR_INVALID;
    }
    if (!weft_trace_file_open(&node->trace, folder, node->config.name, node->config.host, epoch,
                              why))
        return WEFT_ERR_INVALID;
    for (unsigned id = 0; id < node->devices.count; id++) {
        const weft_device *device = node->devices.items[id];
        weft_trace_file_add_device(&node->trace, id, device->backend->name, device->rail.name);
    }
    return WEFT_OK;
}

static void trace(void *context, const char *line, size_t length)
{
    weft_node *node = context;

    if (!weft_trace_file_write(&node->trace, line, length))
        weft_report(&node->reporter, "cannot write the trace: %s. The job goes on without it.",
                    strerror(errno));
}

static weft_status start(weft_node *node, const weft_options *options, weft_text *why)
{
    weft_engine_config config = {.name = node->config.name,
                                 .credit_window = options->credit_window,
                                 .transfer_budget = options->transfer_budget,
                                 .connect_timeout = options->connect_timeout * WEFT_S,
                                 .peer_timeout = options->peer_timeout * WEFT_S,
                                 .outlasts_outages = outlasts_outages(options),
                                 .large_threshold = options->tcp_threshold,
                                 .checking = weft_options_checking(options),
                                 .coalesce = options->coalesce,
                                 .check_invariants = WEFT_INVARIANTS,
                                 .context = node,
                                 .emit = weft_hook_emit,
                                 .reach = weft_hook_reach,
                                 .disconnect = weft_hook_disconnect,
                                 .reconnect = weft_hook_reconnect,
                                 .probe = weft_hook_probe,
                                 .pin = weft_hook_pin,
                                 .max_packet = weft_hook_max_packet,
                                 .cpu_time = cpu_time,
                                 .notice = weft_failure_on_notice,
                                 .note = weft_status_on_note,
                                 .fail = weft_failure_take};

    config.trace = options->trace && *options->trace ? trace : NULL;
    if (config.trace && open_trace(node, options->trace, why) != WEFT_OK)
        return WEFT_ERR_INVALID;
    if (getrandom(&config.secret, sizeof config.secret, 0) != sizeof config.secret) {
        weft_text_add(why, "cannot get random bytes: %s. Allow the getrandom system call.",
                      strerror(errno));
        return WEFT_ERR_UNAVAILABLE;
    }
    snprintf(config.host, sizeof config.host, "%s", node->config.host);
    for (size_t i = 0; i < node->devices.count; i++)
        config.devices[i] = node->devices.items[i]->attr;
    weft_engine_init(node->engine, &config);
    weft_poller_init(node);
    if (node->poller.sockets && !node->poller.readiness.context)
        WEFT_LOG(options->log, "silent sockets are polled: io_setup cannot be used here");
    node->options = *options;
    node->napper.enabled = options->wait.value == WEFT_WAIT_SLEEP;
    if (!weft_gathering_open(node, options)) {
        weft_text_add(why, "there is no memory for the job's summary. Turn the report off.");
        return WEFT_ERR_NO_MEMORY;
    }
    weft_callers_open(node);
    if (weft_helper_start(node, options->async_progress))
        return WEFT_OK;
    weft_text_add(why,
                  "cannot start the helper thread: %s. Raise the limits on processes and open "
                  "files (ulimit -u and -n).",
                  strerror(errno));
    weft_helper_stop(node);
    return WEFT_ERR_NO_MEMORY;
}

void weft_node_wire_up(weft_node *node, const weft_node_config *config, weft_engine *engine)
{
    *node = (weft_node){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .config = *config,
        .engine = engine,
        .links.fd = -1,
        .status.door = -1,
        .candidates = {.engine = engine, .devices = &node->devices},
        .reporter = {.engine = engine, .devices = &node->devices, .presence = &node->presence},
        .notices.reporter = &node->reporter};
    weft_list_init(&node->in_hand);
    weft_list_init(&node->delivered);
    weft_presence_init(&node->presence, engine, &node->devices);
}

static void *stop_watching(void *readiness)
{
    weft_readiness_close(readiness);
    return NULL;
}

/* For each of these two the kernel waits tens of milliseconds, so they wait side by side. */
static void close_devices(weft_node *node)
{
    weft_readiness *readiness = &node->poller.readiness;
    pthread_t thread;
    bool beside = readiness->context && weft_thread_start(&thread, stop_watching, readiness) == 0;

    weft_devices_close(&node->devices);
    if (beside)
        pthread_join(thread, NULL);
    weft_readiness_close(readiness);
}

static void discard(weft_node *node)
{
    if (node->status.door >= 0)
        close(node->status.door);
    weft_gathering_close(node);
    close_devices(node);
    weft_links_close(&node->links);
    weft_candidates_destroy(&node->candidates);
    weft_notices_destroy(&node->notices);
    weft_trace_file_close(&node->trace);
    pthread_mutex_destroy(&node->lock);
    free(node->engine);
    free(node);
}

/* A wrong setting always ends the job: to go on would hide the mistake. */
static weft_status explain(const weft_node_config *config, weft_status status, weft_text *why)
{
    bool goes_on = config->optional && status != WEFT_ERR_INVALID;

    if (goes_on)
        weft_text_add(why, " This rank goes on without Weft.");
    else if (config->await_turn)
        config->await_turn();
    weft_tell_user(config->host, config->name, why->string);
    return goes_on ? WEFT_OK : status;
}

weft_status weft_node_open(const weft_node_config *config, const weft_options *options,
                           weft_node **opened)
{
    weft_node *node = malloc(sizeof *node);
    weft_engine *engine = weft_engine_allocate();
    weft_text why = {0};

    *opened = NULL;
    if (!node || !engine) {
        free(node);
        free(engine);
        weft_text_add(&why, "out of memory. Give the rank more.");
        return explain(config, WEFT_ERR_NO_MEMORY, &why);
    }
    weft_node_wire_up(node, config, engine);
    weft_status status = weft_options_check(options, config->host_ranks, weft_host_memory(), &why);
    if (status == WEFT_OK)
        status = open_devices(node, options, &why);
    if (status == WEFT_OK && is_useful(node)) {
        status = start(node, options, &why);
        *opened = status == WEFT_OK ? node : NULL;
    }
    if (!*opened)
        discard(node);
    return status == WEFT_OK ? WEFT_OK : explain(config, status, &why);
}

/* The helper has gone, so this is the only thread, and needs no lock. */
static void close_peers(weft_node *node)
{
    weft_engine *engine = node->engine;
    weft_time *now = &node->poller.now;

    *now = weft_clock_now();
    weft_time end = *now + LINGER;
    weft_engine_close(engine, *now);
    for (weft_poller_run(node); weft_engine_describe(engine).closing > 0 && *now < end;
         weft_poller_run(node)) {
        weft_helper_await_packets(node, weft_poller_arm(node, weft_engine_deadline(engine)));
        *now = weft_clock_now();
    }
}

void weft_node_close(weft_node *node)
{
    weft_node_dismiss_callers(node);
    weft_helper_stop(node);
    close_peers(node);
    weft_gathering_report(node);
    weft_presence_destroy(&node->presence);
    weft_engine_destroy(node->engine);
    discard(node);
}

void weft_node_stats(weft_node *node, weft_stats *stats)
{
    pthread_mutex_lock(&node->lock);
    weft_stats_take(stats, node->engine, &node->devices);
    pthread_mutex_unlock(&node->lock);
}

void weft_node_log_paths(weft_node *node, weft_logger *log)
{
    pthread_mutex_lock(&node->lock);
    weft_notices_log_paths(&node->notices, log);
    pthread_mutex_unlock(&node->lock);
}
