#include "common/backends/rail.h"

#include <limits.h>
#include <stdio.h>

bool weft_rail_attribute(const weft_rail *rail, const char *name, char *line, int size)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "/sys/class/net/%s/%s", rail->name, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fgets(line, size, file) != NULL;
    fclose(file);
    return found;
}
