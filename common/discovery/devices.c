#include "common/discovery/devices.h"

#include <strings.h>
#include <sys/resource.h>

#include "common/backends/eth/rawsock.h"
#include "common/memory/locked.h"

/* The default limit on a device's connections, however many descriptors there are. Each connection
 * also takes kernel memory for its buffers. */
#define CONNECTIONS_MOST 1024

/* Spares are seldom used, so they may take only one descriptor in this many. */
#define SPARES_SHARE 16
#define FLOWS_SHARE  16 /* and so may further flows */

_Static_assert(WEFT_BACKENDS_MAX *(WEFT_RAILS_MAX + 1) <= WEFT_DEVICES_MAX,
               "an id for each device");

/* Sets a bit for each row of the backend table that is named. None means auto. */
static weft_status parse_backends(const char *value, unsigned *named, weft_text *why)
{
    char word[32];
    bool automatic = false;
    bool unknown = false;

    *named = 0;
    for (const char *list = value; weft_option_next_word(&list, word, sizeof word);) {
        unsigned row = 0;
        while (weft_backends[row] && strcasecmp(word, weft_backends[row]->name) != 0)
            row++;
        if (weft_backends[row])
            *named |= 1U << row;
        else if (strcasecmp(word, "auto") == 0)
            automatic = true;
        else
            unknown = true;
    }
    if (!unknown && !(automatic && *named))
        return WEFT_OK;
    weft_option_reject("backends", value, "but must be auto or a comma list of:", why);
    for (unsigned row = 0; weft_backends[row]; row++)
        weft_text_add(why, " %s%c", weft_backends[row]->name, weft_backends[row + 1] ? ',' : '.');
    return WEFT_ERR_INVALID;
}

void weft_devices_add(weft_devices *devices, weft_device *device, size_t rail_id)
{
    const weft_backend *backend = device->backend;
    uint32_t cost =
        (uint32_t)(rail_id + (backend->adapter ? 0 : WEFT_RAILS_MAX)) * WEFT_BACKENDS_MAX;

    device->attr.quick_cost = cost + backend->quick_rank;
    device->attr.bulk_cost = cost + backend->bulk_rank;
    device->attr.large_cost = cost + backend->large_rank;
    device->attr.rail = (uint8_t)rail_id;
    device->attr.floating = device->rail.floating;
    devices->items[devices->count++] = device;
}

/* What the steps of weft_devices_open share. */
typedef struct {
    weft_devices *devices;
    const weft_rails *rails;
    weft_logger *log;
    weft_device_config config;
    size_t descriptors;           /* that spares may still take */
    bool served[WEFT_SPARES_MAX]; /* the spare has a device */
} opening;

static weft_status open_device(const opening *state, const weft_backend *backend,
                               const weft_rail *rail, size_t rail_id, weft_text *cause)
{
    weft_device *device;
    weft_status status = backend->open(rail, &state->config, &device, cause);

    if (status != WEFT_OK) {
        WEFT_LOG(state->log, "%s %s is not used: %s", rail->name, backend->name, cause->string);
        return status;
    }
    WEFT_LOG(state->log, "%s is open", weft_device_label(device, &device->address).string);
    weft_devices_add(state->devices, device, rail_id);
    return WEFT_OK;
}

/* Opens a backend on loopback if it works there, and on the other rails if it is `wanted`. It is an
 * error if the user named it and it opens on none. */
static weft_status open_backend(const opening *state, const weft_backend *backend, bool wanted,
                                weft_text *why)
{
    const weft_rails *rails = state->rails;
    weft_text obstacles = {0};
    bool opened = false;

    for (size_t i = 0; i < rails->count; i++) {
        const weft_rail *rail = &rails->items[i];
        weft_text cause = {0};
        if (rail->loopback ? !backend->loopback : !wanted)
            continue;

        weft_status status = open_device(state, backend, rail, i, &cause);
        if (status == WEFT_ERR_UNAVAILABLE) {
            weft_text_add(&obstacles, "\n  %s: %s", rail->name, cause.string);
            continue;
        }
        /* The job runs without the adapter, but slower than the user would expect. */
        if (status != WEFT_OK && backend->adapter && !state->config.named) {
            weft_text_add(why, "going without %s on %s: %s ", backend->name, rail->name,
                          cause.string);
            break;
        }
        if (status != WEFT_OK) {
            weft_text_add(why, "backend %s on %s: %s", backend->name, rail->name, cause.string);
            return status;
        }
        /* Loopback is enough only for a host that has nothing else. */
        opened |= !rail->loopback || (rails->count == 1 && !rails->excluded);
    }
    if (opened || !state->config.named)
        return WEFT_OK;
    weft_text_add(why,
                  "btl_weft_backends names %s, which cannot be opened.%s\nRemove the cause, or set "
                  "btl_weft_backends to auto.",
                  backend->name,
                  obstacles.length ? obstacles.string : "\n  No interface is up and allowed.");
    return WEFT_ERR_UNAVAILABLE;
}

