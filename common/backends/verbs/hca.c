#include "common/backends/verbs/hca.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/units.h"

#define ADAPTERS "/sys/class/infiniband"

/* An IPoIB hardware address is written as 20 bytes, each of two digits and a colon. The GID follows
 * four bytes of flags and queue pair. */
#define IPOIB_ADDRESS_LENGTH (20 * 3 - 1)
#define IPOIB_GID_AT         (4 * 3)

/* The ports of all adapters that could be opened. */
typedef struct {
    weft_verbs_port *ports;
    size_t count;
    weft_status status; /* of the latest adapter that could not be */
    weft_text obstacle;
} inventory;

weft_status weft_verbs_failure(const char *action, weft_text *why)
{
    int error = errno;

    weft_text_add(why, "cannot %s: %s.", action, strerror(error));
    if (error == EMFILE || error == ENFILE) {
        weft_text_add(why, " Raise the limit on open files (ulimit -n).");
        return WEFT_ERR_NO_MEMORY;
    }
    if (error == ENOMEM) {
        weft_text_add(why, " Raise the memlock limit (ulimit -l).");
        return WEFT_ERR_NO_MEMORY;
    }
    weft_text_add(why, error == EACCES || error == EPERM || error == ENOENT
                           ? " Check that /dev/infiniband/uverbs* is there, and open to this user."
                           : " The kernel's log may say why.");
    return WEFT_ERR_UNAVAILABLE;
}

/* The software drivers, and only they, name the interface that they run on. */
static bool is_software(const char *adapter)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, ADAPTERS "/%s/parent", adapter);
    return access(path, F_OK) == 0;
}

/* Counts what the kernel has, whether or not the library can drive it. -1 if it will not say. */
static int count_adapters(bool software)
{
    DIR *folder = opendir(ADAPTERS);
    int count = 0;

    if (!folder)
        return errno == EMFILE || errno == ENFILE ? -1 : 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.' && (software || !is_software(entry->d_name));
    closedir(folder);
    return count;
}

static bool has_device_file(void)
{
    glob_t files;
    bool found = glob("/dev/infiniband/uverbs*", 0, NULL, &files) == 0;

    globfree(&files);
    return found;
}

static void explain_empty_list(weft_text *why)
{
    weft_text_add(why, "the kernel has an RDMA device, but libibverbs finds none. ");
    if (access("/sys/class/infiniband_verbs", F_OK) != 0)
        weft_text_add(why, "Load the module ib_uverbs.");
    else if (!has_device_file())
        weft_text_add(why, "/dev/infiniband/uverbs* is missing: pass it into the container, or "
                           "have udev make it.");
    else
        weft_text_add(why, "Install its provider library (on Debian: ibverbs-providers).");
}

static weft_verbs_interface interface_of(const weft_rail *rail)
{
    weft_verbs_interface interface = {.index = rail->index};
    char pkey[16];
    char address[IPOIB_ADDRESS_LENGTH + 2];

    if (!rail->ethernet && weft_rail_attribute(rail, "pkey", pkey, sizeof pkey) &&
        weft_rail_attribute(rail, "address", address, sizeof address) &&
        strlen(address) >= IPOIB_ADDRESS_LENGTH) {
        interface.ipoib = interface.has_gid = true;
        interface.pkey = (uint16_t)strtoul(pkey, NULL, 16);
        for (size_t i = 0; i < sizeof interface.gid; i++)
            interface.gid.bytes[i] = (uint8_t)strtoul(&address[IPOIB_GID_AT + 3 * i], NULL, 16);
    } else if (rail->address_count > 0) {
        interface.has_gid = true;
        interface.gid = *weft_rail_ip(rail);
    }
    return interface;
}

static weft_verbs_gid_entry entry_of(const struct ibv_gid_entry *found)
{
    weft_verbs_gid_entry entry = {.index = found->gid_index,
                                  .interface = found->ndev_ifindex,
                                  .routable = found->gid_type == IBV_GID_TYPE_ROCE_V2};

    memcpy(entry.gid.bytes, found->gid.raw, sizeof entry.gid);
    return entry;
}

