/* btl_weft_launcher.c: requests between ranks that have no path yet, left in the launcher's store
 * of published names.
 *
 * An event would spare the polling, but PMIx 4.2 holds a lock while it hands one to ORTE, whose
 * answer takes that lock again: the daemon hangs, and the job with it. And a look-up blocks, on the
 * run-time's thread, since Open MPI 4.1's non-blocking one drops its results at random. */
#include <inttypes.h>
#include <semaphore.h>

#include "component/btl_weft.h"

/* A look-up gives one value for a key, and discards the rest. Their senders ask again. So that
 * few are discarded a rank has several keys, and one more that says whether to look at those. */
#define SLOTS    16
#define BELL     SLOTS
#define KEY_SIZE 32

static bool listening;
static sem_t idle; /* taken while a look-up is out, and whenever the node does not listen */

static uint64_t own_name(void)
{
    return mca_btl_weft_name(opal_proc_local_get());
}

static void name_slot(char *key, uint64_t receiver, uint64_t slot)
{
    snprintf(key, KEY_SIZE, WEFT_MODEX_KEY ".%" PRIx64 ".%" PRIx64, receiver, slot);
}

static void post(void *context, uint64_t name, const void *request, size_t length)
{
    char key[KEY_SIZE];

    (void)context;
    name_slot(key, name, own_name() % SLOTS);
    weft_compat_post(key, request, length);
    name_slot(key, name, BELL);
    weft_compat_post(key, "", 1);
}

static bool empty_slot(uint64_t slot)
{
    char key[KEY_SIZE];
    size_t length = 0;

    name_slot(key, own_name(), slot);
    void *request = weft_compat_collect(key, &length);
    bool found = request != NULL;
    if (found && slot != BELL)
        weft_node_hear(mca_btl_weft.node, request, length);
    free(request);
    return found;
}

static void look_up(void)
{
    if (empty_slot(BELL))
        for (uint64_t slot = 0; slot < SLOTS; slot++)
            empty_slot(slot);
    sem_post(&idle);
}

static void collect(void *context)
{
    static void (*const task)(void) = look_up;

    (void)context;
    if (sem_trywait(&idle) == 0 && !weft_compat_run_aside(&task))
        sem_post(&idle);
}

void mca_btl_weft_launcher_configure(weft_node_config *config, bool wanted)
{
    sem_init(&idle, 0, 0);
    config->job_ranks = weft_compat_job_size();
    if (!wanted || !weft_compat_has_store())
        return;
    config->post = post;
    config->collect = collect;
}

void mca_btl_weft_listen(void)
{
    listening = true;
    sem_post(&idle);
}

void mca_btl_weft_listen_end(void)
{
    while (listening && sem_wait(&idle) != 0)
        continue;
    listening = false;
}