/* Closes the devices that are on loopback, or else all the others. */
static void close_some(weft_devices *devices, bool loopback)
{
    size_t kept = 0;

    for (size_t i = 0; i < devices->count; i++) {
        weft_device *device = devices->items[i];
        if (device->rail.loopback == loopback)
            device->backend->close(device);
        else
            devices->items[kept++] = device;
    }
    devices->count = kept;
}

static bool replaces_loopback(const weft_devices *devices)
{
    for (size_t i = 0; i < devices->count; i++)
        if (devices->items[i]->same_host)
            return true;
    return false;
}

static size_t descriptor_limit(void)
{
    struct rlimit files = {.rlim_cur = 1024}; /* the usual limit, should the call fail */

    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur;
}

static size_t cache_budget(const weft_options *options, const weft_rcache *cache, size_t host_ranks)
{
    if (weft_list_empty(&cache->domains))
        return 0;
    if (options->rcache_max_bytes.value != WEFT_AUTO)
        return options->rcache_max_bytes.value;
    if (!weft_monitor_is_reliable())
        return 0;
    return weft_locked_budget(weft_locked_limit(), cache->reserved_bytes, weft_host_memory(),
                              host_ranks);
}

static size_t rails_between_hosts(const weft_rails *rails)
{
    size_t count = 0;

    for (size_t i = 0; i < rails->count; i++)
        count += !rails->items[i].loopback;
    return weft_max(count, 1);
}

/* By default the connections of all rails together take a quarter of the process's descriptors. */
static size_t max_connections(const weft_options *options, const weft_rails *rails)
{
    if (options->tcp_max_connections.value != WEFT_AUTO)
        return options->tcp_max_connections.value;
    return weft_clamp(descriptor_limit() / 4 / rails_between_hosts(rails), 2, CONNECTIONS_MOST);
}

weft_device_config weft_devices_config(const weft_rails *rails, const weft_options *options,
                                       size_t host_ranks, weft_rcache *cache,
                                       weft_device_hooks hooks)
{
    const weft_inherited *inherited = &options->inherited;
    const char *rawsock = options->rawsock;
    weft_device_config config = {
        .envelope_size = options->envelope_size,
        .envelope_count = options->envelope_count,
        .port_min = (unsigned)options->port_min,
        .port_range = (unsigned)options->port_range,
        .inherited_v4 = inherited->ports_v4,
        .inherited_v6 = inherited->ports_v6,
        .host_ranks = (unsigned)host_ranks,
        .tcp_loaded = inherited->tcp_loaded,
        .max_flows = descriptor_limit() / FLOWS_SHARE / rails_between_hosts(rails),
        .service_level = (uint8_t)options->service_level,
        .offload = options->udp_offload,
        .max_connections = max_connections(options, rails),
        .idle_timeout = options->preconnect ? 0 : options->tcp_idle_timeout * WEFT_S,
        .hooks = hooks,
        .cache = cache,
        .counters = cache->counters};

    weft_option_next_word(&rawsock, config.rawsock, sizeof config.rawsock);
    return config;
}

static weft_status check_rawsock(const char *value, weft_text *why)
{
    char word[sizeof(weft_device_config){0}.rawsock] = "";
    const char *rest = value;

    weft_option_next_word(&rest, word, sizeof word);
    if (weft_rawsock_is_valid(word) && strlen(word) < sizeof word - 1 &&
        !weft_option_next_word(&rest, word, sizeof word))
        return WEFT_OK;
    weft_option_reject("rawsock", value, "but must be auto, none, or an absolute path of ", why);
    weft_text_add(why, "under %zu bytes with no comma.", sizeof word - 1);
    return WEFT_ERR_INVALID;
}

/* Opens a backend on each spare, as far as device ids and descriptors last. A backend that needs no
 * IP address is only for a further interface that has no device yet. */
static void open_spares(opening *state, const weft_backend *backend)
{
    size_t needed = backend->over_ip && !backend->reach ? 1 : 2; /* only udp makes do with one */

    for (size_t i = 0; i < state->rails->spare_count; i++) {
        const weft_spare *spare = &state->rails->spares[i];
        if (!backend->over_ip && (spare->rail_id <= WEFT_RAILS_MAX || state->served[i]))
            continue;
        if (state->devices->count == WEFT_DEVICES_MAX || state->descriptors < needed) {
            WEFT_LOG(state->log, "%s %s has no spare device: too many are open", spare->rail.name,
                     backend->name);
        } else if (open_device(state, backend, &spare->rail, spare->rail_id, &(weft_text){0}) ==
                   WEFT_OK) {
            state->descriptors -= needed;
            state->served[i] = true;
        }
    }
}

static void warn_of_unserved(const weft_rails *rails, const bool *served, weft_text *warning)
{
    weft_text names = {0};

    for (size_t i = 0; i < rails->spare_count; i++)
        if (rails->spares[i].useful && !served[i])
            weft_text_add(&names, " %s", rails->spares[i].rail.name);
    if (rails->dropped > 0)
        weft_text_add(&names, " %s%zu more", names.length ? "and " : "", rails->dropped);
    if (names.length > 0)
        weft_text_add(warning,
                      "this host has too many interfaces to try them all. Left out:%s. Name those "
                      "that lead to the other hosts in btl_weft_if_include.",
                      names.string);
}

