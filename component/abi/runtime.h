/* runtime.h: MPI's state, its progress loop and hooks, and accelerators. */
#ifndef WEFT_ABI_RUNTIME_H
#define WEFT_ABI_RUNTIME_H

#include "component/abi/mca.h"

enum {
    OMPI_MPI_STATE_INIT_COMPLETED = 2
};

extern volatile int32_t ompi_mpi_state;
extern bool ompi_mpi_thread_multiple;

typedef struct {
    char *prefix;
    char unused_rest;
} opal_install_dirs_t;

extern opal_install_dirs_t opal_install_dirs;

extern int opal_init_util(int *count, char ***arguments);
extern int opal_finalize_util(void);
extern void opal_output(int stream, const char *format, ...) __attribute__((format(printf, 2, 3)));
extern int opal_progress_register(int (*progress)(void));
extern int opal_progress_unregister(int (*progress)(void));

typedef struct {
    mca_base_component_t unused_version;
    mca_base_component_data_t unused_data;
    void *unused_earlier[8];
    void (*hookm_mpi_init_bottom)(int count, char **arguments, int requested, int *provided);
    void *unused_error;
    void (*hookm_mpi_finalize_top)(void);
    void (*hookm_mpi_finalize_bottom)(void);
} ompi_hook_base_component_t;

extern mca_base_framework_t ompi_hook_base_framework;
extern int ompi_hook_base_register_callbacks(ompi_hook_base_component_t *hooks);

#if WEFT_OPEN_MPI_5
extern int opal_progress(void);
extern WEFT_WEAK volatile int32_t ompi_instance_count;

enum {
    MCA_ACCELERATOR_NO_DEVICE_ID = -1,
    MCA_ACCELERATOR_TRANSFER_UNSPEC = 0
};

typedef struct {
    int (*check_addr)(const void *address, int *device, uint64_t *flags);
    void *unused_streams[WEFT_OPEN_MPI_6 ? 7 : 5];
    int (*mem_copy)(int to_device, int from_device, void *to, const void *from, size_t, int way);
#if WEFT_OPEN_MPI_6
    void *unused_move;
#endif
    int (*mem_move)(int to_device, int from_device, void *to, const void *from, size_t, int way);
    void *unused[WEFT_OPEN_MPI_6 ? 22 : 9];
} opal_accelerator_base_module_t;

typedef struct {
    mca_base_component_t base_version;
    char unused_rest;
} opal_accelerator_base_component_t;

extern WEFT_WEAK opal_accelerator_base_module_t opal_accelerator;
extern WEFT_WEAK opal_accelerator_base_component_t opal_accelerator_base_selected_component;
#else
extern void opal_progress(void);
extern WEFT_WEAK bool opal_cuda_support;
#endif

#endif
