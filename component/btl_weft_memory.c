/* btl_weft_memory.c: telling the registration cache when memory is given back. */
#include "component/btl_weft.h"

static _Atomic(weft_rcache *) watcher;

/* Called from inside munmap, mremap, madvise and brk, on any thread. */
static void on_release(void *base, size_t length, void *context, bool from_allocator)
{
    weft_rcache *cache = watcher;

    (void)context;
    (void)from_allocator;
    if (cache)
        weft_rcache_forget(cache, base, length);
}

bool mca_btl_weft_watch_memory(weft_rcache *cache)
{
    const int needed = OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT;

    if (mca_base_framework_open(&opal_memory_base_framework, 0) != OPAL_SUCCESS)
        return false;
    if ((opal_mem_hooks_support_level() & needed) != needed ||
        opal_mem_hooks_register_release(on_release, NULL) != OPAL_SUCCESS) {
        mca_base_framework_close(&opal_memory_base_framework);
        return false;
    }
    watcher = cache;
    return true;
}

void mca_btl_weft_watch_memory_end(void)
{
    if (!watcher)
        return;
    watcher = NULL;
    opal_mem_hooks_unregister_release(on_release);
    mca_base_framework_close(&opal_memory_base_framework);
}
