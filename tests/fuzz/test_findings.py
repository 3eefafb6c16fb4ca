"""What fuzzing found, and others of each kind. Each input goes through its target again, which needs no atheris.

Long inputs are so long that quadratic time would pass the limit on CPU time.
"""

import pytest

from assay.files.json_text import dump_json
from assay.files.variables import escape, expand
from assay.formats.canary.sources import VvtFile
from assay.formats.cram.settings import _from_file
from assay.formats.desktop.parse.document import read_scenario
from assay.formats.docdb.files import read_suite
from assay.formats.mcp.diff.changes import changes_between
from assay.formats.mcp.source import McpFile
from assay.formats.tc.settings import read_tc_config
from assay.model.problems import AssayError
from assay.project.known_failures import parse_known_failures
from assay.protocols.mcp.faults import Checks
from fuzz.scratch import collection, saved, source_of
from fuzz.targets import load
from fuzz.targets.mcp_stdio import stdio_reply
from fuzz.verdicts import cpu_limit
from harness import first_in_ci

LONG = 190_000
BRACKETS = "[" * 1001
LISTING = {"version": 1, "protocol": "2025-06-18", "capabilities": {"tools": {}}}
GLOB = "the glob '[[[[[[[[[[[[[[[[[[[['... is longer than the limit of 1,000 characters"


def vvt(directive):
    return f"#VVT: parameterize (int) : n = 99999999\n#VVT: {directive}\npass\n"


def scenario(step):
    return f"## Steps\n### Step 1: Go\n{step}\n## Pass Criteria\n- [ ] No errors\n"


def mcp(line):
    return f"server: {{command: a}}\ntests:\n- name: a\n  steps:\n  - call: t\n    {line}\n"


READERS = {
    "vvt": lambda data: list(source_of(VvtFile, "a.vvt", data).collect(collection())),
    "scenario": lambda data: read_scenario(saved("TC-MOUSE-001.md", data), "a.md", lambda warning: None),
    "mcp_file": lambda data: source_of(McpFile, "a.mcp.json" if data[:1] == b"{" else "a.mcp.yaml", data).collect(
        collection()
    ),
    "tc_config": lambda data: read_tc_config(data.decode(), ".tc-config", print),
    "cram_settings": lambda data: _from_file(saved(".cramrc", data), ".cramrc"),
    "known_failures": lambda data: parse_known_failures(data.decode(), "known.txt"),
    "extended_json": lambda data: read_suite(saved("a.json", data), "a.json", "db"),
}


def read(target, text):
    with cpu_limit():
        return READERS[target](text.encode())


