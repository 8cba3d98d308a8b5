# shellcheck shell=bash
# Faults in the switch. A rail has an nftables table only while it has a fault, so a healthy
# cluster runs no hook.

# How nftables recognises each kind of traffic.
declare -A TRAFFIC=(
    [eth]='ether type 0x88b5'
    [ip]='ether type { ip, ip6 }'
    [udp]='meta l4proto udp'
    [tcp]='meta l4proto tcp'
)

# fault_drop RAIL RULE MATCH: replaces an earlier rule of that name, in one transaction.
fault_drop()
{
    local table="bridge fault_$1"
    nft -f - <<END
add table $table
add counter $table $2
add chain $table $2 { type filter hook forward priority 0; }
flush chain $table $2
add rule $table $2 iifname "$1-*" $3 counter name $2 drop
END
}

# fault_loss RAIL PERCENT
fault_loss()
{
    [[ $2 =~ ^(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)$ ]] ||
        die "loss must be a percentage from 0 to 100, not '$2'"
    local per_million
    per_million=$(LC_ALL=C awk "BEGIN { printf \"%.0f\", $2 * 10000 }")
    # nft refuses a bound that no draw can reach.
    local chance="numgen random mod 1000000 < $per_million"
    ((per_million < 1000000)) || chance=
    # A lost ARP request stalls any transport for a second, which would only add noise.
    fault_drop "$1" loss "ether type != arp $chance"
}

# fault_block RAIL KIND
fault_block()
{
    require_one_of "the kind to block" "$2" "${!TRAFFIC[@]}"
    fault_drop "$1" "block_$2" "${TRAFFIC[$2]}"
}

# fault_blackhole RAIL LENGTH
fault_blackhole()
{
    require_number "the black hole's length" "$2" 0 65535
    fault_drop "$1" blackhole "meta length > $2"
}

# fault_link RAIL down|up HOST: acts on the switch's end, so that the host only loses its carrier.
fault_link()
{
    require_one_of "the link's state" "$2" down up
    require_one_of "the host" "$3" "${HOSTS[@]}"
    ip link set "$1-$3" "$2"
    [[ $2 == down ]] || network_await_port "$1-$3"
}

# fault_clear RAIL
fault_clear()
{
    local host
    # Deleting a table that does not exist is an error.
    nft "add table bridge fault_$1; delete table bridge fault_$1"
    for host in "${HOSTS[@]}"; do
        fault_link "$1" up "$host"
    done
}

fault_set()
{
    local rails=("${RAILS[@]}") rail
    if [[ ${1-} == --rail ]]; then
        require_one_of --rail "${2-}" "${RAILS[@]}"
        rails=("$2")
        shift 2
    fi
    case ${1-}/$# in
    loss/2 | block/2 | blackhole/2 | link/3 | clear/1) ;;
    *) die "not a fault: '$*'; see --help" ;;
    esac
    for rail in "${rails[@]}"; do
        "fault_$1" "$rail" "${@:2}"
    done
}
