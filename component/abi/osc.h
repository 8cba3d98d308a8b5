/* osc.h: windows, and the components that serve them. */
#ifndef WEFT_ABI_OSC_H
#define WEFT_ABI_OSC_H

#include "component/abi/pml.h"

#if WEFT_OPEN_MPI_6
typedef ptrdiff_t weft_displacement_unit;
#else
typedef int weft_displacement_unit;
#endif

typedef struct ompi_win_t ompi_win_t;
typedef struct opal_info_t opal_info_t;

typedef struct {
    void *unused_query;
    int (*osc_win_attach)(ompi_win_t *, void *base, size_t size);
    int (*osc_win_detach)(ompi_win_t *, const void *base);
    int (*osc_free)(ompi_win_t *);
    void *unused_accesses[11];
    int (*osc_start)(ompi_group_t *, int modes, ompi_win_t *);
    void *unused_complete;
    int (*osc_post)(ompi_group_t *, int modes, ompi_win_t *);
    void *unused[11];
} ompi_osc_base_module_t;

struct ompi_win_t {
    uint64_t unused_info[12];
    opal_mutex_t unused_lock;
    uint64_t unused_middle[WEFT_OPEN_MPI_6 ? 7 : 14];
    ompi_osc_base_module_t *w_osc_module;
    int32_t unused;
};

#define WEFT_OSC_WINDOW                                                                            \
    ompi_win_t *, void **base, size_t size, weft_displacement_unit, ompi_communicator_t *,         \
        opal_info_t *, int flavor

typedef struct {
    mca_base_component_t osc_version;
    mca_base_component_data_t unused_data;
    void *unused_init;
    int (*osc_query)(WEFT_OSC_WINDOW);
    int (*osc_select)(WEFT_OSC_WINDOW, int *model);
    char unused_rest;
} ompi_osc_base_component_t;

extern mca_base_framework_t ompi_osc_base_framework;

#endif
