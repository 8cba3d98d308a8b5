/* counters.c: reads Weft's MPI_T variables round a known exchange between two ranks, as a tool
 * would. Each rank prints `pvar RANK NAME DURING AFTER`: the value before and after MPI_Finalize.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX        "btl_weft_"
#define VARIABLES_MAX 256

typedef struct {
    char name[128];
    MPI_T_pvar_handle handle;
    unsigned long long during;
} variable;

static variable variables[VARIABLES_MAX];
static int variable_count;
static MPI_T_pvar_session session;

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "counters: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

/* Binds the variables from `first` on, and returns how many there are in all. */
static int bind_from(int first)
{
    int total;

    MPI_T_pvar_get_num(&total);
    for (int index = first; index < total && variable_count < VARIABLES_MAX; index++) {
        variable *next = &variables[variable_count];
        int length = sizeof next->name;
        int class;
        int count;
        MPI_Datatype type;

        if (MPI_T_pvar_get_info(index, next->name, &length, NULL, &class, &type, NULL, NULL, NULL,
                                NULL, NULL, NULL, NULL) != MPI_SUCCESS ||
            strncmp(next->name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        require(class == MPI_T_PVAR_CLASS_COUNTER && type == MPI_UNSIGNED_LONG_LONG, "wrong type");
        require(MPI_T_pvar_handle_alloc(session, index, NULL, &next->handle, &count) ==
                        MPI_SUCCESS &&
                    count == 1,
                "no handle");
        variable_count++;
    }
    return total;
}

static unsigned long long value_of(const variable *it)
{
    unsigned long long value;

    require(MPI_T_pvar_read(session, it->handle, &value) == MPI_SUCCESS, "cannot read");
    return value;
}

static void pass(int rank, int count, int size)
{
    static char buffer[1 << 20];

    for (int i = 0; i < count; i++) {
        if (rank == 0)
            MPI_Send(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv)
{
    int level;
    int rank;

    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_pvar_session_create(&session);
    int known = bind_from(0);
    require(variable_count > 0 && value_of(&variables[0]) == 0, "none before MPI_Init");
    MPI_Init(&argc, &argv);
    bind_from(known);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* A handle counts from when it is bound, so nothing may arrive before the receiver has its own.
     */
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    pass(rank, 100, 8);
    pass(rank, 20, 30000);
    pass(rank, 5, 1 << 20);
    for (int i = 0; i < variable_count; i++)
        variables[i].during = value_of(&variables[i]);
    MPI_Finalize();
    for (int i = 0; i < variable_count; i++) {
        printf("pvar %d %s %llu %llu\n", rank, variables[i].name + strlen(PREFIX),
               variables[i].during, value_of(&variables[i]));
        fflush(stdout);
    }
    MPI_T_pvar_session_free(&session);
    /* No MPI_T_finalize: after MPI_Finalize it crashes Open MPI 4.1.4, with any BTL. */
    if (rank == 0)
        printf("ok counters bytes=%d\n", 100 * 8 + 20 * 30000 + (5 << 20));
    return EXIT_SUCCESS;
}
