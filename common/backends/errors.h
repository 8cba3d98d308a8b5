/* errors.h: the failures that every backend meets, told in the same way. */
#ifndef WEFT_BACKEND_ERRORS_H
#define WEFT_BACKEND_ERRORS_H

#include "common/backends/backend.h"

/* If the errno is one of want of descriptors or memory, adds the fix and returns true. Going
 * without a backend for such a cause would only hide it. */
bool weft_backend_advise_on_shortage(int error, weft_text *why);

/* For `open`: socket() has just failed, or an allocation. Each explains and gives the status. */
weft_status weft_backend_no_socket(const char *kind, weft_text *why);
weft_status weft_backend_no_memory(weft_text *why);

/* For `send`: the kernel has just refused the packet after `taken`, of `count`. Returns what `send`
 * is to return. Only a full queue is worth trying again; after any other error the rest is lost. */
size_t weft_device_refused(weft_device *device, size_t taken, size_t count);

#endif
