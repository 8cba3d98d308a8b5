#include "tools/info/host_report.h"

#include <inttypes.h>

#include "tools/info/output.h"

static const char *const states[] = {"used", "available", "unusable"};

static weft_text address_of(const weft_device *device)
{
    weft_text text = {0};

    if (device)
        device->backend->describe(&device->address, &text);
    return text;
}

static weft_text subnet_of(const weft_rail *rail, size_t number)
{
    weft_text text = {0};

    weft_subnet_describe(&rail->addresses[number], &text);
    return text;
}

static void print_lines(FILE *out, const char *label, const char *lines)
{
    for (weft_slice line; info_next_line(&lines, &line);)
        info_wrap(out, fprintf(out, "%s", label), line);
}

/* The first interface on which the backend has the same reason, which may be this one. */
static const info_interface *first_alike(const info_host *host, const info_backend *backend)
{
    for (const info_interface *other = host->interfaces;; other++)
        for (size_t i = 0; i < other->backend_count; i++)
            if (other->backends[i].backend == backend->backend &&
                strcmp(other->backends[i].reason.string, backend->reason.string) == 0)
                return other;
}

static void print_backend(FILE *out, const info_host *host, const info_interface *interface,
                          const info_backend *backend)
{
    const weft_device *device = backend->device;
    int column = fprintf(out, "  %-6s %-10s ", backend->backend->name, states[backend->state]);

    if (device && weft_device_envelopes(device) == 0)
        fprintf(out, "%s\n", address_of(device).string);
    else if (device)
        fprintf(out, "%s, %" PRIu32 " envelopes of %" PRIu32 " bytes\n", address_of(device).string,
                weft_device_envelopes(device), device->attr.max_packet);
    else if (first_alike(host, backend) != interface)
        fprintf(out, "as on %s\n", first_alike(host, backend)->rail.name);
    else
        info_wrap(out, column, weft_slice_of(backend->reason.string));
}

static void print_interface(FILE *out, const info_host *host, const info_interface *interface)
{
    const weft_rail *rail = &interface->rail;

    fprintf(out, "\n%s: MTU %" PRIu32, rail->name, rail->mtu);
    if (rail->speed)
        fprintf(out, ", %" PRIu32 " Mbit/s", rail->speed);
    for (size_t i = 0; i < rail->address_count; i++)
        fprintf(out, ", %s", subnet_of(rail, i).string);
    fputs(rail->loopback ? ", only between the ranks of this host\n" : "\n", out);
    if (interface->reason)
        print_lines(out, "  not used: ", interface->reason);
    for (size_t i = 0; i < interface->backend_count; i++)
        print_backend(out, host, interface, &interface->backends[i]);
    info_tunables_print(out, &interface->tunables);
}

void info_host_print(FILE *out, const info_host *host)
{
    const info_settings *settings = host->settings;

    fprintf(out, "Weft " PACKAGE_VERSION " on %s\n", host->name);
    if (*settings->component)
        fprintf(out, "component: %s\n", settings->component);
    print_lines(out, "setting: ", settings->changed.string);
    for (size_t i = 0; i < host->interface_count; i++)
        print_interface(out, host, &host->interfaces[i]);
    fputs("\nkernel:\n", out);
    info_tunables_print(out, &host->tunables);
    if (host->warnings.length + host->error.length > 0)
        fputc('\n', out);
    print_lines(out, "warning: ", host->warnings.string);
    if (host->error.length > 0)
        info_wrap(out, fprintf(out, "ERROR: "), weft_slice_of(host->error.string));
}

