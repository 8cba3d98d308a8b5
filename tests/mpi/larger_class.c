/* larger_class.c: preloaded, it makes the class of Open MPI's that the variable CLASS names longer,
 * as another release or another option of its configure might. Open MPI itself does not mind. */
#include <dlfcn.h>

#include "component/abi/object.h"

__attribute__((constructor)) static void lengthen(void)
{
    const char *name = getenv("CLASS");
    opal_class_t *kind = name ? dlsym(RTLD_DEFAULT, name) : NULL;

    if (kind)
        kind->cls_sizeof += 2 * sizeof(void *);
}
