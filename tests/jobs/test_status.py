"""weft-status says why a job is stuck or slow, and does it no harm."""

import re
import time

import pytest

from harness import FULL, await_that, call, usual_backends
from harness.job import LOST, NO_PATH_YET, REPAIRED, UNANSWERED
from harness.stuck import Stuck

NOTICES = LOST, NO_PATH_YET, REPAIRED, UNANSWERED


@pytest.fixture
def start(build, tmp_path):
    def start(cluster, case, **options):
        # Ranks that spin would take the cores from other tests.
        return Stuck(cluster, build, tmp_path, case, **{"wait": "sleep", **options})

    return start


def test_deadlock_names_the_cycle_alone_and_the_near_miss(cluster, start):
    job = start(cluster, "wrong-tag", per_host=2, mpirun=["--map-by", "node"])
    status = job.status(host="h1")
    assert (status.verdict.kind, status.verdict.ranks) == ("deadlock", [0, 1])
    assert [rank.call for rank in status.ranks] == ["MPI_Recv"] * 2 + ["MPI_Barrier"] * 2
    [wait], [arrived] = status.ranks[1].waits, status.ranks[1].arrived
    assert (wait.peer, wait.tag, wait.communicator, wait.send) == (0, 7, "MPI_COMM_WORLD", False)
    assert (arrived.peer, arrived.tag) == (0, 8)

    screen = job.call().stdout
    print(screen)
    assert screen.startswith("DEADLOCK: ranks 0-1 wait for each other.")
    assert "rank 1 (h1): in MPI_Recv, waiting for rank 0, tag 7, on MPI_COMM_WORLD\n" in screen
    assert "does not match: from rank 0, tag 8" in screen
    assert "secret" not in screen + job.call("--json").stdout


@usual_backends("auto", "tcp")
def test_ranks_that_never_spoke_are_found(cluster, start, backend):
    assert start(cluster, "ring", backends=backend).verdict() == ("deadlock", [0, 1])


