"""scripts/guest, benchmarks/verbs/compare and --rdma-device, used as a user would."""

import re
from pathlib import Path

import pytest

from harness import FULL, SOURCE_DIR, call
from hosts import SCRIPT


def test_run_passes_on_both_outputs_and_the_status_and_changes_no_file(tmp_path):
    (tmp_path / "file").write_text("before\n")
    result = call("env", "-C", tmp_path, SCRIPT, "run", "--", "sh", "-c",
                  'cat file; echo after >file; cat file; echo "$1$WEFT_WORD" >&2; exit 3', "sh",
                  "a 'b' ", check=False, WEFT_WORD="$c")
    assert (result.returncode, result.stdout) == (3, "before\nafter\n")
    assert result.stderr.endswith("a 'b' $c\n")
    assert (tmp_path / "file").read_text() == "before\n"


def test_timeout_ends_everything(tmp_path):
    result = call("env", "-C", tmp_path, SCRIPT, "run", "--timeout", 1, "--", "sleep", 1000,
                  check=False)
    assert result.returncode == 124
    assert "not finished after 1 s" in result.stderr
    for process in Path("/proc").glob("[0-9]*"):
        try:
            assert (process / "cwd").readlink() != tmp_path
        except OSError:  # it has ended, or is another user's
            continue


@pytest.mark.parametrize("arguments, reason", [
    ("cut r0", "only inside"), ("exec g0 true", "only inside"), ("mpirun true", "only inside"),
    ("_init run -- true", "internal"), ("run --rails 0 -- true", "from 1 to 8")])
def test_misuse_is_refused(arguments, reason):
    result = call(SCRIPT, *arguments.split(), check=False)
    assert result.returncode == 2
    assert reason in result.stderr


@FULL
def test_named_device_is_tested_in_place(guest, build):
    output = guest.command("exec", "g0", "/usr/bin/python3", "-m", "pytest", "-q",
                           SOURCE_DIR / "tests/guest", f"--build={build}", "--rdma-device=rxe1",
                           "-k", "registered_once or too_low or two_guests")
    assert re.search(r"^2 passed", output, re.M)
    assert guest.counters()["g0.rxe1.sent_pkts"] > 20 * 1024


@FULL
def test_benchmark_prints_its_ratios_and_the_crossover(build):
    # The driver itself fails if an arm did not copy, pin or cache as it claims.
    output = call(SOURCE_DIR / "benchmarks/verbs/compare", "--build", build, "--rounds", 1,
                  "--seconds", 0.05, "--sizes", "4k,128k").stdout
    assert output.startswith("Emulated")
    for baseline in "ib_send_lat", "ib_read_bw":
        assert re.search(rf"{baseline} .* [\d.]+x", output)
    assert "Crossover" in output
