"""The mark `alone`."""

import sys

from harness import SOURCE_DIR, call

TESTS = """
import time
import pytest

@pytest.mark.parametrize("kind", [pytest.param("alone", marks=pytest.mark.alone), "any", "any"] * 3)
def test(kind):
    with open(__file__ + ".log", "a", buffering=1) as log:
        print(f"+{kind}", file=log)
        time.sleep(0.2)
        print(f"-{kind}", file=log)
"""


def test_marked_test_has_none_beside_it_among_several_workers(tmp_path):
    (tmp_path / "test_some.py").write_text(TESTS)
    call(sys.executable, "-B", "-m", "pytest", tmp_path / "test_some.py", "-p", "harness.alone",
         "-n", 3, "--basetemp", tmp_path / "temporary", PYTHONPATH=str(SOURCE_DIR / "tests/jobs"))
    events = (tmp_path / "test_some.py.log").read_text().split()
    assert events.count("+alone") == 3
    running = 0
    for event, following in zip(events, events[1:]):
        running += 1 if event[0] == "+" else -1
        assert event != "+alone" or (running, following) == (1, "-alone")
