#include "common/base/counters.h"

#define ROW(name, meaning) {#name, meaning, offsetof(weft_counters, name)},

const weft_counter weft_counter_table[] = {WEFT_COUNTERS(ROW){0}};

void weft_counters_add(weft_counters *sum, const weft_counters *more)
{
#define ADD(name, meaning) sum->name += more->name;
    WEFT_COUNTERS(ADD)
#undef ADD
}
