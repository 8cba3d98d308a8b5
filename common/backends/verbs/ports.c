#include "common/backends/verbs/ports.h"

#define FULL_MEMBER 0x8000

/* How far a port gets towards serving an interface. The one that gets furthest is explained. */
typedef enum {
    FIT_ELSEWHERE,
    FIT_SOFTWARE,
    FIT_DOWN,
    FIT_NO_GID,
    FIT_NO_PKEY,
    FIT_GOOD,
} fit;

/* The subnet manager may set the prefix after an IPoIB interface has got its address. */
static bool belongs_to(const weft_verbs_gid_entry *entry, const weft_verbs_interface *interface)
{
    if (!interface->ipoib)
        return entry->interface == interface->index;
    return memcmp(entry->gid.bytes + WEFT_VERBS_PREFIX_SIZE,
                  interface->gid.bytes + WEFT_VERBS_PREFIX_SIZE,
                  sizeof entry->gid - WEFT_VERBS_PREFIX_SIZE) == 0;
}

/* Two limited members of a partition cannot talk, so a full membership is better. */
static bool find_pkey(const weft_verbs_port *port, uint16_t pkey, uint16_t *index)
{
    bool found = false;

    for (uint16_t i = 0; i < WEFT_VERBS_PKEYS_MAX; i++) {
        if (!(port->pkeys[i] & ~FULL_MEMBER) || (port->pkeys[i] ^ pkey) & ~FULL_MEMBER)
            continue;
        *index = i;
        found = true;
        if (port->pkeys[i] & FULL_MEMBER)
            break;
    }
    return found;
}

static fit try_port(const weft_verbs_port *port, const weft_verbs_interface *interface,
                    bool software, weft_verbs_choice *choice)
{
    bool attached = false;

    *choice = (weft_verbs_choice){.port = port};
    for (size_t i = 0; port->infiniband == interface->ipoib && i < port->gid_count; i++) {
        const weft_verbs_gid_entry *entry = &port->gids[i];
        if (!belongs_to(entry, interface))
            continue;
        attached = true;
        bool matches =
            interface->ipoib || (interface->has_gid && weft_ip_equal(&entry->gid, &interface->gid));
        if (matches && (!choice->gid || entry->routable > choice->gid->routable))
            choice->gid = entry;
    }
    if (!attached)
        return FIT_ELSEWHERE;
    if (port->software && !software)
        return FIT_SOFTWARE;
    if (!port->active)
        return FIT_DOWN;
    if (!choice->gid)
        return FIT_NO_GID;
    if (port->infiniband && !find_pkey(port, interface->pkey, &choice->pkey_index))
        return FIT_NO_PKEY;
    return FIT_GOOD;
}

static unsigned merit_of(const weft_verbs_choice *choice)
{
    return 2U * !choice->port->software + choice->gid->routable;
}

static void explain_absence(const weft_verbs_port *ports, size_t count, weft_text *why)
{
    weft_text_add(why, "no RDMA device is on this interface.");
    for (size_t i = 0; i < count && weft_text_list_goes_on(why); i++)
        if (!ports[i].active)
            weft_text_add(why, " Port %u of %s is down.", ports[i].number, ports[i].adapter);
    weft_text_add(why, " Bring up one that has a device (see `rdma link`); for InfiniBand that is "
                       "its IPoIB interface.");
}

static void explain(fit outcome, const weft_verbs_port *port, const weft_verbs_interface *interface,
                    weft_text *why)
{
    weft_text_add(why, "port %u of %s ", port->number, port->adapter);
    if (outcome == FIT_SOFTWARE) {
        weft_text_add(why, "is soft-RoCE, which is used only if btl_weft_backends names verbs.");
    } else if (outcome == FIT_DOWN) {
        weft_text_add(why, "is down. Check the cable%s.",
                      port->infiniband ? ", and that a subnet manager runs" : " and the switch");
    } else if (outcome == FIT_NO_PKEY) {
        weft_text_add(why, "is not in partition 0x%04x. Add it there in the subnet manager.",
                      interface->pkey);
    } else if (!interface->has_gid) {
        weft_text_add(why,
                      "has no GID to use, since the interface has no IP address. Give it one.");
    } else {
        weft_text_add(why, "has no GID for the address ");
        weft_ip_describe(&interface->gid, why);
        weft_text_add(why, ". If its table is full (see `ibv_devinfo -v`), remove some addresses.");
    }
}

bool weft_verbs_choose(const weft_verbs_port *ports, size_t count,
                       const weft_verbs_interface *interface, bool software,
                       weft_verbs_choice *choice, weft_text *why)
{
    fit best = FIT_ELSEWHERE;
    unsigned best_merit = 0;

    *choice = (weft_verbs_choice){.port = ports};
    for (size_t i = 0; i < count; i++) {
        weft_verbs_choice candidate;
        fit outcome = try_port(&ports[i], interface, software, &candidate);
        unsigned merit = outcome == FIT_GOOD ? merit_of(&candidate) : 0;
        if (outcome > best || merit > best_merit) {
            best = outcome;
            best_merit = merit;
            *choice = candidate;
        }
    }
    if (best == FIT_ELSEWHERE)
        explain_absence(ports, count, why);
    else if (best != FIT_GOOD)
        explain(best, choice->port, interface, why);
    return best == FIT_GOOD;
}
