"""assay as pre-commit, pipx and uvx install it. Each builds an environment of its own, so all are long."""

import shutil
import subprocess
import sys

import pytest

import manual
from harness import REPOSITORY, require
from peers import peer

pytestmark = pytest.mark.long
PACKAGED = (".pre-commit-hooks.yaml", "LICENSE", "README.md", "pyproject.toml")
PYT = 'import canary\nif __name__ == "__main__":\n    assert canary.get_instance().name == "good"\n'


def call(project, *command, cwd=None):
    homes = {name: str(project.scratch / name) for name in ("PRE_COMMIT_HOME", "PIPX_HOME", "PIPX_BIN_DIR")}
    homes |= {name: str(project.scratch / name) for name in ("PIPX_MAN_DIR", "UV_CACHE_DIR", "UV_TOOL_DIR")}
    # uv would otherwise fetch a Python, and trust only the certificates that it comes with.
    uv = {"UV_PYTHON": sys.executable, "UV_PYTHON_DOWNLOADS": "never", "UV_NATIVE_TLS": "true"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 900}
    done = subprocess.run(command, cwd=cwd or project.root, env=project.env | homes | uv, **options)
    print("$", *command, "\n", done.stdout)
    return done


def commit_all(project, folder):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "All"]):
        call(project, require("git"), *words, cwd=folder).check_returncode()


@pytest.fixture
def repository(project):
    """A git repository with the checkout's files as they are now, committed or not."""
    folder = project.scratch / "assay"
    shutil.copytree(REPOSITORY / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in PACKAGED:
        shutil.copy(REPOSITORY / name, folder)
    commit_all(project, folder)
    return folder


@pytest.fixture(params=["wheel", "git"])
def source(request, project, repository):
    if request.param == "git":
        return f"git+file://localhost{repository}"
    call(project, sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=repository).check_returncode()
    return str(next(repository.glob("dist/*.whl")))


def check_runs(project, *assay):
    project.suite("good")
    project.write("good.pyt", PYT)
    project.suite("bad", scenarios={"wrong": ({"total": 1}, {"total": 2})})

    assert call(project, *assay, "run", "good", "good.pyt").returncode == 0
    failed = call(project, *assay, "run")
    assert failed.returncode == 1
    assert "bad/wrong" in failed.stdout


def test_pipx_installs_it(project, source):
    call(project, peer("pipx") / "pipx", "install", source).check_returncode()

    check_runs(project, project.scratch / "PIPX_BIN_DIR/assay")


def test_uvx_runs_it_and_pytest_finds_its_plugin(project, source):
    uvx = peer("uv") / "uvx"
    check_runs(project, uvx, "--from", source, "assay")

    done = call(project, uvx, "--with", source, "pytest", "--assay")
    assert done.returncode == 1
    assert "1 failed, 2 passed" in done.stdout


def test_the_pre_commit_hook_passes_good_tests_and_stops_a_broken_one(project, repository):
    revision = call(project, "git", "rev-parse", "HEAD", cwd=repository).stdout.strip()
    settings = manual.block("docs/integrations.md", "id: assay-lint").text
    project.write(".pre-commit-config.yaml", settings.replace("URL", str(repository)).replace("REVISION", revision))
    project.suite("orders")
    commit_all(project, project.root)
    hook = [peer("pre-commit") / "pre-commit", "run"]

    passed = call(project, *hook)
    assert (passed.returncode, "Passed" in passed.stdout) == (0, True)

    call(project, "git", "rm", "-q", "orders/run").check_returncode()
    failed = call(project, *hook)
    assert failed.returncode == 1
    assert "orders" in failed.stdout
