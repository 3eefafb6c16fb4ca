"""Running on workers that see neither the project nor each other's files."""

import asyncio
import contextlib
import json
import os
import random
import shutil
import socket
import threading
from pathlib import Path

import pytest

from cluster.clusters import existing_cluster
from desktops import require_desktop
from formats.mcp.obliged import write_tests
from harness import REPOSITORY, Project, wait_until
from pyt_files import pyt

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    hidden = tmp_path_factory.mktemp("hidden").resolve()
    with existing_cluster(Project(hidden), hide=[hidden]) as cluster:
        yield hidden, cluster


@pytest.fixture
def cluster(started):
    return started[1]


@pytest.fixture
def project(started, request):
    scratch = started[0] / request.node.name[:40]
    scratch.mkdir()
    project = Project(scratch)
    yield project
    wait_until(lambda: not project.surviving_processes())


def run_on(cluster, project, *arguments):
    return project.assay("run", "--cluster", cluster.address, *arguments)


def test_the_tree_arrives_whole_and_what_cases_wrote_comes_back(project, cluster):
    project.script("tests/tool", "echo worked")
    project.write("../library/data", "beside the project")
    (project / "relative").symlink_to("tests/tool")
    (project / "absolute").symlink_to(project / "tests/tool")
    (project / "leads out").symlink_to("../library")
    for name in (".git/config", "env/pyvenv.cfg"):
        project.write(name, "stays here")
    body = f"""
        import subprocess
        assert not os.path.exists({str(project.root)!r})
        here = Path(os.path.realpath(__file__)).parent
        for name in ("tests/tool", "relative", "absolute"):
            assert subprocess.check_output([here / name]) == b"worked\\n"
        assert (here / "relative").is_symlink() and (here / "leads out/data").read_text() == "beside the project"
        assert not (here / ".git").exists() and not (here / "env/pyvenv.cfg").exists()
        Path("bin").mkdir(); Path("bin/made").write_bytes(b"\\0\\1"); os.chmod("bin/made", 0o750); os.mkfifo("pipe")
        print("in", here)
        sys.exit(64)
    """
    pyt(project, "t", "", body)
    plugin = f"""
        import assay
        @assay.hookimpl
        def assay_runtest_finish(case):
            case.evidence.add_image("seen", {PNG!r})
    """
    project.write("../plugin.py", plugin)

    run = run_on(cluster, project, "--plugin", "../plugin.py")

    made = project / "TestResults/t/bin/made"
    assert (run.statuses, made.read_bytes(), made.stat().st_mode & 0o777) == ({"t": "diff"}, b"\0\1", 0o750)
    assert f"in {project.root}\n" in project.assay("log", "t").stdout
    assert (project / "TestResults/t/t.pyt").resolve() == project / "t.pyt"
    assert [path.read_bytes() for path in project.root.glob(".assay/runs/*/.evidence/*.png")] == [PNG]
    assert "assay-copy-" not in run.output + json.dumps(run.report)
    for worker in cluster.workers:
        scratch = Path(f"/proc/{worker.pid}/root{cluster.folder}/scratch")
        assert scratch.is_dir()
        wait_until(lambda scratch=scratch: not any("assay-copy-" in path for path, _, _ in os.walk(scratch)))


def test_outputs_reach_dependents_on_every_worker_and_from_an_earlier_run(project, cluster):
    made = """
        Path("mesh").write_text("fine")
        Path(os.path.realpath(__file__)).with_name("in the tree").write_text(os.getcwd())
    """
    pyt(project, "first", "", made)
    pyt(project, "second", "d.depends_on('first')", "os.symlink(me.dependencies[0].working_directory + '/mesh', 'm')")
    reads = """
        import time
        assert Path(me.dependencies[0].working_directory, "m").read_text() == "fine"
        assert Path(Path(os.path.realpath(__file__)).with_name("in the tree").read_text(), "mesh").exists() or EARLIER
        Path("machine").write_text(os.readlink("/proc/self/ns/mnt"))
        time.sleep(1)
    """
    directives = "d.parameterize('n', [1, 2, 3, 4]); d.depends_on('second')"
    pyt(project, "third", directives, reads.replace("EARLIER", "False"))

    assert run_on(cluster, project).exit_code == 0
    assert len({path.read_text() for path in project.root.glob("TestResults/third*/machine")}) == 2

    pyt(project, "third", directives, reads.replace("EARLIER", "True"))
    again = run_on(cluster, project, "--only", "not_pass")
    assert again.statuses == {f"third.n={n}": "pass" for n in (1, 2, 3, 4)}


