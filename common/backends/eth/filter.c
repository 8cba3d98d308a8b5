#include "common/backends/eth/filter.h"

#include <linux/filter.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "common/backends/eth/frame.h"
#include "common/base/units.h"

static bool attach(int fd, struct sock_fprog program)
{
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

/* A filter loads in network order. */
static uint32_t as_loaded(const uint8_t *bytes, size_t width)
{
    uint32_t value = 0;

    for (size_t i = 0; i < width; i++)
        value = value << 8 | bytes[i];
    return value;
}

bool weft_eth_filter_new_station(int fd, uint8_t *station)
{
    _Static_assert(WEFT_ETH_STATION_SIZE == 2 + 4 + 4, "three loads compare a station");
    if (getrandom(station, WEFT_ETH_STATION_SIZE, 0) != WEFT_ETH_STATION_SIZE)
        return false;
    /* Binding selects the EtherType too, but needs no privilege, so it can be done again. */
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_H | BPF_ABS, WEFT_ETH_STATION_AT),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, as_loaded(station, 2), 0, 7),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, WEFT_ETH_STATION_AT + 2),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, as_loaded(station + 2, 4), 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, WEFT_ETH_STATION_AT + 6),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, as_loaded(station + 6, 4), 0, 3),
        BPF_STMT(BPF_LD | BPF_H | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PROTOCOL)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WEFT_ETH_TYPE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    return attach(fd, (struct sock_fprog){.len = WEFT_COUNT_OF(code), .filter = code});
}

bool weft_eth_filter_nothing(int fd)
{
    struct sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, 0);

    return attach(fd, (struct sock_fprog){.len = 1, .filter = &refuse});
}