bool weft_verbs_query_port(struct ibv_context *context, uint8_t number, struct ibv_port_attr *port)
{
    *port = (struct ibv_port_attr){0};
    return weft_ibv.query_port(context, number, (struct _compat_ibv_port_attr *)port) == 0;
}

/* The adapter gives the GIDs of all its ports at once, and only to a table that holds them all. */
static bool read_gids(struct ibv_context *context, weft_verbs_port *port)
{
    struct ibv_gid_entry *table = NULL;
    ssize_t count = -EINVAL;

    for (size_t room = 64; count == -EINVAL && room <= UINT16_MAX; room *= 4) {
        free(table);
        table = calloc(room, sizeof *table);
        count = table ? weft_ibv.query_gid_table(context, table, room, 0, sizeof *table) : -ENOMEM;
    }
    port->gid_count = 0;
    port->gids = count >= 0 ? calloc((size_t)count + 1, sizeof *port->gids) : NULL;
    /* An address handle has eight bits for the index. */
    for (ssize_t i = 0; port->gids && i < count; i++)
        if (table[i].port_num == port->number && table[i].gid_index <= UINT8_MAX)
            port->gids[port->gid_count++] = entry_of(&table[i]);
    free(table);
    if (count < 0)
        errno = (int)-count;
    return port->gids != NULL;
}

static bool add_port(inventory *found, struct ibv_context *context, uint8_t number)
{
    struct ibv_port_attr attributes;
    weft_verbs_port *ports = reallocarray(found->ports, found->count + 1, sizeof *ports);

    if (!ports)
        return false;
    found->ports = ports;
    if (!weft_verbs_query_port(context, number, &attributes))
        return false;

    weft_verbs_port *port = &ports[found->count];
    *port = (weft_verbs_port){.number = number,
                              .software = is_software(context->device->name),
                              .infiniband = attributes.link_layer != IBV_LINK_LAYER_ETHERNET,
                              .active = attributes.state == IBV_PORT_ACTIVE,
                              .lid = attributes.lid};
    snprintf(port->adapter, sizeof port->adapter, "%s", context->device->name);
    int pkeys = port->infiniband ? (int)weft_min(attributes.pkey_tbl_len, WEFT_VERBS_PKEYS_MAX) : 0;
    for (int i = 0; i < pkeys; i++) {
        __be16 pkey;
        if (weft_ibv.query_pkey(context, number, i, &pkey) == 0)
            port->pkeys[i] = be16toh(pkey);
    }
    if (!read_gids(context, port))
        return false;
    found->count++;
    return true;
}

static void add_adapter(inventory *found, struct ibv_device *adapter)
{
    struct ibv_device_attr limits;
    struct ibv_context *context = weft_ibv.open_device(adapter);
    bool read = context && weft_ibv.query_device(context, &limits) == 0;

    for (unsigned number = 1; read && number <= limits.phys_port_cnt; number++)
        read = add_port(found, context, (uint8_t)number);
    if (!read) {
        char action[sizeof adapter->name + 8];
        snprintf(action, sizeof action, "open %s", adapter->name);
        found->obstacle = (weft_text){0};
        found->status = weft_verbs_failure(action, &found->obstacle);
    }
    if (context)
        weft_ibv.close_device(context);
}

static weft_status settle(struct ibv_device **adapters, const inventory *found,
                          const weft_rail *rail, bool named, weft_verbs_hca *hca, weft_text *why)
{
    weft_verbs_interface interface = interface_of(rail);
    weft_verbs_choice choice;
    weft_text missing = {0};

    if (!weft_verbs_choose(found->ports, found->count, &interface, named, &choice, &missing)) {
        /* The adapter that could not be opened may be the very one. */
        weft_text_add(why, "%s", found->obstacle.length ? found->obstacle.string : missing.string);
        return found->obstacle.length ? found->status : WEFT_ERR_UNAVAILABLE;
    }
    *hca = (weft_verbs_hca){.port = choice.port->number,
                            .lid = choice.port->infiniband ? choice.port->lid : 0,
                            .pkey_index = choice.pkey_index,
                            .gid = *choice.gid,
                            .infiniband = choice.port->infiniband,
                            .software = choice.port->software};
    for (size_t i = 0; i < found->count; i++)
        hca->sharers += found->ports[i].active && (named || !found->ports[i].software);
    for (; *adapters && !hca->context; adapters++)
        if (strcmp((*adapters)->name, choice.port->adapter) == 0)
            hca->context = weft_ibv.open_device(*adapters);
    return hca->context ? WEFT_OK : weft_verbs_failure("open the RDMA device", why);
}

