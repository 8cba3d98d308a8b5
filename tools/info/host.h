/* host.h: this host's interfaces and devices, opened as a rank would open them. Nothing is sent. */
#ifndef WEFT_INFO_HOST_H
#define WEFT_INFO_HOST_H

#include "common/discovery/devices.h"
#include "tools/info/settings.h"
#include "tools/info/tunables.h"

typedef enum {
    INFO_USED,      /* a job opens it */
    INFO_AVAILABLE, /* it opens, but a job with these settings leaves it out */
    INFO_UNUSABLE,
} info_state;

typedef struct {
    const weft_backend *backend;
    info_state state;
    const weft_device *device; /* if it is used */
    weft_text reason;          /* otherwise the cause and the fix */
} info_backend;

typedef struct {
    weft_rail rail;     /* with all of its addresses */
    const char *reason; /* why it is no rail, and the fix; or NULL */
    size_t backend_count;
    info_backend backends[WEFT_BACKENDS_MAX];
    info_tunables tunables;
} info_interface;

typedef struct {
    char name[WEFT_HOST_MAX];
    size_t ranks;
    const info_settings *settings;
    weft_text error;    /* why no job could use this host's network, or empty */
    weft_text warnings; /* a line each */
    size_t interface_count;
    info_interface *interfaces;
    info_tunables tunables; /* the kernel's */

    weft_devices devices;
    weft_rcache cache;
    weft_counters counters;
} info_host;

/* Opens the devices that each of `ranks` ranks would. What goes wrong is part of the result. */
void info_host_open(info_host *host, const info_settings *settings, size_t ranks,
                    weft_device_hooks hooks);
void info_host_close(info_host *host);

#endif
