/* osc_rank_map.c: osc/rdma spreads the map from a rank to its host over the hosts. Up to 4.1.4 it
 * stores the entries by one rule and looks for them by another, unless the number of hosts divides
 * that of ranks. Data then goes to the wrong rank. Open MPI's commit f243fdef87 fixes it.
 *
 * A host's first rank has its part of the map at the start of the first memory that it registers.
 * If that holds the expected entries, Weft replaces them with those that will be looked for. */
#include <stdlib.h>

#include "component/quirks/osc.h"

typedef struct {
    unsigned host;       /* in the order of their first ranks */
    unsigned local_rank; /* in the order of the ranks */
} entry;

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory)
        mca_btl_weft_out_of_memory();
    return memory;
}

static int first_rank_here(ompi_communicator_t *comm)
{
    int rank = 0;

    while (rank < comm->c_my_rank && !weft_shares_host(weft_group_proc(comm->c_local_group, rank)))
        rank++;
    return rank;
}

/* Collective. Fills in every rank's entry, and returns the number of hosts. */
static size_t gather_map(ompi_communicator_t *comm, entry *map, size_t ranks)
{
    int *firsts = allocate(ranks, sizeof *firsts);
    unsigned *seen = allocate(ranks, sizeof *seen);
    unsigned hosts = 0;

    firsts[comm->c_my_rank] = first_rank_here(comm);
    PMPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, firsts, 1, MPI_INT, comm);
    for (size_t rank = 0; rank < ranks; rank++) {
        size_t first = (size_t)firsts[rank];
        map[rank].host = first == rank ? hosts++ : map[first].host;
        map[rank].local_rank = seen[first]++;
    }
    free(seen);
    free(firsts);
    return hosts;
}

static void rearrange(entry *part, size_t host, size_t hosts, const entry *map, size_t ranks)
{
    size_t per_host = weft_max((ranks + hosts - 1) / hosts, 1);

    for (size_t i = 0; i < per_host && host * per_host + i < ranks; i++)
        if (memcmp(&part[i], &map[host * per_host + i], sizeof *part) != 0)
            return;
    for (size_t rank = 0; rank < ranks; rank++)
        if (rank * hosts / ranks == host)
            part[rank % per_host] = map[rank];
}

void mca_btl_weft_osc_fix_rank_map(ompi_communicator_t *comm,
                                   const mca_btl_base_registration_handle_t *state)
{
    size_t ranks = (size_t)comm->c_local_group->grp_proc_count;
    entry *map = allocate(ranks, sizeof *map);
    size_t hosts = gather_map(comm, map, ranks);
    const entry *own = &map[comm->c_my_rank];

    if (hosts > 1 && ranks % hosts != 0) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        entry *part = state ? (entry *)(uintptr_t)state->base : NULL;
        if (part && own->local_rank == 0)
            rearrange(part, own->host, hosts, map, ranks);
        PMPI_Barrier(comm);
    }
    free(map);
}
