#include "common/backends/errors.h"

#include <errno.h>

bool weft_backend_advise_on_shortage(int error, weft_text *why)
{
    if (error == EMFILE || error == ENFILE)
        weft_text_add(why, " Raise the limit on open files (ulimit -n).");
    else if (error == ENOMEM || error == ENOBUFS)
        weft_text_add(why, " Give the rank more memory.");
    else
        return false;
    return true;
}

weft_status weft_backend_no_socket(const char *kind, weft_text *why)
{
    int error = errno;

    weft_text_add(why, "cannot open a %s socket: %s.", kind, strerror(error));
    return weft_backend_advise_on_shortage(error, why) ? WEFT_ERR_NO_MEMORY : WEFT_ERR_UNAVAILABLE;
}

weft_status weft_backend_no_memory(weft_text *why)
{
    weft_text_add(why, "there is no memory for the envelopes. Lower btl_weft_envelope_count or "
                       "btl_weft_envelope_size.");
    return WEFT_ERR_NO_MEMORY;
}

size_t weft_device_refused(weft_device *device, size_t taken, size_t count)
{
    if (errno == EAGAIN || errno == EINTR)
        return taken;
    device->last_error = errno;
    return count;
}
