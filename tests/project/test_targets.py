"""The same cases on several targets, each with its own variables and service."""

import json
import sys

import pytest

from harness import wait_until

SERVER = """
    import http.server, os, sys, time

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/crash":
                os._exit(3)
            warm = time.time() > started + 0.3
            self.send_response(200 if warm else 503)
            self.end_headers()
            self.wfile.write(b"1")

    open("starts", "a").write(sys.argv[1] + "\\n")
    started = time.time()
    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""

ADAPTER = """
    import os, urllib.request

    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        print(direct.open(os.environ["URL"] + "/" + os.environ["TC_SCENARIO"]).read().decode())
    except OSError:
        print('"unreachable"')
"""


def matrix(run):
    return {(case["name"], case["target"]): case["status"] for case in run.report["cases"]}


def served(name, more=""):
    return f"""
        [targets.{name}]
        runner = ["{sys.executable}", "adapter.py"]
        env = {{ URL = "http://127.0.0.1:${{port}}" }}
        {more}
        [targets.{name}.service]
        command = ["{sys.executable}", "server.py", "${{port}}"]
        ready_url = "http://127.0.0.1:${{port}}/health"
    """


@pytest.fixture
def web(project):
    project.write("server.py", SERVER)
    project.write("adapter.py", ADAPTER)
    project.suite("s", "echo 1", {"a": (0, 1), "b": (0, 1)})
    return project


def test_each_case_runs_on_each_target_and_no_result_is_overwritten(project):
    project.suite("s", 'echo "$ANSWER"', {"one": (0, 1)})
    project.write("assay.toml", '[targets.a]\nenv.ANSWER = "${GIVEN:-1}"\n[targets.b]\nenv.ANSWER = "${GIVEN}"')

    run = project.assay("run", "--target", "all", env={"GIVEN": ""})
    assert matrix(run) == {("s/one", "a"): "pass", ("s/one", "b"): "error"}
    run = project.assay("run", "--target", "b", env={"GIVEN": "2"})

    assert "rerun: assay run s/one --target b" in run.stdout
    assert [json.loads(project.lines(f"s/.tc-result.{name}")[0])["status"] for name in "ab"] == ["pass", "fail"]
    latest = project.assay("status", "--json").json["cases"]
    assert [(case["target"], case["status"]) for case in latest] == [("a", "pass"), ("b", "fail")]


def test_targets_run_at_the_same_time(project):
    project.suite("s", 'touch "$ME"; until [ -e a ] && [ -e b ]; do sleep 0.02; done; echo {}')
    project.write("assay.toml", '[targets.a]\nenv.ME = "a"\n[targets.b]\nenv.ME = "b"')

    assert project.assay("run", "-j2", "--target", "a", "--target", "b", "--timeout", "30").exit_code == 0


def test_dependencies_and_directories_stay_within_a_target(project):
    project.write("first.pyt", "import os\nif __name__ == '__main__':\n    assert os.environ['OK']")
    project.write("second.pyt", "import canary\ncanary.directives.depends_on('first')")
    project.write("assay.toml", '[targets.a]\nenv.OK = "1"\n[targets.b]\nenv.OK = ""')

    assert matrix(project.assay("run", "--target", "all")) == {
        ("first", "a"): "pass",
        ("first", "b"): "fail",
        ("second", "a"): "pass",
        ("second", "b"): "blocked",
    }
    assert "AssertionError" in (project / "TestResults/b/first/canary-out.txt").read_text()
    assert "AssertionError" not in (project / "TestResults/a/first/canary-out.txt").read_text()


def test_a_service_starts_once_on_a_port_of_its_own_and_is_stopped(web):
    web.write("assay.toml", served("x") + served("y") + 'stop = ["touch", "stopped"]')

    run = web.assay("run", "--target", "all", "-j4", cwd="s")

    assert (run.exit_code, len(run.report["cases"])) == (0, 4)
    assert len(web.lines("starts")) == len(set(web.lines("starts"))) == 2
    assert (web / "stopped").exists()


@pytest.mark.parametrize(
    ("table", "said", "exit_code"),
    [
        ('service = { command = ["sh", "-c", "echo no disk >&2; exit 4", "${port}"] }', "no disk", 1),
        ('service = { command = ["sleep", "60"], ready_output = "up", timeout = 0.3 }', "not ready after 0.3 s", 1),
        ('service = { ready_url = "tcp://127.0.0.1:${port}", timeout = "300ms" }', "Connection refused", 1),
        ('service = { command = ["nowhere"], ready_command = ["false"] }', "no program named 'nowhere'", 1),
        ('uri = "${NOT_SET}"', "needs ${NOT_SET}, which is not set", 2),
    ],
    ids=["exits", "silent", "closed", "missing", "unset"],
)
def test_an_unreachable_target_fails_its_own_column_only(web, table, said, exit_code):
    web.write("assay.toml", f"[targets.up]\n[targets.down]\nknown_failures = 'known.txt'\n{table}")
    web.write("known.txt", "error,timeout: *")

    run = web.assay("run", "--target", "all")

    assert matrix(run) == {
        ("service", "down"): "error",
        **{(f"s/{name}", "up"): "pass" for name in "ab"},
        **{(f"s/{name}", "down"): "blocked" for name in "ab"},
    }
    assert (run.exit_code, said in run.output) == (exit_code, True)


def test_a_service_dies_with_assay(web):
    web.write("assay.toml", served("x"))
    web.write("adapter.py", "import time; open('busy', 'w'); time.sleep(60)")
    started = web.start("run", "--target", "x")
    wait_until((web / "busy").exists)

    started.process.kill()
    started.finish()

    wait_until(lambda: not web.surviving_processes())


def test_update_records_from_the_reference_alone(project):
    project.suite("s", 'echo "$ANSWER"', {"one": (0, 0)})
    project.write("assay.toml", '[targets.a]\nenv.ANSWER = "1"\n[targets.b]\nenv.ANSWER = "2"\nreference = true')

    assert project.assay("run", "--update", "--target", "a").exit_code == 2
    project.assay("run", "--update", "--target", "all")

    assert project.lines("s/data/one/expected.json") == ["2"]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("service = { command = ['x'] }", "no way to tell when it is ready"),
        ("service = { comand = ['x'] }", "did you mean 'command'?"),
        ("service = { ready_url = 'localhost:80' }", "must begin with http://"),
        ("known_failure = 'x'", "did you mean 'known_failures'?"),
    ],
)
def test_a_mistake_in_a_target_has_its_line(project, table, said):
    project.write("assay.toml", f"[targets.a]\n{table}")

    run = project.assay("run", "--target", "a")

    assert (run.exit_code, "assay.toml:2:" in run.stderr, said in run.stderr) == (2, True, True)


def test_only_does_not_trust_a_result_from_before_the_targets_settings_changed(project):
    project.write("assay.toml", '[targets.t]\nenv = { ANSWER = "${WHICH}", PORT = "${port}" }')
    project.suite("s", "echo $ANSWER", {"one": ({}, 1)})

    def run(which, only):
        return project.assay("run", "--target", "t", "--only", only, env={"WHICH": which})

    assert run("1", "all").statuses == {"s/one": "pass"}
    assert run("1", "not_pass").statuses == {}
    changed = run("2", "failed")
    assert changed.statuses == {"s/one": "fail"}
    assert "running 1 case again" in changed.stdout


def test_a_targets_port_is_none_that_the_system_could_hand_to_another(project):
    project.write("assay.toml", "".join(f'[targets.{name}]\nenv = {{ PORT = "${{port}}" }}\n' for name in "ab"))
    project.suite("s", 'echo $PORT >> "$PROJECT/ports"; echo {}')

    assert project.assay("run", "--target", "all").exit_code == 0

    with open("/proc/sys/net/ipv4/ip_local_port_range") as file:
        low, high = map(int, file.read().split())
    assert len({port for port in map(int, project.lines("ports")) if not low <= port <= high}) == 2
