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

# A lost request for a neighbour's address stalls any transport for a second, which only adds noise.
SPARE_NEIGHBOURS=('ether type arp accept'
    'icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept')

# fault_chain RAIL NAME PRIORITY RULE...: replaces an earlier chain of that name, in one
# transaction. The rules may use a counter of the same name. They see what the rail's hosts send,
# unless they begin by naming a port.
fault_chain()
{
    local table="bridge fault_$1" rule
    {
        echo "add table $table"
        echo "add counter $table $2"
        echo "add chain $table $2 { type filter hook forward priority $3; }"
        echo "flush chain $table $2"
        for rule in "${@:4}"; do
            [[ $rule == [io]ifname* ]] || rule="iifname \"$1-*\" $rule"
            echo "add rule $table $2 $rule"
        done
    } | nft -f -
}

# fault_drop RAIL RULE MATCH
fault_drop()
{
    fault_chain "$1" "$2" 0 "$3 counter name $2 drop"
}

# fault_chance WHAT PERCENT: sets chance to what matches that share of the packets.
fault_chance()
{
    [[ $2 =~ ^(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)$ ]] ||
        die "$1 must be a percentage from 0 to 100, not '$2'"
    local per_million
    per_million=$(LC_ALL=C awk "BEGIN { printf \"%.0f\", $2 * 10000 }")
    # nft refuses a bound that no draw can reach.
    chance="numgen random mod 1000000 < $per_million"
    ((per_million < 1000000)) || chance=
}

# fault_loss RAIL PERCENT
fault_loss()
{
    local chance
    fault_chance loss "$2"
    fault_chain "$1" loss 0 "${SPARE_NEIGHBOURS[@]}" "$chance counter name loss drop"
}

# fault_block RAIL KIND
fault_block()
{
    require_one_of "the kind to block" "$2" "${!TRAFFIC[@]}"
    fault_drop "$1" "block_$2" "${TRAFFIC[$2]}"
}

# fault_only RAIL KIND
fault_only()
{
    require_one_of "the kind to let through" "$2" "${!TRAFFIC[@]}"
    fault_chain "$1" "only_$2" 0 "${SPARE_NEIGHBOURS[@]}" "${TRAFFIC[$2]} accept" \
        "counter name only_$2 drop"
}

