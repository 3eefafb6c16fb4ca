"""Reading test files: nothing that a user writes is lost, and every mistake has a line."""

import json
import sys

import jsonschema
import pytest
import yaml

from assay.formats.mcp.grammar import json_schema
from assay.formats.mcp.source import McpFile
from assay.model.problems import AssayError
from assay.model.request import Request
from assay.plan.sources import Collection, Folder
from harness import REPOSITORY

SERVER = "server: {command: [node, server.js]}\n"
VALIDATOR = jsonschema.Draft202012Validator(json_schema())

EVERYTHING = """\
description: All of it
server: {command: node server.js, args: [--port, "${port}"], env: {A: 1}, headers: {X-Key: k}, startup_timeout: 5s}
protocol: [2025-06-18, 2025-11-25]
timeout: 1500
tags: [slow]
checks: {eof: false}
client: {elicitation: [decline, {name: Ada}], sampling: hello, roots: [., {uri: "file:///a", name: a}]}
tests:
  - name: steps
    server: {env: {B: true}}
    files: {a/b.json: {n: 1.10}}
    expect: {instructions: [a, b], stderr: ready}
    steps:
      - {call: a, args: {n: 1}, expect: {json: {n: 1}, subset: true}, save: {id: "json.a[0].b"}, timeout: 2s}
      - {list: tools, expect: {names: [a]}}
      - {read: "a://b", expect: {rpc_error: {code: -32002}}}
      - {asked: roots}
      - {use_tool: {toolbox: t, server: s, name: n}, expect: {error_context: {name: n}}}
  - name: config
    protocol: 2024-11-05
    fixture: {config: {toolboxes: {t: "${X}"}}, expectedBehavior: error, errorPattern: must have}
"""


def load(project, text, name="a.mcp.yaml"):
    root = str(project.root)
    source = McpFile(Folder(root, {}, root, root, False, print), str(project.write(name, text)))
    return list(source.collect(Collection(Request(root=root, jobs=1), None)))


def refusal(project, text, name="a.mcp.yaml"):
    with pytest.raises(AssayError) as raised:
        load(project, text, name)
    return str(raised.value)


def with_test(*keys):
    """The last key is on line 4, or on the next ones if there are several."""
    return SERVER + "tests:\n  - name: t\n" + "".join(f"    {key}\n" for key in keys)


def with_step(step):
    """The step is on line 5."""
    return with_test("steps:", f"  - {step}")


def args_of(project, args):
    return load(project, with_step(f"{{call: a, args: {args}}}"))[0].settings["steps"][0]["args"]


def test_a_tests_settings_are_laid_over_its_files(project):
    old, new, config = load(project, EVERYTHING)

    assert [old.name, new.name, config.name] == ["a/steps@2025-06-18", "a/steps@2025-11-25", "a/config"]
    assert (old.line, old.timeout_s, old.tags, old.parameters) == (9, 1.5, ("slow",), {"protocol": "2025-06-18"})
    assert old.settings["server"] == {
        "command": ("node", "server.js", "--port", "${port}"),
        "env": {"A": "1", "B": "true"},
        "headers": {"X-Key": "k"},
        "startup_timeout_s": 5,
    }
    assert old.settings["files"] == {"a/b.json": '{\n  "n": 1.10\n}\n'}
    assert [(step["verb"], step["line"]) for step in old.settings["steps"]][:2] == [("call", 14), ("list", 15)]
    assert json.loads(config.settings["config_text"]) == {"toolboxes": {"t": "${X}"}}
    assert (config.settings["protocol"], config.settings["error_pattern"]) == ("2024-11-05", "must have")


