"""action.yml's steps, run as GitHub's runner runs those of a composite action."""

import re
import subprocess
import sys

import pytest
import yaml

import manual
from harness import REPOSITORY

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
INSTALL, RUN = STEPS = ACTION["runs"]["steps"]


def run_step(project, step, **given):
    inputs = {name: given.get(name, declared["default"]) for name, declared in ACTION["inputs"].items()}

    def filled(text):
        return re.sub(r"\$\{\{ inputs\.([\w-]+) \}\}", lambda match: inputs[match[1]], text)

    env = project.env | {name: filled(value) for name, value in step["env"].items()}
    env |= {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": str(REPOSITORY),
        "GITHUB_PATH": str(project.scratch / "path"),
        "GITHUB_STEP_SUMMARY": str(project.scratch / "summary"),
        "RUNNER_TEMP": str(project.scratch / "runner temp"),
    }
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=project / filled(step["working-directory"]), env=env, timeout=900).returncode


def test_no_input_is_spliced_into_a_script():
    assert [step["shell"] for step in STEPS] == ["bash", "bash"]
    assert [step["name"] for step in STEPS if "${{" in step["run"]] == []


def test_the_manuals_workflow_gives_only_inputs_that_exist():
    workflow = yaml.safe_load(manual.block("docs/integrations.md", "runs-on").text)
    (step,) = (step for step in workflow["jobs"]["test"]["steps"] if "/assay@" in step.get("uses", ""))

    assert set(step["with"]) <= set(ACTION["inputs"])


@pytest.mark.long
def test_the_steps_install_assay_and_end_with_its_exit_status(project):
    project.suite("app/good one")
    project.suite("app/bad", scenarios={"wrong": ({"total": 1}, {"total": 2})})
    place = {"working-directory": "app"}

    assert run_step(project, INSTALL, python=sys.executable, extras="docdb", packages="'six >= 1'", **place) == 0
    home = project.scratch / "runner temp/assay-action"
    subprocess.run([home / "venv/bin/python", "-c", "import pymongo, six"], check=True)
    assert (project.scratch / "path").read_text() == f"{home}/bin\n"

    assert run_step(project, RUN, args="'good one'\n--report junit=out.xml", **place) == 0
    assert (project / "app/out.xml").exists()
    assert run_step(project, RUN, **place) == 1
    assert "bad/wrong" in (project.scratch / "summary").read_text()
    assert run_step(project, RUN, args="$(touch spliced); touch spliced", **place) == 2
    assert not (project / "app/spliced").exists()
