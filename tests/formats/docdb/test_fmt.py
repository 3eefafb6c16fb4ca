"""`assay docdb fmt`."""

import random
import re
import shutil

import pytest

from assay.formats.docdb.files import formatted_suite, read_suite
from mongod import corpus

TYPED = """// top
{"b": {"response": {"n": "<number>" /* any */}, "request": {"ping": "a<b//c", "$db": "{{ .Database }}"}},
 // {{ about a
 "a": {"request": {"ping": 1.0}, "response": { // later
 }}}
// bottom
"""
CANONICAL = r"""// top
{
  // {{ about a
  "a": {
    "request": {
      "ping": {
        "$numberDouble": "1.0"
      }
    },
    "response": {
      // later
    }
  },
  "b": {
    "request": {
      "ping": "a\u003cb//c",
      "$db": "{{.Database}}"
    },
    "response": {
      "n": "<number>" /* any */
    }
  }
}
// bottom
"""


def test_no_byte_of_the_real_suite_changes(project):
    shutil.copytree(corpus(), project / "cts", copy_function=shutil.copyfile)
    run = project.assay("docdb", "fmt", "--check")
    assert (run.exit_code, run.stdout) == (0, "0 files would change, 73 canonical\n")


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_check_reports_what_fmt_then_rewrites(project, encoding, line_end):
    saved = TYPED.replace("\n", line_end).encode(encoding)
    path = project.write("x/s.json", saved)
    run = project.assay("docdb", "--dir", "x", "fmt", "--check")
    assert (run.exit_code, path.read_bytes()) == (1, saved)
    assert "would change x/s.json" in run.stdout
    assert project.assay("docdb", "fmt", env={"CTS_DIR": "x"}).exit_code == 0
    assert path.read_bytes() == CANONICAL.encode()
    assert project.assay("docdb", "fmt", "--check", "--dir", "x").exit_code == 0


def test_comments_survive_between_any_two_tokens(tmp_path):
    text = """{"z": {"response": {"v": [[], {}, {"$date": {"$numberLong": "1"}}, {"$binary": "", "$type": "00"}]},
      "request": {"$document": {"{{.Database}}": 1}}},
      "a": {"request": {"x": {"$document": {"$oid": 2}}}, "response": {}}}"""
    tokens = re.findall(r'"[^"]*"|\S', text)
    path, chance = tmp_path / "s.json", random.Random(4)

    def read(content):
        path.write_text(content)
        return [(case.name, case.request, case.response) for case in read_suite(str(path), "s.json", "db")]

    meaning = read(text)
    for _ in range(200):
        gaps = ["", "", "", "\n", '// c%d "\n', "/* c%d */", "/* c%d\n // */", "\n// c%d\n", "/* c%d */ // d%d\n"]
        commented = "".join(chance.choice(gaps).replace("%d", str(n)) + token for n, token in enumerate([*tokens, ""]))
        assert read(commented) == meaning
        once = formatted_suite(str(path), "s.json")
        assert sorted(re.findall(r" [cd]\d+", once)) == sorted(re.findall(r" [cd]\d+", commented))
        assert read(once) == meaning
        assert formatted_suite(str(path), "s.json") == once


def test_bad_files_are_named_and_kept_while_the_rest_are_formatted(project):
    bad = {
        "a.json": ('{"a": {"request": {"x": 1,\n"x": 2}, "response": {}}}', ":2:1: the name 'x' is a duplicate"),
        "b.json": ('{\n"a": {"request": {"x": 1}}}', ":2:1: the case 'a' is not valid: a case must have `response`"),
        "c.json": ('{"a": {\n"reqest": {}}}', ":2:1: `reqest` is not valid: unknown key 'reqest'"),
        "d.json": ('{\n"{{.Other}}": 1}', ":2:2: unknown template"),
        "e.json": ("{}", ":1:1: a suite must be an object with at least one case"),
        "f.fixture.json": ("[{},\n5]", ":2:1: an item of a fixture must be a document"),
    }
    for name, (text, _) in bad.items():
        project.write(f"cts/{name}", text)
    good = project.write("cts/z.fixture.json", '[{"a": "{{x}}"}]')
    run = project.assay("docdb", "fmt")
    assert run.exit_code == 2
    for name, (text, message) in bad.items():
        assert f"cts/{name}{message}" in run.stderr
        assert (project / "cts" / name).read_text() == text
    assert good.read_text() == '[\n  {\n    "a": "{{x}}"\n  }\n]\n'


def test_a_missing_or_empty_folder_does_not_pass_the_check(project):
    assert project.assay("docdb", "fmt", "--check").exit_code == 2
    (project / "cts").mkdir()
    assert project.assay("docdb", "fmt", "--check").exit_code == 2
