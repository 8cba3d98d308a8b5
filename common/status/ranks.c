#include "common/status/ranks.h"

#include <inttypes.h>

#define RANGES_MAX 4 /* so that a line stays short */

void weft_ranks_describe(const uint32_t *ranks, size_t count, weft_text *text)
{
    size_t first = 0;

    for (unsigned ranges = 0; first < count && ranges < RANGES_MAX; ranges++) {
        size_t last = first;
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        weft_text_add(text, "%s%" PRIu32, ranges ? "," : "", ranks[first]);
        if (last > first)
            weft_text_add(text, "-%" PRIu32, ranks[last]);
        first = last + 1;
    }
    if (first < count)
        weft_text_add(text, " and %zu more", count - first);
}
