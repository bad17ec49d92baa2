#!/bin/bash
# cluster.sh DIR: runs a two-node Slurm until it is killed. Needs root, and Debian's slurmctld, slurmd, slurm-client,
# munge and iproute2. It has a network of its own with only loopback, so its clients run as
#   SLURM_CONF=DIR/slurm.conf nsenter --net --uts --target PID sinfo
set -euo pipefail

if (($$ != 1)); then
    # With a process namespace, every daemon and job ends when this does.
    exec unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi

home=$(realpath "$1")
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo resolves nothing on a host that has only 127.0.0.1
mkdir -p "$home"/{state,spool-a,spool-b}
echo CgroupPlugin=cgroup/v1 >"$home/cgroup.conf"
cat >"$home/slurm.conf" <<CONF
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmctldPidFile=$home/slurmctld.pid
SlurmdSpoolDir=$home/spool-%n
SlurmdPidFile=$home/slurmd-%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
MessageTimeout=60
KillWait=5
NodeName=a NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=1 RealMemory=8000
NodeName=b NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=1 RealMemory=8000
PartitionName=main Nodes=a,b Default=YES MaxTime=INFINITE State=UP
CONF
export SLURM_CONF=$home/slurm.conf PATH=$PATH:/usr/sbin

mungekey --create --force --keyfile "$home/munge.key"
munged --foreground --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
    --pid-file "$home/munge.pid" --seed-file "$home/munge.seed" &
until [[ -S $home/munge.socket ]]; do
    kill -0 $!
    sleep 0.1
done
slurmctld -D &
slurmd -D -N a &
slurmd -D -N b &
touch "$home/started"
wait -n