# Each with the line, a part of the message, and whether the JSON Schema can see it too.
MISTAKES = [
    (with_step("{call: a, expect: {contain: x}}"), 5, "did you mean 'contains'?", True),
    (with_step("{cal: a}"), 5, "did you mean 'call'?", True),
    (with_step("{call: a, text: x}"), 5, "put it under `expect`", True),
    (with_step("{call: a, arguments: {}}"), 5, "did you mean 'args'?", True),
    (with_step("{call: a, read: b}"), 5, "both `call` and `read`", True),
    (with_step("{call: a, expect: {}}"), 5, "`expect` is empty", True),
    (with_step("{call: a, expect: null}"), 5, "must be a mapping, not empty", True),
    (with_step("{call: a, expect: {names: [x]}}"), 5, "says nothing about a `call` step", True),
    (with_step("{notify: a, expect: {text: x}}"), 5, "takes no `expect`", True),
    (with_step("{call: a, expect: {contains: ''}}"), 5, "`contains` is empty", True),
    (with_step("{call: a, expect: {contains: []}}"), 5, "is an empty list", True),
    (with_step("{call: a, expect: {subset: true}}"), 5, "`subset` has no effect", True),
    (with_step("{call: a, expect: {snapshot: false}}"), 5, "must be true", True),
    (with_step("{call: a, expect: {rpc_error: 1, tool_error: true}}"), 5, "cannot go with", True),
    (with_step("{call: a, expect: {matches: '('}}"), 5, "not a valid regular expression", False),
    (with_step("{call: a, save: {tmp: text}}"), 5, "other than tmp", True),
    (with_step("{call: a, save: {id: id}}"), 5, "a path such as", True),
    (with_step("{use_tool: {toolbox: t, server: '', name: n}}"), 5, "`server` is empty", True),
    (with_step("{tool_exists: {toolbox: t, name: n}}"), 5, "must have `server`", True),
    (with_step("{asked: sampling}"), 5, "the client has no answer", False),
    (with_step("{notify: a}"), 3, "checks nothing", False),
    (with_test("description: to do"), 3, "checks nothing", False),
    (with_test("timeout: 0"), 4, "above 0", True),
    (with_test("timeout: 300001"), 4, "up to 300000", True),
    (with_test("timeout: 6m"), 4, "up to 300000", False),
    (with_test("isolation: docker"), 4, "one of port, container", True),
    (with_test("protocol: 2025-06-19"), 4, "did you mean '2025-06-18'?", True),
    (with_test("port: 80"), 4, "chosen at run time", True),
    (with_test("checks: {leaks: no}"), 4, "must be true or false", False),
    (with_test("files: {../x: a}"), 4, "a relative path", True),
    (with_test("expect: {text: a}"), 4, "indent it under the step", True),
    (with_test("config: {}", "config_text: a"), 5, "cannot go with", True),
    (with_test("config: {}", "expectedBehavior: error"), 5, "needs an `errorPattern`", False),
    (with_test("config: {}", "expectedBehavior: success", "errorPattern: a"), 6, "cannot go with", False),
    (with_test("errorPattern: a"), 4, "this test has none", False),
    (with_test("fixture: {name: f}"), 4, "must have a config", False),
    (with_test("config_file: gone.json"), 4, "there is no file 'gone.json'", False),
    (with_test("expect: {startup_error: a}", "steps: [{call: a}]"), 5, "would never run", False),
    (with_test("server: {headers: {A: b}}"), 4, "no effect on a stdio server", False),
    (with_test("server: {command: a && b}"), 4, "not run by a shell", False),
    (with_test("server: node server.js"), 4, "write {command: ...}", False),
    (with_test("config: {}").replace("command: [node, server.js]", "url: 'http://a'"), 4, "does not start", False),
    (with_test("files: {a: b}") + "reuse: true\n", 4, "its server is shared", False),
    (with_step("{call: a}") + "  - {name: t, steps: [{call: a}]}\n", 6, "the first is on line 3", False),
    (SERVER + "tests: []\n", 2, "is an empty list", True),
    (SERVER, 1, "must have `tests`", True),
]


@pytest.mark.parametrize(("text", "line", "words", "in_schema"), MISTAKES, ids=[row[2] for row in MISTAKES])
def test_a_mistake_is_refused_at_its_line(project, text, line, words, in_schema):
    message = refusal(project, text)

    assert message.startswith(f"a.mcp.yaml:{line}: ")
    assert words in message
    if in_schema:
        assert not VALIDATOR.is_valid(as_json(text))


