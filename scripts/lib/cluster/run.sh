# shellcheck shell=bash
# "cluster run": the namespaces and their lifetime.
#
# There is no clean-up code. Everything lives in namespaces that the kernel destroys with their
# first process, and that process dies with this script, even by SIGKILL.

# Sets host_count, rail_count, mtu, queue, flow_mbit, offloads, bridge, accounting, users and
# command; and rates, ips and wirings, with one value a rail.
run_parse()
{
    host_count=2 rail_count=1 mtu=1500 queue=1048576 offloads=on bridge='' accounting=off
    local rate_list=none ip_list=4 wiring_list=switched word
    users=root flow_mbit=''
    ips=() wirings=()
    while [[ ${1-} == -* && $1 != -- ]]; do
        case $1 in
        --hosts) host_count=${2-} ;;
        --rails) rail_count=${2-} ;;
        --mtu) mtu=${2-} ;;
        --rate) rate_list=${2-} ;;
        --ip) ip_list=${2-} ;;
        --wiring) wiring_list=${2-} ;;
        --bridge) bridge=${2-} ;;
        --queue) queue=${2-} ;;
        --flow-mbit) flow_mbit=${2-} ;;
        --offloads) offloads=${2-} ;;
        --users) users=${2-} ;;
        --accounting) accounting=on && shift && continue ;;
        *) die "unknown option $1; see --help" ;;
        esac
        shift 2 || die "$1 needs a value"
    done
    [[ ${1-} != -- ]] || shift
    (($# > 0)) || die "run needs a command after --"
    command=("$@")

    require_number --hosts "$host_count" 1 250
    require_number --rails "$rail_count" 1 16
    require_number --mtu "$mtu" 68 65535
    require_number --queue "$queue" $((mtu + 14)) 2000000000
    [[ -z $flow_mbit ]] || require_number --flow-mbit "$flow_mbit" 1 100000
    require_one_of --offloads "$offloads" on off
    require_one_of --users "$users" root all
    [[ $bridge =~ ^([a-z][a-z0-9-]{0,14})?$ ]] ||
        die "--bridge must be a name like docker0, not '$bridge'"
    run_parse_rates "$rate_list"
    run_spread --ip "$ip_list" ips
    for word in "${ips[@]}"; do
        require_one_of --ip "$word" 4 6 dual link-local none
    done
    run_spread --wiring "$wiring_list" wirings
    for word in "${wirings[@]}"; do
        require_one_of --wiring "$word" switched routed masquerade nat nowhere
    done
}

# run_spread OPTION LIST ARRAY: fills the array with one word of the list for each rail.
run_spread()
{
    local -n spread=$3
    IFS=, read -ra spread <<<"$2"
    ((${#spread[@]} == 1 || ${#spread[@]} == rail_count)) ||
        die "$1 needs one value, or one for each of the $rail_count rails, not '$2'"
    while ((${#spread[@]} < rail_count)); do
        spread+=("${spread[0]}")
    done
}

# Sets rates to each rail's kbit/s, or 0 for no limit.
run_parse_rates()
{
    local -A kbit=([k]=1 [m]=1000 [g]=1000000)
    local words word
    run_spread --rate "${1,,}" words
    rates=()
    for word in "${words[@]}"; do
        if [[ $word == none ]]; then
            rates+=(0)
        elif [[ $word =~ ^([1-9][0-9]{0,6})([kmg])bit$ ]]; then
            rates+=($((BASH_REMATCH[1] * ${kbit[${BASH_REMATCH[2]}]})))
        else
            die "--rate must be like 1gbit, 250mbit or none, not '$word'"
        fi
    done
}

run_require_tools()
{
    local pair
    for pair in ip:iproute2 ss:iproute2 tc:iproute2 nft:nftables ethtool:ethtool \
        unshare:util-linux nsenter:util-linux setpriv:util-linux taskset:util-linux; do
        command -v "${pair%:*}" >/dev/null ||
            die "${pair%:*} is missing. On Debian: apt-get install ${pair#*:}"
    done
}

# Sets unshare to a command that works here. Root tries a user namespace first too, so that it
# gets the same cluster as everyone else.
run_choose_namespaces()
{
    local plain=(unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc)
    local refusal="--users all needs root"
    unshare=("${plain[@]}" --user --map-root-user)
    [[ $users == root ]] && refusal=$("${unshare[@]}" "$SELF" --help 2>&1) && return
    unshare=("${plain[@]}")
    ((EUID == 0)) && refusal=$("${unshare[@]}" true 2>&1) && return
    die "cannot make namespaces ($refusal). Run as root, or allow user namespaces: see the" \
        "sysctls kernel.unprivileged_userns_clone and user.max_user_namespaces." \
        "A container needs --privileged."
}

# Ends the cluster, and then this script by the same signal, as its caller expects.
run_interrupt()
{
    kill -KILL %% 2>/dev/null || true
    wait 2>/dev/null
    trap - "$1"
    kill "-$1" $$
}

run_cluster()
{
    run_parse "$@"
    run_require_tools
    run_choose_namespaces

    # unshare ignores these signals, so this shell stays to act on them. Starting a command in the
    # background takes away its input and SIGINT: give both back.
    trap 'run_interrupt INT' INT
    trap 'run_interrupt TERM' TERM
    setpriv --pdeathsig KILL env --default-signal=INT,QUIT "${unshare[@]}" "$SELF" _init "$@" <&0 &
    wait $!
}

# Process ids repeat between clusters, and Open MPI names its files by them. /tmp stays, since
# the program to run may be there.
run_mount_private_folders()
{
    mount -n -t tmpfs -o mode=755 tmpfs /run
    mount -n -t tmpfs tmpfs /dev/shm
    mount -n -t sysfs sysfs /sys
}

# The cluster's first process. It stays as the command's parent, to reap orphans.
run_init()
{
    (($$ == 1)) || die "_init is internal; use run"
    local rail
    run_parse "$@"
    run_mount_private_folders
    state_create "$host_count" "$rail_count"
    network_create "$mtu" "$offloads" "$queue" "${rates[@]}"
    for rail in "${!RAILS[@]}"; do
        wiring_create "r$rail" "$mtu" "${ips[rail]}" "${wirings[rail]}"
        [[ -z $flow_mbit ]] || network_cap_flows "r$rail" "$flow_mbit" "${rates[rail]}"
    done
    [[ -z $bridge ]] || wiring_add_local_bridge "$bridge"
    [[ $accounting == off ]] || counters_set_accounting on
    # In a subshell, so that the command is never mistaken for one of this script's functions.
    (exec "${command[@]}")
}
