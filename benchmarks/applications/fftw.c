/* fftw.c: three-dimensional transforms, forth and back. Each is one all-to-all between two pieces
 * of computing. benchmarks/compare builds it where FFTW is installed. */

/* The linter reads this file on machines without FFTW too. */
#if __has_include(<fftw3-mpi.h>)

#include <fftw3-mpi.h>
#include <stdio.h>

#define EDGE   32
#define ROUNDS 1000

/* Measured plans would differ from job to job, and so would their rounding. */
static fftw_plan plan(fftw_complex *grid, int sign, unsigned layout)
{
    return fftw_mpi_plan_dft_3d(EDGE, EDGE, EDGE, grid, grid, MPI_COMM_WORLD, sign,
                                FFTW_ESTIMATE | layout);
}

/* The round trips return the input, but for their rounding. This is the sum of its squares. */
static double transform(fftw_complex *grid, ptrdiff_t first, ptrdiff_t count)
{
    fftw_plan forth = plan(grid, FFTW_FORWARD, FFTW_MPI_TRANSPOSED_OUT);
    fftw_plan back = plan(grid, FFTW_BACKWARD, FFTW_MPI_TRANSPOSED_IN);
    double *values = (double *)grid;
    double error = 0;

    for (ptrdiff_t i = 0; i < count; i++)
        values[i] = (double)((first + i) % 23);
    for (int round = 0; round < ROUNDS; round++) {
        fftw_execute(forth);
        fftw_execute(back);
        for (ptrdiff_t i = 0; i < count; i++)
            values[i] /= EDGE * EDGE * EDGE;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        double difference = values[i] - (double)((first + i) % 23);
        error += difference * difference;
    }
    fftw_destroy_plan(forth);
    fftw_destroy_plan(back);
    return error;
}

int main(int argc, char **argv)
{
    const ptrdiff_t plane = 2 * EDGE * EDGE; /* doubles */
    ptrdiff_t planes;
    ptrdiff_t first;

    MPI_Init(&argc, &argv);
    fftw_mpi_init();
    fftw_complex *grid = fftw_alloc_complex(
        (size_t)fftw_mpi_local_size_3d(EDGE, EDGE, EDGE, MPI_COMM_WORLD, &planes, &first));
    if (!grid)
        return 1;
    double error = transform(grid, first * plane, planes * plane);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (first == 0)
        printf("result %.17g\n", error);
    fftw_free(grid);
    MPI_Finalize();
    return 0;
}

#endif
