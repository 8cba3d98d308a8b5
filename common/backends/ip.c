#include "common/backends/ip.h"

bool weft_subnet_holds(const weft_subnet *subnet, const weft_ip *ip)
{
    unsigned whole = subnet->prefix / 8;
    unsigned bits = subnet->prefix % 8;

    return weft_ip_is_v4(&subnet->ip) == weft_ip_is_v4(ip) && memcmp(&subnet->ip, ip, whole) == 0 &&
           (bits == 0 || (subnet->ip.bytes[whole] ^ ip->bytes[whole]) >> (8 - bits) == 0);
}

bool weft_ip_parse(const char *word, weft_ip *ip)
{
    struct in_addr v4;

    if (inet_pton(AF_INET, word, &v4) != 1)
        return inet_pton(AF_INET6, word, ip->bytes) == 1;
    *ip = weft_ip_from_v4(&v4);
    return true;
}

void weft_ip_describe(const weft_ip *ip, weft_text *text)
{
    char word[INET6_ADDRSTRLEN];

    weft_text_add(text, "%s",
                  weft_ip_is_v4(ip)
                      ? inet_ntop(AF_INET, ip->bytes + WEFT_IPV4_AT, word, sizeof word)
                      : inet_ntop(AF_INET6, ip->bytes, word, sizeof word));
}

void weft_subnet_describe(const weft_subnet *subnet, weft_text *text)
{
    weft_ip_describe(&subnet->ip, text);
    weft_text_add(text, "/%d", subnet->prefix - (weft_ip_is_v4(&subnet->ip) ? WEFT_IPV4_AFTER : 0));
}
