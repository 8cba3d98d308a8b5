# shellcheck shell=bash
# What a running cluster consists of, and the checks of arguments that name its parts.

# On the cluster's own /run, so every cluster has this path to itself.
STATE=/run/weft-cluster
HOSTS=()
RAILS=()

die()
{
    echo "weft cluster: $*" >&2
    exit 2
}

# require_number WHAT VALUE MIN MAX
require_number()
{
    if ! [[ $2 =~ ^(0|[1-9][0-9]{0,11})$ ]] || (($2 < $3 || $2 > $4)); then
        die "$1 must be a whole number from $3 to $4, not '$2'"
    fi
}

# require_one_of WHAT VALUE ALLOWED...
require_one_of()
{
    local allowed
    for allowed in "${@:3}"; do
        [[ $2 != "$allowed" ]] || return 0
    done
    die "$1 must be one of: ${*:3}; not '$2'"
}

# state_create HOST-COUNT RAIL-COUNT
state_create()
{
    mkdir -p "$STATE"/{sessions,tallies,uts}
    seq -s ' ' -f h%g 0 $(($1 - 1)) >"$STATE/hosts"
    seq -s ' ' -f r%g 0 $(($2 - 1)) >"$STATE/rails"
    state_load
}

# Sets HOSTS and RAILS. Also the guard that keeps every subcommand off the machine's own network.
# shellcheck disable=SC2034 # the other parts read them
state_load()
{
    [[ -r $STATE/hosts ]] || die "this works only inside 'cluster run -- COMMAND'"
    read -ra HOSTS <"$STATE/hosts"
    read -ra RAILS <"$STATE/rails"
}
