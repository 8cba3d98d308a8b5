"""weft-tune's command line, files and processes, with scripts in place of mpirun."""

import csv
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ENVIRONMENT, FULL, PATIENCE, SOURCE_DIR, await_that, call
from harness.tuning import model_launcher, settings_in, write_script

TUNED = {"btl_weft_envelope_size": "9000", "btl_weft_envelope_count": "4096",
         "btl_weft_eager_limit": "64k", "btl_weft_tcp_threshold": "64k",
         "btl_weft_pin_threshold": "auto", "btl_weft_if_include": "r0,10.1.0.0/24"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def launcher(tmp_path):
    return model_launcher(tmp_path)


@pytest.fixture
def tune(build, folder, launcher):
    def run(words, **environment):
        return call("env", "-C", folder, build / "weft-tune", *words.split(), check=False,
                    PATH=f"{launcher.parent}:{os.environ['PATH']}", **environment)

    return run


def launches(launcher):
    log = launcher.with_suffix(".log")
    return log.read_text().splitlines() if log.exists() else []


def test_search_that_finds_nothing_says_so_and_freezes_no_default(tune, folder, launcher):
    write_script(launcher, """#!/bin/sh
say() { printf 'weft-tune-trial: %s\\n' "$@"; }
say carried "hosts a b" "setting envelope_size 9000" "setting envelope_count 1024" \\
    "setting eager_limit 64k" "setting tcp_threshold 64k" "setting pin_threshold auto"
for load in $(seq 0 18); do say "time $load 1000"; done
""")
    result = tune("-- mpirun")
    assert result.returncode == 0
    assert result.stdout.startswith("The defaults are best") and result.stdout.count("\n") == 2
    assert settings_in(folder / "weft-tuned.conf") == {}


def test_help_and_the_manual_page_have_the_same_options(tune):
    result = tune("--help")
    assert (result.returncode, result.stderr) == (0, "")
    page = (SOURCE_DIR / "tools/tune/weft-tune.1").read_text().replace("\\-", "-")
    assert (re.findall(r"^  (?:-\w, )?(--[\w-]+)", result.stdout, re.M)
            == re.findall(r"^\.TP\n.*?(--[\w-]+)", page, re.M))
    assert re.fullmatch(r"weft-tune \(Weft\) \d+\.\d+\.\d+\n", tune("--version").stdout)


@pytest.mark.parametrize("words, cause", [
    ("", "give the arguments that mpirun needs"),
    ("--froce -- mpirun", "unknown option --froce"),
    ("--time 1.5 mpirun", '--time is "1.5"'),
    ("--output -- mpirun", "--output needs a value"),
    ("-o a,b mpirun", "comma"),
    ("--rounds 2 mpirun", "--rounds goes with --sweep"),
    ("--sweep eagre_limit mpirun", 'no variable "eagre_limit". The nearest is eager_limit.'),
    ("--sweep eager_limit=1k,lots mpirun", 'btl_weft_eager_limit is "lots"'),
    ("--sweep credit_window mpirun", "needs values"),
    ("--host a,b --force", "--force is an option of weft-tune"),
    ("-- mpirun --host a,b ./app -i 1", 'leave out "./app"'),
    ("wrapper x mpirun --mca pml ob1 --oversubscribe app", 'leave out "app"'),
    ("mpirun --mca pml", "--mca pml needs a value"),
])
def test_usage_error_names_its_cause_and_runs_nothing(tune, launcher, words, cause):
    result = tune(words)
    assert (result.returncode, result.stdout, launches(launcher)) == (2, "", [])
    assert cause in result.stderr


def test_it_declines_to_run_under_mpirun(tune):
    result = tune("--host a,b", OMPI_COMM_WORLD_RANK="0")
    assert result.returncode == 2
    assert "do not run it under mpirun" in result.stderr


@pytest.mark.parametrize("words", ["-- mpirun", "mpirun", "--", "", "env A=1 mpirun"])
def test_mpiruns_arguments_reach_it_unchanged_however_they_are_given(tune, build, launcher, words):
    theirs = "--host a,b --mca btl_weft_envelope_count 16 -x A -v --output tag"
    assert tune(f"--sweep=btl_weft_wait=sleep --rounds=1 {words} {theirs}").returncode == 0
    assert [line.split(" --as-rank ")[0] for line in launches(launcher)] == [
        f"{theirs} {build}/weft-tune"] * 2


def test_search_shows_its_progress_and_both_sides_and_writes_the_best(tune, folder):
    result = tune("--host a,b")
    assert result.returncode == 0
    assert "envelope_size=4k: dropped" in result.stderr
    assert "envelope_count=4096: taken (+100.0%" in result.stderr
    assert re.search(r"^envelope_count +16 +4096$", result.stdout, re.M)
    assert re.search(r"^latency +8 us +4\.0 +1\.0 +4\.00x$", result.stdout, re.M)
    assert "override" not in result.stdout
    [path] = folder.iterdir()
    assert path.name == "weft-tuned.conf"
    assert path.read_text().startswith("# weft-tune format 1\n")
    assert settings_in(path) == TUNED


def test_it_says_what_would_override_the_file(tune):
    said = tune("--mca btl_weft_envelope_count 16 -x OMPI_MCA_btl_weft_eager_limit=4k "
                "--mca btl_weft_if_include r0 --tune old.conf",
                OMPI_MCA_btl_weft_tcp_threshold="0").stdout
    assert re.findall(r"Take btl_weft_(\w+) off", said) == ["envelope_count", "eager_limit"]
    assert re.findall(r"Unset (\w+)", said) == ["OMPI_MCA_btl_weft_tcp_threshold"]
    assert "takes the place of --tune old.conf" in said


@pytest.mark.parametrize("words, cause", [
    ("-o mine", "mine exists"), ("--sweep eager_limit -o mine", "mine exists"),
    ("-o absent/new", "cannot write absent/new"), ("-f -o .", "not a plain file")])
def test_output_is_checked_before_the_first_trial(tune, folder, launcher, words, cause):
    (folder / "mine").write_text("precious")
    result = tune(f"{words} mpirun")
    assert (result.returncode, launches(launcher)) == (1, [])
    assert cause in result.stderr
    assert [path.read_text() for path in folder.iterdir()] == ["precious"]


def test_force_replaces_the_file_behind_a_link(tune, folder):
    (folder / "mine").write_text("old")
    (folder / "link").symlink_to("mine")
    assert tune("--force --output link mpirun").returncode == 0
    assert settings_in(folder / "mine") == TUNED
    assert sorted(path.is_symlink() for path in folder.iterdir()) == [False, True]


def test_file_that_appears_meanwhile_is_kept_and_the_result_printed(tune, folder, launcher):
    write_script(launcher.with_name("rival"), '#!/bin/sh\necho precious >mine\nexec mpirun "$@"\n')
    result = tune("-o mine rival")
    assert result.returncode == 1
    assert "btl_weft_envelope_count=4096\n" in result.stdout
    assert [path.read_text() for path in folder.iterdir()] == ["precious\n"]


def test_sweep_alternates_and_gives_a_row_for_each_value(tune, folder, launcher):
    result = tune("--sweep envelope_size --rounds 2 mpirun")
    assert (result.returncode, list(folder.iterdir())) == (0, [])
    assert "no such luck" in result.stderr
    assert [line.split("=")[1] for line in launches(launcher)[1:]] == (
        "1024 2048 4096 9000 32768 32768 9000 2048 1024".split())
    header, *rows = csv.reader(result.stdout.splitlines())
    assert header[:6] == "variable value trials score noise_percent latency_8_us".split()
    assert {len(row) for row in rows} == {len(header)}
    assert [(row[1], row[2], row[5]) for row in rows[1:4]] == [
        ("2048", "2", "4.000"), ("4096", "0", ""), ("9000", "2", "4.000")]
    assert tune("--sweep envelope_size=4k mpirun").returncode == 1


@pytest.mark.parametrize("script, causes", [
    (None, ['cannot run "broken"']),
    ("echo no route to b >&2; exit 7", ["failed with status 7", "no route to b"]),
    ("echo weft: a, rank 0: no way >&2; exit 1", ["Weft has said why", "no way"]),
    ("kill -KILL $$", ["failed with signal 9"]),
    ("head -c 300000 /dev/zero | tr '\\0' x", ["no result from the trial", "--verbose shows all"]),
    ('case "$*" in *check) exec mpirun "$@";; esac; echo b is down; exit 1',
     ["keep failing", "b is down"]),
], ids=["missing", "fails", "is-refused", "killed", "runs-no-trial", "stops-working"])
def test_launcher_that_fails_is_explained(tune, folder, launcher, script, causes):
    if script:
        write_script(launcher.with_name("broken"), f"#!/bin/sh\n{script}\n")
    result = tune("broken")
    assert (result.returncode, list(folder.iterdir())) == (1, [])
    assert [cause for cause in causes if cause not in result.stderr] == []


@pytest.mark.parametrize("ending, prelude", [
    (signal.SIGINT, ""), (signal.SIGTERM, ""), (None, ""),
    pytest.param(signal.SIGINT, "trap '' TERM", marks=FULL)])
def test_launcher_that_hangs_is_ended_with_its_children(build, folder, tmp_path, ending, prelude):
    pids = tmp_path / "pids"
    script = write_script(tmp_path / "hangs", f"#!/bin/sh\n{prelude}\nsleep {2 * PATIENCE} &\n"
                          f"echo $$ $! >{pids}.new; mv {pids}.new {pids}; wait\n")
    process = subprocess.Popen(
        ["env", "--default-signal", build / "weft-tune", "--trial-timeout",
         "9999" if ending else "2", script],
        cwd=folder, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True)
    if ending:
        await_that(pids.exists, "the launcher began")
        process.send_signal(ending)
    _, stderr = process.communicate(timeout=PATIENCE)
    assert process.returncode == (-ending if ending else 1)
    assert ("interrupted" if ending else "did not finish within 2 s") in stderr
    # On a loaded machine the time limit may come before the script has said anything.
    assert not any(Path("/proc", pid).exists()
                   for pid in (pids.read_text().split() if pids.exists() else []))
    assert list(folder.iterdir()) == []
