/* btl_weft_counters.c: the counters as MPI_T performance variables.
 *
 * A tool may read them before MPI_Init and after MPI_Finalize, and a later session opens another
 * node. So a value is what closed nodes counted, and what the open one has counted so far. */
#include <pthread.h>

#include "common/node/tally.h"
#include "component/btl_weft.h"

#define SELECTIONS_MAX (2 * (WEFT_CARRIERS_MAX + 8))

/* The bytes that one variable adds up. */
typedef struct {
    char rail[IF_NAMESIZE]; /* empty for all */
    const char *backend;
    bool sent;
    uint64_t past;
} selection;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static weft_node *open_node;
static weft_counters past;
static selection selections[SELECTIONS_MAX];
static size_t selection_count;

static void take_tally(weft_tally *tally)
{
    *tally = (weft_tally){0};
    if (open_node && !mca_btl_weft.forked)
        weft_node_tally(open_node, tally);
}

static uint64_t selected_bytes(const selection *what, const weft_tally *tally)
{
    uint64_t sum = what->past;

    for (size_t i = 0; i < tally->device_count; i++) {
        const weft_device_tally *device = &tally->devices[i];
        if (device->backend == what->backend &&
            (!*what->rail || strcmp(device->rail, what->rail) == 0))
            sum += what->sent ? device->bytes_sent : device->bytes_received;
    }
    return sum;
}

static int read_counter(const mca_base_pvar_t *variable, void *value, void *object)
{
    weft_tally tally;

    (void)object;
    pthread_mutex_lock(&lock);
    take_tally(&tally);
    *(unsigned long long *)value = weft_counter_value(&past, variable->ctx) +
                                   weft_counter_value(&tally.counters, variable->ctx);
    pthread_mutex_unlock(&lock);
    return OPAL_SUCCESS;
}

static int read_bytes(const mca_base_pvar_t *variable, void *value, void *object)
{
    weft_tally tally;

    (void)object;
    pthread_mutex_lock(&lock);
    take_tally(&tally);
    *(unsigned long long *)value = selected_bytes(variable->ctx, &tally);
    pthread_mutex_unlock(&lock);
    return OPAL_SUCCESS;
}

/* A variable that cannot be registered is missing, which is no reason to end a job. */
static void register_variable(const char *name, const char *meaning, mca_base_get_value_fn_t read,
                              const void *context)
{
    mca_base_component_pvar_register(
        &mca_btl_weft_component.btl_version, name, meaning, OPAL_INFO_LVL_4,
        MCA_BASE_PVAR_CLASS_COUNTER, MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL,
        MCA_BASE_VAR_BIND_NO_OBJECT, MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS,
        read, NULL, NULL, (void *)context);
}

/* NULL if there are too many. */
static selection *select_bytes(const char *backend, const char *rail, bool sent)
{
    selection *it = selections;

    pthread_mutex_lock(&lock);
    while (it < selections + selection_count &&
           (it->backend != backend || it->sent != sent || strcmp(it->rail, rail) != 0))
        it++;
    if (it == selections + WEFT_COUNT_OF(selections)) {
        it = NULL;
    } else if (it == selections + selection_count) {
        *it = (selection){.backend = backend, .sent = sent};
        snprintf(it->rail, sizeof it->rail, "%s", rail);
        selection_count++;
    }
    pthread_mutex_unlock(&lock);
    return it;
}

static void register_bytes(const char *backend, const char *rail)
{
    for (int sent = 1; sent >= 0; sent--) {
        const char *way = sent ? "sent" : "received";
        const selection *what = select_bytes(backend, rail, sent);
        weft_text name = {0};
        weft_text meaning = {0};
        weft_text_add(&name, "bytes_%s_%s%s%s", way, backend, *rail ? "_" : "", rail);
        weft_text_add(&meaning, "Bytes %s over %s on %s, with Weft's headers", way, backend,
                      *rail ? rail : "all interfaces");
        if (what)
            register_variable(name.string, meaning.string, read_bytes, what);
    }
}

void mca_btl_weft_register_counters(void)
{
    for (const weft_counter *row = weft_counter_table; row->name; row++)
        register_variable(row->name, row->meaning, read_counter, row);
    for (size_t row = 0; weft_backend_name(row); row++)
        register_bytes(weft_backend_name(row), "");
}

void mca_btl_weft_counters_begin(weft_node *node)
{
    weft_tally tally;

    pthread_mutex_lock(&lock);
    open_node = node;
    take_tally(&tally);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < tally.device_count; i++)
        register_bytes(tally.devices[i].backend, tally.devices[i].rail);
}

void mca_btl_weft_counters_end(void)
{
    weft_tally tally;

    pthread_mutex_lock(&lock);
    take_tally(&tally);
    weft_counters_add(&past, &tally.counters);
    for (size_t i = 0; i < selection_count; i++)
        selections[i].past = selected_bytes(&selections[i], &tally);
    open_node = NULL;
    pthread_mutex_unlock(&lock);
}
