#include "tools/info/host.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/backends/backend.h"
#include "common/memory/locked.h"

/* Below this, large messages are registered again and again, or copied. */
#define AMPLE_MEMLOCK (256 * WEFT_MIB)

static bool is_auto(const char *list)
{
    char word[8];
    return !weft_option_next_word(&list, word, sizeof word) || strcasecmp(word, "auto") == 0;
}

static bool reaches_out(const info_host *host)
{
    for (size_t i = 0; i < host->devices.count; i++)
        if (!host->devices.items[i]->rail.loopback)
            return true;
    return false;
}

static const char *why_left_out(const info_host *host, const weft_backend *backend,
                                const weft_rail *rail)
{
    const weft_options *options = &host->settings->options;
    const char *obstacle = weft_devices_why_not_auto(backend, options, host->ranks);

    if (host->error.length > 0)
        return "a job would not get as far as using it: see the error.";
    if (!reaches_out(host) && (options->inherited.ports_v4.min || options->inherited.ports_v6.min))
        return "a job goes without Weft if btl/tcp's range of ports is too small: see the warning.";
    if (rail->spare)
        return "this host has too many interfaces to give each every backend. Name this one in "
               "btl_weft_if_include.";
    if (!is_auto(options->backends))
        return "btl_weft_backends leaves it out. Add it there to use it.";
    if (obstacle)
        return obstacle;
    if (backend->adapter)
        return "auto takes only hardware adapters. Name it in btl_weft_backends to use it.";
    return "a job would go without it.";
}

/* What a job has not opened is opened alone, as if it had been named, to hear why. */
static void examine(const info_host *host, const weft_rail *rail, weft_device_config config,
                    info_backend *out)
{
    weft_device *trial;

    for (size_t i = 0; i < host->devices.count; i++) {
        out->device = host->devices.items[i];
        if (out->device->backend == out->backend &&
            weft_rail_same_interface(&out->device->rail, rail))
            return;
    }
    out->device = NULL;
    config.named = true;
    if (out->backend->open(rail, &config, &trial, &out->reason) != WEFT_OK) {
        out->state = INFO_UNUSABLE;
        return;
    }
    out->backend->close(trial);
    out->state = INFO_AVAILABLE;
    weft_text_add(&out->reason, "%s", why_left_out(host, out->backend, rail));
}

static void add_backends(info_host *host, const weft_interface *entry, const weft_rail *rail,
                         const weft_device_config *config, info_interface *out)
{
    if (!entry->up && !rail->floating)
        weft_text_add(&host->warnings,
                      "%s has no carrier, and is used only once it has. Check its cable and the "
                      "switch's port.\n",
                      rail->name);
    if (!rail->loopback && !rail->floating)
        out->tunables = info_tunables_of_nic(rail->name);
    for (const weft_backend *const *backend = weft_backends; *backend; backend++) {
        if (rail->loopback && !(*backend)->loopback)
            continue;
        out->backends[out->backend_count].backend = *backend;
        examine(host, rail, *config, &out->backends[out->backend_count++]);
    }
}

static void add_interfaces(info_host *host, const weft_interface *entries, size_t count,
                           const weft_rails *rails, const weft_device_config *config)
{
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !weft_rail_same_interface(&entries[i].rail, &entries[i - 1].rail)) {
            info_interface *out = &host->interfaces[host->interface_count++];
            const weft_rail *used = weft_rails_find(rails, &entries[i]);
            out->rail = entries[i].rail;
            if (used)
                add_backends(host, &entries[i], used, config, out);
            else
                out->reason = weft_rails_why_not(rails, &entries[i], entries, count,
                                                 &host->settings->options);
            continue;
        }
        weft_rail *rail = &host->interfaces[host->interface_count - 1].rail;
        if (rail->address_count < WEFT_RAIL_ADDRESSES)
            rail->addresses[rail->address_count++] = entries[i].rail.addresses[0];
    }
}

