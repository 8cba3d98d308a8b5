# shellcheck shell=bash
# What the switch has seen. An nftables table is named GROUP_RAIL, and its counters are printed as
# GROUP.RAIL.COUNTER.UNIT.

# counters_accounting_rules RAIL: hooked after the faults, to count only what gets through.
counters_accounting_rules()
{
    local table="bridge kind_$1" kind
    echo "add table $table"
    echo "add chain $table count { type filter hook forward priority 100; }"
    for kind in eth udp tcp; do
        echo "add counter $table kind_$kind"
        echo "add rule $table count iifname \"$1-*\" ${TRAFFIC[$kind]} counter name kind_$kind"
    done
}

counters_set_accounting()
{
    local rail
    require_one_of accounting "$*" on off
    for rail in "${RAILS[@]}"; do
        echo "add table bridge kind_$rail; delete table bridge kind_$rail"
        [[ $1 == off ]] || counters_accounting_rules "$rail"
    done | nft -f -
}

# What a port receives, its host sent.
counters_print_ports()
{
    tr : ' ' </proc/net/dev | awk '$1 ~ /^r[0-9]+-h[0-9]+$/ {
        split($1, port, "-")
        name = port[2] "." port[1]
        print name ".tx_bytes", $2
        print name ".tx_packets", $3
        print name ".rx_bytes", $10
        print name ".rx_packets", $11
    }'
}

# counters_print_rules [PREFIX...]: PREFIX enters the router.
counters_print_rules()
{
    "$@" nft list counters | awk '
        $1 == "table" { table = $3; sub(/_/, ".", table) }
        # The prefix is there because udp and tcp are keywords to nft.
        $1 == "counter" { counter = $2; sub(/^kind_/, "", counter) }
        $1 == "packets" {
            print table "." counter ".packets", $2
            print table "." counter ".bytes", $4
        }'
}

# What nftables cannot count is kept in a file named for the counter, as lines to be added up.
counters_print_tallies()
{
    local file
    for file in "$STATE"/tallies/*; do
        [[ -f $file ]] || continue
        awk -v name="${file##*/}" '{ sum += $1 } END { print name, sum + 0 }' "$file"
    done
}

counters_print()
{
    {
        counters_print_ports
        counters_print_rules
        [[ ! -e /run/netns/router ]] || counters_print_rules ip netns exec router
        counters_print_tallies
    } | LC_ALL=C sort
}
