#include "common/backends/verbs/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "common/base/units.h"

weft_ibv_calls weft_ibv;

static bool load(weft_text *why)
{
    static const struct {
        const char *symbol;
        void *field;
    } calls[] = {
#define WEFT_IBV_ROW(field, symbol) {#symbol, &weft_ibv.field},
        WEFT_IBV_CALLS(WEFT_IBV_ROW)
#undef WEFT_IBV_ROW
    };
    void *library = dlopen("libibverbs.so.1", RTLD_NOW);

    if (!library) {
        weft_text_add(why,
                      "cannot load libibverbs (%s). Install it (on Debian: libibverbs1 and "
                      "ibverbs-providers).",
                      dlerror());
        return false;
    }
    for (size_t i = 0; i < WEFT_COUNT_OF(calls); i++) {
        void *function = dlsym(library, calls[i].symbol);
        if (!function) {
            weft_text_add(why, "libibverbs lacks %s. Install rdma-core 35 or later.",
                          calls[i].symbol);
            return false;
        }
        memcpy(calls[i].field, &function, sizeof function);
    }
    return true;
}

bool weft_ibv_load(weft_text *why)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;

    pthread_mutex_lock(&lock);
    bool ready = loaded = loaded || load(why);
    pthread_mutex_unlock(&lock);
    return ready;
}