def test_what_a_worker_that_shares_the_tree_builds_reaches_one_with_a_copy(tmp_path):
    project = Project(tmp_path.resolve())
    project.write("program", "old")
    project.write("leftover", "")
    here = "here = Path(os.path.realpath(__file__)).parent\n"
    build = "(here / 'program').write_text('new'); (here / 'leftover').unlink(); (here / 'lib').mkdir()"
    use = (
        "assert (here / 'program').read_text() == 'new'; assert not (here / 'leftover').exists(); os.stat(here / 'lib')"
    )
    pyt(project, "first", "d.parameterize('far', [1])")
    pyt(project, "build", "d.parameterize('near', [1]); d.depends_on('first.*')", here + build)
    pyt(project, "use", "d.parameterize('far', [1]); d.depends_on('build.*')", here + use)
    with existing_cluster(project, workers=0) as mixed:
        mixed.add_worker("--resources", "near=1")
        mixed.add_worker("--resources", "far=1", hide=[project.scratch])
        mixed.wait_for_workers()

        run = run_on(mixed, project, "-r", "near=1", "-r", "far=1")

    assert list(run.statuses.values()) == ["pass"] * 3


def test_paths_in_the_coordinators_variables_lead_into_the_copy(project, cluster):
    project.write("lib/mine.py", "")
    project.write("lib/helper.py", "")
    project.write("plugin.py", "import helper")
    project.script("bin/tool", 'cat "$PROJECT/lib/mine.py"')
    pyt(project, "t", "", "import mine, subprocess; subprocess.run(['tool'], check=True)")
    env = {"PYTHONPATH": str(project / "lib"), "PATH": f"{project / 'bin'}:{project.env['PATH']}"}

    run = project.assay("run", "--cluster", cluster.address, "--plugin", "plugin.py", env=env)

    assert run.statuses == {"t": "pass"}


def test_a_secret_with_a_path_in_it_stays_hidden(project, cluster):
    project.write("assay.toml", 'secrets = ["DSN"]')
    pyt(project, "t", "", "print(os.environ['DSN']); sys.exit(1)")
    env = {"DSN": f"host=db ca={project.root}/ca password=hunter2 key={project.root}/key"}

    run = project.assay("run", "--cluster", cluster.address, env=env)

    shown = run.output + json.dumps(run.report) + project.assay("log", "t").stdout
    assert (run.statuses, "***" in shown, "hunter2" in shown) == ({"t": "fail"}, True, False)


def test_a_retry_leaves_nothing_of_the_attempt_before(project, cluster):
    # The one folder that all can see.
    flag = cluster.folder / "tried"
    body = f"""
        first = not os.path.exists({str(flag)!r})
        Path({str(flag)!r}).touch(); Path("from the first" if first else "from the second").touch()
        sys.exit(first)
    """
    pyt(project, "flaky", "", body)
    lists = "assert [p.name for p in Path(me.dependencies[0].working_directory).glob('from*')] == ['from the second']"
    pyt(project, "after", "d.parameterize('n', [1, 2, 3]); d.depends_on('flaky')", lists)

    assert run_on(cluster, project, "--retries", 1).exit_code == 0
    assert [path.name for path in project.root.glob("TestResults/flaky/from*")] == ["from the second"]


def test_update_writes_to_the_users_files(project, cluster):
    project.suite("tc", scenarios={name: ({"new": name}, {}) for name in "abc"})
    project.write("pyt/gold", "old")
    compares = "Path('out').write_text('new'); canary.difflib.unix_diff('out', 'gold')"
    pyt(project, "pyt/t", "d.copy('gold'); d.baseline(src='out', dst='gold')", compares)
    step = {"call": "give", "args": {"content": [], "structuredContent": {"n": 1}}, "expect": {"snapshot": True}}
    write_tests(project, dict.fromkeys("abcd", step), "mcp/t")
    assert "pass" not in run_on(cluster, project).statuses.values()

    assert run_on(cluster, project, "--update").exit_code == 0

    assert list(project.assay("run").statuses.values()) == ["pass"] * 8


def test_a_table_line_that_is_written_after_its_case_comes_back(project, cluster):
    project.script("t/run", "cat")
    project.write("t/data/x.cases.jsonl", '{"name": "a", "input": 1}\n')

    assert run_on(cluster, project, "--update").statuses == {"t/x/a": "pass"}

    assert project.lines("t/data/x.cases.jsonl") == ['{"name": "a", "input": 1, "expected": 1}']


def test_tests_and_a_workspace_outside_the_project_are_sent(project, cluster):
    project.suite("../elsewhere/tc", scenarios={"good": ({}, {}), "bad": ({}, {"a": 1})})
    pyt(project, "../elsewhere/a", "", "Path('out').touch()")
    pyt(
        project,
        "../elsewhere/b",
        "d.depends_on('a')",
        "assert Path(me.dependencies[0].working_directory, 'out').exists()",
    )

    run = run_on(cluster, project, "../elsewhere", "--workspace", project.scratch / "work")

    assert run.statuses == {"tc/good": "pass", "tc/bad": "fail", "a": "pass", "b": "pass"}
    assert len(list(project.scratch.glob("work/runs/*/a/out"))) == 1


