"""Each flag and each kind of report, over all formats at once."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest

from ctest_trees import add, write_tree
from formats.mixed_tree import ALL, QUICK, outcomes, short, write_mixed_tree
from harness import first_in_ci
from mongod import mongod
from watch.test_watch import verdicts, watching

STEADY = ("-k", "not flaky")


@pytest.fixture(scope="module")
def uri():
    with mongod() as server:
        yield server.uri


class Tree:
    def __init__(self, project, formats, uri):
        self.project, self.formats, self.uri = project, formats, uri
        write_mixed_tree(project, formats)

    def run(self, *arguments):
        return self.project.assay("run", "--uri", self.uri, *arguments)

    def outcomes(self, *arguments):
        return outcomes(self.run(*arguments).report["cases"])

    def each(self, **kinds):
        return {f"{form}/{kind}": value for form in self.formats for kind, value in kinds.items()}

    def configure(self, text):
        self.project.write("assay.toml", "\n".join([*self.project.lines("assay.toml"), text]))


@pytest.fixture(params=first_in_ci(["quick", "with a desktop"], 1))
def tree(request, project, uri):
    return Tree(project, QUICK if request.param == "quick" else ALL, uri)


def test_keywords_and_tags_select(tree):
    def listed(*arguments):
        return {short(case["name"]) for case in tree.project.assay("list", "--json", *arguments).json["cases"]}

    untagged = {"cram/good"}
    assert tree.outcomes("--tags", "smoke") == dict.fromkeys(tree.each(good=...).keys() - untagged, True)
    assert listed("-k", "smoke or flaky") == set(tree.each(good=..., flaky=...)) - untagged
    assert listed("-k", "not (smoke or flaky)") == set(tree.each(bad=...)) | untagged


def test_a_retry_saves_the_flaky_and_only_failed_reruns_the_bad(tree):
    run = tree.run("--retries", "1")

    attempts = {short(case["name"]): (case["attempt"], case["flaky"]) for case in run.report["cases"]}
    assert attempts == tree.each(good=(1, False), bad=(2, False), flaky=(2, True))
    assert (run.exit_code, outcomes(run.report["cases"])) == (1, tree.each(good=True, bad=False, flaky=True))
    assert tree.outcomes("--only", "failed") == tree.each(bad=False)


def test_update_records_what_can_be_and_names_the_rest(tree):
    mended = tree.each(bad=True) | {"ctest/bad": False}

    run = tree.run("--update", "-k", "bad")

    assert (run.exit_code, outcomes(run.report["cases"])) == (1, mended)
    assert re.search(r"--update did not mend 1 case \(ctest\)", run.stderr)
    assert tree.outcomes("-k", "bad") == mended
    for file in ("tc/bad/data/it/expected.json", "pyt/gold", "vvt/gold", "cram/bad.t"):
        assert "new" in (tree.project / file).read_text()
    assert json.loads((tree.project / "docdb/bad.json").read_text())["it"]["tags"] == ["kept"]


def test_each_target_gets_its_own_verdicts_and_known_failures(tree):
    no_such_set = f"{tree.uri}?replicaSet=none&serverSelectionTimeoutMS=200"
    tree.configure(f"""
        [targets.sound]
        uri = "{tree.uri}"
        env = {{ UNREAD = "1" }}
        known_failures = "known.txt"
        [targets.spoilt]
        uri = "{no_such_set}"
        env = {{ SPOILT = "1" }}
    """)
    tree.project.write("known.txt", "*/bad*\n")

    cases = tree.project.assay("run", "--target", "all", *STEADY).report["cases"]

    on = {name: [c for c in cases if c["target"] == name and not c["is_fixture"]] for name in ("sound", "spoilt")}
    assert {short(case["name"]): case["status"] for case in on["sound"]} == tree.each(good="pass", bad="xfail")
    assert outcomes(on["spoilt"]) == tree.each(good=False, bad=False)


def test_a_target_that_means_nothing_to_a_format_earns_a_warning(project, uri):
    tree = Tree(project, ("tc", "mcp", "pyt"), uri)
    tree.configure('[targets.cat]\nrunner = ["cat"]')

    run = tree.run("--target", "cat", "tc/good", "mcp/good", "pyt/good.pyt")

    assert "the target cat sets nothing for mcp, pyt" in run.stderr


def test_shards_part_the_cases_and_merge_into_the_whole(tree):
    parts = [tree.outcomes("--shard", f"{n}/2", "--report", f"json=../{n}.json") for n in (1, 2)]

    assert all(parts)
    assert not parts[0].keys() & parts[1].keys()
    merged = tree.project.assay("report", "../1.json", "../2.json", "--report", "json=-")
    assert (merged.exit_code, outcomes(merged.json["cases"])) == (1, tree.each(good=True, bad=False, flaky=False))
    assert f"--uri {tree.uri}" in merged.stderr


SAVED = {
    "tc": "tc/good/data/it/expected.json",
    "pyt": "pyt/good.pyt",
    "vvt": "vvt/good.vvt",
    "ctest": "ctest/CTestTestfile.cmake",
    "docdb": "docdb/good.json",
    "mcp": "mcp/good.mcp.json",
    "cram": "cram/good.t",
    "desktop": "desktop/good/TC-VISUAL-001.md",
}


def test_watch_reruns_what_is_saved_and_not_what_the_formats_write(tree):
    def ran(text):
        assert len(re.findall(r"(?m)^run \d+-", text)) == 1
        return {short(name) for name in verdicts(text)}

    # These talk to a server or a display that assay did not start for them.
    unobserved = {name for name in tree.each(good=..., bad=...) if name.startswith(("docdb/", "desktop/"))}
    with watching(tree.project, "--uri", tree.uri, *STEADY) as watch:
        assert ran(watch.rest()) == set(tree.each(good=..., bad=...))
        for form in tree.formats:
            with open(tree.project / SAVED[form], "a") as file:
                file.write("\n")
            # A CTest file counts by the properties that it gives its tests, and those are as they were.
            saved = set() if form == "ctest" else {f"{form}/good"}
            assert ran(watch.rest()) == saved | unobserved


def test_lint_passes_sound_files_and_names_each_broken_one(tree):
    sound = tree.project.assay("lint")
    assert sound.exit_code == 0
    assert f"{3 * len(tree.formats)} cases" in sound.stdout

    for form in tree.formats:
        tree.project.write(SAVED[form], "#VVT: parameterize\n(\n   $ true\n")
    broken = tree.project.assay("lint")

    assert broken.exit_code == 2
    assert set(re.findall(r"(?m)^error: ([\w./-]+)", broken.stderr)) == {SAVED[form] for form in tree.formats}
    assert not (tree.project / ".assay").exists()


def test_a_ctest_pattern_that_is_not_valid_fails_lint_and_is_never_excused(project):
    write_tree(project, add("odd", "true", PASS_REGULAR_EXPRESSION="*a"))
    project.write("assay.toml", '[targets.t]\nknown_failures = "known.txt"')
    project.write("known.txt", "error: odd\n")

    linted = project.assay("lint")

    assert (linted.exit_code, "'*a' is not a CMake regular expression" in linted.stderr) == (2, True)
    assert project.assay("run", "--target", "t").status_of("odd", "t") == "error"


def read_reports(project):
    """What each kind says of each case, and the rerun commands of those that have them."""
    junit = ElementTree.parse(project / "../junit").iter("testcase")
    events = [json.loads(line) for line in project.lines("../events")]
    markdown, html = ((project / f"../{kind}").read_text() for kind in ("markdown", "html"))

    def block(name):
        return [item for text in re.findall(rf'data-block="{name}">(.*?)</script>', html) for item in json.loads(text)]

    cases, texts = block("cases"), block("texts")
    told = {
        "json": outcomes(json.loads((project / "../json").read_text())["cases"]),
        "junit": {short(c.get("name")): c.find("failure") is None and c.find("error") is None for c in junit},
        "events": outcomes([event for event in events if event["event"] == "case_finished"]),
        "html": {short(cases[row[0]][0]): texts[row[2]] == "pass" for row in block("results")},
    }
    failures = {short(name) for name in re.findall(r"(?m)^(?:fail|diff|error): (.*)", markdown)}
    told["markdown"] = {name: name not in failures for name in told["json"]}
    return told, re.findall(r"(?m)^ *rerun: (.*)", markdown), [texts[case[4]] for case in cases]


def test_every_kind_of_report_tells_of_every_format_now_and_later(project, uri):
    tree = Tree(project, ALL, uri)
    kinds = ("json", "junit", "events", "html", "markdown")
    reports = [word for kind in kinds for word in ("--report", f"{kind}=../{kind}")]

    run = tree.run(*STEADY, "-o", "a b", *reports)

    told, commands, html_options = live = read_reports(project)
    assert told == dict.fromkeys(kinds, tree.each(good=True, bad=False))
    assert sorted(commands) == sorted(re.findall(r"rerun: (.*)", run.stdout))
    assert {short(shlex.split(command)[2]) for command in commands} == set(tree.each(bad=...))
    assert all(text.endswith("-o 'a b'") for text in (*commands, *html_options))

    (project / "../json").rename(project / "../kept.json")
    for source in ("latest", "../kept.json"):
        assert project.assay("report", source, *reports).exit_code == 1
        later = read_reports(project)
        assert (later[0], sorted(later[1]), sorted(later[2])) == (told, sorted(live[1]), sorted(live[2]))


def test_only_does_not_trust_results_from_another_server_or_a_laxer_comparison(project, uri):
    tree = Tree(project, ("tc", "docdb"), uri)
    again = ("--tags", "smoke", "--only", "not_pass")
    tree.run("--codes-only", *again)

    assert tree.outcomes(*again) == {"docdb/good": True}
    assert tree.outcomes(*again) == {}
    tree.uri += "?appName=another"
    assert tree.outcomes(*again) == {"docdb/good": True}


def test_no_known_failure_excuses_a_test_whose_own_files_are_broken(tree):
    project = tree.project
    tree.configure('[targets.t]\nknown_failures = "known.txt"')
    project.write("known.txt", "error: *\n")
    broken = {
        "tc/bad": "tc/bad/data/it/expected.json",
        "tc/good": "tc/good/data/it/input.json",
        "mcp/bad.mcp.json": "mcp/bad.mcp.snap.json",
        "docdb/good.json": "docdb/items.fixture.json",
    }
    if "desktop" in tree.formats:
        broken["desktop/good"] = "desktop/good/TC-VISUAL-001.plan.yaml"
    for file in broken.values():
        project.write(file, "{")

    run = tree.run("--target", "t", "tc/flaky", *broken)

    statuses = {short(name): status for name, status in run.statuses.items()}
    assert statuses == dict.fromkeys(map(short, broken), "error") | {"tc/flaky": "xfail"}


def test_tags_that_are_no_list_of_words_are_refused_with_their_line(project):
    project.write("cts/items.fixture.json", "[]")
    project.write("cts/s.json", '{"it": {"request": {"ping": 1}, "response": {},\n"tags": "slow"}}')

    run = project.assay("list")

    assert run.exit_code == 2
    assert re.search(r"cts/s.json:2\b.*`tags` must be a list of words", run.stderr)


def test_new_writes_tags_that_select(project):
    for path, form in (("cts", "docdb"), ("scenarios/keyboard", "desktop")):
        assert project.assay("new", path, "--format", form, "--tags", "slow,geo").exit_code == 0

    cases = project.assay("list", "--json", "--tags", "geo").json["cases"]

    assert [case["format"] for case in cases] == ["docdb", "desktop"]
