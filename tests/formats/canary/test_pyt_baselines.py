"""`--update` and `rebaseline`."""

import pytest

from pyt_files import pyt

COMPARES = "Path('out').write_text('new'); canary.difflib.unix_diff('out', 'gold')"
DIRECTIVES = "d.copy('gold'); d.baseline(src='out', dst='gold')"


def test_update_records_and_gives_the_true_verdict(project):
    endings = {
        "fixed": COMPARES,
        "still": COMPARES + "; sys.exit(1)",
        "differs": COMPARES + "; sys.exit(64)",
        "skips": "Path('out').write_text('new'); sys.exit(80)",
        "killed": "Path('out').write_text('new'); os.kill(os.getpid(), 9)",
        "late": "import time; Path('out').write_text('new'); time.sleep(60)",
    }
    for name, body in endings.items():
        project.write(f"{name}/gold", "old")
        pyt(project, f"{name}/t", DIRECTIVES + "; d.timeout(1)" * (name == "late"), body)

    run = project.assay("run", "--update")

    assert {name: (run.status_of(f"{name}/t"), *project.lines(f"{name}/gold")) for name in endings} == {
        "fixed": ("pass", "new"),
        "still": ("fail", "old"),
        "differs": ("diff", "new"),
        "skips": ("skip", "old"),
        "killed": ("fail", "old"),
        "late": ("timeout", "old"),
    }
    assert run.case("fixed/t")["reason"] == "updated fixed/gold"


def test_rebaseline_takes_what_the_last_run_left(project):
    project.write("gold", "old")
    pyt(project, "t", DIRECTIVES, "open(os.environ['PROJECT'] + '/runs', 'a').write('x'); " + COMPARES)
    by_flag = "if '--bless' in sys.argv: Path(me.file).with_name('blessed').write_text(me.name)"
    pyt(project, "flag", "d.baseline(flag='--bless')", by_flag)
    pyt(project, "refuses", "d.baseline(flag='--bless')", "sys.exit(len(sys.argv) - 1)")

    project.assay("rebaseline", "t.pyt")
    assert project.lines("gold") == ["old"]
    assert project.assay("run").statuses == {"t": "diff", "flag": "pass", "refuses": "pass"}
    done = project.assay("rebaseline", "t.pyt", "flag.pyt")

    assert (done.exit_code, project.lines("gold"), project.lines("blessed")) == (0, ["new"], ["flag"])
    assert project.lines("runs") == ["x"]
    assert project.assay("rebaseline", "refuses.pyt").exit_code == 1
    assert project.assay("run").exit_code == 0


def test_update_keeps_what_was_saved_meanwhile_and_is_not_good_without_its_record(project):
    bodies = {
        "saved": "Path('out').write_text('new'); Path(me.file).with_name('gold').write_text('mine')",
        "secret": "Path('out').write_text(os.environ['TOK'])",
        "unwritten": "pass",
    }
    for name, body in bodies.items():
        project.write(f"{name}/gold", "old")
        pyt(project, f"{name}/t", DIRECTIVES, body)
    project.write("assay.toml", 'secrets = ["TOK"]\n')

    run = project.assay("run", "--update", env={"TOK": "sk-live-Zx81Qp7Lm3Vb9"})

    assert set(run.statuses.values()) == {"error"}
    assert [project.lines(f"{name}/gold") for name in bodies] == [["mine"], ["old"], ["old"]]


def test_rebaseline_keeps_a_baseline_that_was_saved_after_the_run(project):
    project.write("gold", "old")
    pyt(project, "t", DIRECTIVES, COMPARES)
    project.assay("run")
    project.write("gold", "mine")

    assert (project.assay("rebaseline", "t.pyt").exit_code, project.lines("gold")) == (1, ["mine"])


def shares_a_baseline(project, gold, value):
    project.write("gold", gold)
    compares = "sys.exit(64 * (abs(float(Path('out').read_text()) - float(Path('gold').read_text())) > 0.1))"
    pyt(project, "t", DIRECTIVES + "; d.parameterize('n', [1, 2])", f"Path('out').write_text(str({value})); {compares}")


@pytest.mark.parametrize(("gold", "workers"), [("0", "1"), ("1", "1"), ("2", "1"), ("0", "2")])
def test_cases_that_disagree_on_a_shared_baseline_do_not_both_pass(project, gold, workers):
    shares_a_baseline(project, gold, "me.parameters.n")

    run = project.assay("run", "--update", "-j", workers)

    (kept,) = project.lines("gold")
    other = f"t.n={3 - int(kept)}"
    assert run.statuses == {f"t.n={kept}": "pass", other: "diff"}
    assert f"gold keeps the result of t.n={kept}" in run.case(other)["reason"]


def test_cases_within_their_tolerance_share_a_baseline(project):
    shares_a_baseline(project, "0", "5 + me.parameters.n / 1000")

    assert project.assay("run", "--update", "-j", "2").statuses == {"t.n=1": "pass", "t.n=2": "pass"}
    assert project.lines("gold") in (["5.001"], ["5.002"])


@pytest.mark.parametrize("gold", ["1", "2"])
def test_rebaseline_refuses_cases_that_disagree_on_a_shared_baseline(project, gold):
    shares_a_baseline(project, gold, "me.parameters.n")
    project.assay("run")

    assert project.assay("rebaseline", "t.pyt").exit_code == 1
