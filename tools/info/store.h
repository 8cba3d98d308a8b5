/* store.h: the two ways in which a launcher can carry weft-info's records. */
#ifndef WEFT_INFO_STORE_H
#define WEFT_INFO_STORE_H

#include "tools/info/launcher.h"

/* The middle two are as in launcher.h, and the last may be NULL. All are called while MPI is up. */
typedef struct {
    void (*open)(unsigned rank, unsigned size);
    void (*publish)(info_key key, weft_slice record);
    void *(*look_up)(info_key key, size_t *length);
    void (*close)(void);
} info_store;

extern const info_store info_names;  /* mpirun's store of published names */
extern const info_store info_fences; /* for a launcher that has none, such as srun */

#endif
