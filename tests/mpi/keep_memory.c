/* keep_memory.c: preloaded into the daemons of Open MPI 5.0.7's launcher, it frees nothing.
 *
 * At each MPI_Comm_connect, over btl/tcp too, they destruct a pmix_info_t that points into freed
 * memory. Whether that kills them depends on their heap, and so on the length of the command line.
 */
#include <stdlib.h>

/* The ranks free as usual. */
__attribute__((constructor)) static void go_no_further(void)
{
    unsetenv("LD_PRELOAD");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's is reserved */
__attribute__((visibility("default"))) void free(void *memory)
{
    (void)memory;
}
