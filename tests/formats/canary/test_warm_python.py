"""A script that is forked from a warm Python behaves like one that was started afresh."""

import json

import pytest

from pyt_files import pyt

FRESH = {"ASSAY_FRESH_PYTHON": "1"}
NOTE_START = "print('warm' if b'_warm.py' in Path('/proc/self/cmdline').read_bytes() else 'fresh')\n"
PORTRAIT = """
    import json, signal, __main__
    facts = {
        "argv": [sys.argv, sys.orig_argv], "path": sys.path, "cwd": os.getcwd(), "file": __file__,
        "names": sorted(vars(__main__)), "loader": vars(__loader__), "flags": str(sys.flags),
        "env": {name: os.environ[name] for name in ("PATH", "PWD", "PYTHONPATH", "CANARY_CPU_IDS")},
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "stdin": [sys.stdin.name, sys.stdin.seek(0), sys.stdin.read()],
        "leads_session": os.getsid(0) == os.getpid(),
        "signals": [str(signal.getsignal(number)) for number in (2, 13, 15, 17)],
    }
    print(json.dumps(facts).replace(os.getcwd(), "HERE"))
"""
ENDINGS = {
    "raises": "raise ValueError('no')",
    "asserts": "assert 1 == 2",
    "diffs": "raise canary.TestDiffed('off')",
    "exits": "sys.exit(3)",
    "exits_with_text": "sys.exit('why')",
    "crashes": "os.kill(os.getpid(), 11)",
    "interrupted": "raise KeyboardInterrupt",
    "fails_at_exit": "import atexit; atexit.register(os._exit, 4)",
    "fails_in_a_thread": "import threading; threading.Timer(0.05, os._exit, [5]).start()",
    "mocks_exit": "sys.exit = print; assert False",
    "mocks_exit_and_diffs": "sys.exit = print; raise canary.TestDiffed('off')",
    "forgets_to_close": "log = open('/dev/stdout', 'w'); log.write('unflushed')",
}


def starts(run):
    return {case["name"]: case["stdout"].split()[0] for case in run.report["cases"]}


def test_a_script_sees_the_same_process(project):
    pyt(project, "sub/one", body=PORTRAIT)
    warm, fresh = (json.loads(project.assay("run", env=env).case("sub/one")["stdout"]) for env in ({}, FRESH))
    assert warm == fresh


def test_every_way_to_end_gives_the_same_result(project):
    for name, body in ENDINGS.items():
        pyt(project, name, body=body)

    def endings(env):
        cases = project.assay("run", env=env).report["cases"]
        return {case["name"]: (case["status"], case["exit_code"], case["stdout"].count("\n")) for case in cases}

    warm, fresh = endings({}), endings(FRESH)
    assert warm == fresh
    assert [name for name, ending in warm.items() if ending[0] == "pass"] == ["forgets_to_close"]


def test_a_traceback_follows_what_was_printed_before_it(project):
    pyt(project, "one", body="print('before'); raise ValueError('after')")
    log = project.assay("run", env={"PYTHONUNBUFFERED": ""}).case("one")["stdout"]
    assert (log.split()[0], log.split()[-1]) == ("before", "after")


def test_a_script_that_python_refuses_does_not_pass(project):
    (project.root / "latin.pyt").write_bytes(b"# caf\xe9\n")
    assert project.assay("run").exit_code != 0


def test_a_module_that_an_earlier_case_built_is_the_one_imported(project):
    project.write("old/built_here.py", "OK = True")
    new = project.root / "new"
    pyt(project, "build", body=f"os.mkdir('{new}'); Path('{new}/built_here.py').write_text('OK = False')")
    pyt(project, "use", "d.depends_on('build')", "import built_here; assert built_here.OK")
    run = project.assay("run", "-j1", env={"PYTHONPATH": f"{new}:{project.root}/old"})
    assert run.statuses == {"build": "pass", "use": "fail"}


def test_cases_share_no_state(project):
    body = (
        NOTE_START + "assert not hasattr(os, 'seen') and 'SEEN' not in os.environ; os.seen = os.environ['SEEN'] = '1'"
    )
    pyt(project, "one", "d.parameterize('n', [1, 2, 3])", body)
    run = project.assay("run", "-j1")
    assert (run.exit_code, set(starts(run).values())) == (0, {"warm"})


@pytest.mark.parametrize(
    ("files", "env"),
    [
        ({}, FRESH),
        ({}, {"PYTHONPATH": "relative"}),
        ({}, {"PYTHONSAFEPATH": "1"}),
        ({"_json.py": ""}, {}),
        ({"site/sitecustomize.py": ""}, {"PYTHONPATH": "{root}/site"}),
    ],
)
def test_what_acts_at_start_up_gets_a_fresh_process(project, files, env):
    project.write("one.pyt", f"from pathlib import Path\nif __name__ == '__main__':\n    {NOTE_START}")
    for name, text in files.items():
        project.write(name, text)
    env = {name: value.format(root=project.root) for name, value in env.items()}
    assert starts(project.assay("run", env=env)) == {"one": "fresh"}


def test_a_sourced_variable_acts_on_its_own_case(project):
    project.write("vars.sh", "export PYTHONOPTIMIZE=1")
    pyt(project, "plain", body=NOTE_START + "assert False")
    pyt(project, "sourced", "d.source('vars.sh')", NOTE_START + "assert False")
    run = project.assay("run", "-j1")
    assert (run.statuses, starts(run)) == ({"plain": "fail", "sourced": "pass"}, {"plain": "warm", "sourced": "fresh"})


def test_cases_go_on_after_the_warm_python_is_killed(project):
    kill = """
        import psutil
        for sibling in psutil.Process().parent().children():
            if sibling.pid != os.getpid():
                sibling.kill()
    """
    pyt(project, "first", body=kill)
    pyt(project, "second", "d.depends_on('first')", NOTE_START + "sys.exit(1)")
    run = project.assay("run", "-j1")
    assert run.statuses == {"first": "pass", "second": "fail"}
    assert run.case("second")["stdout"] == "fresh\n"


def test_a_leak_beside_the_warm_python_is_seen_and_ended(project):
    pyt(project, "leaks", body=NOTE_START + "os.system('setsid sleep 300 &')")
    run = project.assay("run")
    assert starts(run) == {"leaks": "warm"}
    assert "leaked: left sleep" in run.case("leaks")["warnings"][0]
    assert project.surviving_processes() == []
