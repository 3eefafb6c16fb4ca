"""The demo and other projects' suites, from an installed wheel, on other Pythons, as a user who is not root."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from desktops import require_desktop
from harness import REPOSITORY, first_in_ci, require, skip_without
from mongod import WITHOUT_CURRENT_OP, corpus, mongod
from peers import TOOLS, npm_peer

NOBODY = 65534
DEBIAN_PYTHON = "/usr/bin/python3"


def call(*command):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)


@pytest.fixture
def stage():
    """A folder that any user can enter, as pytest's own cannot be."""
    with tempfile.TemporaryDirectory(prefix="assay-test-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def install(stage, python):
    """Build the wheel and install it in `env`. The sdist, which has the examples, is unpacked in `home`."""
    env = stage / "env"
    if python != "debian":
        channel = ["--override-channels", "--channel", "conda-forge"]
        call(require("micromamba"), "create", "--yes", "--quiet", *channel, "--prefix", env, f"python={python}")
    elif os.path.exists(DEBIAN_PYTHON):
        call(DEBIAN_PYTHON, "-m", "venv", "--without-pip", env)
    else:
        skip_without(DEBIAN_PYTHON)
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", stage / "dist", REPOSITORY)
    (sdist,), (wheel,) = stage.glob("dist/*.tar.gz"), stage.glob("dist/*.whl")
    pinned = ["--constraint", REPOSITORY / "requirements-dev.txt"]
    call(sys.executable, "-m", "pip", "--python", env / "bin/python", "install", "--quiet", *pinned, f"{wheel}[all]")
    (stage / "home").mkdir()
    call("tar", "-xf", sdist, "--strip-components=1", "-C", stage / "home")


class User:
    """Runs commands in `home`. The checkout may lie where only root can go, so what it needs is lent to the stage."""

    def __init__(self, project, stage, lent):
        self.home = stage / "home"
        folders = [stage / "env/bin", stage / "bin", Path(require("node")).resolve().parent, "/usr/bin", "/bin"]
        self.env = {name: value for name, value in project.env.items() if name.startswith(("TEST_", "LANG", "LC_"))}
        self.env |= {"HOME": str(self.home), "PATH": os.pathsep.join(map(str, folders))}
        self.prefix = []
        if os.geteuid() != 0:
            for name, folder in lent.items():
                (stage / name).symlink_to(folder)
            return
        call("chown", "-R", f"{NOBODY}:{NOBODY}", self.home)
        mounts = []
        for name, folder in lent.items():
            (stage / name).mkdir()
            mounts.append(shlex.join(["mount", "--bind", "-o", "ro", str(folder), str(stage / name)]))
        self.prefix = [require("unshare"), "--mount", "sh", "-ec", "; ".join([*mounts, 'exec "$@"']), "sh"]
        self.prefix += [require("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def run(self, *command, cwd="."):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 900}
        done = subprocess.run([*self.prefix, *command], cwd=self.home / cwd, env=self.env, **options)
        print("$", *command, "\n", done.stdout[-4000:], done.stderr[-4000:])
        for sign in ("Traceback (most recent call last)", "DeprecationWarning", "ResourceWarning", "SyntaxWarning"):
            assert sign not in done.stdout + done.stderr
        return done

    def statuses(self, *arguments, cwd="."):
        done = self.run("assay", "run", "-q", *arguments, "--report", f"json={self.home}/report.json", cwd=cwd)
        assert done.returncode == 0
        return [case["status"] for case in json.loads((self.home / "report.json").read_text())["cases"]]


def add_programs(stage, server):
    """Put mongod, the MCP servers and the stand-in for mcp-workbench in `bin`."""
    (stage / "bin").mkdir()
    for program in (Path(server.process.args[0]), *npm_peer("mcp-servers").glob("mcp-server-*")):
        (stage / "bin" / program.name).symlink_to(stage / "tools" / program.resolve().relative_to(TOOLS.resolve()))
    # The real configurations say `npx -y @modelcontextprotocol/server-NAME`, which would download it.
    npx = stage / "bin/npx"
    npx.write_text('#!/bin/sh\nprogram=mcp-${2##*/}\nshift 2\nexec "$program" "$@"\n')
    npx.chmod(0o755)
    workbench = stage / "bin/mcp-workbench"
    workbench.write_text(f'#!/bin/sh\nexec python {stage}/home/tests/formats/mcp/workbench.py "$@"\n')
    workbench.chmod(0o755)


def write_workbench_tests(file, configs, lent_as):
    errors = {"invalid-bad-syntax": "JSON", "invalid-missing-server": "Failed to connect"}
    tests = []
    for config in sorted(configs.glob("*.json")):
        expected = {"expectedBehavior": "success"}
        if config.stem in errors:
            expected = {"expectedBehavior": "error", "errorPattern": errors[config.stem]}
        tests.append({"name": config.stem, "config_file": str(lent_as / config.name), **expected})
    server = {"command": ["mcp-workbench"], "startup_timeout": "60s", "env": {"E2E_TEST_VAR": "set"}}
    file.write_text(json.dumps({"server": server, "tests": tests}))


@pytest.mark.parametrize("python", first_in_ci(["3.14", "debian", "3.13", "3.12"], 1))
def test_the_demo_and_the_real_suites_run_from_a_wheel_without_root(project, stage, python):
    require_desktop()
    suites = corpus().parent.parent
    install(stage, python)
    with mongod() as server:
        add_programs(stage, server)
        user = User(project, stage, {"corpus": suites, "tools": TOOLS.resolve()})
        assert user.run("id", "-u").stdout.strip() != "0"

        docdb = user.statuses(stage / "corpus/opendocdb-cts/cts", "--uri", server.uri, *WITHOUT_CURRENT_OP)

    assert docdb == ["pass"] * 90
    demo = user.run("python", "examples/demo.py")
    assert demo.returncode == 0
    assert "is not installed" not in demo.stdout
    assert user.statuses(cwd="examples/mcp/workbench") == ["pass"] * 14
    write_workbench_tests(user.home / "real.mcp.json", suites / "mcp-workbench", stage / "corpus/mcp-workbench")
    assert user.statuses("real.mcp.json") == ["pass"] * 6
    assert set(user.statuses("examples/tc/orders", "--cluster", "local:1")) == {"pass"}
    for _ in range(2):
        changed = user.run("assay", "run", "examples/tc/orders", "--only", "changed")
        assert changed.returncode == 0
    assert "2 reused" in changed.stdout
    connections = user.run("python", "tests/cluster/broken_tls_connection.py")
    assert connections.stdout.splitlines() == ["one is broken", "the other answers"]
    assert user.statuses("scenarios/TC-MOUSE-001.md", cwd="examples/desktop") == ["pass"]
    # Two of the scenarios give arguments that their tool does not have.
    lint = user.run("assay", "lint", stage / "corpus/mcp-windows-scenarios")
    assert "77 cases in 77 suites: 3 errors" in lint.stdout
