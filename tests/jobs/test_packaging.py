"""configure, make install and make dist. test_installing.py goes on to run what they make."""

import re
import sys
import tarfile

import pytest

from harness import SOURCE_DIR, call
from harness.machine import checkout_files, make_tarball

VERSION = re.search(r"AC_INIT\(\[Weft\], \[(.*?)\]", (SOURCE_DIR / "configure.ac").read_text())[1]
ONLY_FOR_GIT = {".ci/run", ".gitignore"}
GENERATED = r"configure|Makefile\.in|aclocal\.m4|build-aux/.*"


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("make", "-C", build, "install", f"prefix={folder}")
    return folder


def test_installed_components_run_a_job_and_export_one_symbol_each(cluster, prefix):
    for name in "mca_btl_weft", "mca_coll_weft":
        [component] = prefix.rglob(f"{name}.so")
        symbols = call("nm", "--dynamic", "--defined-only", "--format=just-symbols", component)
        assert symbols.stdout.split() == [f"{name}_component"]

    cluster.component_dir = None
    job = cluster.run("--scale 5 random",
                      mca={"mca_base_component_path": f"{component.parent}:SYSTEM_DEFAULT"})
    job.assert_carried_by("auto")


def test_every_tool_is_installed_with_help_a_version_and_a_manual_page(prefix):
    tools = sorted(prefix.glob("bin/*"))
    assert [tool.name for tool in tools] == sorted(
        f"weft-{rules.parent.name}" for rules in SOURCE_DIR.glob("tools/*/local.mk"))
    for tool in tools:
        assert tool.stat().st_mode & 0o7777 == 0o755
        assert call(tool, "--version").stdout == f"{tool.name} (Weft) {VERSION}\n"
        usage = call(tool, "--help").stdout
        assert tool.name in usage
        page = (prefix / f"share/man/man1/{tool.name}.1").read_text().replace("\\-", "-")
        for option in re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", usage, re.M):
            assert option in page, f"the manual page of {tool.name} lacks {option}"


def test_every_profile_is_installed(prefix):
    assert ({path.name for path in prefix.rglob("*.conf")}
            == {path.name for path in SOURCE_DIR.glob("config/*.conf")})


def test_tarball_holds_what_git_does(build, tmp_path_factory):
    tracked, new = checkout_files(), checkout_files("--others", "--exclude-standard")
    with tarfile.open(make_tarball(build, tmp_path_factory)) as tarball:
        shipped = {member.name.removeprefix(f"weft-{VERSION}/") for member in tarball
                   if not member.isdir()}
    assert sorted(tracked - shipped - ONLY_FOR_GIT) == [], "name these in a local.mk"
    assert [name for name in shipped - tracked - new if not re.fullmatch(GENERATED, name)] == []


def test_readme_lists_every_page_and_every_link_leads_somewhere():
    readme = SOURCE_DIR / "README.md"
    pages = list(SOURCE_DIR.glob("docs/*.md"))
    assert [page.name for page in pages if f"](docs/{page.name}) |" not in readme.read_text()] == []
    for page in readme, *pages:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings]
            assert anchor in ["", *anchors], f"{page.name} links to {name}#{anchor}"


@pytest.mark.parametrize("argument, cause, remedy", [
    ("--with-mpi={empty}", "Open MPI's mpicc is missing", "apt-get install libopenmpi-dev"),
    pytest.param("--with-component-dir=lib", 'not "lib"', "an absolute path",
                 marks=pytest.mark.full),
])
def test_configure_says_what_is_missing(tmp_path, argument, cause, remedy):
    result = call("env", "-C", tmp_path, SOURCE_DIR / "configure", argument.format(empty=tmp_path),
                  check=False, MPICC="")
    assert result.returncode != 0
    assert cause in result.stderr
    assert remedy in result.stderr


@pytest.mark.parametrize("file, header, allowed", [
    ("tools/tune/a.c", '"common/runtime/node.h"', True),
    ("tools/tune/a.c", "<mpi.h>", True),
    ("tools/tune/a.c", '"opal/mca/btl/btl.h"', False),
    ("component/a.c", '"opal/mca/btl/btl.h"', False),
    ("tools/tune/a.c", '"component/compat.h"', False),
    ("tools/info/a.c", '"component/compat.h"', True),
    ("common/engine/a.c", '"common/base/list.h"', True),
    ("common/engine/a.c", '"common/backends/backend.h"', False),
    ("common/backends/udp/a.h", '"../../engine/engine.h"', False),
    ("common/runtime/a.c", "<mpi.h>", False),
    ("common/runtime/a.c", '"common/engine/engine.h"', True),
    ("common/runtime/a.c", '"common/engine/state.h"', False),
    ("common/engine/path/a.c", '"common/engine/state.h"', False),
    ("common/discovery/a.c", '"common/runtime/node.h"', False),
    ("component/a.c", '"tests/unit/groups.h"', False),
])
def test_lint_lets_includes_point_only_down(tmp_path, file, header, allowed):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include <stdio.h>\n#include {header}\n")
    result = call("env", "-C", tmp_path, sys.executable, SOURCE_DIR / "scripts/lib/layers.py", file,
                  check=False)
    assert (result.returncode == 0) == allowed
    assert result.stderr.startswith(f"{file}:2: ") != allowed


@pytest.mark.parametrize("back, allowed", [("weft_a();", False), ("", True)])
def test_lint_refuses_a_circle_of_calls_in_the_engine(tmp_path, back, allowed):
    files = {"common/engine/a.c": "void weft_a(void)\n{\n    weft_b();\n}\n",
             "common/engine/b.c": f"void weft_b(void)\n{{\n    {back}\n}}\n"}
    (tmp_path / "common/engine").mkdir(parents=True)
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    result = call("env", "-C", tmp_path, sys.executable, SOURCE_DIR / "scripts/lib/layers.py",
                  *files, check=False)
    assert (result.returncode == 0) == allowed
    assert ("in a circle" in result.stderr) != allowed
