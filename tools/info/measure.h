/* measure.h: the MTU, latency and bandwidth of one path. */
#ifndef WEFT_INFO_MEASURE_H
#define WEFT_INFO_MEASURE_H

#include "tools/info/map.h"
#include "tools/info/prober.h"

/* Fills in the verdict and the figures of a validated link, whose other end must be polling and has
 * an interface with `their_mtu`. It takes about a fifth of a second; a round trip or a transfer
 * that takes `timeout` ends it. */
void info_measure(info_link *link, uint32_t their_mtu, weft_time timeout, info_path *path);

#endif
