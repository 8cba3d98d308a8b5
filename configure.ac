AC_PREREQ([2.69])
AC_INIT([Weft], [0.2.0], [], [weft])
AC_CONFIG_SRCDIR([autogen.sh])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([config])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([Weft runs on Linux only.])])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla"
AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

# A message passes through many small functions in many files, so inlining across them shows in the
# latency. The objects also hold plain code, and only the component is linked this way.
AC_MSG_CHECKING([whether $CC can optimise at link time])
LTO_CFLAGS="-flto=auto -ffat-lto-objects"
weft_saved_cflags=$CFLAGS
CFLAGS="$CFLAGS -Werror $LTO_CFLAGS"
AC_LINK_IFELSE([AC_LANG_SOURCE([[int main(void) { return 0; }]])],
    [AC_MSG_RESULT([yes]); NO_LTO_CFLAGS=-fno-lto],
    [AC_MSG_RESULT([no]); LTO_CFLAGS=; NO_LTO_CFLAGS=])
CFLAGS=$weft_saved_cflags
AS_CASE([$CFLAGS], [*-fsanitize*], [LTO_CFLAGS=]) dnl It would only slow the build.
AC_SUBST([LTO_CFLAGS])
AC_SUBST([NO_LTO_CFLAGS])

AC_COMPILE_IFELSE([AC_LANG_SOURCE([[_Static_assert(sizeof(void *) == 8, "");]])], [],
    [AC_MSG_ERROR([Weft needs a 64-bit system.])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])

WEFT_CHECK_OPEN_MPI
WEFT_CHOOSE_FOLDERS

dnl Only the header is needed: the library is loaded at run time, by a host that has an adapter.
AC_ARG_WITH([verbs],
    [AS_HELP_STRING([--without-verbs],
        [leave out the verbs backend, which is built if the header of libibverbs is found])],
    [], [with_verbs=check])
have_verbs=no
AS_IF([test "x$with_verbs" != xno],
    [AC_CHECK_DECL([ibv_is_fork_initialized], [have_verbs=yes], [],
        [[#include <infiniband/verbs.h>]])])
AS_IF([test "$have_verbs" = no && test "x$with_verbs" != xno && test "x$with_verbs" != xcheck],
    [AC_MSG_ERROR([--with-verbs needs infiniband/verbs.h of rdma-core 35 or later.
On Debian: apt-get install libibverbs-dev. If it is installed elsewhere, add it to CPPFLAGS.])])
AM_CONDITIONAL([HAVE_VERBS], [test "$have_verbs" = yes])

AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [have_cmocka=yes],
    [have_cmocka=no
     AC_MSG_NOTICE([only "make check" needs cmocka. On Debian: apt-get install libcmocka-dev])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_SUBST([WEFT_VERSION_CPPFLAGS], ["m4_bpatsubst(AC_PACKAGE_VERSION,
    [\([0-9]+\)\.\([0-9]+\)\.\([0-9]+\)], [-DWEFT_MAJOR=\1 -DWEFT_MINOR=\2 -DWEFT_RELEASE=\3])"])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