def as_json(text):
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("{a: 1, a: 2}", "'a' is given twice"),
        ("{text: one, two}", "'two' is read as a key without a value"),
        ("{a: ${id}}", "put a variable in quotes"),
        ("{a: .inf}", "not a JSON number"),
        ("{a: !!python/name:os.system x}", "is not supported"),
        ("&loop {a: *loop}", "stands for nothing"),
        ("{a: \u201cb\u201d}", "typographic quotes"),
        ("{a: \x07}", "U+0007"),
        ("{a: " + "[" * 200 + "]" * 200 + "}", "nested deeper"),
        ("{$file: a.mcp.yaml}", "includes itself"),
        ("{$file: b.yaml, more: 1}", "stands beside `$file`"),
    ],
    ids=lambda text: text[:20],
)
def test_yaml_that_would_lose_something_is_refused(project, args, words):
    message = refusal(project, with_step(f"{{call: a, args: {args}}}"))

    assert message.startswith("a.mcp.yaml:5:")
    assert words in message


def test_a_second_document_is_not_passed_over(project):
    assert "a.mcp.yaml:6: a second YAML document" in refusal(project, with_step("{call: a}") + "---\ntests: []\n")


def test_what_pasting_brings_along_is_named(project):
    text = with_step("{call: a}")

    assert "a.mcp.yaml:1:1: not valid YAML: a Markdown code fence" in refusal(project, f"```yaml\n{text}```")
    assert "a.mcp.yaml:3:10: not valid YAML: a non-breaking" in refusal(project, text.replace("name: ", "name:\u00a0"))


def test_scalars_are_read_by_yaml_1_2(project):
    args = args_of(project, "{a: [no, on, 12:30, 2025-01-01, 010, 1e3, -.5, 0x1F, true, ~, '1', !!str 2], 1: x}")

    assert args == {"a": ("no", "on", "12:30", "2025-01-01", "010", 1000, -0.5, 31, True, None, "1", "2"), "1": "x"}


def test_aliases_and_merges_work_but_a_bomb_is_refused(project):
    assert args_of(project, "{a: &a {x: 1, y: 2}, b: {<<: *a, y: 3}}")["b"] == {"x": 1, "y": 3}

    levels = ", ".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(12))
    assert "stand for more than" in refusal(project, with_step(f"{{call: a, args: {{l0: &l0 ha, {levels}}}}}"))


def test_json_has_exact_lines(project):
    steps = [{"call": "a", "args": {"s": '{"\\[', "n": [-1.5e3, None, "\U0001f600"]}}, {"call": "b"}]
    text = json.dumps({"server": {"command": "x"}, "tests": [{"name": "t", "steps": steps}]}, indent="\t")
    line = text.split("\n").index('\t\t\t\t\t"call": "b"') + 1

    first, second = load(project, text, "a.mcp.json")[0].settings["steps"]

    assert json.loads(json.dumps(first["args"])) == steps[0]["args"]
    assert second["line"] == line - 1
    for wrong, words in (
        ('"cal": "b"', " unknown key 'cal'"),
        ('"call": "b", "call": "c"', "19: the key 'call' is given"),
    ):
        assert f"a.mcp.json:{line}:{words}" in refusal(project, text.replace('"call": "b"', wrong), "a.mcp.json")


def test_shared_files_are_inlined_and_count_as_inputs(project):
    project.write("server.js", "")
    project.write("shared/server.yaml", "command: [node, server.js]")
    project.write("shared/broken.json", b"\xff{\r\n")
    project.write("shared/fixture.yaml", "{config_file: broken.json, errorPattern: {$file: 'errors.json#at.start'}}")
    project.write("shared/errors.json", '{"at": {"start": "Invalid JSON"}}')
    text = "server: shared/server.yaml\ntests: [{name: t, fixture: shared/fixture.yaml}]"

    (spec,) = load(project, text)

    assert spec.settings["config_text"].encode(errors="surrogateescape") == b"\xff{\r\n"
    assert (spec.settings["expected_behavior"], spec.settings["error_pattern"]) == ("error", "Invalid JSON")
    shared = {f"shared/{name}" for name in ("server.yaml", "broken.json", "fixture.yaml", "errors.json")}
    assert set(spec.inputs) == {"a.mcp.yaml", "server.js", *shared}

    project.write("shared/server.yaml", "command: [node]\nenviron: {}")
    assert refusal(project, text).startswith("shared/server.yaml:2: unknown key 'environ'")


