#include "tools/info/tunables.h"

#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "tools/info/output.h"

#define FEATURES_A_BLOCK 32

/* What the commands offer in place of the present values. */
#define COALESCE_US   50
#define BUSY_POLL_US  50             /* what Linux's own documentation suggests */
#define AMPLE_BUFFERS (4 * WEFT_MIB) /* holds the default envelopes at an MTU of 1500 */

typedef struct {
    int fd;
    const char *name;
    weft_text word; /* the name, as a shell needs it */
} nic;

static weft_text shell_word(const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const char *quote = name[strspn(name, plain)] ? "'" : "";
    weft_text word = {0};

    weft_text_add(&word, "%s", quote);
    for (; *name; name++)
        weft_text_add(&word, *name == '\'' ? "'\\%c'" : "%c", *name);
    weft_text_add(&word, "%s", quote);
    return word;
}

static bool ask(const nic *card, void *command)
{
    struct ifreq request = {.ifr_data = command};

    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", card->name);
    return ioctl(card->fd, SIOCETHTOOL, &request) >= 0;
}

static info_tunable *add(info_tunables *all, const char *name)
{
    all->items[all->count].name = name;
    return &all->items[all->count++];
}

static void add_coalescing(info_tunables *all, const nic *card)
{
    struct ethtool_coalesce now = {.cmd = ETHTOOL_GCOALESCE};

    if (!ask(card, &now))
        return;
    info_tunable *it = add(all, "rx-usecs");
    snprintf(it->value, sizeof it->value, "%u%s", now.rx_coalesce_usecs,
             now.use_adaptive_rx_coalesce ? ", adaptive" : "");
    snprintf(it->command, sizeof it->command, "ethtool -C %.64s %srx-usecs %d", card->word.string,
             now.use_adaptive_rx_coalesce ? "adaptive-rx off " : "",
             now.rx_coalesce_usecs || now.use_adaptive_rx_coalesce ? 0 : COALESCE_US);
}

static void add_offload(info_tunables *all, const nic *card, const char *name,
                        const struct ethtool_gstrings *names, const struct ethtool_gfeatures *state)
{
    for (size_t i = 0; i < names->len; i++) {
        if (strncmp((const char *)names->data + i * ETH_GSTRING_LEN, name, ETH_GSTRING_LEN) != 0)
            continue;

        const struct ethtool_get_features_block *block = &state->features[i / FEATURES_A_BLOCK];
        bool on = block->active >> i % FEATURES_A_BLOCK & 1;
        info_tunable *it = add(all, name);
        snprintf(it->value, sizeof it->value, "%s", on ? "on" : "off");
        if (block->available >> i % FEATURES_A_BLOCK & 1)
            snprintf(it->command, sizeof it->command, "ethtool -K %.64s %s %s", card->word.string,
                     name, on ? "off" : "on");
        return;
    }
}

/* A feature's number differs between kernels, so it is found by name. */
static void add_offloads(info_tunables *all, const nic *card)
{
    static const char *const wanted[] = {"tx-tcp-segmentation", "tx-udp-segmentation",
                                         "tx-generic-segmentation", "rx-gro"};
    _Static_assert(1 + WEFT_COUNT_OF(wanted) <= INFO_TUNABLES_MAX, "room for each");
    struct ethtool_sset_info *set = info_allocate(1, sizeof *set + sizeof *set->data);

    set->cmd = ETHTOOL_GSSET_INFO;
    set->sset_mask = 1U << ETH_SS_FEATURES;
    size_t count = ask(card, set) ? set->data[0] : 0;
    size_t blocks = count / FEATURES_A_BLOCK + 1;
    struct ethtool_gstrings *names = info_allocate(1, sizeof *names + count * ETH_GSTRING_LEN);
    struct ethtool_gfeatures *state =
        info_allocate(1, sizeof *state + blocks * sizeof *state->features);

    names->cmd = ETHTOOL_GSTRINGS;
    names->string_set = ETH_SS_FEATURES;
    state->cmd = ETHTOOL_GFEATURES;
    state->size = (uint32_t)blocks;
    if (count > 0 && ask(card, names) && ask(card, state))
        for (size_t i = 0; i < WEFT_COUNT_OF(wanted); i++)
            add_offload(all, card, wanted[i], names, state);
    free(set);
    free(names);
    free(state);
}

info_tunables info_tunables_of_nic(const char *name)
{
    nic card = {socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), name, shell_word(name)};
    info_tunables all = {0};

    if (card.fd < 0)
        return all;
    add_coalescing(&all, &card);
    add_offloads(&all, &card);
    close(card.fd);
    return all;
}

static void add_sysctl(info_tunables *all, const char *name, int value, uint64_t other)
{
    info_tunable *it = add(all, name);

    snprintf(it->value, sizeof it->value, "%d", value);
    snprintf(it->command, sizeof it->command, "sysctl -w %s=%llu", name, (unsigned long long)other);
}

/* The kernel caps what is asked for, and reports twice what it allowed. */
static void add_buffer_limit(info_tunables *all, int fd, int option, const char *name)
{
    int granted = INT_MAX;

    if (setsockopt(fd, SOL_SOCKET, option, &granted, sizeof granted) == 0 &&
        getsockopt(fd, SOL_SOCKET, option, &granted, &(socklen_t){sizeof granted}) == 0)
        add_sysctl(all, name, granted / 2, weft_clamp((uint64_t)granted, AMPLE_BUFFERS, INT_MAX));
}

/* A socket is asked, since a container's /proc may not have these. */
info_tunables info_tunables_of_kernel(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    info_tunables all = {0};
    int busy;

    if (fd < 0)
        return all;
    if (getsockopt(fd, SOL_SOCKET, SO_BUSY_POLL, &busy, &(socklen_t){sizeof busy}) == 0)
        add_sysctl(&all, "net.core.busy_read", busy, busy ? 0 : BUSY_POLL_US);
    add_buffer_limit(&all, fd, SO_RCVBUF, "net.core.rmem_max");
    add_buffer_limit(&all, fd, SO_SNDBUF, "net.core.wmem_max");
    close(fd);
    return all;
}

void info_tunables_print(FILE *out, const info_tunables *tunables)
{
    for (const info_tunable *it = tunables->items; it < tunables->items + tunables->count; it++)
        fprintf(out, "  %-24s %-13s %s%s\n", it->name, it->value,
                *it->command ? "to change: " : "fixed", it->command);
}

void info_tunables_print_json(FILE *out, const info_tunables *tunables)
{
    fputs(",\"tunables\":[", out);
    for (size_t i = 0; i < tunables->count; i++) {
        fprintf(out, "%s{\"name\":\"%s\"", i ? "," : "", tunables->items[i].name);
        weft_json_member(out, "value", tunables->items[i].value);
        weft_json_member(out, "command", tunables->items[i].command);
        fputc('}', out);
    }
    fputc(']', out);
}
