"""Each code block of the manual is run, or read by the real reader, or listed here with the reason that it is not.

test_walkthroughs.py runs the `console` blocks and saves those with a title, test_commands.py parses all blocks of
commands, and every TOML block is read as assay.toml. Any other needs `@shows`, or `<!-- not run: reason -->` above it.
"""

import json
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
import yaml

import manual
from desktops import APPS_TOML, require_desktop
from harness import REPOSITORY, first_in_ci, require
from mongod import mongod

BLOCKS = [block for page in manual.WRITTEN_PAGES for block in manual.blocks(page) if not block.is_walked_through]
SETTINGS = [block for block in BLOCKS if block.language == "toml" and not block.is_excused]
# A page, a part of the block ("" for all that name no language), and the reason.
NOT_RUN_HERE = [
    ("docs/maintainers/architecture.md", "", "diagrams"),
    ("docs/desktop-evidence.md", "1. 3 cases", "output that tests/formats/desktop/test_failures.py checks"),
    ("docs/desktop-recording.md", "", "steps of the kinds that tests/formats/desktop/test_record*.py check"),
    ("docs/docdb.md", "1. 9 cases", "output that tests/formats/docdb/test_causes.py checks"),
    ("docs/docdb-servers.md", "its fixture was incomplete", "output for an imagined server"),
    ("docs/fuzz-tc.md", "found/crash-", "a drawing of the folder that a search writes"),
    ("docs/scoreboard.md", "$gte", "output for an imagined server; tests/report/test_scoreboard.py has real output"),
    ("docs/html-report.md", "report.html#", "links of the kinds that the browser tests open"),
    ("docs/mcp.md", "1. 10 cases", "output that tests/formats/mcp/test_causes.py checks"),
    ("docs/reports.md", "rerun: ", "lines of the kinds that tests/report/test_rerun_lines.py follows"),
    ("docs/targets.md", "RETRY", "output for an imagined service"),
    ("docs/changed.md", "", "output for an imagined project; tests/observe has real output"),
    ("docs/commands.md", "Watching for changes", "output for an imagined project; tests/watch has real output"),
    ("docs/failures.md", "", "output for an imagined project; tests/report/test_causes.py has real output"),
    (
        "docs/desktop-evidence.md",
        "summary.json",
        "a drawing of the folder that tests/formats/desktop/test_evidence.py checks",
    ),
    (
        "docs/reports.md",
        "known failures ~",
        "output for an imagined project; tests/report/test_matrix.py has real output",
    ),
]
SHOWN = []
NOTES_SERVER = """
    const send = (id, result) => console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
    const says = (text, isError) => ({content: [{type: "text", text}], isError});
    try {
      if (process.env.CONFIG) JSON.parse(require("fs").readFileSync(process.env.CONFIG));
    } catch {
      console.error("Invalid JSON");
      process.exit(1);
    }
    const notes = {}, tools = ["archive", "create", "delete", "get", "search"];
    require("readline").createInterface({input: process.stdin}).on("line", (line) => {
      const {id, method, params} = JSON.parse(line);
      if (method == "initialize") {
        const serverInfo = {name: "notes", version: "1"};
        send(id, {protocolVersion: "2025-11-25", capabilities: {tools: {}}, serverInfo});
      } else if (method == "tools/list") {
        send(id, {tools: tools.map((name) => ({name, inputSchema: {type: "object"}}))});
      } else if (method == "tools/call") {
        const key = params.arguments?.id ?? require("crypto").randomUUID();
        if (params.name != "get") notes[key] = {id: key, ...params.arguments};
        send(id, notes[key] ? says(JSON.stringify(notes[key]), false) : says("not found", true));
      } else if (method == "ping") {
        send(id, {});
      } else if (id !== undefined) {
        console.log(JSON.stringify({jsonrpc: "2.0", id, error: {code: -32601, message: "Method not found"}}));
      }
    });
"""


