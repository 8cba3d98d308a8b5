/* missing_key.c: looking up a key that a rank may never publish, as one without Weft does not.
 *
 * PMIx waits for such a key: for two seconds if the rank is on this host, and under Open MPI 5.0
 * for ever if it is not. The remote daemon holds the request until the key appears, as openpmix
 * issue 1586 describes. PMIX_TIMEOUT is meant to bound that, but under 5.0.7 it kills the daemon.
 * Under 4.1.4 the request can go unanswered too, after a fence in the background. No upstream
 * report of those two is known. So what a fence has brought here is never asked for again. */
#include "component/quirks/missing_key.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_here(const opal_proc_t *proc, const char *key)
{
    void *data = weft_launcher_get(proc, key, WEFT_LAUNCHER_IMMEDIATE, &(size_t){0});

    free(data);
    return data != NULL;
}

/* Whether a fence has ended since the rank published. One that runs in the background ends before
 * MPI_Init does. Within MPI_Init on 4.1, this waits until it has brought a remote rank's key or
 * btl/tcp's. A rank may have neither, and so is given a minute. */
static bool is_fenced(const opal_proc_t *proc, const char *key)
{
    static int polls_left = 3000;

    if (!opal_pmix_base_async_modex || !opal_pmix_collect_all_data)
        return !opal_pmix_base_async_modex;
    if (ompi_mpi_state >= OMPI_MPI_STATE_INIT_COMPLETED)
        return true;
    if (WEFT_OPEN_MPI_5 || weft_shares_host(proc))
        return false;
    for (; polls_left > 0 && !is_here(proc, key) && !is_here(proc, "btl.tcp.4.1"); polls_left--)
        usleep(20000);
    return true;
}

void *weft_look_up(const opal_proc_t *proc, const char *key, size_t *length)
{
    bool has_published = proc->proc_name.jobid == weft_own_name().jobid && is_fenced(proc, key);
    bool collected = has_published && opal_pmix_collect_all_data;

    if (weft_shares_host(proc))
        return weft_launcher_get(proc, key, has_published ? WEFT_LAUNCHER_IMMEDIATE : NULL, length);
#if WEFT_OPEN_MPI_5
    void *data = weft_launcher_get(proc, key, PMIX_IMMEDIATE, length);
    if (data || (collected && weft_launcher_generation() < 5))
        return data;
    /* From PMIx 5 on, a refresh asks for all of the rank's keys, and so waits for none of them. */
    return weft_launcher_get(proc, key, PMIX_GET_REFRESH_CACHE, length);
#else
    return weft_launcher_get(proc, key, collected ? WEFT_LAUNCHER_IMMEDIATE : NULL, length);
#endif
}

#if WEFT_OPEN_MPI_5
static void on_fetched(int status, pmix_value_t *value, void *data)
{
    (void)status;
    (void)value;
    (void)data;
}

/* From PMIx 5 on a fence leaves a remote rank's keys with its daemon. Each is asked for only once,
 * since a daemon that is cut off would have the requests pile up. */
static void begin_fetching(const opal_proc_t *proc)
{
    static const pmix_info_t refresh = {.key = PMIX_GET_REFRESH_CACHE,
                                        .value = {.type = PMIX_BOOL, .data.flag = true}};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pmix_proc_t **names; /* of those that were asked for. PMIx may read one at any time */
    size_t rank = proc->proc_name.vpid;

    pthread_mutex_lock(&lock);
    names = names ? names : calloc(weft_launcher_job_size(), sizeof(pmix_proc_t *));
    if (names && !names[rank] && (names[rank] = calloc(1, sizeof(pmix_proc_t)))) {
        *names[rank] = weft_launcher_name(proc->proc_name);
        PMIx_Get_nb(names[rank], "btl.weft", &refresh, 1, on_fetched, NULL);
    }
    pthread_mutex_unlock(&lock);
}
#endif

void *weft_look_up_at_once(const opal_proc_t *proc, const char *key, size_t *length)
{
    void *data = weft_launcher_get(proc, key, WEFT_LAUNCHER_IMMEDIATE, length);

#if WEFT_OPEN_MPI_5
    if (!data && weft_launcher_generation() >= 5)
        begin_fetching(proc);
#endif
    return data;
}
