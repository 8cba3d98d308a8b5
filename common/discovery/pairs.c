#include "common/discovery/pairs.h"

#include <stdlib.h>

#include "common/backends/route.h"

#define AT_ONCE_MAX 64 /* pairs probed from the start, to bound the packets of a first contact */

/* How the peer's rails relate to one of ours. Each field has a bit for each of the peer's. */
typedef struct {
    uint32_t neighbours; /* on the same IP network */
    uint32_t duplicates; /* with the very same address, as the bridges for containers have */
    uint32_t routed;     /* to which the kernel has a route from it */
} rail_match;

typedef struct {
    const weft_devices *devices;
    const weft_contact *contact;
    bool same_host;
    rail_match of_rail[WEFT_DEVICES_MAX];
    uint32_t addressed; /* the peer's rails that have an address beyond the link-local one */
    uint32_t matched;   /* those that are the neighbour of any of ours */
} matching;

/* From the likeliest pair to the least. Between two rails each backend has one best pair of
 * addresses, and any more are OTHER_ADDRESSES. */
typedef enum {
    NEIGHBOURS,
    PLAUSIBLE, /* through a router, or with no addresses to go by */
    OTHER_ADDRESSES,
    DOUBTFUL,
    DOUBTFUL_OTHER_ADDRESSES,
} likelihood;

static void match_rails(matching *all, const weft_device *device, const weft_contact_entry *entry)
{
    const weft_rail *rail = &device->rail;
    rail_match *known = &all->of_rail[device->attr.rail];
    uint32_t bit = 1U << entry->rail;

    if (rail->loopback || entry->loopback || !weft_ip_is_routable(&entry->ip))
        return;
    all->addressed |= bit;
    for (size_t i = 0; i < rail->address_count; i++) {
        if (weft_ip_equal(&rail->addresses[i].ip, &entry->ip))
            known->duplicates |= bit;
        else if (weft_subnet_holds(&rail->addresses[i], &entry->ip))
            known->neighbours |= bit;
    }
    all->matched |= known->neighbours;
}

static bool is_possible(const matching *all, const weft_device *device,
                        const weft_contact_entry *entry)
{
    const weft_ip *ip = weft_rail_ip(&device->rail);
    bool on_loopback = all->same_host && !device->same_host;

    if (device->backend->id != entry->backend || device->rail.loopback != on_loopback ||
        entry->loopback != on_loopback)
        return false;
    return !device->backend->over_ip ||
           (weft_ip_is_v4(ip) == weft_ip_is_v4(&entry->ip) &&
            weft_ip_is_link_local(ip) == weft_ip_is_link_local(&entry->ip));
}

/* A rail that has a neighbour is unlikely to lead to another of the peer's as well. */
static bool are_unmatched(const matching *all, const weft_device *device,
                          const weft_contact_entry *entry)
{
    return !all->of_rail[device->attr.rail].neighbours && !(all->matched & 1U << entry->rail);
}

/* Whether the route leaves by a rail that has addresses of its own, and so needs no other's. */
static bool takes_numbered_rail(const weft_devices *devices, const weft_route *route)
{
    for (unsigned i = 0; i < route->count; i++)
        for (size_t j = 0; j < devices->count; j++) {
            const weft_rail *rail = &devices->items[j]->rail;
            if (rail->index == route->interfaces[i] && !rail->floating &&
                weft_ip_is_routable(weft_rail_ip(rail)))
                return true;
        }
    return false;
}

/* A look-up takes a few system calls, so it is made only where its answer can matter. On one flat
 * network it never can. */
static void consult_routes(matching *all, const weft_device *device,
                           const weft_contact_entry *entry)
{
    const weft_rail *rail = &device->rail;
    rail_match *known = &all->of_rail[device->attr.rail];
    uint32_t bit = 1U << entry->rail;
    weft_route route;

    if (all->same_host || !(rail->routed || rail->floating) || !is_possible(all, device, entry) ||
        !are_unmatched(all, device, entry) || (known->routed | known->duplicates) & bit ||
        !weft_ip_is_routable(&entry->ip) ||
        weft_ip_is_v4(&entry->ip) != weft_ip_is_v4(weft_rail_ip(rail)))
        return;
    if (weft_route_find(rail, &entry->ip, &route) &&
        !(rail->floating && takes_numbered_rail(all->devices, &route)))
        known->routed |= bit;
}

/* Of the pairs between two rails, the lowest is best. With two NICs on one subnet Linux answers ARP
 * from either, so that IPv4 may arrive by the wrong one; a link-local address is its NIC's alone.
 */
