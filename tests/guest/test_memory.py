"""The registration cache under real programs: reuse, budgets, released memory, fork and memlock."""

import re

import pytest

from harness import FULL
from hosts import KIB, MIB

SIZE = 256 * KIB
TURNS = 3
RELEASES = ["munmap", "munmap-part", "munmap-thread", "mmap-over", "mremap-away", "mremap-shrink",
            "mremap-onto", "madvise", "madvise-locked", "free", "trim", "sbrk"]


def recycle(host, cases, turns=TURNS, size=SIZE, **options):
    job = host.run(f"--size {size} --count {turns} {cases}", program="guest/recycle",
                   **{"pin_threshold": "128k", **options})
    job.assert_carried_by_verbs(least=turns * size)
    return job


def counters_of_each(job):
    return [report.counters for report in job.reports.values()]


def with_memlock(limit):
    """CAP_IPC_LOCK lifts the limit, and root has it unless it leaves the bounding set."""
    return ["sh", "-c", f'ulimit -l {limit // KIB}; [ "$(id -u)" != 0 ] || '
            'set -- setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock "$@"; exec "$@"', "sh"]


def test_reused_buffer_is_registered_once(host):
    job = recycle(host, "keep", turns=20, size=MIB, pin_threshold=None)
    assert job.total("rdma_reads") >= 20
    for counters in counters_of_each(job):
        assert (counters.registrations, counters.cache_evictions) == (1, 0)
        assert counters.cache_hits >= 19


def test_budget_of_0_registers_for_every_transfer(host):
    for counters in counters_of_each(recycle(host, "keep", turns=10, rcache_max_bytes=0)):
        assert counters.registrations >= 10
        assert counters.cache_hits == 0


def test_buffer_larger_than_the_budget_moves_and_is_not_kept(host):
    job = recycle(host, "keep", turns=6, size=MIB, rcache_max_bytes="64k")
    assert job.total("rdma_reads") >= 6
    for counters in counters_of_each(job):
        assert counters.registrations >= 6


@pytest.mark.parametrize("room", [3, pytest.param(9, marks=FULL)])
def test_eight_buffers_are_evicted_only_from_a_budget_for_fewer(host, room):
    job = recycle(host, "rotate", turns=24, rcache_max_bytes=room * SIZE)
    for counters in counters_of_each(job):
        if room < 8:
            assert counters.registrations == 24
            assert counters.cache_evictions >= 24 - room
        else:
            assert (counters.registrations, counters.cache_evictions) == (8, 0)


@pytest.mark.sanitize
@pytest.mark.parametrize("cases", [
    pytest.param(RELEASES, id="all"),
    *(pytest.param([case], id=case, marks=FULL) for case in RELEASES)])
def test_address_whose_memory_was_replaced_carries_fresh_data(host, cases):
    job = recycle(host, " ".join(cases))
    for counters in counters_of_each(job):
        assert counters.cache_hits >= TURNS * len(cases)
        assert counters.cache_invalidations >= TURNS * len(cases)
        assert counters.pin_failures == 0


def test_memory_that_others_can_replace_is_never_kept(host):
    job = recycle(host, "shmdt truncate punch truncate-private")
    assert job.total("rdma_reads") >= 3 * TURNS
    assert job.total("cache_hits") == 0


@pytest.mark.parametrize("settings", [{}, pytest.param({"async_progress": 1}, marks=FULL)], ids=str)
def test_parent_and_child_both_live_after_fork_and_system(host, settings):
    job = recycle(host, "fork fork-in-flight system mprotect", **settings)
    assert job.total("rdma_reads") >= 3 * TURNS
    assert job.total("cache_hits") > 0


def test_child_keeps_its_memory_though_libibverbs_is_told_to_withhold_it(host):
    job = recycle(host, "fork", wrapper=["env", "RDMAV_FORK_SAFE=1"])
    assert job.total("rdma_reads") >= TURNS


def test_buffer_beyond_the_memlock_limit_is_copied(host):
    job = recycle(host, "keep", turns=2, size=2 * MIB, wrapper=with_memlock(256 * KIB),
                  rcache_max_bytes="64m")
    assert job.total("pin_failures") > 0


def test_cache_stays_within_debians_memlock_limit(host):
    job = recycle(host, "rotate", turns=16, size=MIB, wrapper=with_memlock(8 * MIB))
    assert job.total("rdma_reads") >= 16
    assert job.total("cache_evictions") > 0


def test_memlock_limit_of_64_kib_shrinks_the_pool_and_copies(host):
    job = recycle(host, "keep", wrapper=with_memlock(64 * KIB))
    assert job.total("pin_failures") > 0
    assert job.total("pinned_bytes") < TURNS * SIZE
    [device] = job.reports[0].devices
    assert device.envelope_size * device.envelope_count < 64 * KIB


def test_memlock_limit_too_low_for_the_pool_is_named_with_its_fix(host):
    message = host.run_to_failure("pingpong", wrapper=with_memlock(4 * KIB))
    assert re.search("memlock|locked memory", message)
    assert "ulimit -l" in message
