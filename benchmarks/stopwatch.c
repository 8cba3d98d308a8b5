/* stopwatch.c: times any MPI program, as a library for LD_PRELOAD.
 *
 * Each rank prints "weft-stopwatch INIT RUN FINALIZE": the seconds in MPI_Init, from its return to
 * the call of MPI_Finalize, and in MPI_Finalize. */

#include <mpi.h>
#include <stdio.h>
#include <time.h>

static double launched;
static double initialized;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int MPI_Init(int *argc, char ***argv)
{
    launched = now();
    int status = PMPI_Init(argc, argv);
    initialized = now();
    return status;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    launched = now();
    int status = PMPI_Init_thread(argc, argv, required, provided);
    initialized = now();
    return status;
}

int MPI_Finalize(void)
{
    double finished = now();
    int status = PMPI_Finalize();
    printf("weft-stopwatch %.6f %.6f %.6f\n", initialized - launched, finished - initialized,
           now() - finished);
    fflush(stdout);
    return status;
}