def test_files_that_cannot_come_back_make_an_error_of_a_pass(project, cluster):
    pyt(project, "huge", "", "open('sparse', 'wb').truncate(3 << 30)")
    pyt(project, "after", "d.depends_on('huge')")

    run = run_on(cluster, project)

    assert (run.exit_code, run.statuses) == (1, {"huge": "error", "after": "blocked"})
    assert "the limit is 2 GiB" in run.case("huge")["reason"]


def test_what_hooks_write_and_clear_away_is_as_in_a_local_run(project, cluster):
    project.suite("tc", "sleep 0.2; echo {}", scenarios=("one", "two"))
    project.script("tc/setup.sh", 'touch "$(dirname "$0")/scratch"')
    project.script("tc/teardown.sh", 'cd "$(dirname "$0")" && mv scratch kept')

    assert run_on(cluster, project).exit_code == 0
    assert [(project / "tc" / name).exists() for name in ("scratch", "kept")] == [False, True]


def test_a_desktop_scenarios_results_come_back(project, cluster):
    require_desktop()
    left_out = shutil.ignore_patterns("results", ".assay", "prose")
    shutil.copytree(REPOSITORY / "examples/desktop", project.root, dirs_exist_ok=True, ignore=left_out)

    run = run_on(cluster, project, "scenarios/TC-SCREENSHOT-001.md")

    folder = project / "results/latest/TC-SCREENSHOT-001"
    assert (run.exit_code, json.loads((folder / "result.json").read_text())["status"]) == (0, "PASS")
    assert list(folder.rglob("*.png"))


@contextlib.contextmanager
def metered(address):
    """Another address for the scheduler, and the size of each piece that is sent to it there."""
    sizes = []

    async def copy(reader, writer, record):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 20):
                record.append(len(data))
                writer.write(data)
                await writer.drain()

    async def relay(reader, writer):
        answers, onward = await asyncio.open_connection("127.0.0.1", int(address.rpartition(":")[2]))
        await asyncio.gather(copy(reader, onward, sizes), copy(answers, writer, []))

    async def serve():
        async with await asyncio.start_server(relay, sock=listener):
            await asyncio.to_thread(finished.wait)

    listener, finished = socket.create_server(("127.0.0.1", 0)), threading.Event()
    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    try:
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}", sizes
    finally:
        finished.set()
        thread.join()


def test_the_tree_goes_once_to_each_worker_that_needs_it(project, cluster, tmp_path):
    size = 4 << 20

    def trees_sent(project):
        project.write("ballast", random.Random(0).randbytes(size))
        pyt(project, "t", "d.parameterize('n', list(range(8)))", "import time; time.sleep(0.4)")
        with metered(cluster.address) as (address, sizes):
            assert list(project.assay("run", "--cluster", address).statuses.values()) == ["pass"] * 8
        return sum(sizes) // size

    assert trees_sent(project) == len(cluster.workers)
    assert trees_sent(Project(tmp_path.resolve())) == 0


def _worker_with_own_files(cluster, project, files):
    """Add a worker that has these files, and no others, at the project's path."""
    worker = cluster.add_worker(hide=[project.root])
    cluster.wait_for_workers()
    for name, text in files.items():
        path = Path(f"/proc/{worker.pid}/root{project.root}") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return worker


@pytest.mark.parametrize(("files", "refusal"), [("auto", "has files of its own at"), ("shared", "does not see the")])
def test_a_worker_with_another_checkout_at_the_same_path_is_refused(tmp_path, files, refusal):
    project = Project(tmp_path.resolve())
    project.write("assay.toml", f'[cluster]\nfiles = "{files}"\n')
    project.write("answer", "broken")
    pyt(project, "t", "", f"assert Path({str(project / 'answer')!r}).read_text() == 'right'")
    with existing_cluster(project, workers=0) as cluster:
        _worker_with_own_files(cluster, project, {"answer": "right", "t.pyt": (project / "t.pyt").read_text()})

        run = run_on(cluster, project)

    assert (run.exit_code, run.statuses) == (2, {"t": "cancelled"})
    assert refusal in run.output


def test_a_worker_may_have_its_own_python_environment_in_the_project(tmp_path):
    project = Project(tmp_path.resolve())
    project.write("env/pyvenv.cfg", "ours")
    pyt(project, "t", "", "assert Path(os.path.realpath(__file__), '../env/pyvenv.cfg').resolve().read_text() == 'its'")
    with existing_cluster(project, workers=0) as cluster:
        _worker_with_own_files(cluster, project, {"env/pyvenv.cfg": "its"})

        assert run_on(cluster, project).statuses == {"t": "pass"}
