/* check.h: whether the running Open MPI is the one that this folder describes. */
#ifndef WEFT_ABI_CHECK_H
#define WEFT_ABI_CHECK_H

#include <stdbool.h>

#include "common/base/text.h"

/* If it is not, this says why and what to do, and nothing else of Open MPI's may be touched. */
bool weft_abi_matches(weft_text *why);

/* For a component's first call: whether it may serve this Open MPI. */
bool weft_abi_admits_component(bool explain);

extern unsigned long weft_release; /* after either, the last number of Open MPI's version */

#endif
