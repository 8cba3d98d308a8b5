/* survey.h: checking every pair of hosts. The first rank of each host takes part. */
#ifndef WEFT_INFO_SURVEY_H
#define WEFT_INFO_SURVEY_H

#include "tools/info/launcher.h"
#include "tools/info/map.h"
#include "tools/info/prober.h"

/* How long the launcher, or a host that is waited for, may show no sign of life. */
static inline weft_time info_survey_rank_timeout(weft_time timeout)
{
    return 10 * WEFT_S + 4 * timeout;
}

/* What a map says of this host. */
info_member info_member_of(const info_host *host);

/* For the ranks that do not lead their hosts. */
void info_survey_stand_by(const info_job *job);

/* `timeout` is how long a path may be silent. Fills in the map on rank 0 only. Closes the
 * prober. Returns false if a host stopped answering, so that MPI cannot be finalized. */
bool info_survey(const info_job *job, info_prober *prober, weft_time timeout, info_map *map);

/* On rank 0, once it has the map: lets the others end. */
void info_survey_dismiss(void);

#endif
