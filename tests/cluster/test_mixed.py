"""One tree of four formats gives the same verdicts and files wherever it runs."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from cluster.clusters import existing_cluster
from formats.mcp.obliged import COMMAND, say, write_tests
from mongod import mongod
from pyt_files import pyt

VERDICTS = {
    "tc/echo/same": "pass",
    "tc/echo/other": "fail",
    "tc/hooked/one": "pass",
    "sim/mesh.n=1": "pass",
    "sim/mesh.n=2": "pass",
    "sim/solve": "pass",
    "sim/report": "pass",
    "sim/differs": "diff",
    "sim/needs_differs": "blocked",
    "mcp/t/right": "pass",
    "mcp/t/wrong": "fail",
    "cts/count/right": "pass",
    "cts/count/wrong": "fail",
}
# These hold times, process ids or the whole environment.
VARYING = ("testcase.lock", "env.json", ".tc-result")


def write_tree(project):
    project.suite("tc/echo", scenarios={"same": ({"a": 1}, {"a": 1}), "other": ({"a": 1}, {"a": 2})})
    project.suite("tc/hooked", 'cat "$(dirname "$0")/made"')
    project.script("tc/hooked/setup.sh", 'echo {} > "$(dirname "$0")/made"')

    project.write("sim/tests/input.txt", "3")
    mesh = "Path('mesh').write_text(str(me.parameters.n * int(Path('input.txt').read_text()))); print(os.getcwd())"
    pyt(project, "sim/mesh", "d.parameterize('n', [1, 2]); d.link('tests/input.txt')", mesh)
    solve = """
        for one in me.dependencies:
            os.symlink(Path(one.working_directory, "mesh"), f"mesh{one.parameters.n}")
        Path("total").write_text(str(sum(int(path.read_text()) for path in Path().glob("mesh?"))))
    """
    pyt(project, "sim/solve", "d.depends_on('mesh')", solve)
    report = """
        solved = Path(me.dependencies[0].working_directory)
        assert [(solved / name).read_text() for name in ("total", "mesh1", "mesh2")] == ["9", "3", "6"]
    """
    pyt(project, "sim/report", "d.depends_on('solve')", report)
    pyt(project, "sim/differs", "", "print('off by', 0.1); sys.exit(64)")
    pyt(project, "sim/needs_differs", "d.depends_on('differs')")

    project.write("mcp/server.py", Path(COMMAND[-1]).read_bytes())
    tests = {"right": say("a", text="a"), "wrong": say("a", text="b")}
    write_tests(project, tests, "mcp/t", server={"command": [sys.executable, "-S", "server.py"]})

    project.write("cts/items.fixture.json", json.dumps([{"_id": n} for n in range(3)]))
    request = {"count": "items", "$db": "{{.Database}}"}
    counts = {name: {"request": request, "response": {"n": n, "ok": 1.0}} for name, n in (("right", 3), ("wrong", 4))}
    project.write("cts/count.json", json.dumps(counts))


def steady(text):
    return re.sub(r"\d{8}-\d{6}-[0-9a-f]{6}", "RUN", text)


def files(project):
    found = {}
    for folder, folders, names in os.walk(project.root):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (os.path.join(folder, name) for name in folders + names):
            if os.path.islink(path):
                found[steady(path)] = steady(os.readlink(path))
            elif os.path.isfile(path) and os.path.basename(folder) != ".assay":
                with open(path) as file:
                    text = steady(file.read())
                assert "assay-copy-" not in text, path
                found[steady(path)] = os.stat(path).st_mode, None if path.endswith(VARYING) else text
    return found


def outcome(project, uri, *flags):
    shutil.rmtree(project.root)
    project.root.mkdir()
    write_tree(project)
    run = project.assay("run", "--uri", uri, *flags)
    assert (run.exit_code, run.statuses) == (1, VERDICTS)
    told = ("reason", "differences", "stdout", "stderr", "exit_code")
    cases = {case["name"]: steady(json.dumps([case.get(key) for key in told])) for case in run.report["cases"]}
    return cases, files(project)


def test_a_mixed_tree_is_the_same_locally_on_two_workers_and_on_workers_that_cannot_see_it(project):
    project.env["XDG_STATE_HOME"] = str(project.scratch / "state")
    with mongod() as server:
        local = outcome(project, server.uri)
        assert local[1][f"{project.root}/.assay/runs/RUN/sim/solve/total"][1] == "9"

        assert outcome(project, server.uri, "--cluster", "local:2") == local

        # The folder above, since the project's own is made anew for each run.
        with existing_cluster(project, hide=[project.scratch]) as cluster:
            assert outcome(project, server.uri, "--cluster", cluster.address) == local
