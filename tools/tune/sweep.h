/* sweep.h: measuring each of a list of values of one variable, for CSV. */
#ifndef TUNE_SWEEP_H
#define TUNE_SWEEP_H

#include "tools/tune/trial.h"

/* False if no value could be measured, or the CSV not written. */
bool tune_sweep(tune_trials *trials);

#endif
