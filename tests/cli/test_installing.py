"""The sdist and the wheel, installed outside the checkout. INSTALL_PYTHON names another Python to install into."""

import json
import os
import re
import socket
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from desktops import require_desktop
from harness import ASSAY, REPOSITORY, require, skip_without
from mongod import mongod_program

PYTHON = os.environ.get("INSTALL_PYTHON", sys.executable)
EXTRAS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
SHIPPED_SUFFIXES = {"", ".pyi", ".py", ".typed", ".sh", ".md", ".html", ".js", ".css"}
LEFT_BY_RUNS = re.compile(r"(^|/)(\.assay|\.tc-result[^/]*|__pycache__|TestResults|results|build|\.venv|\.tools)/?$")


def call(*command, **options):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, **options)


@pytest.fixture
def built(tmp_path):
    """The sdist, and the wheel that was built from it."""
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", REPOSITORY)
    return next(tmp_path.glob("dist/*.tar.gz")), next(tmp_path.glob("dist/*.whl"))


def install(project, *requirements, with_pip):
    """Puts a fresh environment's assay on the project's PATH, in place of the checkout's."""
    home = project.scratch / "fresh env"
    call(PYTHON, "-m", "venv", *([] if with_pip else ["--without-pip"]), home)
    call(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--quiet", *requirements, cwd=home)
    others = [folder for folder in project.env["PATH"].split(os.pathsep) if folder != str(Path(ASSAY).parent)]
    project.env["PATH"] = os.pathsep.join([str(home / "bin"), *others, str(mongod_program().parent)])
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
        project.env.pop(name, None)
    assert str(home) in shell(project, "python -c 'import assay; print(assay.__file__)'").stdout


def shell(project, command):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 1200}
    done = subprocess.run(command, shell=True, cwd=project.root, env=project.env, **options)
    print("$", command, done.stdout, done.stderr, sep="\n")
    assert "Traceback" not in done.stdout + done.stderr
    return done


def unpack_examples(project, sdist):
    call("tar", "-xf", sdist, "-C", project.scratch)
    (project.scratch / sdist.name.removesuffix(".tar.gz") / "examples").rename(project / "examples")


def formats_that_passed(project, command):
    assert shell(project, f'{command} --report json="$PROJECT/report.json"').returncode == 0
    return {case["format"] for case in json.loads((project / "report.json").read_text())["cases"]}


def check_examples_without_extras(project):
    require("node")
    call(require("cmake"), "-S", "examples/ctest", "-B", "examples/ctest/build", cwd=project.root)
    paths = " ".join(f"examples/{name}" for name in ("tc", "canary", "vvt", "ctest", "docdb", "mcp/notes.mcp.yaml"))

    formats = formats_that_passed(project, f"assay run {paths} --report html=report.html")

    assert formats == {"tc", "pyt", "vvt", "ctest", "docdb", "mcp"}
    assert "examples/tc/orders/two-items" in (project / "report.html").read_text()


def check_examples_with_extras(project):
    require_desktop()
    assert formats_that_passed(project, "cd examples/desktop && assay run") == {"desktop"}
    assert formats_that_passed(project, "assay run examples/tc/orders --cluster local:2") == {"tc"}


def install_line(project, extra, command):
    """The command that a refusal gives, which must name the extra's requirements and never assay itself."""
    done = shell(project, command)
    (line,) = set(re.findall(r": ((?:pip --python .*|'?/.* -m pip) install .*)", done.stdout + done.stderr))
    named = re.findall(r"'([\w-]+)[<>=]", line.partition(" install ")[2])
    assert done.returncode in (1, 2)
    assert sorted(named) == sorted(re.match(r"[\w-]+", requirement)[0] for requirement in EXTRAS[extra])
    return line


def check_install_lines(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"mongodb://me:secret@127.0.0.1:{silent.getsockname()[1]}/"
        return [
            install_line(project, "desktop", "cd examples/desktop && assay run scenarios/TC-MOUSE-001.md"),
            install_line(project, "cluster", "assay run examples/tc/orders --cluster local:1"),
            install_line(project, "docdb", f"assay run examples/docdb --uri {uri}"),
        ]


def check_contents(sdist, wheel):
    sources = [path for path in REPOSITORY.glob("src/assay/**/*") if path.is_file() and path.suffix != ".pyc"]
    with zipfile.ZipFile(wheel) as archive:
        about = [name for name in archive.namelist() if re.match(r"assay-[^/]+\.dist-info/", name)]
        shipped = set(archive.namelist()) - set(about)
        metadata = archive.read(next(name for name in about if name.endswith("/METADATA"))).decode()
    assert shipped == {str(path.relative_to(REPOSITORY / "src")) for path in sources}
    assert {Path(name).suffix for name in shipped} == SHIPPED_SUFFIXES
    assert any(name.endswith("/LICENSE") for name in about)
    assert not re.search(r"^Requires-Dist: assay", metadata, re.M), "pip might look for that name on an index"
    with tarfile.open(sdist) as archive:
        places = {str(place) for name in archive.getnames() for place in (name, *Path(name).parents)}
    assert sorted(filter(LEFT_BY_RUNS.search, places)) == []


@pytest.mark.long
def test_the_wheel_is_whole_and_runs_the_examples_without_extras(project, built):
    sdist, wheel = built
    check_contents(sdist, wheel)
    install(project, "--no-compile", "--constraint", REPOSITORY / "requirements-dev.txt", wheel, with_pip=False)
    unpack_examples(project, sdist)

    check_examples_without_extras(project)
    check_install_lines(project)


@pytest.mark.long
@pytest.mark.parametrize(("source", "extras"), [("wheel", "[all]"), ("git", ""), ("git", "[all]")])
def test_every_example_runs_from_an_install(project, built, source, extras):
    sdist, wheel = built
    if source == "git" and not (require("git") and (REPOSITORY / ".git").exists()):
        skip_without("a git checkout")
    # pip 23, which comes with Python 3.11, refuses a git URL without a host.
    url = wheel.as_uri() if source == "wheel" else REPOSITORY.as_uri().replace("file://", "git+file://localhost")
    install(project, f"assay{extras} @ {url}", with_pip=True)
    unpack_examples(project, sdist)

    check_examples_without_extras(project)
    if not extras:
        assert [shell(project, line).returncode for line in check_install_lines(project)] == [0, 0, 0]
    check_examples_with_extras(project)
