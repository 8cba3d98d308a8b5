# shellcheck shell=bash
# Starting commands and MPI jobs on the cluster's hosts.

# launch_on_host HOST COMMAND...
launch_on_host()
{
    (($# >= 2)) || die "exec needs a host and a command"
    require_one_of "the host" "$1" "${HOSTS[@]}"
    # With equal host names, Open MPI would use shared memory and leave the rails idle.
    exec nsenter --uts="$STATE/uts/$1" ip netns exec "$@"
}

# Stands in for ssh, so the words after the host are a shell command.
launch_rsh()
{
    # ssh passes no environment. Open MPI 5's ranks get other settings from a daemon that has one.
    [[ -z ${PRTE_MCA_plm-} ]] || unset "${!OMPI_@}" "${!PMIX_@}" "${!PRTE_@}"
    # Those of Open MPI 6 name a folder there by their process id, which repeats between clusters.
    export TMPDIR=$STATE/sessions
    launch_on_host "$1" /bin/sh -c "${*:2}"
}

# Wraps each rank. Every host believes that it owns core 0, so Open MPI cannot do the binding.
launch_rank()
{
    local cores drop=()
    read -ra cores <<<"$WEFT_CLUSTER_CORES"
    if ((OMPI_COMM_WORLD_SIZE > ${#cores[@]})); then
        export OMPI_MCA_mpi_yield_when_idle=${OMPI_MCA_mpi_yield_when_idle-1}
    fi
    if [[ $WEFT_CLUSTER_CAPABILITIES == none ]]; then
        drop=(setpriv --bounding-set=-all --inh-caps=-all --ambient-caps=-all)
    fi
    # mpirun also looks for the program in the working directory.
    type -P "$1" >/dev/null || set -- "./$1" "${@:2}"
    exec taskset -c "${cores[OMPI_COMM_WORLD_RANK % ${#cores[@]}]}" "${drop[@]}" "$@"
}

launch_allowed_cores()
{
    local list range
    list=$(awk '$1 == "Cpus_allowed_list:" { print $2 }' /proc/self/status)
    for range in ${list//,/ }; do
        seq "${range%-*}" "${range#*-}"
    done | paste -sd ' '
}

# launch_export_orte HOSTFILE: for Open MPI 4.
launch_export_orte()
{
    export OMPI_MCA_plm_rsh_agent="$STATE/cluster _rsh"
    export OMPI_MCA_orte_fork_agent="$STATE/cluster _rank"
    export OMPI_MCA_orte_tmpdir_base=$STATE/sessions
    export OMPI_MCA_hwloc_base_binding_policy=none
    # As the default host file, so that the caller's --host can still choose among the hosts.
    export OMPI_MCA_orte_default_hostfile=$1
    # The daemons can reach only mpirun, not each other.
    export OMPI_MCA_oob_tcp_if_include=$MANAGEMENT_SUBNET
    export OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_routed_radix=256
    # Inside a batch job, Open MPI would otherwise launch on that job's real nodes.
    export OMPI_MCA_plm=rsh OMPI_MCA_ras=^slurm,tm,gridengine,lsf,alps
}

# launch_export_prrte HOSTFILE MPIRUN-ARGUMENT...: the same for Open MPI 5.
launch_export_prrte()
{
    export PRTE_MCA_plm_ssh_agent="$STATE/cluster _rsh"
    export PRTE_MCA_odls_base_exec_agent="$STATE/cluster _rank"
    export PRTE_MCA_prte_tmpdir_base=$STATE/sessions
    export PRTE_MCA_hwloc_default_binding_policy=none
    # Ranks fill the slots in order. A spawned job would not inherit --oversubscribe.
    export PRTE_MCA_rmaps_default_mapping_policy=slot
    [[ " ${*:2} " != *' --oversubscribe '* ]] ||
        PRTE_MCA_rmaps_default_mapping_policy+=:oversubscribe
    export PRTE_MCA_prte_default_hostfile=$1
    export PRTE_MCA_oob_tcp_if_include=$MANAGEMENT_SUBNET
    export PRTE_MCA_plm_ssh_no_tree_spawn=1 PRTE_MCA_rml_base_radix=256
    export PRTE_MCA_plm=ssh PRTE_MCA_ras=^slurm,pbs,gridengine,lsf
}

# Settings go in the environment, where the caller's own --mca options override them.
launch_export_launcher()
{
    local slots=$1 hostfile=$STATE/hostfile.$$ host
    for host in "${HOSTS[@]}"; do
        echo "$host slots=$slots"
    done >"$hostfile"
    # Open MPI splits an agent's command at spaces and colons, which the checkout's path may hold.
    [[ -L $STATE/cluster ]] || ln -sf "$SELF" "$STATE/cluster"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    # The launcher falls back on this for a user with no login shell, and warns if it is not set.
    export SHELL=/bin/bash
    if [[ $(mpirun --version) == *') '[1-4].* ]]; then
        launch_export_orte "$hostfile"
    else
        launch_export_prrte "$hostfile" "${@:2}"
    fi
}

launch_export_component_path()
{
    [[ -n ${WEFT_COMPONENT_DIR-} ]] || return 0
    [[ -d $WEFT_COMPONENT_DIR ]] || die "WEFT_COMPONENT_DIR is not a folder: $WEFT_COMPONENT_DIR"
    # The variable replaces the default path, so Open MPI's own folder must be named again.
    local ours standard
    ours=$(readlink -f "$WEFT_COMPONENT_DIR")
    standard=$(ompi_info --path pkglibdir --parsable)
    export OMPI_MCA_mca_base_component_path=$ours:${standard#path:pkglibdir:}
    [[ -n ${PRTE_MCA_plm-} ]] || return 0
    # Unless it has a path of its own, PMIx is given Open MPI's, and complains of all that is there.
    mkdir -p "$STATE/empty"
    export PMIX_MCA_mca_base_component_path=${PMIX_MCA_mca_base_component_path-$STATE/empty}
}

# launch_may_load_tcp MPIRUN-ARGUMENT...: unless a list of the BTLs to use leaves it out.
launch_may_load_tcp()
{
    local btls=${OMPI_MCA_btl-^}
    [[ ! " $* " =~ .*\ --?mca\ btl\ ([^ ]+) ]] || btls=${BASH_REMATCH[1]}
    [[ $btls == ^* || ,$btls, == *,tcp,* ]]
}

# btl/tcp would hang on the management network. It refuses to have both an include and an exclude.
launch_pin_tcp()
{
    local settings="$* ${!OMPI_MCA_btl_*}"
    if [[ $settings == *btl_tcp_if_* ]] || ! launch_may_load_tcp "$@"; then
        return
    fi
    local IFS=,
    export OMPI_MCA_btl_tcp_if_include="${RAILS[*]}"
    # Weft has to find its own way. Any list of its own keeps it from btl/tcp's, even an empty one.
    [[ $settings == *btl_weft_if_* ]] || export OMPI_MCA_btl_weft_if_exclude=,
}

launch_mpirun()
{
    local slots=1
    export WEFT_CLUSTER_CAPABILITIES=all
    while true; do
        case ${1-} in
        --ranks-per-host)
            require_number "$1" "${2-}" 1 1024
            slots=$2
            shift
            ;;
        --no-capabilities) WEFT_CLUSTER_CAPABILITIES=none ;;
        *) break ;;
        esac
        shift
    done
    command -v mpirun >/dev/null || die "mpirun is missing. On Debian: apt-get install openmpi-bin"

    WEFT_CLUSTER_CORES=$(launch_allowed_cores)
    export WEFT_CLUSTER_CORES
    launch_export_launcher "$slots" "$@"
    launch_export_component_path
    launch_pin_tcp "$@"
    exec mpirun "$@"
}
