"""The one place where a test may run its job again: harness/launcher.py."""

from unittest.mock import Mock

import pytest

from harness.job import LAUNCHER_SYMPTOMS, Job, LauncherFault
from harness.launcher import ATTEMPTS, despite_launcher

FAULT, OTHER_FAULT = (LauncherFault([symptom], "") for symptom in LAUNCHER_SYMPTOMS[:2])


def test_job_is_run_again_once_btl_tcp_has_shown_its_symptom():
    control = Mock(side_effect=["job", OTHER_FAULT, AssertionError(), FAULT])
    assert despite_launcher(Mock(side_effect=[FAULT, "job"]), control) == "job"
    assert control.call_count == 4


@pytest.mark.parametrize("words, excused", [
    ("got SIGTERM: counters helper_polls=102", True), ("gave up on h0, rank 0", False)])
def test_launcher_is_blamed_only_if_weft_has_no_complaint(monkeypatch, words, excused):
    monkeypatch.setattr("harness.job.OPEN_MPI_5", True)
    job = Job(1, "", f"stuck in MPI_Session_init\nweft: h1, rank 1: {words}\n", 2, {})
    with pytest.raises(AssertionError) as failure:
        job.succeeded()
    assert isinstance(failure.value, LauncherFault) == excused


@pytest.mark.parametrize("failure, control, runs", [
    (FAULT, None, 1),
    (FAULT, OTHER_FAULT, 1),
    (AssertionError(), FAULT, 1),
    (FAULT, FAULT, ATTEMPTS),
], ids=["btl-tcp-passes", "btl-tcp-fails-otherwise", "unknown-symptom", "never-passes"])
def test_any_other_failure_stands(failure, control, runs):
    run = Mock(side_effect=failure)
    with pytest.raises(AssertionError):
        despite_launcher(run, Mock(side_effect=control))
    assert run.call_count == runs
