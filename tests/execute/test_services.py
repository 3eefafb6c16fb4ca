"""Only our own service is tested, and its crash costs the one case that brought it about."""

import socket
import sys

import pytest

SERVER = """
    import http.server, os, sys, time

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:]
            if name == "slow" and not os.path.exists("crashed"):
                open("waiting", "w").close()
                time.sleep(60)
            if name == "crash-beside":
                while not os.path.exists("waiting"):
                    time.sleep(0.01)
            if name.startswith("crash") or (name == "once" and not os.path.exists("crashed")):
                open("crashed", "w").close()
                print("out of memory", file=sys.stderr, flush=True)
                os._exit(3)
            if name.endswith("login"):
                self.server.word = b"1"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.word if name.endswith("use") else b"1")

    if os.environ.get("ONE_LIFE") and os.path.exists("starts"):
        sys.exit("the lock file is stale")
    open("starts", "a").write("start\\n")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    server.word = b"0"
    server.serve_forever()
"""

ADAPTER = """
    import os, urllib.request

    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        print(direct.open(os.environ["URL"] + "/" + os.environ["TC_SCENARIO"]).read().decode())
    except OSError:
        print('"unreachable"')
"""

FOREGROUND = f'command = ["{sys.executable}", "server.py", "${{port}}"]'
DETACHED = f'command = ["sh", "-c", "{sys.executable} server.py ${{port}} &"]\nstop = ["true"]'


def serve(project, names, service=FOREGROUND, config=None):
    project.write("server.py", SERVER)
    project.write("adapter.py", ADAPTER)
    project.suite("s", "echo 1", dict.fromkeys(names, (0, 1)), config)
    project.write(
        "assay.toml",
        f'[targets.x]\nrunner = ["{sys.executable}", "adapter.py"]\nenv.URL = "http://127.0.0.1:${{port}}"\n'
        f'known_failures = "known.txt"\n[targets.x.service]\n{service}',
    )


def run(project, *words, **options):
    return project.assay("run", "--target", "x", *words, **options)


@pytest.mark.parametrize("service", [FOREGROUND, DETACHED], ids=["foreground", "detached"])
def test_a_crash_costs_one_case_which_no_line_excuses(project, service):
    serve(project, ["a", "crash", "d", "e"], service)
    project.write("known.txt", "error: s/crash")

    done = run(project, "-j1")

    assert done.statuses == {"s/a": "pass", "s/crash": "error", "s/d": "pass", "s/e": "pass"}
    assert (done.exit_code, "out of memory" in done.case("s/crash", "x")["stderr"]) == (1, True)


@pytest.mark.parametrize("where", [(), ("--cluster", "local:2")], ids=["local", "cluster"])
def test_a_case_beside_the_crash_runs_again_and_is_not_blamed(project, where):
    if where:
        pytest.importorskip("distributed")
    serve(project, ["crash-beside"])
    # A suite that runs in order is a batch of its own.
    project.suite("t", "echo 1", {"slow": (0, 1)}, "parallel=false")

    done = run(project, "-j2", *where)

    assert done.statuses == {"s/crash-beside": "error", "t/slow": "pass"}
    assert (done.case("t/slow", "x")["attempt"], done.case("t/slow", "x")["flaky"]) == (2, False)


def test_a_case_that_gets_what_it_expects_by_killing_the_service_does_not_pass(project):
    serve(project, ["d"])
    project.scenario("s", "crash", 0, "unreachable")

    done = run(project, "-j1")

    # Its death may be seen only after the case has ended, and then the service is what is bad.
    assert (done.exit_code, done.status_of("s/d", "x")) == (1, "pass")
    assert "the service exited with status 3" in done.stdout


def test_a_crash_that_no_case_repeats_still_fails_the_run(project):
    serve(project, ["once", "z"])

    done = run(project, "-j1")

    assert done.statuses == {"s/once": "pass", "s/z": "pass", "service (teardown)": "error"}
    assert (done.exit_code, project.assay("report", "--compare", "0", "0").exit_code) == (1, 1)


def test_a_suite_with_state_is_replayed_from_its_start(project):
    serve(project, ["login", "once", "use"])
    project.script("s/setup.sh", "true")
    project.write("s/.tc-config", "parallel=false")

    done = run(project)

    assert [done.status_of(f"s/{name}", "x") for name in ("login", "once", "use")] == ["pass"] * 3


def test_a_crash_is_shown_without_what_the_service_said_of_earlier_cases(project):
    serve(project, ["before", "crash"], config="parallel=false")
    project.script("s/setup.sh", "true")

    stderr = run(project).case("s/crash", "x")["stderr"]

    assert ("out of memory" in stderr, "GET /before" in stderr) == (True, False)


def test_a_service_that_does_not_come_back_blocks_the_rest(project):
    serve(project, ["a", "crash", "d"])

    done = run(project, "-j1", env={"ONE_LIFE": "1"})

    assert done.statuses == {"s/a": "pass", "s/crash": "error", "s/d": "blocked", "service": "error"}
    assert "the lock file is stale" in done.case("service", "x")["stderr"]


def test_a_service_that_every_case_kills_is_given_up(project):
    serve(project, [f"crash{number:02}" for number in range(12)])

    done = run(project, "-j1")

    assert len(project.lines("starts")) == 20
    assert (done.status_of("s/crash11", "x"), "is not started again" in done.stdout) == ("blocked", True)


def test_update_records_nothing_from_a_service_that_crashed(project):
    serve(project, ["crash"])

    assert run(project, "--update").status_of("s/crash", "x") == "error"
    assert project.lines("s/data/crash/expected.json") == ["1"]


@pytest.mark.parametrize("check", ['ready_url = "tcp://127.0.0.1:{port}"', 'ready_command = ["test", "{port}"]'])
def test_a_stranger_is_tested_only_if_the_user_names_it(project, check):
    project.suite("s")
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        table = f"[targets.x.service]\n{check.format(port=stranger.getsockname()[1])}\n"
        project.write("assay.toml", table + 'command = ["sleep", "60"]\nstop = ["touch", "stopped"]')
        refused = run(project)
        project.write("assay.toml", table)
        named = run(project)

    assert refused.statuses == {"service": "error", "s/one": "blocked"}
    assert ("another server would be tested" in refused.stdout, (project / "stopped").exists()) == (True, False)
    assert named.statuses == {"s/one": "pass"}


def test_a_suite_named_service_is_not_the_targets_service(project):
    project.write(
        "plugin.py",
        """
        import assay

        class Broken(assay.Fixture):
            def teardown(self):
                raise assay.AssayError("the suite's own")

        @assay.hookimpl
        def assay_resolve_modifyitems(specs):
            for spec in specs:
                spec.draft.fixtures = [assay.FixtureSpec("broken", "service", assay.Scope.GROUP)]

        @assay.hookimpl
        def assay_fixture(spec):
            return Broken() if spec.kind == "broken" else None
        """,
    )
    project.write("service.pyt", "print(1)")
    project.write("assay.toml", '[targets.x.service]\ncommand = ["echo", "up"]\nready_output = "up"\nstop = ["false"]')

    done = run(project, "--plugin", "plugin.py", "service.pyt")

    assert {case["suite"]: case["reason"] for case in done.report["cases"] if case["is_fixture"]} == {
        "service.pyt": "the suite's own",
        "": "the service's stop command exited with status 1",
    }
