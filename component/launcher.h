/* launcher.h: publishing keys through the launcher, and asking it for those of other ranks. */
#ifndef WEFT_LAUNCHER_H
#define WEFT_LAUNCHER_H

#include "component/abi/launcher.h"

#if WEFT_OPEN_MPI_5
#define WEFT_LAUNCHER_IMMEDIATE PMIX_IMMEDIATE

pmix_proc_t weft_launcher_name(opal_process_name_t name);

/* The first number of PMIx's version. */
long weft_launcher_generation(void);
#else
#define WEFT_LAUNCHER_IMMEDIATE OPAL_PMIX_IMMEDIATE
#endif

/* Returns Open MPI's status. */
int weft_launcher_publish(const char *key, void *data, size_t size);

/* Returns what `proc` published, for free(), or NULL. `directive` is a flag for PMIx, or NULL. */
void *weft_launcher_get(const opal_proc_t *proc, const char *key, const char *directive,
                        size_t *size);

/* Collective over the job: brings all that its ranks have published to every host. */
bool weft_launcher_fence(void);

/* 0 if it is unknown. */
size_t weft_launcher_job_size(void);

#endif
