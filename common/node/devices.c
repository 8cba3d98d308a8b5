#include "common/node/devices.h"

#include <strings.h>
#include <sys/resource.h>

#include "common/backends/eth/rawsock.h"
#include "common/memory/locked.h"
#include "common/node/spares.h"

#define CONNECTIONS_MOST 1024

_Static_assert(WEFT_BACKENDS_MAX *(WEFT_RAILS_MAX + 1) <= WEFT_CARRIERS_MAX,
               "a carrier for each device");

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
    weft_text_add(why, "btl_weft_backends is ");
    weft_option_quote(value, why);
    weft_text_add(why, ", but must be auto or a comma list of:");
    for (unsigned row = 0; weft_backends[row]; row++)
        weft_text_add(why, " %s%c", weft_backends[row]->name, weft_backends[row + 1] ? ',' : '.');
    return WEFT_ERR_INVALID;
}

void weft_devices_add(weft_devices *devices, weft_device *device, size_t cable)
{
    const weft_backend *backend = device->backend;
    uint32_t cost = (uint32_t)(cable + (backend->adapter ? 0 : WEFT_RAILS_MAX)) * WEFT_BACKENDS_MAX;

    device->carrier.quick_cost = cost + backend->quick_rank;
    device->carrier.bulk_cost = cost + backend->bulk_rank;
    device->carrier.large_cost = cost + backend->large_rank;
    device->carrier.rail = (uint8_t)cable;
    devices->items[devices->count++] = device;
}

/* Opens one backend wherever it belongs. Between hosts that is only if it is `wanted`, and it is an
 * error to find no rail for it if it is named. */
static weft_status open_backend(weft_devices *devices, const weft_backend *backend,
                                const weft_rails *rails, const weft_device_config *config,
                                bool wanted, weft_text *why)
{
    weft_text obstacles = {0};
    bool opened = false;

    for (size_t i = 0; i < rails->count; i++) {
        const weft_rail *rail = &rails->items[i];
        weft_device *device;
        weft_text cause = {0};
        if (rail->loopback ? !backend->loopback : !wanted)
            continue;

        weft_status status = backend->open(rail, config, &device, &cause);
        if (status == WEFT_ERR_UNAVAILABLE) {
            weft_text_add(&obstacles, "\n  %s: %s", rail->name, cause.string);
            continue;
        }
        /* The job runs without the adapter, but slower than the user would expect. */
        if (status != WEFT_OK && backend->adapter && !config->named) {
            weft_text_add(why, "going without %s on %s: %s ", backend->name, rail->name,
                          cause.string);
            break;
        }
        if (status != WEFT_OK) {
            weft_text_add(why, "backend %s on %s: %s", backend->name, rail->name, cause.string);
            return status;
        }
        weft_devices_add(devices, device, i);
        /* Loopback is enough only for a host that has nothing else. */
        opened |= !rail->loopback || (rails->count == 1 && !rails->excluded);
    }
    if (opened || !config->named)
        return WEFT_OK;
    weft_text_add(why,
                  "btl_weft_backends names %s, which cannot be opened.%s\nRemove the cause, or set "
                  "btl_weft_backends to auto.",
                  backend->name,
                  obstacles.length ? obstacles.string : "\n  No interface is up and allowed.");
    return WEFT_ERR_UNAVAILABLE;
}

static void yield_loopback(weft_devices *devices)
{
    bool replaced = false;
    size_t kept = 0;

    for (size_t i = 0; i < devices->count; i++)
        replaced |= devices->items[i]->same_host;
    for (size_t i = 0; i < devices->count; i++) {
        weft_device *device = devices->items[i];
        if (replaced && device->rail.loopback)
            device->backend->close(device);
        else
            devices->items[kept++] = device;
    }
    devices->count = kept;
}

static size_t cache_budget(const weft_options *options, const weft_rcache *cache, size_t host_ranks)
{
    if (weft_list_empty(&cache->domains))
        return 0;
    if (options->rcache_max_bytes.value != WEFT_AUTO)
        return options->rcache_max_bytes.value;
    return weft_locked_budget(weft_locked_limit(), cache->pool_bytes, weft_host_memory(),
                              host_ranks);
}

/* By default the connections of all rails together take a quarter of the process's descriptors. */
static size_t max_connections(const weft_options *options, const weft_rails *rails)
{
    struct rlimit files = {.rlim_cur = 1024};
    size_t between_hosts = 0;

    if (options->tcp_max_connections.value != WEFT_AUTO)
        return options->tcp_max_connections.value;
    for (size_t i = 0; i < rails->count; i++)
        between_hosts += !rails->items[i].loopback;
    getrlimit(RLIMIT_NOFILE, &files);
    return weft_clamp(files.rlim_cur / 4 / weft_max(between_hosts, 1), 2, CONNECTIONS_MOST);
}

weft_device_config weft_devices_config(const weft_rails *rails, const weft_options *options,
                                       weft_rcache *cache, weft_device_hooks hooks)
{
    const char *rawsock = options->rawsock;
    weft_device_config config = {.envelope_size = options->envelope_size,
                                 .envelope_count = options->envelope_count,
                                 .port_min = (unsigned)options->port_min,
                                 .port_range = (unsigned)options->port_range,
                                 .offload = options->udp_offload,
                                 .max_connections = max_connections(options, rails),
                                 .idle_timeout =
                                     options->preconnect ? 0 : options->tcp_idle_timeout * WEFT_S,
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
    weft_text_add(why, "btl_weft_rawsock is ");
    weft_option_quote(value, why);
    weft_text_add(why,
                  ", but must be auto, none, or an absolute path of under %zu bytes with no "
                  "comma.",
                  sizeof word - 1);
    return WEFT_ERR_INVALID;
}

weft_status weft_devices_open(weft_devices *devices, const weft_rails *rails,
                              const weft_options *options, size_t host_ranks, weft_rcache *cache,
                              weft_device_hooks hooks, weft_text *why)
{
    weft_device_config config = weft_devices_config(rails, options, cache, hooks);
    unsigned named;
    unsigned wanted = 0;
    weft_status status = parse_backends(options->backends, &named, why);

    if (status == WEFT_OK)
        status = check_rawsock(options->rawsock, why);
    devices->count = 0;
    for (unsigned row = 0; status == WEFT_OK && weft_backends[row]; row++) {
        const weft_backend *backend = weft_backends[row];
        bool wins = !backend->broadcast || host_ranks <= options->eth_max_ranks;
        bool tried = named ? named & 1U << row : wins;
        config.named = named & 1U << row;
        status = open_backend(devices, backend, rails, &config, tried, why);
        wanted |= (unsigned)(tried && !backend->adapter) << row;
    }
    if (status == WEFT_OK)
        weft_spares_open(devices, rails, wanted, &config, why);
    yield_loopback(devices);
    cache->budget = cache_budget(options, cache, host_ranks);
    for (size_t i = 0; options->pin_threshold.value != WEFT_AUTO && i < devices->count; i++)
        devices->items[i]->carrier.pin_threshold = options->pin_threshold.value;
    if (status != WEFT_OK)
        weft_devices_close(devices);
    return status;
}

void weft_devices_describe(const weft_devices *devices, weft_card *card)
{
    card->count = devices->count;
    for (size_t i = 0; i < card->count; i++) {
        const weft_device *device = devices->items[i];
        card->entries[i] = (weft_card_entry){.address = device->address,
                                             .ip = *weft_rail_ip(&device->rail),
                                             .backend = device->backend->id,
                                             .rail = device->carrier.rail,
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
