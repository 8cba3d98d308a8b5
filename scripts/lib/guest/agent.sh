# shellcheck shell=bash
# Serves one connection in a guest: runs the shell text that comes first, and answers with its
# status. All that it started is killed when it ends, or when the caller hangs up.

IFS= read -r -d '' request || exit
group=/sys/fs/cgroup/command-$$
mkdir "$group"
# Without job control, a background command would ignore SIGINT.
set -m
{
    echo 0 >"$group/cgroup.procs"
    eval "$request"
} </dev/null &
command=$!
{
    echo 0 >"$group/cgroup.procs"
    read -r _
    echo 1 >"$group/cgroup.kill"
} &
wait $command 2>/dev/null
echo $?
exec 2>/dev/null
echo 1 >"$group/cgroup.kill"