REFUSED = {
    "NUL in an include": ("vvt", vvt("include : a\0"), "a.vvt:2: this directive holds a NUL byte"),
    "endless directive": (
        "vvt",
        vvt("keywords : " + "a" * 200_000),
        "a.vvt:2: this directive is longer than the limit",
    ),
    "infinite timeout": ("vvt", vvt("timeout : " + "9" * 400), f"a.vvt:2: '{'9' * 400}' is not a duration"),
    "brackets to copy": ("vvt", vvt("copy : " + BRACKETS), f"a.vvt:2: {GLOB}"),
    "brackets to keep": ("vvt", vvt("artifact : " + BRACKETS), f"a.vvt:2: {GLOB}"),
    "brackets to depend on": ("vvt", vvt("depends on : " + BRACKETS), f"a.vvt:2: {GLOB}"),
    "endless dependency": ("vvt", vvt("depends on : " + "a" * LONG), "a.vvt:2: a dependency's pattern cannot be split"),
    "brackets in a condition": ("vvt", vvt(f"keywords (options={BRACKETS}) : a"), f"a.vvt:2: {GLOB}"),
    "brackets that fail": ("known_failures", "a\n" + BRACKETS, f"known.txt:2: {GLOB}"),
    "blanks in a key": ("cram_settings", f"[cram]\na{' ' * LONG}b", ".cramrc:2: the file is longer than the limit"),
    "long key": ("cram_settings", f"[cram]\na{' ' * 9000}b", ".cramrc:2: this line is longer than the limit"),
    "broken UTF-32": ("cram_settings", "#\0\0\0\n\0\0\0cram", ".cramrc:2: this is not valid UTF-32"),
    "digits, then a letter": ("tc_config", f"fuzzy_threshold={'1' * LONG}x", ".tc-config:1: fuzzy_threshold is '111"),
    "endless command": (
        "mcp_file",
        mcp("args: {}").replace("command: a", "command: " + "a" * LONG),
        "a.mcp.yaml:1: `command` cannot be split: it is longer than the limit",
    ),
    "flags at odds": (
        "mcp_file",
        mcp('expect: {matches: "(?a)(?u)x"}'),
        "a.mcp.yaml:6: `matches` is not a valid regular expression: ASCII and UNICODE flags are incompatible",
    ),
    "tag of half a pair": (
        "mcp_file",
        mcp("args: !%ed%a0%80 a"),
        "a.mcp.yaml:6: a YAML tag has %-escapes that are not",
    ),
    "folder of half a pair": (
        "mcp_file",
        r'{"tests": [{"name": "a", "config_file": "\ud800a/a", "steps": [{"call": "a"}]}]}',
        r"a.mcp.json:1: there is no file '\ud800a/a'",
    ),
    "escaped patterns": (
        "extended_json",
        '{"a": {"request": {"a": ['
        + '\n"\\u003cany\\u003e",' * 50_000
        + '1]},\n"response": {"a": "\\u003cany\\u003e"}}}',
        "a.json:50002: this text is spelled as",
    ),
    "open lists": (
        "scenario",
        scenario("Call `a` with " + "x=[ " * 201),
        "a.md:3: this call has more than the limit of 200",
    ),
    "bullets of parameters": (
        "scenario",
        scenario("**Tool**: a\n**Parameters**:\n" + "".join(f"- a{n}: 1\n" for n in range(201))),
        "a.md:4: this call has more than the limit of 200 parameters",
    ),
    "calls on one line": (
        "scenario",
        scenario("**Tool**: `a` " * 2000),
        "a.md:3: this step has more than the limit of 1,000",
    ),
    "bullets of prose": ("scenario", scenario("- a\n" * 1001), "a.md:3: this step has more than the limit of 1,000"),
}


@pytest.mark.parametrize(("target", "text", "message"), REFUSED.values(), ids=REFUSED)
def test_it_is_refused_at_its_place(target, text, message):
    with pytest.raises(AssayError) as refusal:
        read(target, text)

    assert refusal.value.problem.headline.startswith(message)
    load(target).check(text.encode())


@pytest.mark.parametrize(("spec", "name"), [("010d", "0099999999"), ("c", "{n:c}"), ("9" * 14, None), ("{n}", None)])
def test_a_format_that_can_give_no_name_stays_as_it_is(spec, name):
    (case,) = read("vvt", vvt(f"execution_path : {{n:{spec}}}"))

    assert case.directory == (name or f"{{n:{spec}}}")


UNCLOSED = {
    "label": ("ctest_output", b"<CTestDetails></CTestDetails>%b\n", b"<CTestLabel>"),
    "bracket": ("ctest_files", b"%b", b" [["),
    "subdirs": ("ctest_files", b"%b", b"subdirs(\n"),
    "macro": ("ctest_preset", b"%b", b"${"),
    "string": ("mcp_host_config", b"%b", b'"\\'),
    "variable": ("mcp_host_config", b'{"servers": {"s": {"command": "%b"}}}', b"${env:"),
}


