/* spares.h: devices on further addresses and interfaces, which may be the only ones that work. */
#ifndef WEFT_SPARES_H
#define WEFT_SPARES_H

#include "common/node/devices.h"

/* Adds to the rails' devices, as far as carriers and descriptors last. `wanted` has a bit for each
 * row of the backend table that may be used. `warning` names the interfaces that got nothing. */
void weft_spares_open(weft_devices *devices, const weft_rails *rails, unsigned wanted,
                      const weft_device_config *config, weft_text *warning);

#endif
