"""The one place where a test may run its job again: harness/launcher.py."""

from unittest.mock import Mock

import pytest

from harness.job import LAUNCHER_SYMPTOMS, LauncherFault
from harness.launcher import ATTEMPTS, despite_launcher

FAULT, OTHER_FAULT = (LauncherFault([symptom], "") for symptom in LAUNCHER_SYMPTOMS[:2])


def test_job_is_run_again_once_btl_tcp_has_shown_its_symptom():
    control = Mock(side_effect=["job", OTHER_FAULT, AssertionError(), FAULT])
    assert despite_launcher(Mock(side_effect=[FAULT, "job"]), control) == "job"
    assert control.call_count == 4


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
