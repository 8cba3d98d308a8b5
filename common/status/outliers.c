#include "common/status/outliers.h"

#include <inttypes.h>

/* A slow link has under a fifth of the usual rate, and was busy for a tenth of the time. The best
 * rates flatter, so the usual one is half of the best link's, or a quarter of its own at its best.
 */
#define SLOWER         5
#define BUSY_AT_LEAST  10
#define OTHERS_FLATTER 2
#define PAST_FLATTERS  4

#define TELLING_TIME (5 * WEFT_MS) /* less shows no rate */

/* A lossy one loses this share, which a queue of our own making does not, and 5 times the rest's.
 */
#define LOSSY_PERCENT   3
#define LOSSIER         5
#define LOSSES_AT_LEAST 16

/* A rank that seldom polls acknowledges late. It must be away this much more than the rest are. */
#define AWAY_PERCENT 25

typedef struct {
    const weft_period *from;
    const weft_period *to;
    const char *hosts[2];
    weft_link_info info; /* over the period */
    uint64_t megabits;
} edge;

typedef struct {
    const weft_period *ranks;
    size_t count;
    bool slumps; /* only these count of each link's traffic, and only from the job's start */
    uint64_t quickest;
    uint64_t packets;
    uint64_t lost;
    uint64_t least_away;
} totals;

static bool edge_of(const totals *all, size_t rank, unsigned index, edge *link)
{
    const weft_period *from = &all->ranks[rank];

    if (!from->last || index >= from->last->link_count || (all->slumps && from->first))
        return false;

    const weft_snapshot_link *last = &from->last->links[index];
    if (last->peer >= all->count || !all->ranks[last->peer].last)
        return false;
    *link = (edge){.from = from,
                   .to = &all->ranks[last->peer],
                   .hosts = {from->last->host, all->ranks[last->peer].last->host},
                   .info = last->info};
    for (unsigned i = 0; from->first && i < from->first->link_count; i++) {
        const weft_snapshot_link *first = &from->first->links[i];
        if (first->peer != last->peer)
            continue;
        link->info.bytes -= first->info.bytes;
        link->info.busy -= first->info.busy;
        link->info.packets -= first->info.packets;
        link->info.lost -= first->info.lost;
    }
    if (all->slumps) {
        link->info.bytes = link->info.slump_bytes;
        link->info.busy = link->info.slump_busy;
    }
    if (link->info.busy >= TELLING_TIME)
        link->megabits = weft_max(link->info.bytes * 8 * WEFT_US / link->info.busy, 1);
    return true;
}

static uint64_t percent_away(const weft_period *rank)
{
    return 100 * (rank->last->away - (rank->first ? rank->first->away : 0)) /
           weft_max(rank->span, 1);
}

static bool was_busy(const edge *link)
{
    return link->info.busy * BUSY_AT_LEAST > link->from->span;
}

/* Megabits a second that all ranks of this one's host have sent, or received. */
static uint64_t host_rate(const totals *all, const weft_period *member, bool sent)
{
    uint64_t megabits = 0;

    for (const weft_period *at = all->ranks; at < all->ranks + all->count; at++) {
        if (!at->last || strcmp(at->last->host, member->last->host) != 0)
            continue;
        uint64_t before = !at->first ? 0 : sent ? at->first->bytes_sent : at->first->bytes_received;
        megabits += ((sent ? at->last->bytes_sent : at->last->bytes_received) - before) * 8 *
                    WEFT_US / weft_max(at->span, 1);
    }
    return megabits;
}

/* The same for its links while each was in a slump, as if all had been at once. */
static uint64_t host_rate_in_slumps(const totals *all, const weft_period *member, bool sent)
{
    uint64_t megabits = 0;
    edge link;

    for (size_t rank = 0; rank < all->count; rank++)
        for (unsigned i = 0; i < WEFT_LINKS_TOLD; i++)
            if (edge_of(all, rank, i, &link) && was_busy(&link) &&
                strcmp(link.hosts[!sent], member->last->host) == 0)
                megabits += link.megabits;
    return megabits;
}

static uint64_t usual_rate(const totals *all, const edge *link)
{
    return weft_max(all->quickest / OTHERS_FLATTER, link->info.best / PAST_FLATTERS);
}

