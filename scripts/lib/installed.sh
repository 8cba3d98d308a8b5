#!/bin/sh
# The last words of "make install": what makes mpirun find the component.
# Usage: installed.sh COMPONENT-DIR MPI-VERSION MPI-COMPONENT-DIR MPI-SYSCONF-DIR PREFIX
set -eu

echo
echo "Weft is installed in $1. It must be there on every host."
case $2:$1 in
5.*)
    # Its launcher overwrites what a file says with PMIx's path, unless PMIx has one of its own.
    echo "For mpirun to find it, set these before you start a job (see docs/mpi.md):"
    echo
    echo "    export PMIX_MCA_mca_base_component_path=$5"
    echo "    export OMPI_MCA_mca_base_component_path=$1:SYSTEM_DEFAULT"
    ;;
*:"$3" | *:*/.openmpi/components)
    echo "mpirun looks there by itself."
    ;;
*)
    echo "For mpirun to find it, add this on a line of its own, on every host, to"
    # shellcheck disable=SC2088 # for the reader to expand
    echo "~/.openmpi/mca-params.conf, or for all users to ${4:-MPI-PREFIX/etc}/openmpi-mca-params.conf:"
    echo
    echo "    mca_base_component_path = $1:SYSTEM_DEFAULT"
    ;;
esac
