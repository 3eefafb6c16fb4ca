"""The examples that come with Canary, and our own."""

import json
import shutil
import subprocess

from harness import REPOSITORY, require
from peers import peer
from pyt_files import masks

STATUSES = {"SUCCESS": "pass", "FAILED": "fail", "DIFFED": "diff", "SKIPPED": "skip"}
# The index leaves out what needs GPUs or ctest. `canary find` lists them with 8 CPUs and 4 GPUs.
NOT_INDEXED = (
    "ctest/ctest_test",
    "ctest/resource_group_test_1.cpus=2.gpus=2",
    "ctest/resource_group_test_2.cpus=2.gpus=2",
    "resources/resources.cpus=1.gpus=1",
    "resources/resources.cpus=4.gpus=4",
)


def test_canarys_examples_give_the_names_and_verdicts_that_their_index_lists(project):
    require("ctest")
    subprocess.run([peer("canary-wm") / "canary", "fetch", "examples"], cwd=project.root, check=True, timeout=120)
    for script in project.root.glob("examples/ctest/*.py"):
        script.chmod(0o755)
    index = json.loads((project / "examples/index.json").read_text())["index"]
    expected = {name: STATUSES.get(entry["outcome"], entry["outcome"].lower()) for name, entry in index.items()}
    expected |= dict.fromkeys(NOT_INDEXED, "pass")
    # Its test() is never called.
    expected["rebaseline/rebaseline"] = "error"
    expected["resources/resources.cpus=1000.gpus=1000"] = "blocked"

    run = project.assay("run", "-j", 2, "-r", "cpus=8", "-r", "gpus=4", cwd="examples")

    assert run.statuses == expected
    assert (run.exit_code, len(expected)) == (1, 92)
    assert set(masks(run.report)) == {"enable/enable", "skipif"}


def test_our_example_passes_on_one_cpu_and_notices_a_wrong_rule(project):
    shutil.copytree(REPOSITORY / "examples/canary", project.root, dirs_exist_ok=True)

    run = project.assay("run", "-j", 1)
    assert (run.exit_code, len(run.statuses), run.stderr) == (0, 5, "")

    script = project / "trapezoid.pyt"
    script.write_text(script.read_text().replace("range(1, count)", "range(1, count // 2)"))
    assert project.assay("run").status_of("trapezoid") == "blocked"
