/* coll_weft_roster.c: what every rank of the job offers, and on which host it is.
 *
 * A rank that lacks this component takes part in no exchange of ours. So ranks agree by reading the
 * same entries, which the launcher gave to all of them in MPI_Init. */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/base/crc32c.h"
#include "component/coll/coll_weft.h"
#include "component/quirks/missing_key.h"

/* Ranks whose plans or schedules differ must not find each other: count up when those change. */
#define VERSION_KEY "coll.weft.1"

typedef struct {
    uint32_t host; /* a hash. Two hosts that share one are only served less well */
    uint32_t architecture;
    uint16_t offer;
    uint16_t is_known;
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *entries; /* by rank in the job, looked up on first need */
static size_t job_size;

/* A later MPI session has another, since the launcher goes on serving an old key's first value. */
static char key[32];

void mca_coll_weft_roster_open(unsigned offer)
{
    static unsigned starts;
    const char *host = opal_process_info.nodename;

    snprintf(key, sizeof key, VERSION_KEY ".%u", starts++);
    job_size = offer ? weft_launcher_job_size() : 0;
    entries = job_size ? calloc(job_size, sizeof *entries) : NULL;

    entry own = {.host = weft_crc32c(0, host, strlen(host)),
                 .architecture = opal_local_arch,
                 .offer = entries ? (uint16_t)offer : 0,
                 .is_known = true};
    if (entries)
        entries[weft_own_name().vpid] = own;
    /* If the launcher is gone, MPI_Init is about to fail. */
    weft_launcher_publish(key, &own, sizeof own);
}

void mca_coll_weft_roster_close(void)
{
    free(entries);
    entries = NULL;
}

/* Open MPI makes its record of a remote rank only when that is spoken to, and this keeps it so. */
static entry look_up(ompi_group_t *group, int rank)
{
    weft_member member = weft_group_member(group, rank);
    opal_proc_t remote = {.proc_name = member.name};
    entry found = {.is_known = true};
    size_t length = 0;
    void *published = weft_look_up(member.proc ? member.proc : &remote, key, &length);

    if (published && length == sizeof found)
        memcpy(&found, published, length);
    free(published);
    return found;
}

/* Ranks of several jobs may not know the same of each other. */
static unsigned offer_of(ompi_group_t *group, int rank)
{
    opal_process_name_t name = weft_group_member(group, rank).name;

    if (!entries || name.jobid != weft_own_name().jobid || name.vpid >= job_size)
        return 0;
    entry *theirs = &entries[name.vpid];
    if (!theirs->is_known)
        *theirs = look_up(group, rank);
    return theirs->architecture == opal_local_arch ? theirs->offer : 0;
}

unsigned mca_coll_weft_roster_offer(ompi_group_t *group)
{
    unsigned offered = UINT_MAX;

    pthread_mutex_lock(&lock);
    for (int rank = 0; offered && rank < group->grp_proc_count; rank++)
        offered &= offer_of(group, rank);
    pthread_mutex_unlock(&lock);
    return offered;
}

weft_layout *mca_coll_weft_roster_layout(ompi_group_t *group)
{
    unsigned ranks = (unsigned)group->grp_proc_count;
    uint64_t *hosts = calloc(ranks, sizeof *hosts);

    if (!hosts)
        return NULL;
    for (unsigned rank = 0; rank < ranks; rank++)
        hosts[rank] = entries[weft_group_member(group, (int)rank).name.vpid].host;
    weft_layout *layout = weft_layout_make(hosts, ranks);
    free(hosts);
    return layout;
}
