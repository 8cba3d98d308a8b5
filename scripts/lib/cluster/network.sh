# shellcheck shell=bash
# The cluster's hosts and cables. The switch holds one bridge a network; its port to a host is NETWORK-HOST.

# shellcheck disable=SC2034 # for the launcher
MANAGEMENT_SUBNET=10.0.0.0/24

# No IPv6 chatter in the counters, no routing around a fault, and no iptables on bridged packets.
# A new namespace may inherit any of these from the machine.
NETWORK_SETTINGS=(
    ipv6/conf/all/disable_ipv6=1 ipv6/conf/default/disable_ipv6=1
    ipv4/ip_forward=0 ipv4/conf/all/arp_ignore=1
    ipv{4,6}/conf/{all,default}/accept_redirects=0 ipv4/conf/{all,default}/send_redirects=0
    ipv6/conf/{all,default}/{accept_dad=0,router_solicitations=0}
    bridge/bridge-nf-call-{ip,ip6,arp}tables=0
)

# network_set NAMESPACE|switch SETTING...: a kernel may lack IPv6 or br_netfilter.
network_set()
{
    local enter=()
    [[ $1 == switch ]] || enter=(ip netns exec "$1")
    # shellcheck disable=SC2016 # the inner shell expands them
    "${enter[@]}" sh -ec 'for setting; do
        file=/proc/sys/net/${setting%=*}
        [ ! -e "$file" ] || echo "${setting#*=}" >"$file"
    done' sh "${@:2}"
}

# network_add_host HOST
network_add_host()
{
    ip netns add "$1"
    network_set "$1" "${NETWORK_SETTINGS[@]}"
    ip -n "$1" link set lo up
    touch "$STATE/uts/$1"
    unshare --uts="$STATE/uts/$1" hostname "$1"
    echo "10.0.0.$((${1#h} + 1)) $1" >>"$STATE/etc-hosts"
}

# network_connect HOST NETWORK SUBNET-NUMBER MTU
network_connect()
{
    local host=$1 network=$2 subnet=$3 mtu=$4 number=$((${1#h} + 1)) mac
    printf -v mac 02:00:00:00:%02x:%02x "$subnet" "$number"
    ip -batch - <<END
link add $network-$host mtu $mtu type veth peer name $network mtu $mtu address $mac netns $host
link set $network-$host master $network up
END
    ip -n "$host" link set "$network" up
}

# Isolated ports reach only the switch. That keeps Weft from using this network to get around a
# fault, and unlike a filter in the forward hook it costs the rails nothing.
network_connect_management()
{
    network_connect "$1" mgmt 0 1500
    ip -n "$1" address add "10.0.0.$((${1#h} + 1))/24" dev mgmt
    ip link set "mgmt-$1" type bridge_slave isolated on
}

# network_disable_offloads HOST RAIL
network_disable_offloads()
{
    local features=(tso off gso off gro off tx-udp-segmentation off)
    ethtool -K "$2-$1" "${features[@]}" >/dev/null
    ip netns exec "$1" ethtool -K "$2" "${features[@]}" >/dev/null
}

# network_limit_rate HOST RAIL KBIT QUEUE MTU: in each direction.
network_limit_rate()
{
    # A millisecond of credit rides out a late timer. tbf drops a frame that exceeds it.
    local frame=$(($5 + 14)) burst=$(($3 / 8))
    local tbf=(root handle 2: tbf rate "$3kbit" burst $((burst > 2 * frame ? burst : 2 * frame)))
    tc qdisc add dev "$2-$1" "${tbf[@]}" limit "$4"
    # The host's own queue is as long as Linux makes that of a NIC.
    tc -n "$1" qdisc add dev "$2" "${tbf[@]}" limit $((1000 * frame))
}

# network_flow_hash COUNT: an expression of nftables for a number below that.
network_flow_hash()
{
    echo "jhash th sport . th dport . meta l4proto mod $1"
}

# network_cap_flows RAIL MBIT PORT-KBIT: a flow's class is its priority, from 1:1 up.
network_cap_flows()
{
    local classes=64 place=root table="bridge cap_$1" host class
    (($3 == 0)) || place="parent 2:1"
    for host in "${HOSTS[@]}"; do
        echo "qdisc add dev $1-$host $place handle 1: htb"
        for ((class = 1; class <= classes; class++)); do
            printf 'class add dev %s parent 1: classid 1:%x htb rate %dmbit burst %d cburst %d %s\n' \
                "$1-$host" $class "$2" $(($2 * 125)) $(($2 * 125)) "quantum 1514"
        done
    done | tc -batch -
    nft -f - <<END
add table $table
add chain $table cap { type filter hook postrouting priority 150; }
add rule $table cap oifname "$1-*" meta l4proto { tcp, udp } \
    meta priority set $(network_flow_hash $classes) offset $((0x10001))
END
}

# The kernel reports a carrier to the bridge some time after the link is set up.
network_await_port()
{
    local try
    for ((try = 0; try < 500; try++)); do
        [[ $(<"/sys/class/net/$1/brport/state") != 3 ]] || return 0
        sleep 0.01
    done
    die "the switch's port $1 did not come up"
}

network_create_switch()
{
    local network
    hostname switch
    network_set switch "${NETWORK_SETTINGS[@]}"
    ip link set lo up
    for network in mgmt "${RAILS[@]}"; do
        ip link add "$network" up type bridge mcast_snooping 0
    done
    ip address add 10.0.0.254/24 dev mgmt
    printf '127.0.0.1 localhost\n10.0.0.254 switch\n' >"$STATE/etc-hosts"
    mount -n --bind "$STATE/etc-hosts" /etc/hosts
}

# network_create MTU OFFLOADS QUEUE KBIT...: one KBIT a rail, 0 for no limit.
network_create()
{
    local mtu=$1 offloads=$2 queue=$3 rates=("${@:4}") host rail rate port
    network_create_switch
    for host in "${HOSTS[@]}"; do
        network_add_host "$host"
        network_connect_management "$host"
        for rail in "${RAILS[@]}"; do
            rate=${rates[${rail#r}]}
            network_connect "$host" "$rail" $((${rail#r} + 1)) "$mtu"
            [[ $offloads == on ]] || network_disable_offloads "$host" "$rail"
            ((rate == 0)) || network_limit_rate "$host" "$rail" "$rate" "$queue" "$mtu"
        done
    done
    for port in /sys/class/net/*-h*; do
        network_await_port "${port##*/}"
    done
}