def test_reuse_makes_one_group_for_each_revision(project):
    tests = "tests: [{name: z, steps: [{call: a}]}, {name: y, steps: [{call: a}]}]"

    specs = load(project, f"{SERVER}reuse: true\nprotocol: [2025-06-18, 2025-11-25]\n{tests}")

    assert [spec.name for spec in specs] == ["a/z@2025-06-18", "a/y@2025-06-18", "a/z@2025-11-25", "a/y@2025-11-25"]
    assert specs[0].group == specs[1].group != specs[2].group
    assert specs[2].fixtures[0].settings["protocol"] == "2025-11-25"


def test_the_files_config_serves_tests_without_their_own(project):
    text = SERVER + "config_text: all\ntests:\n- {name: a}\n"

    specs = load(project, text + "- {name: b, config_text: own}")

    assert [spec.settings["config_text"] for spec in specs] == ["all", "own"]
    assert "checks nothing" in refusal(project, text + "reuse: true")


def test_the_published_schema_is_current_and_accepts_what_the_loader_does():
    published = json.loads((REPOSITORY / "schemas/mcp-test.schema.json").read_text())

    assert published == json_schema(), "run `assay mcp schema > schemas/mcp-test.schema.json`"
    VALIDATOR.check_schema(published)
    VALIDATOR.validate(as_json(EVERYTHING))
    VALIDATOR.validate(as_json(with_step("{call: a, expect: {$file: expected.json}}")))


def test_a_hosts_config_is_not_a_test(project):
    project.write(".mcp.json", '{"mcpServers": {}} // with a comment')
    project.write("editor.mcp.json", '{"mcpServers": {"a": {"args": ["tests"]}}}')
    project.write("a.mcp.yml", with_step("{call: a}"))

    run = project.assay("list")

    assert run.exit_code == 0
    assert "1 case in 1 suite" in run.stdout


def test_a_literal_secret_is_neither_shown_nor_stored(project):
    server = "server: {command: [x], url: 'http://127.0.0.1:1', env: {A: hunter2}, headers: {B: hunter2}}\n"
    project.write("a.mcp.yaml", server + "tests: [{name: t, skip: later, config: {key: hunter2}}]")
    project.write("b.mcp.yaml", server + "reuse: true\ntests: [{name: t, skip: later}]")

    runs = [project.assay(*words) for words in (["list", "--json"], ["explain"], ["collect", "."], ["run"])]

    assert runs[-1].statuses == {"a/t": "skip", "b/t": "skip"}
    assert not any("hunter2" in run.output or run.exit_code for run in runs[:-1])
    stored = b"".join(path.read_bytes() for path in (project / ".assay").rglob("*") if path.is_file())
    assert b"a.mcp.yaml" in stored
    assert b"hunter2" not in stored


def test_the_templates_pass_and_a_test_can_be_named(project):
    project.assay("init", "--format", "mcp")
    project.assay("new", "more", "--format", "mcp", "--description", "a: b")

    run = project.assay("run", env={"CI": "true"})
    assert list(run.statuses.values()) == ["pass"] * 6
    assert " ms" not in run.stdout

    (project / "more/server.py").write_text((project / "more/server.py").read_text().replace("Hello", "Bye"))
    assert project.assay("run", "more/more/greets by name").statuses == {"more/more/greets by name": "fail"}


def test_listing_imports_neither_a_validator_nor_the_client(project):
    project.write("a.mcp.yaml", with_step("{call: a}"))

    imports = project.assay("list", prefix=[sys.executable, "-X", "importtime"]).stderr

    assert "assay.formats.mcp.grammar" in imports
    assert "jsonschema" not in imports
    assert "assay.protocols.mcp.client" not in imports


def test_doctor_says_whether_containers_work(project):
    assert "`isolation: container` will be blocked" in project.assay("doctor", env={"PATH": "/nowhere"}).stdout
