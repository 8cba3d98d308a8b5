"""A job of tests/mpi/stuck.c, and what weft-status says of it."""

import re

from . import info


class Stuck:
    def __init__(self, cluster, build, folder, case, **options):
        self._cluster, self.tool = cluster, build / "weft-status"
        self._release = folder / f"release-{case}"
        self.launch = cluster.start([build / "tests/mpi/stuck", case, self._release], **options)
        ranks = options.get("ranks") or cluster.hosts * options.get("per_host", 1)
        self.launch.await_that(lambda: len(self.pids()) == ranks, "all ranks were ready")

    def pids(self):
        return {int(rank): pid for rank, pid
                in re.findall(r"ready rank=(\d+) pid=(\d+)\n", self.launch.so_far()[0])}

    def signal(self, rank, name):
        self._cluster.call("h0", "sh", "-c", f"kill -{name} {self.pids()[rank]}")

    def call(self, *arguments, host="h0", **options):
        return self._cluster.call(host, self.tool, *arguments, **options)

    def status(self, *arguments, host="h0"):
        text = self.call("--json", *arguments, host=host).stdout
        print(text)
        return info.parse(text)

    def verdict(self, **options):
        verdict = self.status(**options).verdict
        return verdict.kind, verdict.ranks

    def finish(self, *allowed):
        return self.release().succeeded(*allowed)

    def release(self):
        self._release.touch()
        return self.launch.finish()