void info_host_print_brief(FILE *out, const info_host *host)
{
    const char *lines = host->warnings.string;
    weft_slice line;
    bool any = false;

    for (size_t i = 0; i < host->interface_count; i++) {
        const info_interface *interface = &host->interfaces[i];
        size_t used = 0;
        for (size_t j = 0; !interface->rail.loopback && j < interface->backend_count; j++) {
            if (!interface->backends[j].device)
                continue;
            if (used++ == 0)
                fprintf(out, "%s%s (", any ? ", " : "", interface->rail.name);
            fprintf(out, "%s%s", used > 1 ? " " : "", interface->backends[j].backend->name);
        }
        fputs(used ? ")" : "", out);
        any |= used > 0;
    }
    fputs(any ? "\n" : "", out);
    while (info_next_line(&lines, &line))
        fprintf(out, "warning: %.*s\n", (int)line.length, (const char *)line.data);
    if (host->error.length == 0)
        return;
    fputs("ERROR:", out);
    for (lines = host->error.string; info_next_line(&lines, &line);)
        fprintf(out, " %.*s", (int)line.length, (const char *)line.data);
    fputc('\n', out);
}

static void print_backend_json(FILE *out, const info_backend *backend)
{
    const weft_device *device = backend->device;

    fprintf(out, "{\"name\":\"%s\"", backend->backend->name);
    weft_json_member(out, "state", states[backend->state]);
    weft_json_member(out, "reason", backend->reason.string);
    weft_json_member(out, "address", address_of(device).string);
    weft_json_figure(out, "envelope_size", device ? device->attr.max_packet : 0, 0);
    weft_json_figure(out, "envelope_count", device ? weft_device_envelopes(device) : 0, 0);
    fputc('}', out);
}

static void print_interface_json(FILE *out, const info_interface *interface)
{
    const weft_rail *rail = &interface->rail;

    fputs("{\"name\":", out);
    weft_json_string(out, weft_slice_of(rail->name));
    fprintf(out, ",\"loopback\":%s", rail->loopback ? "true" : "false");
    weft_json_figure(out, "mtu", rail->mtu, 0);
    weft_json_figure(out, "speed_mbit_per_s", rail->speed, 0);
    fputs(",\"addresses\":[", out);
    for (size_t i = 0; i < rail->address_count; i++)
        fprintf(out, "%s\"%s\"", i ? "," : "", subnet_of(rail, i).string);
    fputc(']', out);
    weft_json_member(out, "state", states[interface->reason ? INFO_UNUSABLE : INFO_USED]);
    weft_json_member(out, "reason", interface->reason);
    info_tunables_print_json(out, &interface->tunables);
    fputs(",\"backends\":[", out);
    for (size_t i = 0; i < interface->backend_count; i++) {
        fputs(i ? "," : "", out);
        print_backend_json(out, &interface->backends[i]);
    }
    fputs("]}", out);
}

static void print_settings_json(FILE *out, const char *lines)
{
    const char *comma = "";

    fputs(",\"settings\":{", out);
    for (weft_slice line; info_next_line(&lines, &line); comma = ",") {
        const char *name = line.data;
        const char *equals = memchr(name, '=', line.length);
        if (!equals)
            break;
        size_t length = (size_t)(equals - name);
        fprintf(out, "%s\"%.*s\":", comma, (int)length, name);
        weft_json_string(out, (weft_slice){equals + 1, line.length - length - 1});
    }
    fputc('}', out);
}

void info_host_print_json(FILE *out, const info_host *host)
{
    const char *lines = host->warnings.string;
    const char *comma = "";

    fputs("{\"name\":", out);
    weft_json_string(out, weft_slice_of(host->name));
    fprintf(out, ",\"ranks\":%zu", host->ranks);
    weft_json_member(out, "component", host->settings->component);
    print_settings_json(out, host->settings->changed.string);
    weft_json_member(out, "error", host->error.string);
    info_tunables_print_json(out, &host->tunables);
    fputs(",\"warnings\":[", out);
    for (weft_slice line; info_next_line(&lines, &line); comma = ",") {
        fputs(comma, out);
        weft_json_string(out, line);
    }
    fputs("],\"interfaces\":[", out);
    for (size_t i = 0; i < host->interface_count; i++) {
        fputs(i ? "," : "", out);
        print_interface_json(out, &host->interfaces[i]);
    }
    fputs("]}", out);
}
