#include "common/memory/locked.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/units.h"

size_t weft_host_memory(void)
{
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

size_t weft_locked_rlimit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    return weft_min(limit.rlim_cur, SIZE_MAX);
}

/* In a user namespace the capability is there but does not count. Registrations then fail sooner
 * than expected, which their callers survive. */
size_t weft_locked_limit(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    if (syscall(SYS_capget, &header, sets) == 0 && sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK))
        return SIZE_MAX;
    return weft_locked_rlimit();
}

size_t weft_locked_spare(size_t limit, size_t reserved)
{
    size_t usable = limit - limit / 8;

    return usable - weft_min(reserved, usable);
}

size_t weft_locked_budget(size_t limit, size_t reserved, size_t memory, size_t ranks)
{
    return weft_min(weft_locked_spare(limit, reserved), memory / 4 / weft_max(ranks, 1));
}
