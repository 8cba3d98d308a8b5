#include "common/base/counters.h"

#define ROW(name, meaning) {#name, meaning, offsetof(weft_counters, name)},

const weft_counter weft_counter_table[] = {WEFT_COUNTERS(ROW){0}};
