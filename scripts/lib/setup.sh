# shellcheck shell=bash
# Installing packages and building, for the scripts that must work on a fresh Debian machine.
# Everything here prints to standard error only.

SOURCE_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# shellcheck disable=SC2034 # for the scripts that source this one
{
    BUILD_PACKAGES=(gcc libc6-dev make autoconf automake libopenmpi-dev libibverbs-dev)
    CLUSTER_PACKAGES=(openmpi-bin iproute2 nftables ethtool util-linux mount hostname python3)
    GUEST_PACKAGES=(qemu-system-x86 busybox-static ibverbs-providers perftest)
    CPU_PACKAGES=(gcc gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
    UNIT_TEST_PACKAGES=(libcmocka-dev)
    JOB_TEST_PACKAGES=(python3-pytest python3-pytest-xdist binutils)
    JOB_TEST_PACKAGES+=(hpcc netpipe-openmpi scalapack-mpi-test)
    JOB_TEST_PACKAGES+=(git build-essential debhelper libcap2-bin strace)
    JOB_TEST_PACKAGES+=(python3-pyelftools liblua5.1-0)
    SLURM_PACKAGES=(slurmd slurmctld slurm-client slurm-wlm-basic-plugins libmunge2)
    CONDA_PACKAGES=(openmpi=5.0 mpi4py gcc_linux-64=16 sysroot_linux-64=2.28)
    QUICK_LINT_PACKAGES=(clang-format shellcheck python3-flake8 groff-base)
    LINT_PACKAGES=("${QUICK_LINT_PACKAGES[@]}" clang-tidy python3-mypy python3-pyelftools)
    CHECK_BUILD=$SOURCE_DIR/build-check
}

setup_say()
{
    echo "weft: $*" >&2
}

setup_die()
{
    setup_say "$@"
    exit 1
}

# setup_quietly LOG COMMAND...: shows the end of the command's output only if it fails.
setup_quietly()
{
    "${@:2}" >"$1" 2>&1 && return
    tail -n 40 "$1" >&2
    setup_die "'${*:2}' failed; all of its output is in $1"
}

setup_is_installed()
{
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed \
        >/dev/null
}

# setup_apt ARGUMENT...: as root.
setup_apt()
{
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q "$@" >&2
}

# setup_install_packages PACKAGE...: needs root or sudo only if one is missing.
setup_install_packages()
{
    if ! command -v dpkg-query >/dev/null; then
        setup_say "this is not Debian, so assuming that the likes of these are installed: $*"
        return
    fi
    local package missing=()
    for package; do
        setup_is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    if ((EUID != 0)); then
        command -v sudo >/dev/null ||
            setup_die "there is no sudo. As root, run: apt-get install ${missing[*]}"
    fi
    setup_say "installing ${missing[*]}"
    # One broken source fails the update, though the others may have all that we need.
    setup_apt update || setup_say "apt-get update failed; trying with the lists at hand"
    setup_apt install -y --no-install-recommends "${missing[@]}" ||
        setup_die "could not install ${missing[*]}"
}

# A mirror keeps only the newest kernels, so lists that are good for the rest may be too old for it.
setup_fetch_guest_kernel()
{
    "$SOURCE_DIR/scripts/guest" fetch && return
    setup_apt update || true
    "$SOURCE_DIR/scripts/guest" fetch
}

# Unpacked and not installed, so that no daemon starts on this machine.
setup_fetch_slurm()
{
    local folder=$SOURCE_DIR/build-slurm package
    [[ ! -d $folder ]] || return 0
    rm -rf "$folder.new"
    mkdir "$folder.new"
    env -C "$folder.new" apt-get -qq -o APT::Sandbox::User=root download "${SLURM_PACKAGES[@]}" >&2 ||
        return
    for package in "$folder.new"/*.deb; do
        dpkg-deb --extract "$package" "$folder.new"
    done
    ln -s slurmstepd-wlm "$folder.new/usr/sbin/slurmstepd"
    mv "$folder.new" "$folder"
}

# Into a cache, with a list from which a test makes its environment.
setup_fetch_conda_packages()
{
    local folder=$SOURCE_DIR/build-conda
    local options=(--root-prefix "$folder" --prefix "$folder/env")
    [[ ! -f $folder/packages ]] || return 0
    micromamba create --quiet --yes "${options[@]}" --override-channels --channel conda-forge \
        "${CONDA_PACKAGES[@]}" >/dev/null || return
    micromamba env export --explicit "${options[@]}" >"$folder/packages.new" &&
        mv "$folder/packages.new" "$folder/packages"
}

# setup_configure DIR [CONFIGURE-ARGUMENT...]: again only when the arguments have changed. After
# the first time, make itself keeps configure and the Makefile up to date.
setup_configure()
{
    local dir=$1 stamp=$1/configure-arguments
    mkdir -p "$dir"
    if [[ ! -x $SOURCE_DIR/configure || ! -f $SOURCE_DIR/Makefile.in ]]; then
        setup_quietly "$dir/autogen.log" "$SOURCE_DIR/autogen.sh"
    fi
    [[ -f $dir/Makefile && -f $stamp && $(<"$stamp") == "${*:2}" ]] && return
    setup_say "configuring in $dir"
    # Objects do not depend on the flags that they were built with.
    [[ ! -f $dir/Makefile ]] || make -C "$dir" clean >/dev/null 2>&1 || true
    rm -f "$stamp"
    setup_quietly "$dir/configure.log" env -C "$dir" "$SOURCE_DIR/configure" "${@:2}"
    echo "${*:2}" >"$stamp"
}

# setup_build DIR [CONFIGURE-ARGUMENT...]
setup_build()
{
    setup_configure "$@"
    setup_say "building in $1"
    setup_quietly "$1/make.log" make -C "$1" -j "$(nproc)"
}
