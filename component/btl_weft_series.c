/* btl_weft_series.c: refusing an Open MPI of another series.
 *
 * Its loader checks only the MCA version, which 4.1 and 5.0 share, while most of the structures
 * that a BTL sees differ. So this uses none of them, and asks through MPI, as any program may. */
#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "component/btl_weft.h"
#include "mpi.h"

#define QUOTE(major, minor)  #major "." #minor
#define SERIES(major, minor) QUOTE(major, minor)
#define OUR_SERIES           SERIES(OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION)

bool mca_btl_weft_series_matches(void)
{
    static const char ours[] = "Open MPI v" OUR_SERIES ".";
    char running[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    char host[256] = "";
    char line[PATH_MAX + sizeof running + sizeof host + 256];
    Dl_info file = {.dli_fname = "mca_btl_weft.so"};
    int length;

    PMPI_Get_library_version(running, &length);
    if (strncmp(running, ours, strlen(ours)) == 0)
        return true;
    running[strcspn(running, ",")] = '\0';
    gethostname(host, sizeof host - 1);
    dladdr(ours, &file);
    /* In one write, or the lines of different ranks may mix. */
    snprintf(line, sizeof line,
             "weft: %s: %s was built for Open MPI " OUR_SERIES
             " and is not used, since this is %s. "
             "Build Weft for this Open MPI (configure --with-mpi=DIR) under a prefix of its own, "
             "and use that one.\n",
             host, file.dli_fname, running);
    fputs(line, stderr);
    return false;
}
