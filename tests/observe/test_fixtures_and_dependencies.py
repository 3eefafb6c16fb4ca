"""What a service, a hook, a plugin or a dependency read counts for the cases that rest on it."""

import json
import sys

import pytest

from ctest_trees import add, write_tree
from observing import changed, settle, shell_case
from pyt_files import pyt

SERVICE = """
    import http.server, sys

    answer = open("files/answer", "rb").read()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""

MCP_SERVER = """
    import json, sys

    answer = open("files/answer").read()
    RESULTS = {
        "initialize": {
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}
        },
        "tools/list": {"tools": [{"name": "ask", "description": "Asks.", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": answer}]},
    }
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": RESULTS.get(request["method"], {})}))
"""


@pytest.mark.parametrize("lacking", [[], ["memfd_create", "pidfd_open"]], ids=["this Python", "as on conda-forge"])
def test_what_a_service_read_counts_for_its_cases(project, lacking):
    shim = project.write("../shim/sitecustomize.py", f"import os\nfor name in {lacking}: vars(os).pop(name, None)")
    project.env["PYTHONPATH"] = str(shim.parent.resolve())
    project.write("server/main.py", SERVICE)
    project.write("files/answer", "{}")
    project.write(
        "assay.toml",
        f"""
        [targets.web]
        env = {{PORT = "${{port}}"}}
        service = {{command = {json.dumps([sys.executable, "-S", "server/main.py", "${port}"])}}}
        """,
    )
    fetch = r"""
        #!/bin/bash
        exec 3<> /dev/tcp/127.0.0.1/$PORT
        printf 'GET / HTTP/1.0\r\n\r\n' >&3
        tail -n 1 <&3
    """
    project.suite("s", fetch, scenarios="ab")
    settle(project, "--target", "web")

    project.write("files/answer", "[]")

    assert changed(project, "--target", "web").ran == {"s/a": "fail", "s/b": "fail"}


def test_what_a_hook_or_a_persistent_runner_read_counts_for_its_cases(project):
    for name in ("setup", "before_each"):
        project.suite(name, f"cat {name}.made", scenarios="ab")
        project.script(f"{name}/{name}.sh", f"cat ../files/answer > ../{name}.made")
    project.script("setup/teardown.sh", "rm ../setup.made")
    project.suite("global/s", 'echo "$ANSWER"', scenarios="ab")
    project.script("global/.tc/hooks/global_setup.sh", "echo \"export ANSWER='$(cat ../files/answer)'\" > tc-env")
    runner = """
        answer=$(cat files/answer)
        while read -r request; do
            case $request in *shutdown*) exit ;; esac
            echo '{"status": "pass", "output": "'$answer'"}'
        done
    """
    project.suite("persistent", runner, scenarios="ab", config="runner=persistent")
    shell_case(project, "bystander", "true")
    project.write("files/answer", "{}")
    # The first run leaves tc-env behind, which the next one finds.
    changed(project, "-j", "1")
    settle(project, "-j", "1")

    project.write("files/answer", "[]")

    suites = ("setup", "before_each", "global/s", "persistent")
    assert changed(project).ran == {f"{suite}/{name}": "fail" for suite in suites for name in "ab"}


def test_a_file_counts_if_it_was_read_before_a_hook_or_a_case_wrote_it(project):
    shell_case(project, "restored", "grep good f")
    project.script("restored/teardown.sh", "echo good > ../files/restored/f")
    project.suite("overwritten", 'echo good > files/f; echo "$ANSWER"')
    project.script("overwritten/setup.sh", "grep -q good ../files/f && echo export ANSWER={} > tc-env")
    for content, exit_code in (("good", 0), ("good", 0), ("bad", 1)):
        project.write("files/restored/f", f"{content}\n")
        project.write("files/f", f"{content}\n")
        run = changed(project)
        assert run.exit_code == exit_code

    assert (run.status_of("restored/one"), run.status_of("overwritten/one")) == ("fail", "blocked")


def test_what_a_setup_makes_and_its_teardown_removes_is_no_input(project):
    shell_case(project, "a", "cat made/f && test ! -e made/g && echo a >> made/g && ls made")
    project.script("a/setup.sh", "mkdir ../files/a/made; date +%N > ../files/a/made/f")
    project.script("a/teardown.sh", "rm -r ../files/a/made")

    settle(project)


def test_what_a_shared_mcp_server_read_counts_for_all_its_cases(project):
    project.write("server/main.py", MCP_SERVER)
    project.write("files/answer", "good")
    tests = [{"name": name, "steps": [{"call": "ask", "expect": {"text": "good"}}]} for name in "ab"]
    server = {"command": [sys.executable, "-Su", "server/main.py"]}
    project.write("s.mcp.json", json.dumps({"server": server, "reuse": True, "tests": tests}))
    settle(project)

    project.write("files/answer", "bad")

    ran = changed(project).ran
    assert ran.keys() == {"s/a", "s/b"}
    assert "pass" not in ran.values()


PLUGINS = {
    "as it loads": """
        ANSWER = open("files/link").read()
        def answer(case): return ANSWER
    """,
    "once for all targets": """
        @functools.cache
        def read(): return open("files/link").read()
        def answer(case): return read()
    """,
    "to share it": """
        @assay.hookimpl
        def assay_sessionstart(session): session.share("answer", open("files/link").read())
        def answer(case): return case.shared["answer"]
    """,
    "to build from it": """
        @assay.hookimpl
        def assay_sessionstart(session): shutil.copyfile("files/link", "files/built")
        def answer(case): return open("files/built").read()
    """,
}


@pytest.mark.parametrize("when", PLUGINS)
def test_what_a_plugin_read_counts(project, when):
    plugin = f"""
        import functools, shutil, assay
        {PLUGINS[when]}
        @assay.hookimpl
        def assay_runteststart(case): case.add_variables(ANSWER=answer(case))
    """
    project.write("plugins/answers.py", plugin)
    project.write("assay.toml", 'plugins = ["plugins/answers.py"]\n[targets.a.env]\nT = "a"\n[targets.b.env]\nT = "b"')
    project.suite("s", 'echo "$ANSWER"')
    project.write("files/good", "{}")
    project.write("files/bad", "[]")
    (project / "files/link").symlink_to("good")
    arguments = "-j", "1", "--target", "a", "--target", "b"
    assert changed(project, *arguments).exit_code == 0
    again = changed(project, *arguments)
    assert [case["reused"] for case in again.report["cases"]] == [when != "to share it"] * 2

    (project / "files/link").unlink()
    (project / "files/link").symlink_to("bad")

    assert [case["status"] for case in changed(project, *arguments).report["cases"]] == ["fail", "fail"]


def test_under_the_warm_start_each_scripts_reads_count_only_for_it(project):
    for name in "abc":
        project.write(f"files/{name}", "good")
        pyt(project, name, body=f"assert open(os.environ['PROJECT'] + '/files/{name}').read() == 'good'")
    settle(project, "-j", "1")

    project.write("files/b", "bad")

    assert changed(project, "-j", "1").ran == {"b": "fail"}


@pytest.fixture
def chain(project):
    """`second` judges what `first` copied from files/source, by files/wanted."""
    project.write("files/source", "a")
    project.write("files/wanted", "a")
    read = "Path(os.environ['PROJECT'], 'files', '{}').read_text()".format
    pyt(project, "first", body=f"Path('copy').write_text({read('source')})")
    copy = "Path(me.dependencies[0].working_directory, 'copy').read_text()"
    pyt(project, "second", "d.depends_on('first')", f"assert {copy} == {read('wanted')}")
    settle(project)
    return project


def test_a_dependencys_change_reaches_its_dependent_but_not_the_other_way(chain):
    chain.write("files/wanted", "b")
    assert changed(chain).ran == {"second": "fail"}
    chain.write("files/wanted", "a")
    assert changed(chain).ran == {"second": "pass"}

    chain.write("files/source", "b")

    assert changed(chain).ran == {"first": "pass", "second": "fail"}


def test_it_does_so_too_if_the_dependency_ran_alone_in_between(chain):
    chain.write("files/source", "b")
    assert changed(chain, "-k", "first").ran == {"first": "pass"}

    assert changed(chain, "-v").ran == {"second": "fail"}


def test_a_dependent_is_not_given_what_an_unobserved_run_made_from_other_inputs(chain):
    chain.write("files/source", "b")
    assert chain.assay("run", "-k", "first").exit_code == 0
    chain.write("files/source", "a")
    chain.write("files/wanted", "b")

    assert changed(chain).status_of("second") == "fail"


@pytest.mark.parametrize("cleanup", ["true", "rm ../files/made"])
def test_what_a_ctest_fixture_read_counts_for_those_that_require_it(project, cleanup):
    write_tree(
        project,
        add("start", "cat ../files/source > ../files/made", FIXTURES_SETUP="f"),
        add("user", "cmp ../files/made ../files/wanted", FIXTURES_REQUIRED="f"),
        add("stop", cleanup, FIXTURES_CLEANUP="f"),
        add("bystander", "true"),
        folder="build",
    )

    def verdicts(source, wanted):
        project.write("files/source", source)
        project.write("files/wanted", wanted)
        ran = changed(project, "build").ran
        return {name.rpartition("/")[2]: status for name, status in ran.items()}

    assert verdicts("a", "a") == dict.fromkeys(("start", "user", "stop", "bystander"), "pass")
    if cleanup == "true":
        assert verdicts("a", "a") == {}
    assert verdicts("b", "a") == {"start": "pass", "user": "fail", "stop": "pass"}
    assert verdicts("b", "b")["user"] == "pass"
