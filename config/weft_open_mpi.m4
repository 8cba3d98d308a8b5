# WEFT_CHECK_OPEN_MPI
# -------------------
# Finds the Open MPI that the component will be loaded into, through its compiler wrapper.
# Sets MPI_CPPFLAGS and MPI_LIBS for MPI programs, and OPAL_CFLAGS and OPAL_LIBS for the component.
AC_DEFUN([WEFT_CHECK_OPEN_MPI], [
AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--with-mpi=DIR], [Open MPI's prefix (default: that of mpicc on PATH)])])
AC_ARG_VAR([MPICC], [Open MPI's compiler wrapper])
AS_CASE([$with_mpi], [""|yes|no], [weft_mpi_path=$PATH], [weft_mpi_path=$with_mpi/bin])
AS_IF([test -z "$MPICC"], [AC_PATH_PROGS([MPICC], [mpicc mpicc.openmpi], [], [$weft_mpi_path])])
AS_IF([test -z "$MPICC" || ! $MPICC --showme:version >/dev/null 2>&1],
    [AC_MSG_ERROR([Open MPI's mpicc is missing. On Debian: apt-get install libopenmpi-dev.
If Open MPI is installed elsewhere, pass --with-mpi=DIR.])])

# As system headers, so that their warnings are not ours.
MPI_CPPFLAGS=
for weft_dir in `$MPICC --showme:incdirs`; do
    AS_IF([test "$weft_dir" != /usr/include], [MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $weft_dir"])
    AS_IF([test -d "$weft_dir/openmpi"], [MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $weft_dir/openmpi"])
done
MPI_LIBS=`$MPICC --showme:link`
OPAL_LIBS=
for weft_dir in `$MPICC --showme:libdirs`; do
    OPAL_LIBS="$OPAL_LIBS -L$weft_dir"
done
OPAL_LIBS="$OPAL_LIBS -lopen-pal"

weft_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $MPI_CPPFLAGS $HWLOC_CFLAGS"
AC_MSG_CHECKING([for Open MPI's development headers])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include "opal_config.h"
#include "opal/mca/btl/btl.h"]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([opal/mca/btl/btl.h is missing or does not compile (see config.log).
On Debian: apt-get install libopenmpi-dev. An Open MPI built from source needs --with-devel-headers.])])
AC_MSG_CHECKING([whether Open MPI is of the 4.1 series])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include "opal_config.h"
#if OPAL_MAJOR_VERSION != 4 || OPAL_MINOR_VERSION != 1
#error another series
#endif]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([Weft needs Open MPI 4.1, and $MPICC belongs to another series.
Pass --with-mpi=DIR to name a 4.1 installation.])])
CPPFLAGS=$weft_saved_cppflags

# The inline free lists in Open MPI's headers use a 16-byte compare-and-swap.
AS_CASE([$host_cpu], [x86_64], [OPAL_CFLAGS=-mcx16], [OPAL_CFLAGS=])

AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([OPAL_CFLAGS])
AC_SUBST([MPI_LIBS])
AC_SUBST([OPAL_LIBS])
])
