/* filter.h: which frames the kernel passes to a packet socket. weft-rawsock runs this with
 * privilege, so it depends on nothing else. Each call returns false, with errno, on failure. */
#ifndef WEFT_ETH_FILTER_H
#define WEFT_ETH_FILTER_H

#include <stdbool.h>
#include <stdint.h>

/* Draws a station at random, and passes only Weft's frames for it. */
bool weft_eth_filter_new_station(int fd, uint8_t *station);

/* Passes no frame at all. */
bool weft_eth_filter_nothing(int fd);

#endif
