/* last_words.h: a rank's counters, for a job that never reaches MPI_Finalize. */
#ifndef WEFT_LAST_WORDS_H
#define WEFT_LAST_WORDS_H

#include <stdbool.h>

#include "common/base/counters.h"

/* Until the next call, SIGTERM has the counters written: as a line on standard error if `as_text`,
 * and as JSON to `json_path` and the rank, unless that is empty. The signal then does what it did
 * before. They are also written if the process exits. */
void weft_last_words_begin(const weft_counters *counters, const char *host, uint32_t rank,
                           bool as_text, const char *json_path);
void weft_last_words_end(void);

#endif
