/* absent.c: the verbs backend of a build without libibverbs. It only says so. */
#include "common/backends/backend.h"

static weft_status absent_open(__attribute__((unused)) const weft_rail *rail,
                               __attribute__((unused)) const weft_device_config *config,
                               __attribute__((unused)) weft_device **device, weft_text *why)
{
    weft_text_add(why, "this Weft was built without verbs. Install the headers of libibverbs (on "
                       "Debian: libibverbs-dev), and configure it again with --with-verbs.");
    return WEFT_ERR_UNAVAILABLE;
}

const weft_backend weft_backend_verbs = {
    .name = "verbs",
    .id = WEFT_VERBS_ID,
    .adapter = true,
    .open = absent_open,
};
