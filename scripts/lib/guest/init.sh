#!/busybox sh
# shellcheck shell=dash disable=SC2154 # the kernel's command line sets guest, guests and rails
# A guest's first process. If it fails, the kernel panics and QEMU ends.
set -eu

/busybox mkdir -p /bin /host /changes /new
/busybox --install -s /bin
export PATH=/bin
for module in /modules/*; do
    case $module in
    *-dummy.ko) insmod "$module" numdummies=0 ;;
    *-bonding.ko) insmod "$module" max_bonds=0 ;;
    *) insmod "$module" ;;
    esac
done

# The host's files are read-only. Changes to them stay in the guest's memory.
transport=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$transport,ro,cache=loose" host /host
mount -t tmpfs tmpfs /changes
mkdir /changes/files /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/files,workdir=/changes/work overlay /new
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs devtmpfs /new/dev
mount -t tmpfs -o mode=755 tmpfs /new/run
state=/run/weft-guest
mkdir -p /new/dev/shm /new/dev/pts /new$state/shared /new$state/sessions
mount -t tmpfs tmpfs /new/dev/shm
mount -t devpts devpts /new/dev/pts
mount -t 9p -o "$transport,cache=none" shared /new$state/shared
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
cp /busybox /agent /new$state

# libibverbs would load every vendor's driver, in each process.
mkdir -p /new/etc/libibverbs.d
mount -t tmpfs tmpfs /new/etc/libibverbs.d
echo "driver rxe" >/new/etc/libibverbs.d/rxe.driver

hostname "g$guest"
rm -f /new/etc/hosts /new/etc/resolv.conf
echo "127.0.0.1 localhost" >/new/etc/hosts
for other in $(seq 0 $((guests - 1))); do
    echo "10.0.0.$((other + 1)) g$other" >>/new/etc/hosts
done
echo 0 >/new/proc/sys/net/ipv6/conf/default/accept_dad
echo 1 >/new/proc/sys/net/ipv4/conf/all/arp_ignore

# connect INTERFACE SUBNET-NUMBER
connect()
{
    ip address add "10.$2.0.$((guest + 1))/24" dev "$1"
    ip link set "$1" up
}

ip link set lo up
ip link set eth0 name mgmt
connect mgmt 0
for rail in $(seq 0 $((rails - 1))); do
    if [ "$guests" -eq 1 ]; then
        ip link add "r$rail" type dummy
    else
        ip link set "eth$((rail + 1))" name "r$rail"
    fi
    connect "r$rail" $((rail + 1))
    PATH=/bin:/usr/bin:/sbin:/usr/sbin chroot /new \
        rdma link add "rxe$rail" type rxe netdev "r$rail"
done

# As on a real cluster's nodes.
# shellcheck disable=SC3045 # busybox has it
ulimit -l unlimited
# nc ignores SIGCHLD. A command that inherited that would never learn how its children ended.
exec switch_root /new $state/busybox nc -ll -p "$port" \
    -e /usr/bin/env --default-signal /bin/bash $state/agent