static unsigned address_cost(const weft_device *device, const weft_contact_entry *entry)
{
    const weft_rail *rail = &device->rail;

    if (weft_ip_is_link_local(&entry->ip))
        return rail->crowded || entry->crowded ? 0 : 3;
    if (weft_ip_equal(weft_rail_ip(rail), &entry->ip))
        return 4;
    return weft_subnet_holds(&rail->addresses[0], &entry->ip) ? 1 : 2;
}

static bool has_best_addresses(const matching *all, unsigned ours, unsigned theirs)
{
    const weft_device *device = all->devices->items[ours];
    const weft_contact_entry *entry = &all->contact->entries[theirs];
    unsigned cost = address_cost(device, entry);

    for (unsigned i = 0; i < all->devices->count; i++) {
        const weft_device *sibling = all->devices->items[i];
        if (sibling->backend != device->backend || sibling->attr.rail != device->attr.rail)
            continue;
        for (unsigned j = 0; j < all->contact->count; j++) {
            const weft_contact_entry *other = &all->contact->entries[j];
            if (other->rail != entry->rail || !is_possible(all, sibling, other))
                continue;
            unsigned rival = address_cost(sibling, other);
            if (rival < cost || (rival == cost && (i < ours || (i == ours && j < theirs))))
                return false;
        }
    }
    return true;
}

static bool has_routable_address(const weft_rail *rail)
{
    for (size_t i = 0; i < rail->address_count; i++)
        if (weft_ip_is_routable(&rail->addresses[i].ip))
            return true;
    return false;
}

static likelihood judge_rails(const matching *all, const weft_device *device,
                              const weft_contact_entry *entry)
{
    const rail_match *known = &all->of_rail[device->attr.rail];
    uint32_t bit = 1U << entry->rail;
    bool unaddressed = !has_routable_address(&device->rail) || !(all->addressed & bit);

    if (all->same_host)
        return weft_ip_equal(weft_rail_ip(&device->rail), &entry->ip) ? NEIGHBOURS : DOUBTFUL;
    if (known->neighbours & bit)
        return NEIGHBOURS;
    if (unaddressed)
        return are_unmatched(all, device, entry) || !device->backend->over_ip ? PLAUSIBLE
                                                                              : DOUBTFUL;
    return known->routed & bit ? PLAUSIBLE : DOUBTFUL;
}

static likelihood judge(const matching *all, unsigned ours, unsigned theirs)
{
    likelihood rails = judge_rails(all, all->devices->items[ours], &all->contact->entries[theirs]);

    if (has_best_addresses(all, ours, theirs))
        return rails;
    return rails == DOUBTFUL ? DOUBTFUL_OTHER_ADDRESSES : OTHER_ADDRESSES;
}

/* Packs a pair into a sort key. Hosts tend to list their rails in the same order, so among equally
 * likely pairs, those of rails in the same position come first. */
static uint32_t key_of(const matching *all, unsigned ours, unsigned theirs)
{
    unsigned distance =
        (unsigned)abs(all->devices->items[ours]->attr.rail - all->contact->entries[theirs].rail);

    return (uint32_t)judge(all, ours, theirs) << 24 | distance << 16 | ours << 8 | theirs;
}

static int compare(const void *left, const void *right)
{
    return (int)*(const uint32_t *)left - (int)*(const uint32_t *)right;
}

void weft_pairs_find(weft_pairs *pairs, const weft_devices *devices, const weft_contact *contact,
                     bool same_host)
{
    matching all = {.devices = devices, .contact = contact, .same_host = same_host};
    uint32_t keys[WEFT_DEVICES_MAX * WEFT_DEVICES_MAX];
    size_t count = 0;

    for (unsigned ours = 0; ours < devices->count; ours++)
        for (unsigned theirs = 0; theirs < contact->count; theirs++)
            match_rails(&all, devices->items[ours], &contact->entries[theirs]);
    for (unsigned ours = 0; ours < devices->count; ours++)
        for (unsigned theirs = 0; theirs < contact->count; theirs++)
            consult_routes(&all, devices->items[ours], &contact->entries[theirs]);
    for (unsigned ours = 0; ours < devices->count; ours++)
        for (unsigned theirs = 0; theirs < contact->count; theirs++)
            if (is_possible(&all, devices->items[ours], &contact->entries[theirs]))
                keys[count++] = key_of(&all, ours, theirs);
    qsort(keys, count, sizeof *keys, compare);

    pairs->count = weft_min(count, WEFT_PAIRS_MAX);
    for (size_t i = 0; i < pairs->count; i++)
        pairs->items[i] = (weft_pair){
            .ours = (uint8_t)(keys[i] >> 8),
            .theirs = (uint8_t)keys[i],
            .alternative = keys[i] >> 24 == OTHER_ADDRESSES,
            .reserve = i >= AT_ONCE_MAX || keys[i] >> 24 > weft_max(keys[0] >> 24, PLAUSIBLE)};
}
