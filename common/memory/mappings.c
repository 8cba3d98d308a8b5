#include "common/memory/mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A line is "start-end rwxp offset major:minor inode name". */
static weft_mapping parse(char *line)
{
    weft_mapping mapping = {.kind = WEFT_MAPPING_SHARED};

    mapping.pages.start = strtoul(line, &line, 16);
    mapping.pages.end = strtoul(line + 1, &line, 16);
    if (line[strlen(" rwx")] != 'p')
        return mapping;
    for (int field = 0; field < 3; field++)
        line = strchrnul(line + 1, ' ');
    mapping.kind = strtoul(line, NULL, 10) ? WEFT_MAPPING_PRIVATE_FILE : WEFT_MAPPING_ANONYMOUS;
    return mapping;
}

void weft_mappings_visit(weft_pages pages, weft_mapping_visitor *visit, void *context)
{
    FILE *list = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t room = 0;

    if (!list)
        return;
    while (getline(&line, &room, list) > 0) {
        weft_mapping mapping = parse(line);
        if (mapping.pages.start < pages.end && mapping.pages.end > pages.start)
            visit(context, &mapping);
        if (mapping.pages.end >= pages.end)
            break;
    }
    free(line);
    fclose(list);
}
