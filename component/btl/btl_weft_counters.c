/* btl_weft_counters.c: the counters as MPI_T performance variables.
 *
 * A tool may read them before MPI_Init and after MPI_Finalize, and a later session opens another
 * node. So a value is what closed nodes counted, and what the open one has counted so far. */
#include <pthread.h>

#include "component/btl/btl_weft.h"

/* The counters, and both directions of each device and of each backend. Devices that a later
 * session adds get a variable only while there is room. */
#define VARIABLES_MAX                                                                              \
    (sizeof(weft_counters) / sizeof(uint64_t) + 2 * (WEFT_DEVICES_MAX + 2 * WEFT_BACKENDS_MAX))

typedef struct {
    char name[64];
    const weft_counter *counter; /* if NULL, it adds up the bytes that the next three select */
    const weft_backend *backend;
    char rail[IF_NAMESIZE]; /* empty for all */
    bool sent;
    uint64_t past; /* what closed nodes counted */
} variable;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for `open_node`, and each `past` */
static weft_node *open_node;
static variable variables[VARIABLES_MAX];
static size_t variable_count;

static weft_stats take_stats(void)
{
    weft_stats stats = {0};

    if (open_node && !mca_btl_weft.forked)
        weft_node_stats(open_node, &stats);
    return stats;
}

static uint64_t value_of(const variable *it, const weft_stats *stats)
{
    uint64_t sum = it->past + (it->counter ? weft_counter_value(&stats->counters, it->counter) : 0);

    for (size_t i = 0; i < stats->device_count; i++) {
        const weft_device *device = stats->devices[i].device;
        if (device->backend == it->backend &&
            (!*it->rail || strcmp(device->rail.name, it->rail) == 0))
            sum += it->sent ? stats->devices[i].bytes_sent : stats->devices[i].bytes_received;
    }
    return sum;
}

static int read_variable(const mca_base_pvar_t *pvar, void *value, void *object)
{
    (void)object;
    pthread_mutex_lock(&lock);
    weft_stats stats = take_stats();
    *(unsigned long long *)value = value_of(pvar->ctx, &stats);
    pthread_mutex_unlock(&lock);
    return OPAL_SUCCESS;
}

/* A variable that an earlier session had keeps its value. One that cannot be registered is
 * missing, which is no reason to end a job. */
static void register_variable(const variable *wanted, const char *meaning)
{
    size_t i = 0;

    while (i < variable_count && strcmp(variables[i].name, wanted->name) != 0)
        i++;
    if (i == VARIABLES_MAX)
        return;
    if (i == variable_count)
        variables[variable_count++] = *wanted;
    mca_base_component_pvar_register(
        &mca_btl_weft_component.btl_version, wanted->name, meaning, OPAL_INFO_LVL_4,
        MCA_BASE_PVAR_CLASS_COUNTER, MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL,
        MCA_BASE_VAR_BIND_NO_OBJECT, MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS,
        read_variable, NULL, NULL, &variables[i]);
}

static void register_bytes(const weft_backend *backend, const char *rail)
{
    for (int sent = 1; sent >= 0; sent--) {
        const char *way = sent ? "sent" : "received";
        variable it = {.backend = backend, .sent = sent};
        weft_text meaning = {0};
        snprintf(it.rail, sizeof it.rail, "%s", rail);
        snprintf(it.name, sizeof it.name, "bytes_%s_%s%s%s", way, backend->name, *rail ? "_" : "",
                 rail);
        weft_text_add(&meaning, "Bytes %s over %s on %s, with Weft's headers", way, backend->name,
                      *rail ? rail : "all interfaces");
        register_variable(&it, meaning.string);
    }
}

void mca_btl_weft_register_counters(void)
{
    for (const weft_counter *row = weft_counter_table; row->name; row++) {
        variable it = {.counter = row};
        snprintf(it.name, sizeof it.name, "%s", row->name);
        register_variable(&it, row->meaning);
    }
    for (size_t row = 0; weft_backends[row]; row++)
        register_bytes(weft_backends[row], "");
}

void mca_btl_weft_count_node(weft_node *node)
{
    pthread_mutex_lock(&lock);
    weft_stats stats = take_stats();
    for (size_t i = 0; i < variable_count; i++)
        variables[i].past = value_of(&variables[i], &stats);
    open_node = node;
    stats = take_stats();
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < stats.device_count; i++)
        register_bytes(stats.devices[i].device->backend, stats.devices[i].device->rail.name);
}
