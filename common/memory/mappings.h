/* mappings.h: this process's mappings, as the kernel lists them. */
#ifndef WEFT_MAPPINGS_H
#define WEFT_MAPPINGS_H

#include <stdint.h>

/* Of addresses, in whole pages. */
typedef struct {
    uintptr_t start;
    uintptr_t end;
} weft_pages;

typedef enum {
    WEFT_MAPPING_ANONYMOUS, /* and private: only this process can change its pages */
    WEFT_MAPPING_PRIVATE_FILE,
    WEFT_MAPPING_SHARED,
} weft_mapping_kind;

typedef struct {
    weft_pages pages;
    weft_mapping_kind kind;
} weft_mapping;

typedef void weft_mapping_visitor(void *context, const weft_mapping *mapping);

/* Visits each mapping that overlaps `pages`, or none if the list cannot be read. This is slow. */
void weft_mappings_visit(weft_pages pages, weft_mapping_visitor *visit, void *context);

#endif
