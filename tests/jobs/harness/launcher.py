"""Tests of jobs that Open MPI 5.0's launcher sometimes fails, whichever BTL they use."""

from .job import LauncherFault

ATTEMPTS = 10
# Enough to meet a rare fault again. A common one shows within the first few.
CONTROLS = 100
BTL_TCP = "self,vader,tcp"


def _shows(control, symptom):
    try:
        control()
    except AssertionError as failure:
        return isinstance(failure, LauncherFault) and symptom in failure.symptoms
    return False


def despite_launcher(run, control):
    """Returns a job that succeeded. Both arguments run one that must: `control` over BTL_TCP.

    A job is run again only if it ended in a known symptom, which the control then shows too.
    """
    excused = set()
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            return run()
        except LauncherFault as fault:
            symptom = fault.symptoms[0]
            if not attempts_left:
                raise
            assert symptom in excused or any(_shows(control, symptom) for _ in range(CONTROLS)), (
                f"{CONTROLS} jobs over btl/tcp did not show this: {symptom}")
            excused.add(symptom)
