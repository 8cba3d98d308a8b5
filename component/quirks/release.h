/* release.h: which Open MPI has loaded us. */
#ifndef WEFT_QUIRKS_RELEASE_H
#define WEFT_QUIRKS_RELEASE_H

#include <stdbool.h>

/* Whether it is of the series that we were built for. If not, nothing else of Open MPI's may be
 * touched, and with `explain` the user has been told. */
bool weft_release_check(bool explain);

extern unsigned long weft_release; /* after that, the last number of its version */

#endif
