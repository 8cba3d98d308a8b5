#include "common/node/spares.h"

#include <sys/resource.h>

/* Of the process's descriptors, spares may have one in this many. */
#define DESCRIPTOR_SHARE 16

typedef struct {
    weft_devices *devices;
    const weft_rails *rails;
    const weft_device_config *config;
    size_t descriptors; /* left to spend */
    bool served[WEFT_SPARES_MAX];
} opening;

static void open_spare(opening *state, const weft_backend *backend, size_t number)
{
    const weft_spare *spare = &state->rails->spares[number];
    weft_devices *devices = state->devices;
    /* Only udp makes do with one. */
    size_t descriptors = backend->over_ip && !backend->reach ? 1 : 2;
    weft_device *device;

    if (devices->count == WEFT_CARRIERS_MAX || state->descriptors < descriptors ||
        backend->open(&spare->rail, state->config, &device, &(weft_text){0}) != WEFT_OK)
        return;
    /* A further address costs what its rail does, and a further interface more than any rail. */
    weft_devices_add(devices, device, spare->cable);
    state->descriptors -= descriptors;
    state->served[number] = true;
}

/* Every spare gets one backend before any gets a second. A backend that does not go by IP address
 * is only for a further interface that has got no other. */
static void open_rows(opening *state, unsigned wanted, bool over_ip)
{
    for (unsigned row = 0; weft_backends[row]; row++) {
        if (!(wanted >> row & 1) || weft_backends[row]->over_ip != over_ip)
            continue;
        for (size_t i = 0; i < state->rails->spare_count; i++)
            if (over_ip || (state->rails->spares[i].cable > WEFT_RAILS_MAX && !state->served[i]))
                open_spare(state, weft_backends[row], i);
    }
}

static void warn(const opening *state, weft_text *warning)
{
    const weft_rails *rails = state->rails;
    weft_text names = {0};

    for (size_t i = 0; i < rails->spare_count; i++)
        if (rails->spares[i].missed && !state->served[i])
            weft_text_add(&names, " %s", rails->spares[i].rail.name);
    if (rails->missed > 0)
        weft_text_add(&names, " %s%zu more", names.length ? "and " : "", rails->missed);
    if (names.length > 0)
        weft_text_add(warning,
                      "this host has too many interfaces to try them all. Left out:%s. Name those "
                      "that lead to the other hosts in btl_weft_if_include.",
                      names.string);
}

void weft_spares_open(weft_devices *devices, const weft_rails *rails, unsigned wanted,
                      const weft_device_config *config, weft_text *warning)
{
    struct rlimit files = {.rlim_cur = 1024};

    getrlimit(RLIMIT_NOFILE, &files);
    opening state = {devices, rails, config, .descriptors = files.rlim_cur / DESCRIPTOR_SHARE};
    open_rows(&state, wanted, true);
    open_rows(&state, wanted, false);
    warn(&state, warning);
}