@pytest.mark.parametrize(("target", "frame", "opening"), UNCLOSED.values(), ids=UNCLOSED)
def test_many_openings_that_never_close_are_read(target, frame, opening):
    with cpu_limit(3):
        load(target).check(frame % (opening * (2 * LONG // len(opening))))


def test_a_comment_of_many_blanks_is_no_directive():
    assert [case.name for case in read("vvt", f"#VVT{' ' * LONG}!\npass\n")] == ["a"]


@pytest.mark.long
def test_a_header_of_many_names_or_parameters_is_read():
    names = [f"a{n}" for n in range(20_000)]
    table = f"#VVT: parameterize : {','.join(names)} = {','.join('1' * len(names))}\n"

    assert [list(case.parameters) for case in read("vvt", table)] == [names]
    assert [case.name for case in read("vvt", "".join(f"#VVT: name : {name}\n" for name in names))] == names


def test_thousands_of_names_each_get_their_own_directives():
    header = "#VVT: name : a{0} (depends on=b{0})\n#VVT: keywords (testname=a{0}) : k{0}\n"

    cases = read("vvt", "".join(map(header.format, range(3000))))

    found = [(case.name, case.depends_on[0].pattern, *case.tags) for case in cases]
    assert found == [(f"a{n}", (f"b{n}",), f"k{n}") for n in range(3000)]


@pytest.mark.parametrize(
    "text", first_in_ci(['\\"' * (LONG // 2), f"a{' ' * LONG}b", "_" * (LONG // 2) + "a" + "\nb" * 40_000], 2), ids=len
)
def test_a_long_sentence_is_read_and_linted(text):
    (step,) = read("scenario", scenario(text)).steps

    assert [part.text for part in step.parts] == [text.replace("\n", " ")]
    with cpu_limit():
        load("scenario").check(scenario(text).encode())


def test_lint_names_each_of_thousands_of_steps(project):
    project.write("TC-MOUSE-001.md", "## Steps\n" + "1. Ponder\n" * 8000 + "## Pass Criteria\n- [ ] No errors\n")

    lint = project.assay("lint", prefix=["sh", "-c", 'ulimit -t 30; exec "$@"', "sh"])

    assert lint.exit_code == 0
    assert "step 8000 would need a model: Ponder" in lint.output


def test_huge_counts_and_deep_output_of_a_generator_cost_only_their_file(project):
    project.write("many.vvt", "#VVT: nodes : 999999999999999999\npass\n")
    project.write("nest.py", "import sys; n = int(sys.argv[1]); print('[' * n + ']' * n)")
    for depth in (101, 5000):
        project.write(f"deep{depth}.vvt", f"#VVT: parameterize (generator) : nest.py {depth}\npass\n")

    run = project.assay("run")

    assert run.exit_code == 2
    assert "needs 999999999999999999 nodes and the pool has 1" in run.output
    for depth in (101, 5000):
        assert f"deep{depth}.vvt:1: the generator printed JSON that is nested deeper than 100 levels" in run.output


def reply_with(value):
    return stdio_reply(b'{"jsonrpc":"2.0","id":1,"result":{"a":%b}}\n' % value, 1 << 16, Checks())


def test_a_reply_of_any_depth_is_read_or_is_a_fault():
    too_deep = None, ["the server sent JSON that is nested too deeply to read: the limit is 200 levels"]

    assert reply_with(b"[" * 198 + b"]" * 198)[1] == []
    # Just under Python's own limit, a message could be read and then not quoted.
    for depth in range(199, 1100):
        assert reply_with(b"[" * depth + b"]" * depth) == too_deep


def test_a_number_too_large_for_a_float_keeps_its_spelling():
    reply, faults = reply_with(b"[-1e999,0.5]")

    assert (dump_json(reply.result), faults) == ('{"a":[-1e999,0.5]}', [])


def listing_with(types):
    schema = {"type": "object", "properties": {"a": {"type": types}}}
    return load("mcp_listing").read(dump_json({**LISTING, "tools": [{"name": "t", "inputSchema": schema}]}).encode())


def test_a_type_counts_once_however_often_it_is_named_and_endless_types_are_refused():
    plain = listing_with("string")

    with cpu_limit():
        (change,) = changes_between(listing_with(["null", "string"] * 5000), plain)
    assert change.text == "arguments.a no longer accepts null"
    with pytest.raises(AssayError, match="tool t: a schema has more than 20 types in one place"):
        list(changes_between(listing_with([f"t{n}" for n in range(21)]), plain))


def test_unclosed_defaults_stay_as_they_are():
    unclosed = "${a:-" * LONG

    with cpu_limit():
        assert expand("${a:-b}" + unclosed, {}) == "b" + unclosed
        assert escape("${a}" + unclosed) == "$${a}" + unclosed


@pytest.mark.parametrize(
    ("flags", "message"),
    [(("-k", BRACKETS), GLOB), (("--regex", "(?a)(?u)x"), "is not a regular expression: ASCII and UNICODE flags")],
    ids=["-k", "--regex"],
)
def test_a_filter_is_refused(project, flags, message):
    project.suite("a")

    run = project.assay("run", *flags)

    assert run.exit_code == 2
    assert message in run.stderr
