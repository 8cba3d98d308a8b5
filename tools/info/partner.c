#include "tools/info/partner.h"

#include <stdlib.h>

#include "tools/info/measure.h"
#include "tools/info/output.h"

size_t info_introduction_write(uint8_t *out, const info_prober *prober, unsigned rank)
{
    uint8_t *at = weft_put(weft_put(out, rank, 4), prober->host->ranks, 4);
    weft_contact contact;

    info_prober_contact(prober, &contact);
    size_t length = weft_contact_encode(&contact, at + 2);
    at = weft_put(at, length, 2) + length;
    for (size_t i = 0; i < prober->count; i++) {
        const weft_rail *rail = &prober->ports[i].device->rail;
        at = weft_put(weft_put_string(at, rail->name), rail->mtu, 4);
    }
    return (size_t)(at - out);
}

bool info_introduction_read(weft_reader *in, info_introduction *introduction)
{
    introduction->rank = (unsigned)weft_take(in, 4);
    introduction->host_ranks = (unsigned)weft_take(in, 4);

    size_t length = weft_take(in, 2);
    const uint8_t *contact = weft_take_bytes(in, length);
    if (!contact || !weft_contact_decode(contact, length, &introduction->contact))
        return false;
    for (size_t i = 0; i < introduction->contact.count; i++) {
        weft_take_string(in, introduction->rails[i].name, IF_NAMESIZE);
        introduction->rails[i].mtu = (uint32_t)weft_take(in, 4);
    }
    return !in->failed;
}

static void probe(info_partner *partner, info_prober *prober, size_t number)
{
    const weft_pair *pair = &partner->pairs.items[number];

    info_link_open(&partner->links[number], prober, pair->ours, partner->introduction.rank,
                   &partner->introduction.contact, pair->theirs);
}

void info_partner_open(info_partner *partner, info_prober *prober)
{
    weft_pairs_find(&partner->pairs, &prober->host->devices, &partner->introduction.contact, false);
    partner->links = info_allocate(partner->pairs.count, sizeof *partner->links);
    for (size_t i = 0; i < partner->pairs.count; i++)
        if (!partner->pairs.items[i].reserve)
            probe(partner, prober, i);
}

void info_partner_close(info_partner *partner)
{
    free(partner->links);
}

/* Whether two pairs have the same backend and rail at our end, and perhaps the same rail at theirs.
 * They may differ in their addresses. */
static bool alike(const info_partner *partner, const info_prober *prober, size_t one, size_t other,
                  bool both_ends)
{
    const weft_pair *a = &partner->pairs.items[one];
    const weft_pair *b = &partner->pairs.items[other];
    const weft_device *ours[] = {prober->ports[a->ours].device, prober->ports[b->ours].device};
    const weft_contact_entry *theirs = partner->introduction.contact.entries;

    return ours[0]->backend == ours[1]->backend && ours[0]->attr.rail == ours[1]->attr.rail &&
           (!both_ends || theirs[a->theirs].rail == theirs[b->theirs].rail);
}

/* The likeliest such pair that is validated, or the count of pairs. */
static size_t first_proven(const info_partner *partner, const info_prober *prober, size_t number,
                           bool both_ends)
{
    size_t i = 0;

    while (i < partner->pairs.count && !(info_link_validated(&partner->links[i]) &&
                                         alike(partner, prober, i, number, both_ends)))
        i++;
    return i;
}

static bool is_expected(const info_partner *partner, const info_prober *prober, size_t number)
{
    for (size_t i = 0; i < partner->pairs.count; i++)
        if (!partner->pairs.items[i].reserve && alike(partner, prober, i, number, true))
            return true;
    return false;
}

bool info_partner_complete(const info_partner *partner, const info_prober *prober)
{
    for (size_t i = 0; i < partner->pairs.count; i++)
        if (!partner->pairs.items[i].reserve &&
            first_proven(partner, prober, i, true) == partner->pairs.count)
            return false;
    return true;
}

void info_partner_widen(info_partner *partner, info_prober *prober)
{
    for (size_t i = 0; i < partner->pairs.count; i++)
        if (!partner->links[i].peer &&
            first_proven(partner, prober, i, is_expected(partner, prober, i)) ==
                partner->pairs.count)
            probe(partner, prober, i);
}

void info_partner_give_up(info_partner *partner)
{
    for (size_t i = 0; i < partner->pairs.count; i++)
        if (!info_link_validated(&partner->links[i]))
            info_link_close(&partner->links[i]);
}

bool info_partner_shows(const info_partner *partner, const info_prober *prober, size_t pair)
{
    size_t validated = first_proven(partner, prober, pair, is_expected(partner, prober, pair));

    if (validated < partner->pairs.count)
        return validated == pair;
    for (size_t i = 0; i < pair; i++)
        if (alike(partner, prober, i, pair, true))
            return false;
    return !partner->pairs.items[pair].reserve;
}

info_path info_partner_check(info_partner *partner, info_prober *prober, size_t pair,
                             weft_time timeout)
{
    const info_introduction *theirs = &partner->introduction;
    unsigned entry = partner->pairs.items[pair].theirs;
    const weft_device *device = prober->ports[partner->pairs.items[pair].ours].device;
    info_link *link = &partner->links[pair];
    weft_text address = {0};
    info_path path;

    memset(&path, 0, sizeof path); /* its padding too, since all of it is sent */
    memcpy(path.rails[0], device->rail.name, IF_NAMESIZE);
    memcpy(path.rails[1], theirs->rails[entry].name, IF_NAMESIZE);
    snprintf(path.backend, sizeof path.backend, "%s", device->backend->name);
    device->backend->describe(&theirs->contact.entries[entry].address, &address);
    snprintf(path.address, sizeof path.address, "%.*s", (int)sizeof path.address - 1,
             address.string);
    path.verdict = INFO_SILENT;
    if (info_link_validated(link))
        info_measure(link, theirs->rails[entry].mtu, timeout, &path);
    if (!info_path_works(&path))
        path.error = device->last_error;
    return path;
}
