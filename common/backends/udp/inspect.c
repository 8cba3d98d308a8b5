#include "common/backends/udp/inspect.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/backends/inet.h"

/* As /proc writes it: each word of the IP address as it lies in memory, and the port. */
static void spell(const weft_address *address, bool v4, weft_text *text)
{
    const uint8_t *port = address->bytes + WEFT_INET_PORT_AT;

    for (size_t at = v4 ? WEFT_IPV4_AT : 0; at < sizeof(weft_ip); at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, address->bytes + at, sizeof word);
        weft_text_add(text, "%08X", word);
    }
    weft_text_add(text, ":%02X%02X", port[0], port[1]);
}

weft_udp_sight weft_udp_inspect(const weft_address *address)
{
    weft_ip ip = weft_inet_ip(address);
    FILE *table = fopen(weft_ip_is_v4(&ip) ? "/proc/net/udp" : "/proc/net/udp6", "re");
    weft_udp_sight sight = WEFT_UDP_CLOSED;
    weft_text name = {0};
    char line[256];

    if (!table)
        return WEFT_UDP_UNKNOWN;
    spell(address, weft_ip_is_v4(&ip), &name);
    /* A device has a second socket on the same port. */
    while (sight != WEFT_UDP_UNREAD && fgets(line, sizeof line, table)) {
        char local[40];
        char remote[40];
        char unread[9];
        if (sscanf(line, "%*s %39s %39s %*s %*[^:]:%8s", local, remote, unread) == 3 &&
            strcmp(local, name.string) == 0 && strcmp(remote, local) != 0)
            sight = strtoul(unread, NULL, 16) > 0 ? WEFT_UDP_UNREAD : WEFT_UDP_EMPTY;
    }
    fclose(table);
    return sight;
}

void weft_udp_disown(int fd)
{
    weft_inet_name own;
    socklen_t length = sizeof own;

    if (getsockname(fd, &own.any, &length) == 0)
        (void)!connect(fd, &own.any, length);
}
