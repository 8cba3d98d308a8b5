#include "common/node/tally.h"

#include "common/node/internal.h"

void weft_node_tally(weft_node *node, weft_tally *tally)
{
    const weft_directory *directory = &node->engine.directory;

    pthread_mutex_lock(&node->lock);
    tally->device_count = node->devices.count;
    for (size_t i = 0; i < node->devices.count; i++) {
        weft_device *device = node->devices.items[i];
        if (device->backend->take_overruns)
            node->engine.counters.pool_overruns += device->backend->take_overruns(device);
        tally->devices[i] = (weft_device_tally){.backend = device->backend->name};
        memcpy(tally->devices[i].rail, device->rail.name, sizeof device->rail.name);
    }
    for (uint32_t i = 0; i < directory->count; i++) {
        WEFT_EACH_PATH (path, directory->peers[i]) {
            tally->devices[path->carrier].bytes_sent += path->bytes_sent;
            tally->devices[path->carrier].bytes_received += path->bytes_received;
        }
    }
    tally->counters = node->engine.counters;
    pthread_mutex_unlock(&node->lock);
}

uint32_t weft_tally_envelopes(const weft_device *device)
{
    return device->envelopes || device->carrier.lossless ? device->envelopes
                                                         : device->carrier.capacity;
}

const char *weft_backend_name(size_t row)
{
    return weft_backends[row] ? weft_backends[row]->name : NULL;
}