const char *weft_devices_why_not_auto(const weft_backend *backend, const weft_options *options,
                                      size_t host_ranks)
{
    if (backend->broadcast && host_ranks > options->eth_max_ranks)
        return "this host has more ranks than btl_weft_eth_max_ranks. Raise that to use it.";
    if (!backend->over_ip && !backend->adapter && options->traffic_class)
        return "it cannot carry btl_weft_traffic_class. Name it in btl_weft_backends to use it.";
    return NULL;
}

static weft_status open_backends(opening *state, unsigned named, const weft_options *options,
                                 size_t host_ranks, weft_text *why)
{
    unsigned wanted = 0;

    for (unsigned row = 0; weft_backends[row]; row++) {
        const weft_backend *backend = weft_backends[row];
        const char *obstacle = weft_devices_why_not_auto(backend, options, host_ranks);
        bool tried = named ? named & 1U << row : !obstacle;
        if (!tried)
            WEFT_LOG(state->log, "%s is not used between hosts: %s", backend->name,
                     named ? "btl_weft_backends leaves it out." : obstacle);
        state->config.named = named & 1U << row;
        weft_status status = open_backend(state, backend, tried, why);
        if (status != WEFT_OK)
            return status;
        wanted |= (unsigned)(tried && !backend->adapter) << row;
    }
    /* The IP backends go first. */
    for (int over_ip = 1; over_ip >= 0; over_ip--)
        for (unsigned row = 0; weft_backends[row]; row++)
            if (wanted >> row & 1 && weft_backends[row]->over_ip == over_ip)
                open_spares(state, weft_backends[row]);
    warn_of_unserved(state->rails, state->served, why);
    return WEFT_OK;
}

static void note_carriers(const weft_devices *devices)
{
    for (size_t i = 0; i < devices->count; i++)
        for (size_t j = 0; j < devices->count; j++)
            if (devices->items[i]->rail.beneath == devices->items[j]->rail.index)
                devices->items[i]->attr.carriers |= 1U << j;
}

weft_status weft_devices_open(weft_devices *devices, const weft_rails *rails,
                              const weft_options *options, size_t host_ranks, weft_rcache *cache,
                              weft_device_hooks hooks, weft_text *why)
{
    opening state = {devices, rails, options->log,
                     weft_devices_config(rails, options, host_ranks, cache, hooks),
                     .descriptors = descriptor_limit() / SPARES_SHARE};
    unsigned named;
    weft_status status = parse_backends(options->backends, &named, why);

    if (status == WEFT_OK)
        status = check_rawsock(options->rawsock, why);
    devices->count = 0;
    if (status == WEFT_OK)
        status = open_backends(&state, named, options, host_ranks, why);
    /* A firewall may pass only the ports that we could not have. Any other device would then take
     * the peers away from btl/tcp, and never reach them. */
    if (status == WEFT_ERR_NO_PORT) {
        WEFT_LOG(options->log, "closing the devices between hosts: btl/tcp's ports are too few");
        close_some(devices, false);
        status = WEFT_OK;
        if (!options->inherited.explain)
            *why = (weft_text){0};
    }
    if (replaces_loopback(devices)) {
        WEFT_LOG(options->log,
                 "closing the devices on loopback: an adapter connects this host's ranks");
        close_some(devices, true);
    }
    note_carriers(devices);
    cache->budget = cache_budget(options, cache, host_ranks);
    for (size_t i = 0; options->pin_threshold.value != WEFT_AUTO && i < devices->count; i++)
        devices->items[i]->attr.pin_threshold = options->pin_threshold.value;
    if (status != WEFT_OK)
        weft_devices_close(devices);
    return status;
}

void weft_devices_describe(const weft_devices *devices, weft_contact *contact)
{
    contact->count = devices->count;
    for (size_t i = 0; i < contact->count; i++) {
        const weft_device *device = devices->items[i];
        contact->entries[i] = (weft_contact_entry){.address = device->address,
                                                   .ip = *weft_rail_ip(&device->rail),
                                                   .backend = device->backend->id,
                                                   .rail = device->attr.rail,
                                                   .loopback = device->rail.loopback,
                                                   .crowded = device->rail.crowded};
    }
}

void weft_devices_close(weft_devices *devices)
{
    while (devices->count > 0) {
        weft_device *device = devices->items[--devices->count];
        device->backend->close(device);
    }
}

weft_text weft_device_label(const weft_device *device, const weft_address *address)
{
    weft_text text = {0};

    weft_text_add(&text, "%s %s ", device->rail.name, device->backend->name);
    device->backend->describe(address, &text);
    return text;
}

uint32_t weft_device_envelopes(const weft_device *device)
{
    return device->envelopes || device->attr.lossless ? device->envelopes : device->attr.capacity;
}
