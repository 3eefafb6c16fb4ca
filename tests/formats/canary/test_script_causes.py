"""Three unrelated bugs in a program give three causes, for `.pyt` and for `.vvt` scripts."""

from harness import require

# Its bugs: too much energy on large grids, a crash in the implicit scheme, and a restart file that it cannot read.
SOLVER = """
    #!/bin/sh
    scheme=$1 cells=$2
    case $scheme in
        implicit) echo "solver: matrix of order $cells is singular (pid $$)" >&2; exit 3 ;;
        restart) echo "cannot read /tmp/restart.$$/state: bad header at byte $((cells * 8))" >&2; exit 3 ;;
    esac
    echo "cells $cells"
    echo "energy $((cells * 2 + (cells > 30)))"
    echo finished
"""
CELLS = (5, 10, 20, 30, 40, 50, 600, 7000)


def causes(run):
    return [(cause["summary"], cause["count"]) for cause in run.report["causes"]]


def test_three_bugs_behind_pyt_scripts_are_three_causes(project):
    project.env["SOLVER"] = str(project.script("solver", SOLVER))
    test = f"""
        import os, subprocess, canary
        canary.directives.parameterize("cells", {CELLS})
        canary.directives.parameterize("scheme", ["explicit", "upwind", "implicit"])
        if __name__ == "__main__":
            given = canary.get_instance().parameters
            with open("out.txt", "w") as out:
                solver = subprocess.run([os.environ["SOLVER"], given.scheme, str(given.cells)], stdout=out)
            if solver.returncode:
                raise canary.TestFailed("the solver failed")
            with open("gold.txt", "w") as gold:
                print("cells", given.cells, file=gold)
                print("energy", given.cells * 2, file=gold)
                print("finished", file=gold)
            canary.difflib.unix_diff("gold.txt", "out.txt")
    """
    project.write("heat.pyt", test.replace(f"{CELLS})", f"{CELLS[1:]})"))
    project.write(
        "resume.pyt", test.replace('"explicit", "upwind", "implicit"', '"restart"').replace("5, 10, 20, ", "")
    )
    project.write("plot.pyt", "import canary\ncanary.directives.depends_on('resume.cells=40*')\nassert canary")

    run = project.assay("run")

    assert causes(run) == [
        ("exited with status 64: a diff has -energy #", 8),
        ("exited with status 65: solver: matrix of order # is singular (pid #)", 7),
        ("exited with status 65: cannot read TMP: bad header at byte #", 6),
    ]
    assert "plot" in run.report["causes"][2]["cases"]
    shown = run.case("heat.cells=40.scheme=upwind")["input"]
    assert shown == {"title": "command", "text": "python heat.pyt\n# with cells=40, scheme=upwind"}


def test_three_bugs_behind_vvt_scripts_are_three_causes_and_later_stages_hang_under_theirs(project):
    require("diff")
    project.env["SOLVER"] = str(project.script("solver", SOLVER))
    body = """
        . ./vvtest_util.sh
        "$SOLVER" "$scheme" "$cells" > out.txt || exit 1
        printf 'cells %s\\nenergy %s\\nfinished\\n' "$cells" $((cells * 2)) | diff -u - out.txt || exit 64
    """

    def write(name, *parameters):
        header = "".join(f"        #VVT: parameterize {line}\n" for line in parameters)
        project.write(f"{name}.vvt", f"        #!/bin/sh\n{header}{body}")

    write("heat", f": cells = {' '.join(map(str, CELLS[1:]))}", ": scheme = explicit upwind implicit")
    write("resume", ": cells = 8 16", "(staged) : scheme = explicit restart upwind explicit")

    run = project.assay("run")

    assert causes(run) == [
        ("exited with status 64: a diff has -energy #", 8),
        ("exited with status 1: solver: matrix of order # is singular (pid #)", 7),
        ("exited with status 1: cannot read TMP: bad header at byte #", 6),
    ]
    assert list(run.statuses.values()).count("blocked") == 4
    assert not any(case["warnings"] for case in run.report["cases"])
    assert "cells=40, scheme=upwind" in run.case("heat.cells=40.scheme=upwind")["input"]["text"]
