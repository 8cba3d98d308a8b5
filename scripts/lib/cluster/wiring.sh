# shellcheck shell=bash
# A rail's addresses, and what lies between its hosts: the switch alone, a router, or nothing.
#
# The router is a namespace of its own, on the switch's port gw-RAIL. Faults and accounting match
# what enters by a host's port, so they see a routed packet once.

# wiring_enable_ipv6 NAMESPACE INTERFACE: which also gives the interface its link-local address.
wiring_enable_ipv6()
{
    [[ -d /proc/sys/net/ipv6 ]] || die "this kernel has no IPv6"
    network_set "$1" "ipv6/conf/"{lo,"$2"}/disable_ipv6=0
}

# wiring_address_switched HOST RAIL IP
wiring_address_switched()
{
    local net=$((${2#r} + 1)) number=$((${1#h} + 1))
    {
        [[ $3 != @(4|dual) ]] || echo "address add 10.$net.0.$number/24 dev $2"
        [[ $3 != @(6|dual) ]] || echo "address add fd00:$net::$number/64 dev $2 nodad"
    } | ip -n "$1" -batch -
}

# wiring_address_routed HOST RAIL IP: a subnet for this host and the router alone.
wiring_address_routed()
{
    local net=$((${2#r} + 1)) number=$((${1#h} + 1))
    if [[ $3 == @(4|dual) ]]; then
        ip -n router address add "10.$net.$number.254/24" dev "$2"
        ip -n "$1" address add "10.$net.$number.1/24" dev "$2"
        ip -n "$1" route add "10.$net.0.0/16" via "10.$net.$number.254"
    fi
    if [[ $3 == @(6|dual) ]]; then
        ip -n router address add "fd00:$net:$number::fe/64" dev "$2" nodad
        ip -n "$1" address add "fd00:$net:$number::1/64" dev "$2" nodad
        ip -n "$1" route add "fd00:$net::/32" via "fd00:$net:$number::fe"
    fi
}

# wiring_add_router RAIL MTU IP
wiring_add_router()
{
    if [[ ! -e /run/netns/router ]]; then
        ip netns add router
        network_set router "${NETWORK_SETTINGS[@]}" ipv4/ip_forward=1 ipv6/conf/all/forwarding=1
    fi
    ip link add "gw-$1" mtu "$2" type veth peer name "$1" mtu "$2" netns router
    ip link set "gw-$1" master "$1" up
    # Raw frames for another host would otherwise go to the router, and be counted as forwarded.
    ip link set "gw-$1" type bridge_slave flood off
    ip -n router link set "$1" up
    [[ $3 == @(4|none) ]] || wiring_enable_ipv6 router "$1"
    network_await_port "gw-$1"
}

# wiring_translate RAIL masquerade|nat: with new ports too, as a busy translator gives them.
wiring_translate()
{
    local table="inet wiring_$1" net=$((${1#r} + 1)) source sources=("")
    [[ $2 == masquerade ]] || sources=("ip saddr 10.$net.1.1" "ip6 saddr fd00:$net:1::1")
    {
        echo "add table $table"
        echo "add counter $table translated"
        echo "add chain $table translate { type nat hook postrouting priority 100; }"
        for source in "${sources[@]}"; do
            echo "add rule $table translate oifname $1 meta l4proto { udp, tcp } $source" \
                "counter name translated masquerade random"
        done
        if [[ $2 == nat ]]; then
            echo "add counter $table refused"
            echo "add chain $table hide { type filter hook forward priority 0; }"
            for source in "${sources[@]}"; do
                echo "add rule $table hide ${source/saddr/daddr} ct state new" \
                    "counter name refused drop"
            done
        fi
    } | ip netns exec router nft -f - || die "this kernel does not let nftables translate addresses"
}

# wiring_create RAIL MTU IP WIRING
wiring_create()
{
    local rail=$1 ip=$3 wiring=$4 addressing=routed host
    if [[ $wiring == @(switched|nowhere) ]]; then
        addressing=switched
    else
        wiring_add_router "$rail" "$2" "$ip"
    fi
    for host in "${HOSTS[@]}"; do
        [[ $wiring == switched ]] || ip link set "$rail-$host" type bridge_slave isolated on
        [[ $ip == @(4|none) ]] || wiring_enable_ipv6 "$host" "$rail"
        "wiring_address_$addressing" "$host" "$rail" "$ip"
    done
    [[ $wiring != @(masquerade|nat) ]] || wiring_translate "$rail" "$wiring"
}

# wiring_add_local_bridge NAME: as a container engine leaves one, with a guest's port in it.
wiring_add_local_bridge()
{
    local host
    for host in "${HOSTS[@]}"; do
        ip -n "$host" -batch - <<END
link add name $1 up type bridge
link add name guest-port master $1 type veth peer name guest-$host netns 1
link set guest-port up
address add 172.17.0.1/16 dev $1
END
        ip link set "guest-$host" up
    done
}
