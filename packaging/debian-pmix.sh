#!/bin/sh
# Debian 13's PMIx comes with a file whose one setting names PMIx's own folder of components. mpirun
# passes that on to the ranks, where Open MPI takes it for its own, and so finds no plugin at all.
# PMIx does not need the setting. So the file is set aside for as long as Weft is installed.
#
# Usage: debian-pmix.sh configure|remove, as by dpkg; or "list", which prints the file if it is there
set -eu

[ -e /etc/openmpi/prte-mca-params.conf ] || [ "$1" = remove ] || exit 0
for folder in /usr/lib/*/pmix2/share; do
    file=$folder/pmix-mca-params.conf
    settings=$(sed -E '/^ *(#|$)/d; s/ *=.*//' "$file" 2>/dev/null) || true
    if [ "$1" = remove ] && [ -e "$file.without-weft" ] &&
        [ "$(dpkg-divert --listpackage "$file")" = "${DPKG_MAINTSCRIPT_PACKAGE:-LOCAL}" ]; then
        dpkg-divert --rename --divert "$file.without-weft" --remove "$file"
    elif [ "$1:$settings" = configure:mca_base_component_path ]; then
        dpkg-divert --rename --divert "$file.without-weft" --add "$file"
    elif [ "$1:$settings" = list:mca_base_component_path ]; then
        echo "$file"
    fi
done
#DEBHELPER#
