#include "common/coll/layout.h"

#include <stdlib.h>

#include "common/base/units.h"

typedef struct {
    uint64_t host;
    unsigned rank;
} member;

static int compare_members(const void *first, const void *second)
{
    const member *a = first;
    const member *b = second;

    if (a->host != b->host)
        return a->host < b->host ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Ranks that are close are usually close in the network too, and a host's name says nothing. So
 * each host is renamed after its lowest rank. */
static void sort_members(member *members, const uint64_t *hosts, unsigned ranks)
{
    for (unsigned rank = 0; rank < ranks; rank++)
        members[rank] = (member){hosts[rank], rank};
    qsort(members, ranks, sizeof *members, compare_members);
    for (unsigned i = 0; i < ranks; i++) {
        bool same = i > 0 && hosts[members[i].rank] == hosts[members[i - 1].rank];
        members[i].host = same ? members[i - 1].host : members[i].rank;
    }
    qsort(members, ranks, sizeof *members, compare_members);
}

static void fill(weft_layout *layout, const member *members, size_t ranks)
{
    *layout = (weft_layout){.ranks = (unsigned)ranks,
                            .in_rank_order = true,
                            .rank_at = layout->storage,
                            .host_at = layout->storage + ranks,
                            .position_of = layout->storage + 2 * ranks,
                            .first = layout->storage + 3 * ranks};
    for (unsigned position = 0; position < ranks; position++) {
        unsigned rank = members[position].rank;
        if (members[position].host == rank)
            layout->first[layout->hosts++] = position;
        layout->rank_at[position] = rank;
        layout->host_at[position] = layout->hosts - 1;
        layout->position_of[rank] = position;
        layout->in_rank_order &= rank == position;
    }
    layout->first[layout->hosts] = layout->ranks;
    for (unsigned host = 0; host < layout->hosts; host++)
        layout->most = (unsigned)weft_max(layout->most, weft_layout_ranks_on(layout, host));
}

weft_layout *weft_layout_make(const uint64_t *hosts, unsigned ranks)
{
    member *members = calloc(ranks, sizeof *members);
    weft_layout *layout =
        members ? calloc(1, sizeof *layout + (4 * (size_t)ranks + 1) * sizeof(unsigned)) : NULL;

    if (layout) {
        sort_members(members, hosts, ranks);
        fill(layout, members, ranks);
    }
    free(members);
    return layout;
}
