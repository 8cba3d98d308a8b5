# WEFT_CHECK_OPEN_MPI
# -------------------
# Finds the Open MPI that the component will be loaded into, through its compiler wrapper. Sets
# MPI_CPPFLAGS, MPI_LIBS, MPI_VERSION, MPI_PREFIX and MPI_COMPONENT_DIR.
AC_DEFUN([WEFT_CHECK_OPEN_MPI], [
AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--with-mpi=DIR], [Open MPI's prefix (default: that of mpicc on PATH)])])
AC_ARG_VAR([MPICC], [Open MPI's compiler wrapper])
AS_CASE([$with_mpi], [""|yes|no], [weft_mpi_path=$PATH], [weft_mpi_path=$with_mpi/bin])
AS_IF([test -z "$MPICC"], [AC_PATH_PROGS([MPICC], [mpicc mpicc.openmpi], [], [$weft_mpi_path])])
AS_IF([test -z "$MPICC" || ! $MPICC --showme:version >/dev/null 2>&1],
    [AC_MSG_ERROR([Open MPI's mpicc is missing. On Debian: apt-get install libopenmpi-dev.
If Open MPI is installed elsewhere, put its mpicc first on PATH.])])

# As system headers, so that their warnings are not ours.
MPI_CPPFLAGS=
for weft_dir in `$MPICC --showme:incdirs`; do
    AS_IF([test "$weft_dir" != /usr/include], [MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $weft_dir"])
done
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS], [`$MPICC --showme:link`])

AC_MSG_CHECKING([the version of Open MPI])
AC_SUBST([MPI_VERSION], [`$MPICC --showme:version 2>&1 | sed -nE 's/.*Open MPI ([[^ ]]+).*/\1/p'`])
AC_MSG_RESULT([$MPI_VERSION])
AS_CASE([$MPI_VERSION], [4.1.*|5.0.*|6.0.*], [],
    [AC_MSG_ERROR([Weft needs Open MPI 4.1, 5.0 or 6.0, and $MPICC is of $MPI_VERSION.
Put the mpicc of another installation first on PATH.])])

weft_mpi_bin=`command -v $MPICC | sed 1q`
weft_mpi_bin=`AS_DIRNAME(["$weft_mpi_bin"])`
weft_mpi_folder() {
    "$weft_mpi_bin/ompi_info" --path "$[]1" --parsable 2>&AS_MESSAGE_LOG_FD | sed -n "s/^path:$[]1://p"
}
AC_SUBST([MPI_PREFIX], [`weft_mpi_folder prefix`])
AC_SUBST([MPI_COMPONENT_DIR], [`weft_mpi_folder pkglibdir`])
AS_IF([test -z "$MPI_COMPONENT_DIR"],
    [AC_MSG_ERROR([cannot ask $weft_mpi_bin/ompi_info for Open MPI's folders (see config.log).
On Debian: apt-get install openmpi-bin.])])
])

# WEFT_CHOOSE_FOLDERS
# -------------------
# Sets componentdir, the default of prefix, and HELPER_DIR, where ranks look for weft-rawsock.
#
# With no option, Weft goes where mpirun looks by itself: beside Open MPI if whoever installs may
# write there, and otherwise in that user's home. Only make can know who that is.
AC_DEFUN([WEFT_CHOOSE_FOLDERS], [
AC_ARG_WITH([component-dir],
    [AS_HELP_STRING([--with-component-dir=DIR],
        [where the components go. "mpi" is Open MPI's own folder (default: where mpirun finds
         them, or with --prefix, LIBDIR/openmpi)])])
HELPER_DIR='${bindir}'
AS_CASE([$with_component_dir],
    [""], [componentdir='${libdir}/openmpi'],
    [mpi], [componentdir=$MPI_COMPONENT_DIR],
    [/*], [componentdir=${with_component_dir%/}],
    [AC_MSG_ERROR([--with-component-dir takes an absolute path or "mpi", not "$with_component_dir".])])
AS_IF([test "$prefix$exec_prefix$libdir$with_component_dir" = 'NONENONE${exec_prefix}/lib'], [
    # Every Open MPI of an account loads what is in its home. Those of 4.1 crash if they load the
    # libraries of 6.0, which have other names than their own.
    AS_CASE([$MPI_VERSION], [6.*], [weft_home=$componentdir],
        [weft_home='$(HOME)/.openmpi/components'])
    AS_CASE([$MPI_PREFIX], [/usr], [weft_shared=$ac_default_prefix], [weft_shared=$MPI_PREFIX])
    weft_for_all='$(DESTDIR)$(shell test -w "$(MPI_COMPONENT_DIR)" && echo yes)'
    prefix="\$(if $weft_for_all,$weft_shared,\$(HOME)/.local)"
    weft_found="\$(if $weft_for_all,\$(MPI_COMPONENT_DIR),$weft_home)"
    componentdir="\$(if \$(findstring command,\$(origin prefix)),$componentdir,$weft_found)"
    AS_IF([test "$bindir" = '${exec_prefix}/bin'], [HELPER_DIR=$weft_shared/bin])])
AC_SUBST([componentdir])
AC_SUBST([HELPER_DIR])
])
