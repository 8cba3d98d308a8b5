/* devices.h: opening the backends that the user wants, on the rails that can have them. */
#ifndef WEFT_DEVICES_H
#define WEFT_DEVICES_H

#include "common/backends/backend.h"
#include "common/engine/peer.h"
#include "common/node/card.h"
#include "common/node/rails.h"

#define WEFT_BACKENDS_MAX 4

/* A device's position is its number as one of the engine's carriers. */
typedef struct {
    size_t count;
    weft_device *items[WEFT_CARRIERS_MAX];
} weft_devices;

/* `host_ranks` is how many ranks share this host. Succeeds with no device at all if the user named
 * no backend. After success `why` may hold a warning. On failure nothing is left open. The devices
 * count in the cache's counters, and it is given a budget if any of them pins. */
weft_status weft_devices_open(weft_devices *devices, const weft_rails *rails,
                              const weft_options *options, size_t host_ranks, weft_rcache *cache,
                              weft_device_hooks hooks, weft_text *why);

/* What that opens each backend with, but for `named`. */
weft_device_config weft_devices_config(const weft_rails *rails, const weft_options *options,
                                       weft_rcache *cache, weft_device_hooks hooks);

/* Gives an open device its costs, and takes it over. A lower `cable` is a better one. */
void weft_devices_add(weft_devices *devices, weft_device *device, size_t cable);

/* Fills in the entries of a card. */
void weft_devices_describe(const weft_devices *devices, weft_card *card);

void weft_devices_close(weft_devices *devices);

#endif
