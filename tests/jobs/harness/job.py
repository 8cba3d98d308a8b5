"""A finished job, as three witnesses saw it: the program, Weft's report and the switch."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatch
from types import SimpleNamespace

from . import OPEN_MPI_5

# mpirun forwards 4 KiB at a time, so with more than about ten peers the full reports of different
# ranks may be mixed within a line.
_REPORT = re.compile(r"weft: (?P<host>\w+), rank (?P<rank>\d+): (?:counters|(?P<coll>collectives)|"
                     r"(?:device|path to (?P<to>\w+), rank \d+:) "
                     r"(?P<rail>\S+) (?P<backend>\w+) (?P<address>\S+))(?P<figures>( \w+=\d+)+)")
_ADVICE = re.compile(r"weft: \w+, rank (?P<rank>\d+): advice: (?P<text>.*)")
# mpirun and its child both set the child's process group, and mpirun warns if it comes second.
_LAUNCHER_RACE = re.compile(r"^\[\S+\] plm:[rs]sh: Warning: setpgid\S+ failed in parent.*\n", re.M)
_CANCEL_WARNING = re.compile(r"^\[\S+\] WARNING: Calling MPI_Cancel .* deprecated.\n", re.M)  # 6.0
_TCP_THRESHOLD = 32 << 10

# What Weft may say while a job goes on.
LOST = (r"lost the path to (?P<to>\w+) over (?P<rail>\w+) \(\w+\); "
        r"going on over (?P<other>\w+) \(\w+\)\.")
REPAIRED = r"the path to (?P<to>\w+) over (?P<rail>\w+) works again\."
SHORTENED = (r"packets longer than (?P<length>\d+) bytes do not reach (?P<to>\w+) over "
             r"(?P<rail>\w+) \((?P<backend>\w+)\); sending shorter ones\.")
UNANSWERED = r".*has not answered for"
NO_PATH_YET = r".*no path yet to"
TERMINATED = r"got SIGTERM: counters"  # no complaint: the launcher ends the ranks of a failed job

# How jobs end that Open MPI 5.0's launcher has failed, from the most telling to the least.
LAUNCHER_SYMPTOMS = [
    "PRTE has lost communication with a remote daemon",
    "LAUNCHER JOB OBJECT",
    "PMIX ERROR",
    "dpm.c",
    "stuck in MPI_Session_init",
    "case spawn: not finished",
]


class LauncherFault(AssertionError):
    """A job failed with some of those symptoms, and Weft had no complaint. See launcher.py."""

    def __init__(self, symptoms, stderr):
        super().__init__(stderr)
        self.symptoms = symptoms


def notices(text, notice):
    """One match for each line of the text that is this notice."""
    return list(re.finditer(rf"^weft: (?P<host>\w+), rank (?P<rank>\d+): {notice}", text, re.M))


def _figures(text):
    return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", text)}


@dataclass
class Report:
    devices: list = field(default_factory=list)
    paths: list = field(default_factory=list)
    counters: SimpleNamespace = None
    collectives: dict = field(default_factory=dict)
    advice: list = field(default_factory=list)

    def device(self, rail, backend):
        [device] = [it for it in self.devices if (it.rail, it.backend) == (rail, backend)]
        return device


class Job:
    def __init__(self, status, stdout, stderr, ranks, switch):
        # The launcher of 5.0 ends each of its own messages with a stray byte.
        stderr = _CANCEL_WARNING.sub("", _LAUNCHER_RACE.sub("", stderr.replace("\0", "")))
        self.status, self.stdout, self.stderr, self.ranks = status, stdout, stderr, ranks
        self._switch = switch
        self.payload = sum(map(int, re.findall(r"^ok \S+ bytes=(\d+)$", stdout, re.M)))
        self.holdings = self.printed("hold")
        self.complaints = []
        reports = defaultdict(Report)
        for line in stderr.splitlines():
            if match := _ADVICE.fullmatch(line):
                reports[int(match["rank"])].advice.append(match["text"])
                continue
            if not (match := _REPORT.fullmatch(line)):
                self.complaints.append(line)
                continue
            report = reports[int(match["rank"])]
            item = SimpleNamespace(**match.groupdict(), **_figures(match["figures"]))
            if item.coll:
                report.collectives = _figures(match["figures"])
            elif item.to:
                report.paths.append(item)
            elif item.rail:
                report.devices.append(item)
            else:
                report.counters = item
        self.reports = dict(reports)

    def printed(self, word):
        """The figures on each of the program's lines that begin with the word."""
        return [SimpleNamespace(**_figures(line))
                for line in self.stdout.splitlines() if line.startswith(f"{word} ")]

    def said(self, notice):
        return notices(self.stderr, notice)

    def succeeded(self, *allowed):
        """It said nothing but its report, and perhaps these notices."""
        unexpected = [line for line in self.complaints
                      if not any(notices(line, notice) for notice in allowed)]
        symptoms = [symptom for symptom in LAUNCHER_SYMPTOMS if symptom in self.stderr]
        ours = [line for line in unexpected if "weft:" in line and not notices(line, TERMINATED)]
        if OPEN_MPI_5 and symptoms and not ours:
            raise LauncherFault(symptoms, self.stderr)
        assert self.status == 0
        assert re.search("^ok ", self.stdout, re.M)
        assert unexpected == []
        return self

    def failed(self):
        """Returns all from Weft's first message on."""
        assert self.status != 0
        assert not re.search("^ok ", self.stdout, re.M)
        assert "not finished after" not in self.stderr, "it hung"
        assert "Process received signal" not in self.stderr, "it crashed"
        message = re.search(r"^weft: h\d+, rank \d+: .*", self.stderr, re.M | re.S)
        assert message, "Weft gave no reason"
        return message[0]

    def switch(self, pattern):
        """The sum of the switch's counters that match, over this job."""
        values = [value for name, value in self._switch.items() if fnmatch(name, pattern)]
        assert values, f"the switch has no counter {pattern}"
        return sum(values)

    def total(self, counter):
        return sum(getattr(report.counters, counter) for report in self.reports.values())

    def paths(self, same_host=False):
        return [path for report in self.reports.values() for path in report.paths
                if (path.to == path.host) == same_host]

    def rails_opened(self):
        return {it.rail for report in self.reports.values() for it in report.devices} - {"lo"}

    def sockets_and_threads(self):
        """The numbers of UDP sockets, packet sockets and threads that ranks had in `hold`."""
        assert len(self.holdings) == self.ranks
        return {(rank.udp, rank.packet, rank.threads) for rank in self.holdings}

    def assert_carried_by(self, backends, rail="*", damaged=False):
        """All that went between hosts was Weft's, on this rail, and each of the backends had part.

        Beside udp, tcp is opened only for much data at once, or in search of a silent peer.
        """
        kinds = set(("eth,udp,tcp" if backends == "auto" else backends).split(","))
        if "udp" in kinds and self.switch("kind.*.tcp.packets") == 0:
            kinds.discard("tcp")
        if kinds >= {"udp", "tcp"}:
            most = max(path.bytes_sent for path in self.paths())
            assert most >= _TCP_THRESHOLD or self.total("searches") > 0
        assert self.payload > 0
        assert {kind for kind in ("eth", "udp", "tcp")
                if self.switch(f"kind.*.{kind}.packets")} == kinds
        assert self.switch(f"kind.{rail}.*.bytes") >= self.payload
        assert sorted(self.reports) == list(range(self.ranks))
        assert all(path.backend in kinds and fnmatch(path.rail, rail) for path in self.paths())
        assert sum(path.bytes_sent for path in self.paths()) >= self.payload
        assert (self.total("damaged") > 0) == damaged

    def assert_windows_carried_by(self, backends):
        """And by Weft's own RDMA, not as messages: nothing else asks it for atomics."""
        self.assert_carried_by(backends)
        assert self.total("atomics") > 0

    def assert_carried_by_btl_tcp(self):
        assert self.paths() == []
        assert self.switch("kind.*.tcp.bytes") >= self.payload > 0
        assert self.switch("kind.*.eth.packets") == self.switch("kind.*.udp.packets") == 0

    def assert_recovered_from_loss(self):
        assert self.switch("fault.*.loss.packets") > 0
        if {path.backend for path in self.paths()} != {"tcp"}:
            assert self.total("resends") > 0
            return
        # Over tcp alone it is the kernel that resends, unless loss after loss leaves a connection
        # stuck and Weft replaces it. Other resends of ours are needless: when both ranks call at
        # once, packets on the connection that stays may overtake those on the one that ends.
        assert self.total("resets") <= self.switch("fault.*.loss.packets") / 4
        assert self.total("resends") == 0 or self.total("duplicates") + self.total("resets") > 0