# fault_silence RAIL [to|from HOST]
fault_silence()
{
    local -A port=([to]=oifname [from]=iifname)
    if (($# == 1)); then
        fault_drop "$1" silence ""
        return
    fi
    require_one_of "the direction" "$2" to from
    require_one_of "the host" "$3" "${HOSTS[@]}"
    fault_drop "$1" "silence_$2_$3" "${port[$2]} \"$1-$3\""
}

# fault_firewall RAIL FIRST LAST: it keeps no state, so a UDP reply needs an open port too.
fault_firewall()
{
    require_number "the first open port" "$2" 1 65535
    require_number "the last open port" "$3" "$2" 65535
    local closed="dport != $2"
    (($2 == $3)) || closed+=-$3
    fault_chain "$1" firewall 0 "udp $closed counter name firewall drop" \
        "tcp flags & (syn | ack) == syn tcp $closed counter name firewall drop"
}

# fault_stop_relay RAIL KIND
fault_stop_relay()
{
    local file=$STATE/relay.$1.$2
    [[ ! -s $file ]] || kill "$(<"$file")"
    rm -f "$file"
}

# fault_damage RAIL KIND PERCENT OFFSET: a relay carries the frames, and the bridge drops its own
# copies once accounting has seen them.
fault_damage()
{
    local chance
    require_one_of "the kind to damage" "$2" udp tcp eth
    fault_chance damage "$3"
    require_number "the offset" "$4" 0 200
    fault_stop_relay "$1" "$2"
    python3 "$LIB/relay.py" "$2" "$3" "$4" "$STATE/tallies/fault.$1.damage_$2.packets" \
        "${HOSTS[@]/#/$1-}" >"$STATE/relay.$1.$2"
    fault_chain "$1" "relayed_$2" 200 "${TRAFFIC[$2]} counter name relayed_$2 drop"
}

# fault_reset RAIL HOST: ss lists the connections that it has ended.
fault_reset()
{
    local net=$((${1#r} + 1))
    require_one_of "the host" "$2" "${HOSTS[@]}"
    ip netns exec "$2" ss --kill --tcp --numeric --no-header state established state syn-sent \
        "( src 10.$net.0.0/16 or src [fd00:$net::/32] )" |
        wc -l >>"$STATE/tallies/fault.$1.reset.connections"
}

# fault_blackhole RAIL LENGTH
fault_blackhole()
{
    require_number "the black hole's length" "$2" 0 65535
    fault_drop "$1" blackhole "meta length > $2"
}

# fault_dark RAIL LINK COUNT: with a seed, so that a flow keeps to its link when another goes dark.
fault_dark()
{
    require_number "the number of links" "$3" 2 64
    require_number "the dark link" "$2" 0 $(($3 - 1))
    fault_drop "$1" dark "meta l4proto { tcp, udp } $(network_flow_hash "$3") seed 1 == $2"
}

# fault_link RAIL down|up HOST: acts on the switch's end, so that the host only loses its carrier.
fault_link()
{
    require_one_of "the link's state" "$2" down up
    require_one_of "the host" "$3" "${HOSTS[@]}"
    ip link set "$1-$3" "$2"
    if [[ $2 == down ]]; then
        echo 1 >>"$STATE/tallies/fault.$1.link.downs"
    else
        network_await_port "$1-$3"
    fi
}

# fault_mtu RAIL HOST LENGTH
fault_mtu()
{
    require_one_of "the host" "$2" "${HOSTS[@]}"
    require_number "the MTU" "$3" 68 65535
    ip -n "$2" link set "$1" mtu "$3"
    echo "$2" >>"$STATE/mtu-changed.$1"
}

# fault_flap RAIL link|silence HOST MILLISECONDS TIMES
fault_flap()
{
    local seconds turn
    require_one_of "what flaps" "$2" link silence
    require_one_of "the host" "$3" "${HOSTS[@]}"
    require_number "the milliseconds" "$4" 1 60000
    require_number "the number of flaps" "$5" 1 1000
    printf -v seconds %d.%03d $(($4 / 1000)) $(($4 % 1000))
    for ((turn = 0; turn < $5; turn++)); do
        ((turn == 0)) || sleep "$seconds"
        if [[ $2 == link ]]; then
            fault_link "$1" down "$3"
            sleep "$seconds"
            fault_link "$1" up "$3"
        else
            fault_chain "$1" flap 0 {i,o}"ifname \"$1-$3\" counter name flap drop"
            sleep "$seconds"
            fault_chain "$1" flap 0
        fi
    done
}

# fault_repair RAIL
fault_repair()
{
    local host kind changed=$STATE/mtu-changed.$1
    # Flushing a table that does not exist is an error.
    nft "add table bridge fault_$1; flush table bridge fault_$1"
    for kind in udp tcp eth; do
        fault_stop_relay "$1" $kind
    done
    for host in "${HOSTS[@]}"; do
        fault_link "$1" up "$host"
    done
    [[ -e $changed ]] || return 0
    while read -r host; do
        ip -n "$host" link set "$1" mtu "$(<"/sys/class/net/$1-$host/mtu")"
    done <"$changed"
    rm "$changed"
}

# fault_clear RAIL
fault_clear()
{
    fault_repair "$1"
    nft delete table bridge "fault_$1"
    rm -f "$STATE/tallies/fault.$1".*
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
    loss/2 | block/2 | only/2 | blackhole/2 | damage/4 | reset/2 | link/3 | dark/3) ;;
    silence/[13] | firewall/3 | mtu/3 | flap/5 | repair/1 | clear/1) ;;
    *) die "not a fault: '$*'; see --help" ;;
    esac
    for rail in "${rails[@]}"; do
        "fault_$1" "$rail" "${@:2}"
    done
}
