#include "common/status/door.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

socklen_t weft_door_address(const weft_door_name *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                          WEFT_DOOR_PREFIX "%u/%u/%u/%u/%u", name->user, name->job, name->size,
                          name->rank, name->pid);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

bool weft_door_parse(const char *text, weft_door_name *name)
{
    unsigned *parts[] = {&name->user, &name->job, &name->size, &name->rank, &name->pid};

    for (size_t i = 0; i < WEFT_COUNT_OF(parts); i++) {
        char *end;
        *parts[i] = (unsigned)strtoul(text, &end, 10);
        if (end == text || (*end != '/' && i + 1 < WEFT_COUNT_OF(parts)))
            return false;
        text = end + 1;
    }
    return name->rank < name->size;
}

bool weft_door_is_own(int fd)
{
    struct ucred other;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other}) == 0 &&
           other.uid == geteuid();
}
