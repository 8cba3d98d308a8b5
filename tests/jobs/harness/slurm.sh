#!/bin/bash
# Starts Slurm inside a cluster of two rails, where its own traffic takes the second.
# Usage: slurm.sh UNPACKED-PACKAGES CLUSTER-SCRIPT HOST...
set -euo pipefail

packages=$1 cluster=$2 hosts=("${@:3}") state=/run/slurm
mkdir $state
mount -n -t overlay -o "lowerdir=$packages/usr:/usr" overlay /usr
for index in "${!hosts[@]}"; do
    echo "10.2.0.$((index + 1)) ${hosts[index]}"
done >$state/hosts
echo "127.0.0.1 localhost" >>$state/hosts
mount -n --bind $state/hosts /etc/hosts

export SLURM_CONF=$state/slurm.conf
cat >$SLURM_CONF <<END
ClusterName=weft
SlurmctldHost=${hosts[0]}
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
TmpFS=$state/%n
StateSaveLocation=$state
SlurmctldPidFile=$state/controller.pid
SlurmctldLogFile=$state/controller.log
SlurmdSpoolDir=$state/%n
SlurmdPidFile=$state/%n.pid
SlurmdLogFile=$state/%n.log
NodeName=$(IFS=, && echo "${hosts[*]}") CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
# slurmd insists on a plugin for cgroups, though nothing here uses one. This one looks for none.
echo CgroupPlugin=cgroup/v1 >$state/cgroup.conf
"$cluster" exec "${hosts[0]}" /usr/sbin/slurmctld-wlm
for host in "${hosts[@]}"; do
    "$cluster" exec "$host" sh -c "mkdir $state/$host && /usr/sbin/slurmd-wlm -N $host"
done
