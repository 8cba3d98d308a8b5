/* petsc.c: conjugate gradients on Poisson's equation in a square. An iteration is one exchange of
 * an edge and a few sums. benchmarks/compare builds it where PETSc is installed. */

/* The linter reads this file on machines without PETSc too. */
#if __has_include(<petscksp.h>)

#include <petscksp.h>

#define EDGE   64
#define SOLVES 100

/* The five-point stencil. PETSc passes over a negative column. */
static void assemble(Mat *matrix)
{
    const PetscScalar weights[] = {4, -1, -1, -1, -1};
    PetscInt first;
    PetscInt end;

    MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, EDGE * EDGE, EDGE * EDGE, 5, NULL, 2,
                 NULL, matrix);
    MatGetOwnershipRange(*matrix, &first, &end);
    for (PetscInt row = first; row < end; row++) {
        PetscInt x = row % EDGE;
        PetscInt y = row / EDGE;
        PetscInt columns[] = {row, x > 0 ? row - 1 : -1, x < EDGE - 1 ? row + 1 : -1,
                              y > 0 ? row - EDGE : -1, y < EDGE - 1 ? row + EDGE : -1};
        MatSetValues(*matrix, 1, &row, 5, columns, weights, INSERT_VALUES);
    }
    MatAssemblyBegin(*matrix, MAT_FINAL_ASSEMBLY);
    MatAssemblyEnd(*matrix, MAT_FINAL_ASSEMBLY);
}

/* Every solve starts from zero, so each adds to the result. */
static void solve(KSP solver, Vec source, Vec solution)
{
    PetscInt iterations;
    PetscReal sum = 0;

    for (int i = 0; i < SOLVES; i++) {
        PetscReal norm;
        KSPSolve(solver, source, solution);
        VecNorm(solution, NORM_2, &norm);
        sum += norm;
    }
    KSPGetTotalIterations(solver, &iterations);
    PetscPrintf(PETSC_COMM_WORLD, "result %.17g after %d iterations\n", (double)sum,
                (int)iterations);
}

int main(int argc, char **argv)
{
    Mat matrix;
    Vec source;
    Vec solution;
    KSP solver;
    PC preconditioner;

    if (PetscInitialize(&argc, &argv, NULL, NULL))
        return 1;
    PetscPushErrorHandler(PetscMPIAbortErrorHandler, NULL);
    assemble(&matrix);
    MatCreateVecs(matrix, &solution, &source);
    VecSet(source, 1);
    KSPCreate(PETSC_COMM_WORLD, &solver);
    KSPSetOperators(solver, matrix, matrix);
    KSPSetType(solver, KSPCG);
    KSPGetPC(solver, &preconditioner);
    PCSetType(preconditioner, PCJACOBI);
    solve(solver, source, solution);
    KSPDestroy(&solver);
    VecDestroy(&source);
    VecDestroy(&solution);
    MatDestroy(&matrix);
    return PetscFinalize();
}

#endif
