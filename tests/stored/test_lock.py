"""A `testcase.lock` that a7ec265 wrote for `lock/solve.pyt.txt`. Its two absolute paths are placeholders."""

import json
from pathlib import Path

import pytest

from pyt_files import lock_of, pyt

STORED = Path(__file__).with_name("lock")

READ_JOB = """
    os.chdir(Path(os.environ["PROJECT"], "TestResults", "solve.n=2"))
    job = canary.get_job()
    seen = [job.name, job.family, job.file, job.parameters.n, job.keywords, job.attributes, job.measurements]
    seen += [job.status.outcome, job.cpu_ids, job.sources, job.baseline, canary.config.get("run:writer")]
    Path(os.environ["PROJECT"], "seen").write_text(__import__("json").dumps(seen))
"""


@pytest.fixture
def released(project):
    """A project whose one finished case has the stored lock."""
    project.write(".canary-root", "")
    project.write("gold", "old")
    project.write("solve.pyt", (STORED / "solve.pyt.txt").read_bytes())
    assert project.assay("run").statuses == {"solve.n=2": "pass"}
    directory = (project / "TestResults/solve.n=2").resolve()
    text = (STORED / "testcase.lock").read_text()
    text = text.replace("<root>", str(project.root)).replace("<directory>", str(directory))
    (directory / "testcase.lock").write_text(text)
    return project


def test_a_script_reads_the_whole_lock(released):
    pyt(released, "reader", body=READ_JOB)

    assert released.assay("run", "reader.pyt").statuses == {"reader": "pass"}

    gold = str(released / "gold")
    assert json.loads((released / "seen").read_text()) == [
        "solve.n=2",
        "solve",
        str(released / "solve.pyt"),
        2,
        ["fast"],
        {"writer": "a7ec265"},
        {"residual": 0.5},
        "SUCCESS",
        ["0"],
        {"copy": [[gold, "gold"]]},
        [["out", gold]],
        "a7ec265",
    ]


def test_a_dependent_sees_what_the_released_run_set(released):
    body = "Path(os.environ['PROJECT'], 'seen').write_text(me.dependencies[0].attributes['writer'])"
    pyt(released, "dependent", "d.depends_on('solve.n=2')", body)

    released.assay("collect")
    done = released.assay("exec", "dependent.pyt")

    assert (done.exit_code, released.lines("seen")) == (0, ["a7ec265"])


def test_rebaseline_records_beside_it_and_leaves_it_as_it_is(released):
    before = lock_of(released, "solve.n=2")

    done = released.assay("rebaseline", "solve.pyt")

    assert (done.exit_code, released.lines("gold")) == (0, ["new"])
    assert lock_of(released, "solve.n=2") == before
