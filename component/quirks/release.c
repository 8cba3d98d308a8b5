/* release.c: finding out which Open MPI has loaded us, and refusing one of another series.
 *
 * In all releases the loader (mca_base_component_repository_open) checks only the MCA version. 4.1
 * and 5.0 share that, while most of the structures that a BTL sees differ. No upstream report is
 * known. So this uses none of those structures, and asks through MPI, as any program may. */
#include "component/quirks/release.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi.h"

#define QUOTE(major, minor)  #major "." #minor
#define SERIES(major, minor) QUOTE(major, minor)
#define OUR_SERIES           SERIES(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION)

unsigned long weft_release;

bool weft_release_check(bool explain)
{
    static const char ours[] = "Open MPI v" OUR_SERIES ".";
    char running[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    char host[256] = "";
    char line[PATH_MAX + sizeof running + sizeof host + 256];
    Dl_info file = {.dli_fname = "mca_btl_weft.so"};
    int length;

    PMPI_Get_library_version(running, &length);
    if (strncmp(running, ours, strlen(ours)) == 0) {
        weft_release = strtoul(running + strlen(ours), NULL, 10);
        return true;
    }
    if (!explain)
        return false;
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