/* A link that many ranks share is slow for each, but not for its hosts. */
static bool is_slow(const totals *all, const edge *link)
{
    uint64_t limit = usual_rate(all, link) / SLOWER;
    uint64_t (*rate)(const totals *, const weft_period *, bool) =
        all->slumps ? host_rate_in_slumps : host_rate;

    return link->megabits > 0 && link->megabits < limit && was_busy(link) &&
           weft_max(percent_away(link->from), percent_away(link->to)) <
               all->least_away + AWAY_PERCENT &&
           rate(all, link->from, true) < limit && rate(all, link->to, false) < limit;
}

static bool is_very_lossy(const edge *link)
{
    return link->info.lost >= LOSSES_AT_LEAST &&
           100 * link->info.lost >= LOSSY_PERCENT * link->info.packets;
}

static bool is_lossy(const totals *all, const edge *link)
{
    return is_very_lossy(link) && (double)link->info.lost * (double)all->packets >=
                                      LOSSIER * (double)all->lost * (double)link->info.packets;
}

static totals add_up(const weft_period *ranks, size_t count)
{
    totals all = {.ranks = ranks, .count = count, .least_away = 100};
    edge link;

    for (size_t rank = 0; rank < count; rank++) {
        if (ranks[rank].last)
            all.least_away = weft_min(all.least_away, percent_away(&ranks[rank]));
        for (unsigned i = 0; i < WEFT_LINKS_TOLD; i++) {
            if (!edge_of(&all, rank, i, &link))
                continue;
            all.quickest = weft_max(all.quickest, weft_max(link.megabits, link.info.best / 2));
            all.packets += is_very_lossy(&link) ? 0 : link.info.packets;
            all.lost += is_very_lossy(&link) ? 0 : link.info.lost;
        }
    }
    return all;
}

static bool touches(const edge *link, const char *host)
{
    return strcmp(link->hosts[0], host) == 0 || strcmp(link->hosts[1], host) == 0;
}

/* The hosts to blame are those that all such links have in common. If there is none, the fault is
 * not one link's. */
static bool blame(const totals *all, bool (*is_bad)(const totals *, const edge *), edge *example,
                  weft_outlier *found)
{
    const char *hosts[2] = {NULL, NULL};
    bool any = false;
    edge link;

    for (size_t rank = 0; rank < all->count; rank++) {
        for (unsigned i = 0; i < WEFT_LINKS_TOLD; i++) {
            if (!edge_of(all, rank, i, &link) || !is_bad(all, &link))
                continue;
            if (!any) {
                *example = link;
                memcpy(hosts, link.hosts, sizeof hosts);
            }
            any = true;
            for (int end = 0; end < 2; end++)
                hosts[end] = hosts[end] && touches(&link, hosts[end]) ? hosts[end] : NULL;
        }
    }
    found->hosts[0] = hosts[0] ? hosts[0] : hosts[1];
    found->hosts[1] = hosts[0] ? hosts[1] : NULL;
    if (found->hosts[1])
        weft_text_add(&found->words, "The link between %s and %s", hosts[0], hosts[1]);
    else if (found->hosts[0])
        weft_text_add(&found->words, "The link of %s", found->hosts[0]);
    return found->hosts[0] != NULL;
}

/* A mean over the whole run would hide a slump, or understate it. */
static bool blame_slump(totals all, edge *example, weft_outlier *found)
{
    all.slumps = true;
    return blame(&all, is_slow, example, found);
}

void weft_outliers_find(const weft_period *ranks, size_t count, weft_outlier *found)
{
    totals all = add_up(ranks, count);
    edge link;

    *found = (weft_outlier){0};
    if (blame(&all, is_lossy, &link, found))
        weft_text_add(&found->words, " loses %" PRIu64 "%% of its packets.",
                      100 * link.info.lost / link.info.packets);
    else if (blame_slump(all, &link, found))
        weft_text_add(&found->words,
                      " carried %" PRIu64 " Mbit/s for %.1f s, where %" PRIu64 " has been seen.",
                      link.megabits, (double)link.info.busy / WEFT_S,
                      weft_max(all.quickest, link.info.best));
    else if (blame(&all, is_slow, &link, found))
        weft_text_add(&found->words,
                      " carries %" PRIu64 " Mbit/s, where %" PRIu64 " has been seen.",
                      link.megabits, weft_max(all.quickest, link.info.best));
}
