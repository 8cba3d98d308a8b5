/* recycle.h: the cases, which the table in recycle.c describes, and the traffic that they share. */
#ifndef RECYCLE_H
#define RECYCLE_H

#include <stdbool.h>

#include "tests/mpi/job.h"
#include "tests/mpi/message.h"
#include "tests/mpi/options.h"

/* Ranks work in pairs. */
static inline int recycle_peer(void)
{
    return job.rank ^ 1;
}

/* Moves --size new bytes between the peer's buffer and this one, and returns their label. The
 * ranks of a pair take turns to send, by `turn`. */
label recycle_transfer(uint8_t *data, size_t turn);

/* Fails the job, with errno's reason, unless `done`. */
void recycle_require(bool done, const char *call);

/* pages.c */
void case_keep(void);
void case_rotate(void);
void case_munmap(void);
void case_munmap_part(void);
void case_munmap_thread(void);
void case_mmap_over(void);
void case_mremap_away(void);
void case_mremap_onto(void);
void case_mremap_shrink(void);
void case_madvise(void);
void case_madvise_locked(void);
void case_truncate(void);
void case_truncate_private(void);
void case_punch(void);
void case_mprotect(void);
void case_shmdt(void);
void case_sbrk(void);
void case_free(void);
void case_trim(void);

/* children.c */
void case_fork(void);
void case_fork_in_flight(void);
void case_system(void);

#endif
