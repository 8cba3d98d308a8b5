/* datatype.h: datatypes, and the convertors that pack them. */
#ifndef WEFT_ABI_DATATYPE_H
#define WEFT_ABI_DATATYPE_H

#include <sys/uio.h>

#include "component/abi/object.h"

/* A convertor's flags include its datatype's. */
enum {
    OPAL_DATATYPE_FLAG_CONTIGUOUS = 1 << 4,
    OPAL_DATATYPE_FLAG_NO_GAPS = 1 << 5,
    OMPI_DATATYPE_FLAG_PREDEFINED = WEFT_OPEN_MPI_6 ? 1 << 18 : 1 << 9,
    CONVERTOR_HOMOGENEOUS = WEFT_OPEN_MPI_6 ? 1 << 24 : 1 << 19,
#if WEFT_OPEN_MPI_5
    CONVERTOR_ACCELERATOR = WEFT_OPEN_MPI_6 ? 1 << 28 : 1 << 22,
#else
    CONVERTOR_CUDA = 1 << 22,
    CONVERTOR_CUDA_UNIFIED = 1 << 28,
#endif
};

typedef struct {
    opal_object_t super;
#if WEFT_OPEN_MPI_6
    uint32_t flags;
#else
    uint16_t flags;
#endif
    size_t size;
    ptrdiff_t true_lb, unused_bound, lb, ub;
    uint64_t unused[17];
} opal_datatype_t;

typedef struct ompi_datatype_t {
    opal_datatype_t super;
    char unused_rest;
} ompi_datatype_t;

typedef struct {
    opal_object_t super;
#if WEFT_OPEN_MPI_6
    const opal_datatype_t *pDesc;
    void *unused_description;
    size_t count, unused_size;
    void *master, *unused_advance;
    size_t bConverted, unused_partial, local_size;
    unsigned char *pBaseBuf;
    void *unused_copying[2];
    uint32_t flags, unused_depths[2], remoteArch;
    uint64_t unused[18];
#else
    uint32_t remoteArch, flags;
    size_t local_size, unused_size;
    const opal_datatype_t *pDesc;
    void *unused_description;
    size_t count, unused_depth;
    unsigned char *pBaseBuf;
    void *unused_copying[2], *master;
    size_t unused_position[2], bConverted;
    uint64_t unused[WEFT_OPEN_MPI_5 || WEFT_OPEN_MPI_CUDA ? 19 : 17];
#endif
} opal_convertor_t;

extern uint32_t opal_local_arch;
extern opal_class_t opal_convertor_t_class;
extern opal_convertor_t *ompi_mpi_local_convertor;
extern int32_t opal_convertor_prepare_for_send(opal_convertor_t *convertor,
                                               const opal_datatype_t *type, size_t count,
                                               const void *buffer);
extern int32_t opal_convertor_prepare_for_recv(opal_convertor_t *convertor,
                                               const opal_datatype_t *type, size_t count,
                                               const void *buffer);
extern int32_t opal_convertor_pack(opal_convertor_t *convertor, struct iovec *parts,
                                   uint32_t *count, size_t *bytes);
extern int32_t opal_convertor_unpack(opal_convertor_t *convertor, struct iovec *parts,
                                     uint32_t *count, size_t *bytes);

/* For data that stays in this process. */
static inline void weft_convertor_construct(opal_convertor_t *convertor)
{
    weft_object_construct(convertor, &opal_convertor_t_class);
    convertor->remoteArch = ompi_mpi_local_convertor->remoteArch;
    convertor->flags = ompi_mpi_local_convertor->flags;
    convertor->master = ompi_mpi_local_convertor->master;
}

/* Whether so many elements of a type with these flags are one run of bytes. */
static inline bool weft_is_one_run(uint32_t flags, size_t count)
{
    return flags & OPAL_DATATYPE_FLAG_CONTIGUOUS &&
           (count == 1 || flags & OPAL_DATATYPE_FLAG_NO_GAPS);
}

/* Whether the data cannot be sent from where it lies. */
static inline bool weft_convertor_must_pack(const opal_convertor_t *convertor)
{
#if WEFT_OPEN_MPI_5
    uint32_t on_device = CONVERTOR_ACCELERATOR;
#else
    uint32_t on_device = CONVERTOR_CUDA | CONVERTOR_CUDA_UNIFIED;
#endif
    uint32_t flags = convertor->flags;

    return (flags & (on_device | CONVERTOR_HOMOGENEOUS)) != CONVERTOR_HOMOGENEOUS ||
           !(flags & OPAL_DATATYPE_FLAG_NO_GAPS || weft_is_one_run(flags, convertor->count));
}

/* Where the data that is still to be sent begins, unless it must be packed. */
static inline void *weft_convertor_next_byte(const opal_convertor_t *convertor)
{
    return convertor->pBaseBuf + convertor->pDesc->true_lb + convertor->bConverted;
}

#endif
