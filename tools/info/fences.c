/* fences.c: records as keys of PMIx's, which only a fence of all ranks brings to the other hosts.
 * So a thread in each rank makes one fence after another, until all have closed. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "component/compat.h"
#include "tools/info/output.h"
#include "tools/info/store.h"

#define PAUSE_US  20000
#define NAME_SIZE 64

static pthread_t thread;
static unsigned own_rank, job_size;
static atomic_bool closing;

static void name_record(char *name, info_key key)
{
    snprintf(name, NAME_SIZE, "weft-info.%s.%u", key.kind, key.second);
}

/* With its terminator, so that none is empty. */
static void publish(info_key key, weft_slice record)
{
    char *copy = info_allocate(record.length + 1, 1);
    char name[NAME_SIZE];

    name_record(name, key);
    memcpy(copy, record.data, record.length);
    if (weft_launcher_publish(name, copy, record.length + 1) != OPAL_SUCCESS)
        info_die("the launcher will not take a record. Check that it is alive.");
    free(copy);
}

static void *look_up(info_key key, size_t *length)
{
    opal_proc_t owner = {.proc_name = {weft_own_name().jobid, key.first}};
    char name[NAME_SIZE];

    name_record(name, key);
    void *record = weft_launcher_get(&owner, name, WEFT_LAUNCHER_IMMEDIATE, length);
    if (record)
        --*length;
    return record;
}

/* Ranks of one host may see a key before its fence, so it names that fence. */
static bool has_closed(unsigned rank, uint64_t fence)
{
    uint64_t *last = look_up((info_key){"closed", rank, 0}, &(size_t){0});
    bool closed = last && *last <= fence;

    free(last);
    return closed;
}

static void *make_fences(void *unused)
{
    unsigned closed = 0;
    bool said = false;

    for (uint64_t fence = 0; closed < job_size; fence++) {
        usleep(PAUSE_US);
        if (closing && !said) {
            publish((info_key){"closed", own_rank, 0}, (weft_slice){&fence, sizeof fence});
            said = true;
        }
        if (!weft_launcher_fence())
            info_die("the launcher has lost a rank, or cannot reach its host.");
        while (said && closed < job_size && has_closed(closed, fence))
            closed++;
    }
    return unused;
}

static void open_store(unsigned rank, unsigned size)
{
    own_rank = rank;
    job_size = size;
    opal_uses_threads = true;
    if (pthread_create(&thread, NULL, make_fences, NULL) != 0)
        info_die("cannot start a thread. Raise the limit on processes (ulimit -u).");
}

static void close_store(void)
{
    closing = true;
    pthread_join(thread, NULL);
}

const info_store info_fences = {open_store, publish, look_up, close_store};
