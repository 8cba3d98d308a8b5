/* slow.h: the hosts or pairs that are far slower than the others in a map. */
#ifndef WEFT_INFO_SLOW_H
#define WEFT_INFO_SLOW_H

#include "common/base/text.h"
#include "tools/info/map.h"

/* A sentence that names them, or nothing. Between two hosts there are no others to go by. */
weft_text info_name_slow(const info_map *map);

#endif
