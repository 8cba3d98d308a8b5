/* netlink.h: reading the kernel's tables of links, addresses, routes and neighbours. */
#ifndef WEFT_NETLINK_H
#define WEFT_NETLINK_H

#include <linux/rtnetlink.h>

#include "common/base/bytes.h"

/* Takes one row: the table's own header, and the attributes that follow it. */
typedef void weft_netlink_visitor(void *context, const void *header, weft_slice attributes);

/* Visits each row of a table such as RTM_GETLINK, in every family. False, with errno, on failure.
 */
bool weft_netlink_dump(uint16_t table, size_t header_size, weft_netlink_visitor *visit,
                       void *context);

/* Appends an attribute to a message, which begins with its nlmsghdr and has the room. */
void weft_netlink_add(void *message, uint16_t type, const void *value, size_t length);

/* Visits the one row that answers a whole message, such as a look-up of a route. False, with errno,
 * if there is none. */
bool weft_netlink_ask(const struct nlmsghdr *request, size_t header_size,
                      weft_netlink_visitor *visit, void *context);

/* A socket that is told of changes to tables, such as RTMGRP_LINK. -1, with errno, on failure. */
int weft_netlink_subscribe(uint32_t groups);

/* Visits the rows of one type, such as RTM_NEWLINK, that have come since the last call. False if
 * some were lost. */
bool weft_netlink_take_news(int fd, uint16_t type, size_t header_size, weft_netlink_visitor *visit,
                            void *context);

/* The value of an attribute. Its `data` is NULL if there is none. */
weft_slice weft_netlink_find(weft_slice attributes, unsigned type);

/* That of an attribute of 32 bits, or 0. */
uint32_t weft_netlink_number(weft_slice attributes, unsigned type);

static inline bool weft_netlink_is_word(weft_slice value, const char *word)
{
    return value.data && strncmp(value.data, word, value.length) == 0;
}

/* Whether the kernel holds packets on this interface, or with 0 on any, for a host whose link
 * address it still seeks. */
bool weft_netlink_seeks_neighbour(unsigned interface);

#endif
