/* tunables.h: the settings of a NIC and of the kernel that bear on speed. Nothing is changed. */
#ifndef WEFT_INFO_TUNABLES_H
#define WEFT_INFO_TUNABLES_H

#include <stdio.h>

#define INFO_TUNABLES_MAX 5

typedef struct {
    const char *name;
    char value[32];
    char command[160]; /* that root would change it with; empty if the driver does not let it */
} info_tunable;

/* What a driver does not report is left out. */
typedef struct {
    size_t count;
    info_tunable items[INFO_TUNABLES_MAX];
} info_tunables;

/* Interrupt coalescing, and the offloads of segmentation and of receiving. */
info_tunables info_tunables_of_nic(const char *name);

/* Busy polling, and the limits on socket buffers. */
info_tunables info_tunables_of_kernel(void);

void info_tunables_print(FILE *out, const info_tunables *tunables);

/* Prints `,"tunables":` and an array. */
void info_tunables_print_json(FILE *out, const info_tunables *tunables);

#endif
