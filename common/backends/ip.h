/* ip.h: an IP address of either family. IPv4 is held as ::ffff:a.b.c.d, as in a RoCE GID. */
#ifndef WEFT_IP_H
#define WEFT_IP_H

#include <arpa/inet.h>
#include <stdbool.h>
#include <string.h>

#include "common/base/text.h"

#define WEFT_IP_BITS    128
#define WEFT_IPV4_AT    12 /* bytes */
#define WEFT_IPV4_AFTER 96 /* bits */

/* All zeros is no address. */
typedef struct {
    uint8_t bytes[16];
} weft_ip;

/* An address, and how many of its 128 bits name its network. */
typedef struct {
    weft_ip ip;
    uint8_t prefix;
} weft_subnet;

static inline weft_ip weft_ip_from_v4(const void *four_bytes)
{
    weft_ip ip = {.bytes = {[10] = 0xff, [11] = 0xff}};

    memcpy(ip.bytes + WEFT_IPV4_AT, four_bytes, 4);
    return ip;
}

static inline bool weft_ip_equal(const weft_ip *a, const weft_ip *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline bool weft_ip_is_v4(const weft_ip *ip)
{
    return memcmp(ip, &(weft_ip){.bytes = {[10] = 0xff, [11] = 0xff}}, WEFT_IPV4_AT) == 0;
}

/* IPv6's fe80::/10, which every link has, so that it says nothing about where a link leads. */
static inline bool weft_ip_is_link_local(const weft_ip *ip)
{
    return ip->bytes[0] == 0xfe && (ip->bytes[1] & 0xc0) == 0x80;
}

/* Whether it is an address, and one that somebody chose. */
static inline bool weft_ip_is_routable(const weft_ip *ip)
{
    return !weft_ip_equal(ip, &(weft_ip){0}) && !weft_ip_is_link_local(ip);
}

/* A network holds addresses of its own family only. */
bool weft_subnet_holds(const weft_subnet *subnet, const weft_ip *ip);

/* Reads an address of either family. */
bool weft_ip_parse(const char *word, weft_ip *ip);

void weft_ip_describe(const weft_ip *ip, weft_text *text);
void weft_subnet_describe(const weft_subnet *subnet, weft_text *text);

#endif
