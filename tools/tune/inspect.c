#include "tools/tune/inspect.h"

#include <mpi.h>
#include <stdio.h>

#include "tools/tune/measure.h"
#include "tools/tune/space.h"

#define COUNTER WEFT_OPTION_PREFIX "packets_received"

static MPI_T_pvar_session session;
static MPI_T_pvar_handle counter = MPI_T_PVAR_HANDLE_NULL;
static unsigned long long packets_before;

static void print_setting(const weft_option *option)
{
    /* Open MPI copies a string whatever its length, and this is the longest that Linux passes. */
    static union {
        char text[128 * WEFT_KIB];
        unsigned narrow;
        unsigned long long wide;
    } value;
    weft_text name = {0};
    MPI_T_cvar_handle handle;
    MPI_Datatype type;
    int index;
    int unused;
    int size;

    weft_text_add(&name, WEFT_OPTION_PREFIX "%s", option->name);
    if (MPI_T_cvar_get_index(name.string, &index) != MPI_SUCCESS ||
        MPI_T_cvar_get_info(index, NULL, NULL, &unused, &type, NULL, NULL, NULL, &unused,
                            &unused) != MPI_SUCCESS ||
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &unused) != MPI_SUCCESS)
        return;
    MPI_Type_size(type, &size);
    if (MPI_T_cvar_read(handle, &value) == MPI_SUCCESS) {
        if (type == MPI_CHAR)
            printf(TUNE_MARK "setting %s %s\n", option->name, value.text);
        else
            printf(TUNE_MARK "setting %s %llu\n", option->name,
                   size == sizeof value.narrow ? value.narrow : value.wide);
    }
    MPI_T_cvar_handle_free(&handle);
}

static unsigned long long packets(void)
{
    unsigned long long count = 0;

    if (counter != MPI_T_PVAR_HANDLE_NULL)
        MPI_T_pvar_read(session, counter, &count);
    return count;
}

void tune_inspect_begin(void)
{
    int index;
    int unused;

    MPI_T_init_thread(MPI_THREAD_SINGLE, &unused);
    for (const weft_option *option = weft_option_table; option->name; option++)
        print_setting(option);
    MPI_T_pvar_session_create(&session);
    if (MPI_T_pvar_get_index(COUNTER, MPI_T_PVAR_CLASS_COUNTER, &index) != MPI_SUCCESS ||
        MPI_T_pvar_handle_alloc(session, index, NULL, &counter, &unused) != MPI_SUCCESS)
        counter = MPI_T_PVAR_HANDLE_NULL;
    packets_before = packets();
}

void tune_inspect_end(void)
{
    /* Each load takes a packet at least. Probes and greetings are fewer. */
    if (packets() - packets_before >= TUNE_LOADS)
        puts(TUNE_MARK "carried");
    if (counter != MPI_T_PVAR_HANDLE_NULL)
        MPI_T_pvar_handle_free(session, &counter);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}
