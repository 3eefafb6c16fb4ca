import json
import os

import pytest

from desktops import APPS_TOML, require_desktop
from local_models import LARGE, local_model

pytestmark = pytest.mark.model

MODEL = os.environ.get("MODEL") or LARGE
NAME = "scenarios/TC-KEYBOARD-001"
SCENARIO = """
    # Test Case: TC-KEYBOARD-001

    ## Objective

    The editor works.

    ## Priority

    P2

    ## Preconditions

    - Notepad is installed

    ## Steps

    1. Open Notepad
    2. Type hello into the editor

    ## Expected Result

    It works.

    ## Pass Criteria

    - [ ] The text of Notepad is exactly "hello"
"""
LIMITS = '[desktop.model]\ntimeout = "15m"\nmax_calls = 10\nmax_reply_tokens = 150\ntool_calls = "narrow"\n'


def test_a_real_model_carries_out_a_step_that_then_replays_without_it(project):
    require_desktop()
    project.write("assay.toml", APPS_TOML + LIMITS)
    project.write(f"{NAME}.md", SCENARIO)
    untaught = project.assay("run")
    assert untaught.status_of(NAME) != "pass"
    assert "needs a language model" in untaught.output

    with local_model(MODEL) as url:
        flags = ("--model", MODEL, "--model-url", url)
        taught = project.start("run", "--update", *flags).finish(seconds=1800)

    assert taught.status_of(NAME) == "pass"
    assert taught.case(NAME)["measurements"]["model_calls"] > 0
    plan = (project / f"{NAME}.plan.yaml").read_text()
    assert MODEL in plan

    # The model is still configured, so a request to its stopped server would block the scenario.
    replayed = project.assay("run", *flags)

    assert replayed.status_of(NAME) == "pass"
    assert replayed.case(NAME)["measurements"]["model_calls"] == 0
    assert (project / f"{NAME}.plan.yaml").read_text() == plan

    # An editor in which something else is written.
    project.write("other.txt", "other")
    broken = APPS_TOML.replace('"--disable-server"', f'"--disable-server", {json.dumps(str(project / "other.txt"))}')
    project.write("assay.toml", broken)

    assert project.assay("run").status_of(NAME) == "fail"