static weft_status search(struct ibv_device **adapters, const weft_rail *rail, bool named,
                          weft_verbs_hca *hca, weft_text *why)
{
    inventory found = {0};

    /* iWARP, and the adapters of some clouds, lack datagrams or reliable connections. */
    for (struct ibv_device **adapter = adapters; *adapter; adapter++)
        if ((*adapter)->transport_type == IBV_TRANSPORT_IB)
            add_adapter(&found, *adapter);

    weft_status status = WEFT_ERR_UNAVAILABLE;
    if (found.count > 0 || found.obstacle.length > 0)
        status = settle(adapters, &found, rail, named, hca, why);
    else
        weft_text_add(why, "%s is neither RoCE nor InfiniBand. Use tcp on it.", adapters[0]->name);
    for (size_t i = 0; i < found.count; i++)
        free(found.ports[i].gids);
    free(found.ports);
    return status;
}

/* Unless the kernel copies pinned pages for a child, a fork parts the parent from its buffers and
 * even its queues. ibv_fork_init would prevent that by taking those pages from the child, with
 * whatever else the program keeps in them. */
static bool survives_fork(weft_text *why)
{
    if (weft_ibv.is_fork_initialized() == IBV_FORK_UNNEEDED)
        return true;
    weft_text_add(why, "this kernel does not say that it copies pinned pages at a fork, so a fork "
                       "could corrupt messages. Use Linux 5.13 or later, or another backend.");
    return false;
}

weft_status weft_verbs_open_hca(const weft_rail *rail, bool named, weft_verbs_hca *hca,
                                weft_text *why)
{
    int count = count_adapters(named);

    if (count < 0)
        return weft_verbs_failure("list the RDMA devices", why);
    if (count == 0) {
        weft_text_add(why,
                      "this host has no RDMA device. Load the adapter's driver, or for "
                      "soft-RoCE run `rdma link add rxe0 type rxe netdev %s`.",
                      rail->name);
        return WEFT_ERR_UNAVAILABLE;
    }
    if (!weft_ibv_load(why) || !survives_fork(why))
        return WEFT_ERR_UNAVAILABLE;

    struct ibv_device **adapters = weft_ibv.get_device_list(NULL);
    weft_status status = WEFT_ERR_UNAVAILABLE;
    if (adapters && adapters[0])
        status = search(adapters, rail, named, hca, why);
    else if (!adapters && errno != ENOSYS)
        status = weft_verbs_failure("list the RDMA devices", why);
    else
        explain_empty_list(why);
    if (adapters)
        weft_ibv.free_device_list(adapters);
    return status;
}

static bool is_same(const weft_verbs_gid_entry *a, const weft_verbs_gid_entry *b)
{
    return memcmp(&a->gid, &b->gid, sizeof a->gid) == 0 && a->interface == b->interface &&
           a->routable == b->routable;
}

bool weft_verbs_refresh_gid(weft_verbs_hca *hca)
{
    weft_verbs_port port = {.number = hca->port};
    struct ibv_gid_entry there;
    bool found = false;

    if (!weft_ibv.query_gid(hca->context, hca->port, hca->gid.index, &there, 0, sizeof there)) {
        weft_verbs_gid_entry entry = entry_of(&there);
        if (is_same(&entry, &hca->gid))
            return true;
    }
    read_gids(hca->context, &port);
    for (size_t i = 0; !found && i < port.gid_count; i++) {
        found = is_same(&port.gids[i], &hca->gid);
        if (found)
            hca->gid.index = port.gids[i].index;
    }
    free(port.gids);
    return found;
}
