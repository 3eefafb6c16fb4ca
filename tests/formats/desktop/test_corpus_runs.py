"""Scenarios written for another system and for a language model, run where they lie."""

import json

import pytest

from desktops import APPS_TOML, require_desktop
from harness import REPOSITORY, skip_without

CORPUS = REPOSITORY.parent / "shared/corpus/mcp-windows-scenarios"


def run_corpus(project, path):
    if not CORPUS.is_dir():
        skip_without("../shared/corpus")
    require_desktop()
    project.write("assay.toml", APPS_TOML)
    before = sorted(CORPUS.parent.rglob("*"))
    run = project.start("run", path, "-j2", "--timeout", "300s").finish(3000)
    assert sorted(CORPUS.parent.rglob("*")) == before
    assert project.surviving_processes() == []
    return run.report["cases"]


def test_a_foreign_scenario_makes_all_its_calls_and_says_what_it_could_not_decide(project):
    (case,) = run_corpus(project, CORPUS / "TC-WINDOW-006.md")

    assert case["status"] == "blocked"
    assert "needs a language model" in case["reason"]
    assert case["measurements"]["explicit_calls_run"] == case["measurements"]["explicit_calls"] > 3


@pytest.mark.long
def test_the_whole_corpus_runs_without_a_crash_a_hang_or_an_unearned_pass(project):
    cases = run_corpus(project, CORPUS)

    assert len(cases) == 77
    # Each of them has prose that no phrase covers.
    assert {case["status"] for case in cases} <= {"blocked", "fail"}
    assert not [case["name"] for case in cases if "stopped in" in case["reason"]]
    results = [json.loads(path.read_text()) for path in (project / "results/latest").glob("*/result.json")]
    assert len(results) == 77
    assert "PASS" not in {result["status"] for result in results}
    named, made = (
        sum(case.get("measurements", {}).get(name, 0) for case in cases)
        for name in ("explicit_steps", "explicit_steps_run")
    )
    assert made / named > 0.85
