/* ranks.h: naming many ranks in few words, for the report and for weft-status. */
#ifndef WEFT_STATUS_RANKS_H
#define WEFT_STATUS_RANKS_H

#include "common/base/text.h"

/* Adds such as "1,8-63", of ranks in rising order. A long list ends in "and 5 more". */
void weft_ranks_describe(const uint32_t *ranks, size_t count, weft_text *text);

#endif
