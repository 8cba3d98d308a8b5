/* quirks.h: work-rounds for Open MPI's faults and limits. Each file of this folder names the fault,
 * the releases that have it, and the upstream report or commit. "All releases" means that the
 * source of 4.1, of 5.0 and of the main branch (8efebee745) was read. ob1.h and osc.h declare the
 * work-rounds for those components. */
#ifndef BTL_WEFT_QUIRKS_H
#define BTL_WEFT_QUIRKS_H

#include "component/abi/check.h"
#include "component/btl/btl_weft.h"
#include "component/quirks/missing_key.h"

/* Whether the running Open MPI is between 4.1.`first` and 4.1.`last`. */
static inline bool mca_btl_weft_is_4_1(unsigned first, unsigned last)
{
    return !WEFT_OPEN_MPI_5 && weft_release >= first && weft_release <= last;
}

/* --- other_traffic.c --- */

/* Whether any BTL has delivered a message to ob1 since the last call. */
bool mca_btl_weft_watch(void *context);
void mca_btl_weft_watch_end(void);

#endif
