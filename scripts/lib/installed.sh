#!/bin/sh
# The last words of "make install": where Weft is, and what makes mpirun find it.
# Usage: installed.sh COMPONENT-DIR MPI-VERSION MPI-COMPONENT-DIR MPI-PREFIX PREFIX BINDIR
set -eu

echo
echo "Weft's tools are in $6, and its components in $1."
echo "They must be there on every host."
case :$PATH: in
*:"$6":*) ;;
*) echo "To run the tools by name, add $6 to PATH." ;;
esac
case $1 in
*/.openmpi/components)
    if [ "$4" = /usr ] && [ -n "$(sh "${0%/*}/../../packaging/debian-pmix.sh" list)" ]; then
        echo "Debian's mpirun hides that folder from the ranks. Add this to ~/.openmpi/mca-params.conf:"
        echo
        echo "    opal_mca_base_component_path = SYSTEM_DEFAULT:USER_DEFAULT"
    else
        echo "mpirun looks there by itself."
    fi
    exit
    ;;
"$3")
    echo "mpirun looks there by itself."
    exit
    ;;
esac
echo "For mpirun to find them, set this before you start a job:"
echo
case $2 in
4.*) ;;
# The launcher overwrites Open MPI's path with PMIx's, unless PMIx has one of its own.
*) echo "    export PMIX_MCA_mca_base_component_path='$5'" ;;
esac
echo "    export OMPI_MCA_mca_base_component_path='$1:SYSTEM_DEFAULT'"