static void check_socket_buffers(info_host *host)
{
    size_t wanted = host->settings->options.envelope_count;
    const weft_device *worst = NULL;
    int granted = 0;

    for (size_t i = 0; i < host->devices.count; i++) {
        const weft_device *device = host->devices.items[i];
        if (device->backend == &weft_backend_udp && !device->rail.loopback &&
            weft_device_envelopes(device) < (worst ? weft_device_envelopes(worst) : wanted))
            worst = device;
    }
    if (!worst)
        return;
    /* The kernel reports twice what it allowed. */
    getsockopt(worst->fd, SOL_SOCKET, SO_RCVBUF, &granted, &(socklen_t){sizeof granted});
    uint64_t enough =
        weft_power_of_two((uint64_t)granted / 2 * wanted / weft_device_envelopes(worst));
    weft_text_add(&host->warnings,
                  "socket buffers are small: udp on %s gets %" PRIu32 " of %zu envelopes, which "
                  "limits its bandwidth. As root: sysctl -w net.core.rmem_max=%" PRIu64
                  " net.core.wmem_max=%" PRIu64 "\n",
                  worst->rail.name, weft_device_envelopes(worst), wanted, enough, enough);
}

static void check_locked_memory(info_host *host)
{
    size_t limit = weft_locked_limit();

    if (!weft_list_empty(&host->cache.domains) && limit < AMPLE_MEMLOCK)
        weft_text_add(&host->warnings,
                      "the memlock limit is %zu KiB, so verbs keeps little memory registered, and "
                      "may copy. Raise it (ulimit -l, or memlock in /etc/security/limits.conf).\n",
                      (size_t)(limit / WEFT_KIB));
}

static void check_reach(info_host *host)
{
    if (!reaches_out(host) && host->error.length == 0)
        weft_text_add(&host->error, "no interface can reach another host. Remove a cause that is "
                                    "given for one of them.");
}

/* Files the outcome of a step of opening. */
static bool note(info_host *host, weft_status status, weft_text *why)
{
    if (status != WEFT_OK)
        weft_text_add(&host->error, "%s", why->string);
    else if (why->length > 0)
        weft_text_add(&host->warnings, "%s\n", why->string);
    *why = (weft_text){0};
    return status == WEFT_OK;
}

static void open_devices(info_host *host, const weft_interface *entries, size_t count,
                         weft_device_hooks hooks)
{
    const weft_options *options = &host->settings->options;
    weft_text why = {0};
    weft_rails rails;

    if (!note(host, weft_options_check(options, host->ranks, weft_host_memory(), &why), &why) ||
        !note(host, weft_rails_choose(&rails, entries, count, options, &why), &why))
        return;
    note(host,
         weft_devices_open(&host->devices, &rails, options, host->ranks, &host->cache, hooks, &why),
         &why);

    weft_device_config config =
        weft_devices_config(&rails, options, host->ranks, &host->cache, hooks);
    add_interfaces(host, entries, count, &rails, &config);
    check_socket_buffers(host);
    check_locked_memory(host);
    check_reach(host);
}

void info_host_open(info_host *host, const info_settings *settings, size_t ranks,
                    weft_device_hooks hooks)
{
    size_t count = 0;

    *host = (info_host){.settings = settings,
                        .ranks = ranks,
                        .error = settings->wrong,
                        .warnings = settings->warnings,
                        .tunables = info_tunables_of_kernel()};
    gethostname(host->name, sizeof host->name - 1);
    weft_rcache_init(&host->cache, &host->counters);
    if (host->error.length > 0)
        return;

    weft_interface *entries = weft_interfaces_list(&count);
    host->interfaces = entries ? calloc(count + 1, sizeof *host->interfaces) : NULL;
    if (host->interfaces)
        open_devices(host, entries, count, hooks);
    else
        weft_text_add(&host->error, "cannot list the network interfaces: %s.", strerror(errno));
    free(entries);
}

void info_host_close(info_host *host)
{
    weft_devices_close(&host->devices);
    free(host->interfaces);
}