@pytest.mark.parametrize("case, ranks, verdict", [
    ("both-send", 2, ("deadlock", [0, 1])),
    ("finalized", 3, ("deadlock", [0, 1])),
    ("any-source", 2, ("running", [])),
    pytest.param("ring", 12, ("deadlock", list(range(12))), marks=FULL),
])
def test_verdict_of_a_job_that_stands_still(cluster, start, case, ranks, verdict):
    assert start(cluster, case, ranks=ranks, per_host=(ranks + 1) // 2).verdict() == verdict


@pytest.mark.parametrize("case", ["compute", "testing", "threaded", "busy", "threaded-busy"])
def test_healthy_job_is_running_and_ends_well(cluster, start, case):
    job = start(cluster, case)
    status = job.status()
    assert (status.verdict.kind, status.verdict.ranks) == ("running", [])
    assert (status.bytes_per_second > 100_000) == ("busy" in case)
    assert job.finish().total("rejected") == 0


def test_rank_that_all_wait_for_is_named_with_its_time_outside(cluster, start):
    job = start(cluster, "late", per_host=2)
    status = job.status()
    assert (status.verdict.kind, status.verdict.ranks) == ("outside_mpi", [3])
    assert status.ranks[3].outside_mpi_seconds >= 1
    job.finish()


def test_rank_may_still_send_from_within_finalize(cluster, start):
    job = start(cluster, "callback")
    assert job.verdict() == ("outside_mpi", [0])
    job.finish()


@pytest.mark.parametrize("rank, host", [
    (2, "h0"), pytest.param(2, "h1", marks=FULL), pytest.param(0, "h0", marks=FULL)])
def test_stopped_rank_is_named_and_asking_starts_no_timeout(cluster, start, rank, host):
    job = start(cluster, "compute", ranks=3, per_host=2, connect_timeout=1, backends="udp,tcp")
    job.signal(rank, "STOP")
    assert job.verdict(host=host) == ("stopped", [rank])
    job.signal(rank, "CONT")
    assert job.finish().paths() == []


@pytest.mark.parametrize("host", ["h0", pytest.param("h2", marks=FULL)])
def test_host_that_is_cut_off_is_named(make_cluster, start, host):
    cluster = make_cluster(hosts=3)
    job = start(cluster, "busy", if_include="r0")
    cluster.await_data("r0")
    cluster.fault("silence", "to", "h2")
    assert job.verdict(host=host) == ("unreachable", [2])
    cluster.fault("repair")
    assert job.finish(*NOTICES).switch("fault.r0.silence_to_h2.packets") > 0


def test_hosts_that_have_lost_each_other_are_seen_from_a_third(make_cluster, start):
    cluster = make_cluster(hosts=3)
    job = start(cluster, "busy", if_include="r0", backends="udp,tcp")
    cluster.await_data("r0")
    cluster.call("h2", "nft", "table ip cut { chain in { type filter hook input priority 0; "
                 "ip saddr 10.1.0.2 drop; }; }")
    job.launch.await_notice(UNANSWERED)
    assert job.verdict() in [("unreachable", [1]), ("unreachable", [2])]
    cluster.call("h2", "nft", "delete table ip cut")
    job.finish(*NOTICES)


def slowed_in_mid_run(make_cluster, start, **options):
    cluster = make_cluster(hosts=4)
    job = start(cluster, "busy", if_include="r0", **options)
    cluster.await_data("r0")
    limit = ["qdisc", "add", "dev", "r0", "root", "tbf", "rate", "4mbit", "burst", 4000, "limit",
             1_000_000]
    cluster.call("h2", "tc", *limit)
    cluster.call("h2", "nsenter", "--net=/proc/1/ns/net", "tc", *limit[:3], "r0-h2", *limit[4:])
    assert job.verdict() == ("slow_link", [2])
    return job


def test_link_that_slows_in_mid_run_is_named(make_cluster, start):
    slowed_in_mid_run(make_cluster, start).finish(*NOTICES)


@FULL
@pytest.mark.alone
def test_summary_names_the_rate_that_a_link_fell_to(make_cluster, start):
    job = slowed_in_mid_run(make_cluster, start, report_detail=None)
    time.sleep(4)  # the length of the slump
    job = job.release()
    assert job.status == 0
    assert re.search(r"^weft:   outlier +The link of h2 carried \d Mbit/s for", job.stderr, re.M)


def test_several_jobs_are_listed_and_one_can_be_chosen(cluster, start):
    stuck, computing = start(cluster, "ring"), start(cluster, "compute")
    result = stuck.call(check=False)
    assert (result.returncode, result.stdout) == (1, "")
    jobs = [line.split()[1] for line in result.stderr.splitlines()[1:]]
    assert sorted(stuck.status(job).verdict.kind for job in jobs) == ["deadlock", "running"]
    assert computing.status(computing.pids()[0]).verdict.kind == "running"


def test_asking_opens_no_port(cluster, start):
    def ports():
        table = cluster.call("h0", "ss", "--tcp", "--udp", "--listening", "--numeric").stdout
        return sorted(line.split()[4] for line in table.splitlines())

    job = start(cluster, "compute")
    before = ports()
    watcher = cluster.start_on("h0", job.tool, "--watch", "--json")
    assert '"kind":"running"' in watcher.stdout.readline()
    assert ports() == before
    job.finish()
    assert watcher.wait(30) == 0


@pytest.mark.parametrize("ending", ["finalizing", "dying"])
def test_job_may_end_while_it_is_asked(cluster, start, ending):
    job = start(cluster, "busy", per_host=2)
    askers = [cluster.start_on(host, job.tool) for host in ("h0", "h0", "h1")]
    await_that(lambda: cluster.call("h0", "ss", "--unix").stdout.count("weft-status") > 0
               or askers[0].poll() is not None, "a rank was asked")
    if ending == "dying":
        job.signal(0, "KILL")
        assert "Process received signal" not in job.release().stderr
    else:
        job.finish()
    assert {asker.wait(30) for asker in askers} <= {0, 1}


def test_only_the_owner_can_ask(make_cluster, start):
    cluster = make_cluster(users="all")
    job = start(cluster, "compute")
    [name] = [word[1:] for word in cluster.call("h0", "cat", "/proc/net/unix").stdout.split()
              if word.startswith("@weft-status/")]
    script = ["/usr/bin/python3", "-c", "import socket, sys; "
              "s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); "
              "s.connect('\\0' + sys.argv[1]); print(len(s.recv(99)))", name]
    assert int(cluster.call("h0", *script).stdout) > 0
    stranger = ["setpriv", "--reuid=65534", "env", "-C", "/"]
    assert int(cluster.call("h0", *stranger, *script).stdout) == 0
    job.finish()


def test_no_job_and_bad_arguments_are_explained(cluster, build):
    result = cluster.call("h0", build / "weft-status", check=False)
    assert result.returncode == 1 and "no job of yours" in result.stderr
    for words in ["--none-such"], ["x"], ["1", "2"], ["99999999999"]:
        assert call(build / "weft-status", *words, check=False).returncode == 2
