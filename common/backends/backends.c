/* backends.c: the table of backends. */
#include "common/backends/backend.h"

const weft_backend *const weft_backends[] = {
    &weft_backend_eth, &weft_backend_udp, &weft_backend_tcp, &weft_backend_verbs, NULL,
};