def shows(page, **parts):
    """Gives a test blocks of a page, each found by a part of its text."""
    found = {name: manual.block(page, part) for name, part in parts.items()}
    SHOWN.extend(found.values())
    return pytest.mark.parametrize(list(found), [[block.text for block in found.values()]], ids=[page])


def follow(project, commands):
    """As typed into a shell. Each must succeed."""
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 600}
    script = "".join(f"{{ {line}\n}} || exit\n" for line in commands.splitlines())
    done = subprocess.run(["sh", "-c", script], cwd=project.root, env=project.env, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def is_excused(block):
    if block.is_excused:
        return True
    if (block.page, block.language) == ("docs/desktop-phrases.md", "text"):
        return True  # tests/formats/desktop/test_phrases.py reads each line of these.
    if block.page == "docs/changed.md" and block.language in ("text", "yaml"):
        return True  # tests/observe checks the list of variables, and restores a workspace as the CI job does.
    return any(page == block.page and part in block.text and not block.language for page, part, _ in NOT_RUN_HERE)


def test_no_block_is_left_out_unnoticed():
    rest = [block for block in BLOCKS if not (block.is_commands or block in SETTINGS + SHOWN)]

    assert [str(block) for block in rest if not is_excused(block)] == [], "give it a test, or a line in NOT_RUN_HERE"


def test_no_excuse_outlives_its_block():
    assert [
        (page, part) for page, part, _ in NOT_RUN_HERE if not any(part in one.text for one in manual.blocks(page))
    ] == []


def lint_with(project, settings):
    project.suite("tests/any")
    # For the settings that rename those files.
    project.write("tests/any/data/one/params.json", "{}")
    project.write("tests/any/data/one/result.json", "{}")
    project.write("tools/checks.py", "")
    project.write("tests/TC-KEYBOARD-001.md", manual.block("docs/desktop.md", "# Test Case").text)
    project.write("assay.toml", settings)
    return project.assay("lint")


@pytest.mark.parametrize("block", SETTINGS, ids=str)
def test_settings_are_accepted(project, block):
    assert lint_with(project, block.text).exit_code == 0


@pytest.mark.parametrize("block", first_in_ci(SETTINGS, 1), ids=str)
def test_a_wrong_key_among_those_settings_is_refused(project, block):
    assert "no_such_key" in lint_with(project, block.text + "no_such_key = 1").stderr


def test_the_pages_open_with_tests_that_pass_and_that_fit_in_one_project(project):
    require("cmake")
    follow(project, manual.block("README.md", "assay new").commands[0])

    for page, cases in {"tc": 1, "canary": 2, "vvt": 2, "ctest": 1, "mcp": 3}.items():
        assert f": {cases} passed" in follow(project, manual.blocks(f"docs/{page}.md")[0].text)

    assert "10 cases in 6 suites: 0 errors, 0 warnings" in project.assay("lint").stdout


@shows("docs/tc.md", exchange='"shutdown"')
def test_a_persistent_runner_hears_and_says_what_is_shown(project, exchange):
    question, reply, farewell = (line.split(None, 1)[1] for line in exchange.splitlines())
    script = f"read -r a; printf '%s\\n' '{reply}'; read -r b; printf '%s\\n' \"$a\" \"$b\" > heard"
    project.suite("sums", script, {"adds": ({}, {"sum": 3})}, "runner=persistent")

    assert project.assay("run").statuses == {"sums/adds": "pass"}
    question = question.replace("/path/to", str(project / "sums/data/adds"))
    assert list(map(json.loads, project.lines("heard"))) == [json.loads(question), json.loads(farewell)]


@shows("docs/canary.md", script="import canary")
def test_the_pyt_file(project, script):
    project.write("a.pyt", script)

    assert project.assay("run").statuses == {"a.n=2": "pass", "a.n=3": "xfail"}


@shows("docs/measurements.md", script="import canary", tag="<CTest", failure="at least 80", moved="->")
def test_the_measurements_and_what_is_shown_of_them(project, script, tag, failure, moved):
    require("ctest")
    project.write("solver/cg.pyt", script)
    project.write("CTestTestfile.cmake", f"add_test(tagged echo [[{tag}]])")
    run = project.assay("run")
    assert run.exit_code == 0
    assert [case["measurements"] for case in run.report["cases"]] == [{"gflops": 96.5}] * 2

    project.write("solver/cg.pyt", script.replace("96.5", "3"))

    assert " ".join(failure.split()) in " ".join(project.assay("run").stdout.split())
    assert moved in project.assay("report", "--compare").stdout


@shows("docs/vvt.md", script="#VVT", settings="[vvt]")
def test_the_vvt_file(project, script, settings):
    project.write("assay.toml", settings)
    project.write("a.vvt", script)

    run = project.assay("run", "-r", "cpus=4", "--tags", "nightly")

    assert list(run.statuses.values()) == ["pass", "pass"]
    assert {log.read_text() for log in project.root.glob("TestResults/*/execute.log")} == {"1 0.5\n", "4 0.001\n"}


@shows("docs/cram.md", session="(no-eol)", settings="[cram]")
def test_the_cram_file_passes_and_its_settings_count(project, session, settings):
    require("bash")
    project.write("two/it.t", session.encode())
    project.write("four/it.t", session.replace("\n  ", "\n    ").encode())
    project.write("four/.cramrc", settings)
    shutil.copytree(REPOSITORY / "examples/cram", project / "example")

    assert project.assay("run").statuses == {"two/it": "pass", "four/it": "pass", "example/tally": "pass"}
    assert ": 1 passed" in follow(project, manual.blocks("docs/cram.md")[0].text)


@shows("docs/tc-tables.md", table="refuses text", settings="cases=jq")
def test_the_table_and_the_command_give_their_cases(project, table, settings):
    require("jq")
    project.script("sums/run", "jq '{sum: (.a + .b | floor)}'")
    project.write("sums/data/t.cases.jsonl", table)
    project.script("schemas/run", "cat")
    project.write("schemas/.tc-config", settings)
    tests = [{"description": "one", "data": 1, "valid": True}, {"description": "text", "data": "", "valid": False}]
    project.write("schemas/draft7/type.json", json.dumps([{"description": "numbers", "schema": {}, "tests": tests}]))

    sums = project.assay("run", "sums")
    listed = project.assay("list", "schemas/type")

    assert sorted(sums.statuses.values()) == ["pass", "pass", "pass", "skip"]
    assert re.findall(r"schemas/type/numbers/(\w+)", listed.stdout) == ["one", "text"]


@shows("docs/ctest.md", commands="--ctest-config", as_ctest="--test-dir", parallel="CTEST_PARALLEL_LEVEL")
def test_the_commands_for_a_build_tree(project, commands, as_ctest, parallel):
    require("cmake")
    shutil.copytree(REPOSITORY / "examples/ctest", project / "lib", ignore=shutil.ignore_patterns("build"))
    top = "cmake_minimum_required(VERSION 3.20)\nproject(top NONE)\nenable_testing()\nadd_subdirectory(lib)"
    project.write("CMakeLists.txt", top)
    project.write("gpus.json", json.dumps({"version": {"major": 1, "minor": 0}, "local": [{"gpus": [{"id": "0"}]}]}))

    shown = follow(project, f"cmake -B build\n{commands}{as_ctest}{parallel}")

    assert re.findall(r": (\d+) passed", shown) == ["4", "1", "1", "4", "4", "4", "1", "4", "4", "4"]


@shows("docs/ctest.md", tags="<CTestLabel>")
def test_the_tags_in_a_ctest_tests_output(project, tags):
    require("ctest")
    project.write("CTestTestfile.cmake", f"add_test(t echo [[{tags}]])")
    project.write("mesh.png", b"\x89PNG\r\n\x1a\n")
    project.write("history.csv", "1")

    case = project.assay("run").case("t")

    assert case["measurements"] == {"residual": 1e-9, "solver": "gmres", "Details": "It took 12 steps."}
    assert case["tags"] == ["ctest", "converged"]


@pytest.fixture(scope="module")
def database():
    with mongod() as server:
        yield server


def on(database, commands):
    """The manual's server is the reader's own, so ours takes its place."""
    assert "mongodb://127.0.0.1:27017/" in commands
    return commands.replace("mongodb://127.0.0.1:27017/", database.uri)


@shows("docs/docdb.md", commands="assay new")
@shows("docs/docdb-files.md", suite='"1-count"', fmt="docdb fmt", convert="docdb convert")
def test_a_database_suite_is_made_run_formatted_and_converted(project, database, commands, suite, fmt, convert):
    assert ": 1 passed" in follow(project, on(database, commands))

    project.write("cts/values.fixture.json", "[]")
    project.write("cts/suite.json", suite)
    assert project.assay("run", "cts", "--uri", database.uri).statuses == {"cts/suite/1-count": "pass"}

    follow(project, re.sub(r"\[.*\]", "", fmt) + re.sub(r"[][]", "", fmt + convert))
    assert "db.runCommand" in (project / "OUT_DIR/suite/1-count.request.js").read_text()


@shows("docs/docdb-steps.md", saved="1-upsert", loose='"unordered"', transaction="2-commit", condition='"version"')
def test_the_steps_of_a_database_suite(project, database, saved, loose, transaction, condition):
    """The server is no replica set, so what requires one is read and then skipped."""
    find = {"find": "items", "projection": {"_id": 0}, "$db": "{{.Database}}"}
    cursor = {"firstBatch": [{"tags": ["b", "a"]}], "id": {"$numberLong": "0"}, "ns": "{{.Database}}.items"}
    case = json.dumps({"request": find, "response": {"cursor": cursor, "ok": 1.0}})
    project.write("cts/items.fixture.json", json.dumps([{"_id": 1, "tags": ["a", "b"], "more": 1}]))
    for name, keys in {"loose": loose, "condition": condition}.items():
        project.write(f"cts/{name}.json", f'{{"a": {{{keys}, {case[1:]}}}')
    project.write("cts/saved.json", saved)
    project.write("cts/transaction.json", transaction)

    assert project.assay("run", "cts", "--uri", database.uri).statuses == {
        "cts/saved/1-upsert": "pass",
        "cts/saved/2-count": "pass",
        "cts/loose/a": "pass",
        "cts/condition/a": "skip",
        "cts/transaction/1-insert": "skip",
        "cts/transaction/2-commit": "skip",
    }


@shows("docs/docdb-values.md", fixture="users.fixture.json")
def test_a_fixture_has_its_collation_and_index(project, database, fixture):
    request = {"count": "users", "query": {"email": "A@EXAMPLE.COM"}, "hint": "by_email", "$db": "{{.Database}}"}
    project.write("cts/users.fixture.json", fixture)
    project.write("cts/s.json", json.dumps({"a": {"request": request, "response": {"n": 1, "ok": 1.0}}}))
    assert project.assay("run", "cts", "--uri", database.uri).statuses == {"cts/s/a": "pass"}


@pytest.mark.long
@shows("docs/docdb-generate.md", commands="docdb generate")
def test_suites_are_generated_and_differences_found(project, database, commands):
    new, steps, search, run = on(database, commands).splitlines()
    with mongod("4.2") as other:
        project.write(
            "assay.toml", f'[targets.mongo8]\nuri = "{database.uri}"\n[targets.ferretdb]\nuri = "{other.uri}"'
        )

        output = follow(project, f"{new}\n{steps}\n{search}; test $? = 1\n{run}; test $? = 1")

    assert (project / "more/query/eq.json").exists()
    assert re.search(r": 0 passed, [1-9]\d* failed, 0 errors", output)


@pytest.fixture
def notes(project):
    require("node")
    project.write("dist/index.js", NOTES_SERVER)
    return project


@shows("docs/mcp.md", tests="create then read")
@shows("docs/mcp-commands.md", summary="no test called")
def test_the_mcp_file_and_the_line_about_uncalled_tools(notes, tests, summary):
    notes.write("notes.mcp.yaml", tests + "  - {name: search, steps: [{call: search}]}")

    run = notes.assay("run")

    assert run.statuses == {f"notes/{name}": "pass" for name in ("create then read", "bad config", "search")}
    assert summary in run.stdout


@shows("docs/fuzz-mcp.md", finding="settings_from:")
def test_a_finding_passes_on_a_server_that_answers(notes, finding):
    notes.write("dist/index.js", NOTES_SERVER.replace("isError});", "isError, structuredContent: {id: text}});"))
    notes.write("notes.mcp.yaml", manual.block("docs/mcp.md", "create then read").text)
    notes.write("found/crash.mcp.yaml", finding)

    assert list(notes.assay("run", "found").statuses.values()) == ["pass"]


@shows("docs/mcp-steps.md", table="each:", test="teardown:", poll="ripen", part="matches:", parallel="parallel:")
@shows("docs/mcp-steps.md", cancel="cancel: progress", progress="call: count", task="task: true", time="call: nap")
@shows("docs/mcp-steps.md", client="capabilities:")
def test_mcp_steps_pass_on_a_server(project, table, test, poll, part, parallel, cancel, progress, task, time, client):
    command = [sys.executable, "-S", str(REPOSITORY / "tests/formats/mcp/busy_server.py"), "right"]
    steps = "\n".join([table, poll, part, parallel, cancel, progress, task, time])
    tests = [test, f"name: steps\nsteps:\n{steps}"]
    items = "".join(f"\n-\n{textwrap.indent(text, '  ')}" for text in tests)
    project.write("t.mcp.yaml", f"server: {{command: {json.dumps(command)}}}\n{client}\ntests:{items}")

    assert project.assay("run").statuses == {"t/what was put is there": "pass", "t/steps": "pass"}


@shows("docs/mcp-servers.md", sse="type: sse", host="host_config:", slow="exit_timeout:", steps="call: delete")
@shows("docs/mcp-servers.md", oauth="a stranger")
def test_the_ways_to_reach_an_mcp_server_load(project, sse, host, slow, steps, oauth):
    """tests/formats/mcp runs each of these on a server."""
    project.write(".vscode/mcp.json", json.dumps({"servers": {"notes": {"command": "node"}}}))
    for name, server in {"sse": sse, "host": host, "slow": slow}.items():
        project.write(f"{name}.mcp.yaml", f"{server}\ntests:\n- name: a\n  steps:\n{textwrap.indent(steps, '  ')}")
    project.write("oauth.mcp.yaml", oauth)

    assert "6 cases in 4 suites: 0 errors, 0 warnings" in project.assay("lint").stdout


@shows("docs/mcp-rules.md", failure="notes.mcp.yaml:4", switched="checks:")
def test_an_mcp_rule_fails_a_test_until_it_is_switched_off(project, failure, switched):
    logged = {"method": "notifications/message", "params": {"level": "info", "data": 1}}
    script = {"capabilities": {"tools": {}}, "on": {"tools/list": [[logged, {"result": {}}]]}}
    project.write("script.json", json.dumps(script))
    command = json.dumps([sys.executable, str(REPOSITORY / "tests/formats/mcp/scripted_server.py"), "script.json"])
    project.write("switched.mcp.yaml", switched.replace("[node, dist/index.js]", command))
    project.write("notes.mcp.yaml", f"server: {{command: {command}}}\ntests:\n- name: a\n  steps: [{{call: add}}]")

    run = project.assay("run")

    assert run.status_of("switched/it has tools") == "pass"
    assert failure.strip() in run.case("notes/a")["reason"]


@shows("docs/mcp.md", step="not_found")
def test_a_refusal_without_is_error_can_be_expected(notes, step):
    create = "- {call: create, args: {id: 9, ok: false, error: %s}, expect: {answered: true}}\n"
    steps = {error: yaml.safe_load(create % error + step) for error in ("not_found", "other")}
    tests = [{"name": error, "steps": steps[error]} for error in steps]
    notes.write("t.mcp.json", json.dumps({"server": {"command": ["node", "dist/index.js"]}, "tests": tests}))

    assert notes.assay("run").statuses == {"t/not_found": "pass", "t/other": "fail"}


@shows("docs/mcp.md", client="elicitation:", workbench="open_toolbox")
def test_scripted_answers_and_workbench_tests_load(project, client, workbench):
    server = "server: {command: [node, dist/index.js]}\n"
    project.write("client.mcp.yaml", server + client + "tests: [{name: asks, steps: [{call: ask}]}]")
    project.write("workbench.mcp.yaml", server + workbench)
    config = json.dumps({"toolboxes": {"test": {"description": "a", "mcpServers": {"memory": {"command": "absent"}}}}})
    for name in ("missing-server.json", "configs/memory.json"):
        project.write(name, config)

    assert "3 cases in 2 suites: 0 errors, 0 warnings" in project.assay("lint").stdout


@shows("docs/mcp-commands.md", commands="mcp list", output="Breaks clients")
def test_a_saved_listing_is_compared_with_a_changed_server(notes, commands, output):
    _, _, *save, _, file = commands.splitlines()[0].split()
    notes.write(file, notes.assay("mcp", *save).stdout)
    query = '...name == "search" && {properties: {query: {}}, required: ["query"]}'
    changed = NOTES_SERVER.replace('"archive"', '"tag"').replace('type: "object"', f'type: "object", {query}')
    notes.write("dist/index.js", changed)

    run = notes.assay("mcp", "diff", file, "node dist/index.js")

    assert (run.exit_code, run.stdout.strip()) == (1, output.strip())


@shows("docs/mcp-commands.md", check="mcp check", entry='"record"')
def test_a_server_is_checked_and_a_recording_of_it_passes(notes, check, entry):
    follow(notes, check.splitlines()[0])

    entry = entry.replace("/src/notes/index.js", str(notes / "dist/index.js")).replace("/src/notes", str(notes.root))
    steps = [{"call": "create", "args": {"title": "tea"}}]
    notes.write("client.mcp.json", json.dumps({"server": json.loads(entry), "tests": [{"name": "a", "steps": steps}]}))

    assert notes.assay("run", "client.mcp.json").exit_code == 0
    assert "tea" in (notes / "notes.mcp.yaml").read_text()
    assert notes.assay("run", "notes.mcp.yaml").exit_code == 0


@shows("docs/desktop.md", commands="assay init", scenario="# Test Case")
@shows("docs/desktop-plans.md", plan="lessons:")
@shows("src/assay/formats/desktop/templates/workflow-guide.md", steps="### Step 1")
def test_the_desktop_walk_through_with_the_scenarios_and_the_plan_shown(project, commands, scenario, plan, steps):
    require_desktop()
    *making, run = commands.splitlines()
    follow(project, "\n".join(making))
    project.write("shown/TC-KEYBOARD-001.md", scenario)
    metadata = "## Metadata\n| Field | Value |\n|-|-|\n| Target App | Calculator |\n| Priority | P1 |\n"
    prose = '## Steps\n1. Hit the seven\n## Pass Criteria\n- [ ] The display of Calculator reads "7" by now'
    project.write("shown/TC-KEYBOARD-002.md", metadata + prose)
    project.write("shown/TC-KEYBOARD-002.plan.yaml", plan)
    criteria = "## Pass Criteria\n- [ ] Notepad is maximized"
    project.write("shown/TC-KEYBOARD-003.md", f"{metadata.replace('Calculator', 'Notepad')}## Steps\n{steps}{criteria}")

    assert ": 4 passed" in follow(project, f"{run} -j 1")


@pytest.mark.long
@shows("docs/desktop-trust.md", listing="1 proposal")
def test_a_review_looks_as_shown(project, listing):
    require_desktop()
    project.write("assay.toml", APPS_TOML)
    sentence = '"Cy" is no longer in the list'
    steps = '## Steps\n1. Type "Bob"\n2. Resize Notepad to 700x500\n'
    metadata = "## Metadata\n| Field | Value |\n|-|-|\n| Target App | Notepad |\n"
    project.write("TC-KEYBOARD-001.md", f"{metadata}{steps}## Pass Criteria\n- [ ] {sentence}")
    lesson = {"for": "criterion", "text": sentence, "checks": ['Text "Cy" does not appear in Notepad']}
    lessons = [lesson | {"written_by": "a chat assistant (a model)"}]
    project.write("TC-KEYBOARD-001.plan.yaml", json.dumps({"version": 2, "steps": {}, "lessons": lessons}))

    assert project.assay("run").statuses == {"TC-KEYBOARD-001": "blocked"}
    assert re.sub(r"(?<=results/)[^/]+", "2026-03-01T09-30-00", project.assay("desktop", "review").stdout).startswith(
        listing
    )


@pytest.mark.long
@shows("docs/desktop-assistant.md", calls="begin_scenario")
def test_an_assistant_does_a_scenario_in_three_calls(project, calls):
    require_desktop()
    project.write("assay.toml", APPS_TOML)
    project.write("TC-MOUSE-101.md", (REPOSITORY / "examples/desktop/prose/TC-MOUSE-101.md").read_bytes())
    steps = [
        {"call": tool, "args": json.loads(text)} for tool, text in re.findall(r"(?ms)^(\w+) +(.*?)(?=^\w|\Z)", calls)
    ]
    steps[-1]["expect"] = {"json": {"status": "BLOCKED"}, "subset": True}
    client = {"server": {"command": "assay desktop serve", "startup_timeout": "120s"}, "timeout": "300s"}
    project.write("client.mcp.json", json.dumps(client | {"tests": [{"name": "a", "steps": steps}]}))

    assert (len(steps), project.assay("run", "client.mcp.json").statuses) == (3, {"client/a": "pass"})
    assert project.assay("desktop", "review", "--accept", "all").exit_code == 0
    assert project.assay("run", "TC-MOUSE-101.md").statuses == {"TC-MOUSE-101": "pass"}


@shows("docs/plugins.md", script="assay.run(")
def test_the_python_script_exits_as_its_tests_do(project, script):
    project.suite("tests/login", scenarios={"good": (1, 1), "bad": (1, 2), "slow": (1, 1)})

    done = subprocess.run([sys.executable, "-c", script], cwd=project.root, env=project.env, capture_output=True)

    assert (done.returncode, done.stderr) == (1, b"")
    assert sorted(line.split()[1] for line in done.stdout.splitlines()) == [b"fail", b"pass"]
    assert "<failure" in (project / "junit.xml").read_text()


@shows("docs/plugins.md", plugin="class Checks", command="--plugin")
def test_the_two_plugins_add_their_formats(project, plugin, command):
    project.write("checks.py", plugin)
    project.write("a.check", "true\nfalse\n")
    assert project.assay("run", "--plugin", "checks.py").statuses == {"a/1": "pass", "a/2": "fail"}

    shutil.copytree(REPOSITORY / "examples/plugin", project / "examples/plugin")
    follow(project, command)


@shows("docs/canary.md", script="def test():\n    assert solve()")
def test_the_script_that_checks_nothing(project, script):
    project.write("a.pyt", script)
    assert project.assay("run").statuses == {"a": "error"}


@shows("docs/canary.md", ending="has_gpu()")
def test_the_script_that_leaves_it_to_a_condition(project, ending):
    for name, answer in (("with", True), ("without", False)):
        project.write(f"{name}.pyt", f"def has_gpu(): return {answer}\ndef test(): assert has_gpu()\n{ending}")
    assert project.assay("run").statuses == {"with": "pass", "without": "error"}


@shows("docs/plugins.md", plugin="class Checks", policy="class SaysOk")
def test_a_policy_judges_the_output(project, plugin, policy):
    project.write("checks.py", policy.join(["import assay\n", plugin.replace("=in_the_shell", "=SaysOk")]))
    project.write("a.check", "echo ok\necho no\n")
    assert project.assay("run", "--plugin", "checks.py").statuses == {"a/1": "pass", "a/2": "fail"}


@shows("docs/html-report.md", commands="--open", calls="case.evidence")
def test_evidence_reaches_the_page_that_is_opened(project, commands, calls):
    project.suite("any")
    shutil.copy(REPOSITORY / "docs/images/report.png", project / "screen.png")
    body = ["log, request = 'the steps', {}", "baseline = actual = 'screen.png'", *calls.splitlines()]
    project.write("mine.py", "\n    ".join(["import assay\n@assay.hookimpl\ndef assay_runtest_finish(case):", *body]))
    project.write("assay.toml", 'plugins = ["mine.py"]')
    project.env["BROWSER"] = str(project.script("browser", 'echo "$1" > "$PROJECT/opened"'))

    follow(project, commands)

    (case,) = project.assay("report", "--report", "json=-").json["cases"]
    assert [item["title"] for item in case["evidence"]] == re.findall(r'\("(\w+)"', calls)
    assert (project / "report.html").stat().st_size > (project / "screen.png").stat().st_size


@shows("docs/reports.md", merging="--shard 1/2", stored="--list")
def test_shards_are_merged_and_stored_runs_shown(project, merging, stored):
    project.suite("any", scenarios="abcdefgh")
    project.env["BROWSER"] = "true"

    assert ": 8 passed" in follow(project, merging)
    follow(project, "assay run\nassay run\n" + stored)

    assert (project / "out.xml").read_text().count("<testcase") == 8


@shows("docs/resources.md", pool="nodes:")
def test_the_pool_file(project, pool):
    project.write("pool.yaml", pool)
    for count in (4, 5):
        project.write(f"{count}.pyt", f"import canary_pyt\ncanary_pyt.directives.parameterize('licences', [{count}])")

    listed = project.assay("list", "--json", "--resource-pool-file", "pool.yaml").json

    assert {case["name"]: "oversized" in case for case in listed["cases"]} == {
        "4.licences=4": False,
        "5.licences=5": True,
    }


@shows("docs/targets.md", known="flaky:")
def test_the_known_failures_file(project, known):
    project.write("known.txt", known)
    project.write("assay.toml", '[targets.a]\nknown_failures = "known.txt"')
    for suite, scenario in (("slug", "accents"), ("query/regex", "any"), ("net", "reconnect")):
        project.suite(suite, scenarios={scenario: (1, 2)})
    project.suite("io", "exit 3", ["huge"])

    assert list(project.assay("run", "--target", "a").statuses.values()) == ["xfail"] * 4


@shows("docs/tc-text.md", written="command=sort", recorded="the sorted lines")
def test_the_suite_for_sort_is_recorded_as_shown(project, written, recorded):
    for line in written.splitlines():
        path, content = line.split(maxsplit=1)
        project.write(path, content.replace("the lines to sort", "10\n9") + "\n")

    assert project.assay("run", "--update").exit_code == 0

    made = {str(path.relative_to(project.root)) for path in project.root.glob("tests/sort/data/*/expected.*")}
    assert made == {line.split()[0] for line in recorded.splitlines()}
    assert project.lines("tests/sort/data/numbers/expected.txt") == ["9", "10"]
    assert project.lines("tests/sort/data/bad-flag/expected.exit") == ["2"]


@shows("docs/canary.md", config="OMP_NUM_THREADS")
def test_canarys_configuration_sets_the_limit_and_the_variable(project, config):
    project.write(".canary/config.yaml", config)
    check = "assert (vvt.TIMEOUT, os.environ['OMP_NUM_THREADS']) == (7200, '1')"
    project.write("t.vvt", f"import os\nimport vvtest_util as vvt\n{check}\n")

    assert project.assay("run").statuses == {"t": "pass"}


@shows("CONTRIBUTING.md", test="def test_")
def test_the_test_that_a_contributor_is_shown(project, test):
    exec(f"{test}\ntest_a_wrong_answer_fails(project)", {"project": project})
