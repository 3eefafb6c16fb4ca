"""Files as people save them read like clean ones, or the message names the cause."""

import itertools
import json
import os
import re

import pytest

from file_kinds import KINDS, VALUES, target_for_all
from harness import first_in_ci, require
from mongod import mongod

C_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}

FORMS = {
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blanks": lambda text: text.replace("\n", " \t\n").encode() + b"\n",
    "tabs": lambda text: re.sub(r"(?m)^(?:  )+", lambda found: "\t" * (len(found[0]) // 2), text).encode(),
    "capitals": str.encode,
}

PROGRAMS = ("run", "hook", "global-hook")
# What cannot be read, by the words that must then be said. A kind that is not named here reads like the clean file.
REFUSED = {
    "utf-16": {"UTF-16": (*PROGRAMS, "pyt", "canaryconf"), "Byte-Order-Mark that is not UTF-8": ("ctest",)},
    "bom": {"byte order mark": PROGRAMS},
    "crlf": {"CRLF": PROGRAMS},
    "blanks": {"a tab at the end": ("plan",)},
    "tabs": {"a tab in the indentation": ("mcp-yaml", "mcp-shared", "plan"), "does not begin with 2 spaces": ("cram",)},
    "capitals": {
        "rename": (
            *(*PROGRAMS, "input", "expected", "table", "tc-config", "config.sh", "tc-env"),
            *("vvt-include", "ctest", "mcp-shared", "mcp-snapshot", "plan"),
        )
    },
}


def in_capitals(name):
    """The extensions, or the whole name if it has none."""
    folder, file = os.path.split(name)
    return os.path.join(folder, re.sub(r"\..*", lambda found: found[0].upper(), file) if "." in file else file.upper())


def test_every_kind_of_test_file_keeps_its_verdict_or_the_cause_is_named(project):
    require("bash"), require("ctest")
    folders = {each: "mes tésts/{}/{}/{}".format(*each) for each in itertools.product(FORMS, KINDS, VALUES)}
    for (form, name, way), folder in folders.items():
        kind = KINDS[name]
        kind.write(project, folder, FORMS[form](kind.text_of(way)), form == "capitals" and in_capitals(kind.name))

    with mongod() as server:
        project.write("assay.toml", target_for_all(server.uri))
        env = C_LOCALE | {"XDG_STATE_HOME": str(project.scratch / "state")}
        report = project.start("run", "-q", "--target", "all-kinds", env=env).finish(600).report

    wrong = {}
    for (form, name, way), folder in folders.items():
        cases = [case for case in report["cases"] if case["name"].startswith(f"{folder}/")]
        problems = [one for one in report["errors"] + report["warnings"] if f"{one['path']}/".startswith(f"{folder}/")]
        statuses, said = {case["status"] for case in cases}, json.dumps([problems, cases])
        if cause := next((words for words, names in REFUSED.get(form, {}).items() if name in names), None):
            is_right = statuses != {"pass"} and cause in said
        else:
            is_right = not problems and (
                statuses == {"pass"} if way == "good" else statuses & {"fail", "error", "blocked"}
            )
        if not is_right:
            wrong[folder] = problems, [(case["status"], case["reason"]) for case in cases]
    assert not wrong, "\n".join(f"{folder}: {found}" for folder, found in wrong.items())


PLUGIN = """\
import assay
@assay.hookimpl
def assay_collectstart(collector):
    collector.add_skip_dirs(["écarté"])
"""


@pytest.mark.parametrize("form", first_in_ci(["utf-16", "bom", "crlf", "blanks", "tabs"], 2))
def test_the_files_around_the_tests_read_like_clean_ones(project, form):
    project.suite("à tester/s", 'echo "\\"$WORD\\""', {"good": ({}, "café"), "bad": ({}, "thé"), "connu é": ({}, 0)})
    project.suite("à tester/écarté")
    project.suite("ailleurs")
    project.write("à tester/s/README.md", FORMS[form]("# S\n\n**tags**: été\n"))
    project.write("greffé.py", FORMS["crlf" if form == "utf-16" else form](PLUGIN))
    files = {
        "assay.toml": 'plugins = ["greffé.py"]\n[targets.t]\n  env = { WORD = "café" }\n  known_failures = "sû.txt"\n',
        "sû.txt": "# Known.\n  à tester/s/connu é\n",
        "paths.JSON": '{\n  "testpaths": [{"root": "à tester"}]\n}\n',
        "pool.YAML": 'nodes: [{id: né, resources: {cpus: [{id: "0"}]}}]',
    }
    for name, text in files.items():
        project.write(name, FORMS[form](text))
    expected = {"à tester/s/good": "pass", "à tester/s/bad": "fail", "à tester/s/connu é": "xfail"}

    words = ("--target", "t", "-f", "paths.JSON", "--resource-pool-file", "pool.YAML", "--tags", "été")
    run = project.assay("run", *words, env=C_LOCALE)
    project.write("résultat.JSON", FORMS[form](json.dumps(run.report, indent=2, ensure_ascii=False)))
    again = project.assay("report", "résultat.JSON", "--report", "json=-", env=C_LOCALE)

    assert (run.exit_code, run.statuses, run.report["run"]["parallelism"]) == (1, expected, 1)
    assert {case["name"]: case["status"] for case in again.json["cases"]} == expected


def test_a_plugin_in_utf16_is_refused_by_name(project):
    project.write("mine.py", FORMS["utf-16"](PLUGIN))

    run = project.assay("run", "--plugin", "mine.py")

    assert run.exit_code == 2
    assert "mine.py:1: is saved as UTF-16" in run.stderr


def test_tests_keep_the_locale_that_assay_was_given(project):
    project.write("own.pyt", 'import sys\nassert __name__ != "__main__" or sys.getfilesystemencoding() == "ascii"\n')

    assert project.assay("run", env=C_LOCALE).statuses == {"own": "pass"}


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_cram_settings_hold_with_any_line_end(project, line_end):
    project.write(".cramrc", f"[cram]{line_end}preserve-env = true{line_end}".encode())
    project.write("zone.t", b"  $ echo $TZ\n  Asia/Tokyo\n")

    assert project.assay("run", env={"TZ": "Asia/Tokyo"}).statuses == {"zone": "pass"}


def test_a_wrong_form_is_named(project):
    project.write("cram/.cramrc", "# Ours.\n[Cram]\nshell = /bin/bash\n")
    project.write("cram/a.t", b"  $ true\n")
    KINDS["table"].write(project, "array", '[\n  {"name": "a", "input": 1, "expected": 1}\n]\n')
    KINDS["expected"].write(project, "fenced", "```json\n{}\n```\n")
    KINDS["mcp-shared"].write(project, "pasted", "first:\n  text:\u00a0a\n")
    KINDS["docdb"].write(project, "sorted", json.dumps(json.loads(KINDS["docdb"].text_of("good")), sort_keys=True))
    project.script("text/run", "echo a")
    for name in ("one/input.txt", "one/expected.TXT", "two/input.ARGS", "two/expected.txt"):
        project.write(f"text/data/{name}", "a\n")

    said = json.dumps(project.assay("run").report)

    assert "the settings under [Cram] would not be used" in said
    assert "this line is not one JSON object: it begins an array" in said
    assert "expected.json:1:1: not valid JSON: a Markdown code fence" in said
    assert "non-breaking space (U+00A0) after the colon" in said
    assert "begins with $db, in the place of its command" in said
    assert "rename it to expected.txt" in said
    assert "rename it to input.args" in said


def test_a_cram_file_with_both_line_ends_reads_like_a_clean_one(project):
    project.write("good.t", b"Prose.\r\n  $ echo a \\\r\n  > b\r\n  a b\r\n  $ echo c\n  c\n")
    project.write("bad.t", b"Prose.\r\n  $ test a != a\r\n  $ true\n")

    assert project.assay("run").statuses == {"good": "pass", "bad": "fail"}
