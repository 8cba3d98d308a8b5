/* trace_file.h: the file that takes one rank's trace. Each line is written at once, so that a rank
 * that is killed leaves all of it. At WEFT_TRACE_FILE_MAX the older half gives way. */
#ifndef WEFT_TRACE_FILE_H
#define WEFT_TRACE_FILE_H

#include <stdint.h>

#include "common/base/text.h"
#include "common/base/units.h"

#define WEFT_TRACE_FILE_MAX (8 * WEFT_MIB)

/* Closed when zeroed. */
typedef struct {
    int fd;
    size_t head; /* bytes that describe the rank and its devices, and always stay */
    size_t size;
} weft_trace_file;

/* `epoch` is what to add to the events' times to get the time of day. Makes the folder if need be.
 * On failure adds the cause and the fix to `why`. */
bool weft_trace_file_open(weft_trace_file *file, const char *folder, uint64_t name,
                          const char *host, weft_time epoch, weft_text *why);

/* Describes a device. To be called before any event is written. */
void weft_trace_file_add_device(weft_trace_file *file, unsigned id, const char *backend,
                                const char *interface);

/* False, with errno, if this write failed. The file is then closed, and later ones do nothing. */
bool weft_trace_file_write(weft_trace_file *file, const char *line, size_t length);
void weft_trace_file_close(weft_trace_file *file);

#endif
