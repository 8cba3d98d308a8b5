# shellcheck shell=bash
# A small Debian 13 root, which has Open MPI 5.0: making it, and running commands in it.

TRIXIE_DIR=$SOURCE_DIR/build-trixie
TRIXIE_ROOT=$TRIXIE_DIR/root
# Inside the root.
TRIXIE_OPEN_MPI_SOURCE=/usr/src/openmpi

TRIXIE_PACKAGES=(gcc libc6-dev make pkgconf libopenmpi-dev openmpi-bin iproute2 nftables ethtool
    strace python3-pytest python3-pytest-xdist python3-pyelftools)
# shellcheck disable=SC2034 # for scripts/trixie
TRIXIE_PACKAGING_PACKAGES=(build-essential debhelper git libibverbs-dev libcmocka-dev libcap2-bin)
# Open MPI depends on these, for Fortran, GPUs, ssh, libtool and its manual. They are large.
TRIXIE_LEFT_OUT="gfortran-mod-15, libamdhip64-5 (= 99), libhsa-runtime64-1 (= 99), libhwloc-plugins"
TRIXIE_LEFT_OUT+=", ssh-client, libltdl-dev, libjs-jquery, libjs-jquery-ui"

# Prints why there can be no root on this machine, if so.
trixie_obstacle()
{
    if ((EUID != 0)); then
        echo "it needs root, for debootstrap and to enter what that makes"
    elif ! command -v apt-get >/dev/null; then
        echo "it needs Debian's apt, to find a mirror"
    fi
}

trixie_mirror()
{
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# trixie_enter COMMAND...: the checkout is at its usual path, and nothing outlives the command.
trixie_enter()
{
    setpriv --pdeathsig KILL unshare --mount --pid --fork --kill-child "$SELF" _init "$@"
}

# A chroot would not do: the kernel refuses user namespaces in one, and nsenter leaves it.
trixie_init()
{
    (($$ == 1)) || setup_die "_init is internal; use run"
    mount -n --bind "$TRIXIE_ROOT" "$TRIXIE_ROOT"
    cd "$TRIXIE_ROOT" || exit
    mount -n -t proc proc proc
    mount -n --rbind /dev dev
    mount -n --rbind /sys sys
    mount -n -t tmpfs tmpfs tmp
    mkdir -p ".$SOURCE_DIR"
    mount -n --bind "$SOURCE_DIR" ".$SOURCE_DIR"
    PATH=/usr/sbin:/usr/bin:/sbin:/bin
    pivot_root . mnt
    hash -r
    umount -n --lazy /mnt
    cd "$SOURCE_DIR" || exit
    unset CC CFLAGS CPPFLAGS LDFLAGS LD_LIBRARY_PATH MPICC PKG_CONFIG_PATH PYTHONPATH TMPDIR
    # This process stays, to reap orphans.
    (HOME=/root LC_ALL=C.UTF-8 exec "$@")
}

# trixie_bootstrap MIRROR
trixie_bootstrap()
{
    local proxy=${http_proxy-}
    eval "$(apt-config shell proxy Acquire::http::Proxy)"
    rm -rf --one-file-system "$TRIXIE_ROOT"
    # In a namespace, so that its mounts cannot be left behind.
    http_proxy=$proxy unshare --mount debootstrap --variant=minbase trixie "$TRIXIE_ROOT" "$1"
}

# trixie_configure_apt MIRROR: to reach it as this machine does, and to unpack no more than needed.
trixie_configure_apt()
{
    local etc=$TRIXIE_ROOT/etc
    printf '%s %s trixie main\n' deb "$1" deb-src "$1" >"$etc/apt/sources.list"
    apt-config dump | sed -nE '/^Acquire::(https?::|Check-)/p' >"$etc/apt/apt.conf.d/50host"
    echo 'Acquire::Languages "none";' >>"$etc/apt/apt.conf.d/50host"
    cp /etc/hosts /etc/resolv.conf "$etc"
    printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/'{doc,locale}'/*' \
        >"$etc/dpkg/dpkg.cfg.d/small"
}

trixie_install()
{
    DEBIAN_FRONTEND=noninteractive trixie_enter apt-get -q install -y --no-install-recommends "$@"
}

trixie_install_packages()
{
    local stub=$TRIXIE_ROOT/root/left-out
    install -d -m 755 "$stub/DEBIAN"
    printf '%s\n' "Package: weft-left-out" "Version: 1" "Architecture: all" "Maintainer: Weft" \
        "Provides: $TRIXIE_LEFT_OUT" "Description: stands in for what the tests do not use" \
        >"$stub/DEBIAN/control"
    dpkg-deb --build "$stub"
    trixie_enter dpkg --install /root/left-out.deb
    trixie_enter apt-get -q update
    trixie_install "${TRIXIE_PACKAGES[@]}"
    trixie_enter apt-get clean
}

# For scripts/check-abi: Debian's libopenmpi-dev lacks some headers that the others include.
trixie_fetch_headers()
{
    local tree=$TRIXIE_ROOT$TRIXIE_OPEN_MPI_SOURCE
    mkdir -p "$tree"
    trixie_enter env -C "$TRIXIE_OPEN_MPI_SOURCE" apt-get -q source --download-only openmpi
    tar -x -C "$tree" -f "$tree"/openmpi_*.orig.tar.?z --strip-components=1 --wildcards '*/opal/*.h'
    rm "$tree"/openmpi_*
}

trixie_make_root()
{
    local mirror
    mirror=$(trixie_mirror)
    if [[ -z $mirror ]]; then
        apt-get -q update
        mirror=$(trixie_mirror)
    fi
    [[ -n $mirror ]] || setup_die "apt has no Debian mirror. Add one to its sources."
    if [[ ! -e $TRIXIE_ROOT/bootstrapped ]]; then
        trixie_bootstrap "$mirror"
        touch "$TRIXIE_ROOT/bootstrapped"
    fi
    trixie_configure_apt "$mirror"
    trixie_install_packages
    trixie_fetch_headers
}

# Makes the root unless it is there, or waits for whoever is making it.
trixie_prepare()
{
    local stamp=$TRIXIE_ROOT/packages lock
    mkdir -p "$TRIXIE_DIR"
    exec {lock}>"$TRIXIE_DIR/lock"
    flock "$lock"
    if [[ ! -f $stamp || $(<"$stamp") != "${TRIXIE_PACKAGES[*]}" ]]; then
        setup_install_packages debootstrap debian-archive-keyring xz-utils
        setup_say "making a Debian 13 root in $TRIXIE_ROOT"
        setup_quietly "$TRIXIE_DIR/root.log" "$SELF" _make-root
        echo "${TRIXIE_PACKAGES[*]}" >"$stamp"
    fi
    exec {lock}>&-
}
