/* series.h: which Open MPI this is built for, as far as its public headers say.
 *
 * Most installations have no other headers. So this folder declares the part of Open MPI's
 * interface that Weft uses, under Open MPI's names. check.c compares it with the running library,
 * and scripts/check-abi with the real headers. That script goes by these rules:
 *
 * - a member whose name begins with "unused" only takes up room;
 * - a structure that ends in `unused_rest` goes on, so Weft must not allocate one;
 * - one that ends in `unused_room` is at least as long as the real one;
 * - every number is an enumerator. */
#ifndef WEFT_ABI_SERIES_H
#define WEFT_ABI_SERIES_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mpi-ext.h>

#define WEFT_OPEN_MPI_5 (OMPI_MAJOR_VERSION >= 5)
#define WEFT_OPEN_MPI_6 (OMPI_MAJOR_VERSION >= 6)

/* Two of Open MPI's configure options add members. */
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
#define WEFT_OPEN_MPI_ULFM 1
#else
#define WEFT_OPEN_MPI_ULFM 0
#endif
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
#define WEFT_OPEN_MPI_CUDA 1
#else
#define WEFT_OPEN_MPI_CUDA 0
#endif

/* For a symbol that only some series have. The others can then load the component, which declines.
 */
#define WEFT_WEAK __attribute__((weak))

enum {
    OPAL_SUCCESS = 0,
    OPAL_ERR_OUT_OF_RESOURCE = -2,
    OPAL_ERR_NOT_SUPPORTED = -8,
    OPAL_ERR_UNREACH = -12,
    OPAL_ERR_NOT_AVAILABLE = -16,
    OMPI_SUCCESS = OPAL_SUCCESS,
    OMPI_ERR_OUT_OF_RESOURCE = OPAL_ERR_OUT_OF_RESOURCE,
    OMPI_ERR_NOT_SUPPORTED = OPAL_ERR_NOT_SUPPORTED,
    OMPI_ERR_NOT_AVAILABLE = OPAL_ERR_NOT_AVAILABLE,
    OMPI_ERR_RMA_ATTACH = WEFT_OPEN_MPI_5 ? -104 : -204,
};

#endif
