/* devices.h: opening the backends that the user wants, on the rails that can have them. */
#ifndef WEFT_DEVICES_H
#define WEFT_DEVICES_H

#include "common/backends/backend.h"
#include "common/discovery/contact.h"
#include "common/discovery/rails.h"
#include "common/engine/engine.h"

#define WEFT_BACKENDS_MAX 4

/* A device's position is its id, by which the engine and peers know it. */
typedef struct {
    size_t count;
    weft_device *items[WEFT_DEVICES_MAX];
} weft_devices;

/* `host_ranks` is how many ranks share this host. Succeeds with no device at all if the user named
 * no backend, and with none between hosts if btl/tcp's range of ports is too small. After success
 * `why` may hold a warning. On failure nothing is left open. The devices count in the cache's
 * counters, and it is given a budget if any of them pins. */
weft_status weft_devices_open(weft_devices *devices, const weft_rails *rails,
                              const weft_options *options, size_t host_ranks, weft_rcache *cache,
                              weft_device_hooks hooks, weft_text *why);

/* Why backends=auto does not even try a backend, and what to do; or NULL. */
const char *weft_devices_why_not_auto(const weft_backend *backend, const weft_options *options,
                                      size_t host_ranks);

/* The configuration that weft_devices_open gives each backend, except for `named`. */
weft_device_config weft_devices_config(const weft_rails *rails, const weft_options *options,
                                       size_t host_ranks, weft_rcache *cache,
                                       weft_device_hooks hooks);

/* Gives an open device its costs, and takes it over. A lower `rail_id` is preferred. */
void weft_devices_add(weft_devices *devices, weft_device *device, size_t rail_id);

/* Fills in the entries of a contact. */
void weft_devices_describe(const weft_devices *devices, weft_contact *contact);

void weft_devices_close(weft_devices *devices);

/* The device's interface and backend, and an address: "eth0 udp 10.0.1.3:41200". */
weft_text weft_device_label(const weft_device *device, const weft_address *address);

/* How many envelopes the device has posted. 0 for a stream, which needs none. */
uint32_t weft_device_envelopes(const weft_device *device);

#endif
