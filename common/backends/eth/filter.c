#include "common/backends/eth/filter.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "common/backends/eth/frame.h"
#include "common/base/units.h"

static bool attach(int fd, struct sock_fprog program)
{
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

bool weft_eth_filter_new_station(int fd, uint8_t *station)
{
    uint32_t word;

    _Static_assert(sizeof word == WEFT_ETH_STATION_SIZE, "one load compares a station");
    if (getrandom(&word, sizeof word, 0) != sizeof word)
        return false;
    memcpy(station, &word, sizeof word);
    /* Binding selects the EtherType too, but needs no privilege, so it can be done again. */
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, WEFT_ETH_STATION_AT),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(word), 0, 3),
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
