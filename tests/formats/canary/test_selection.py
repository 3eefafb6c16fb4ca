"""What `-k` and `--only changed` select."""

from ctest_trees import add, write_tree
from pyt_files import pyt


def test_k_matches_a_part_of_a_ctest_name_but_only_whole_words_of_a_script(project):
    write_tree(project, add("solver_cg", "true"), add("io", "true"), folder="build")
    pyt(project, "solver_lu")
    pyt(project, "solver")

    assert set(project.assay("run", "-k", "solver").statuses) == {"build/solver_cg", "solver"}


def test_a_changed_canaryconf_changes_the_cases_below_it(project):
    project.write("a/canaryconf.py", "def canary_setup(ctx): pass")
    pyt(project, "a/t")
    pyt(project, "other")
    project.assay("run", "--only", "changed")
    project.write("a/canaryconf.py", "def canary_setup(ctx): print(1)")

    assert set(project.assay("run", "--only", "changed").ran) == {"a/t", "a/canaryconf.py::setup"}


def test_canary_dir_is_left_to_canary(project):
    pyt(project, "t")
    (project / "theirs").mkdir()

    assert project.assay("run", env={"CANARY_DIR": str(project / "theirs")}).exit_code == 0
    assert list((project / "theirs").iterdir()) == []


def test_a_changed_module_or_generator_changes_a_case(project):
    files = {"deep.py": "", "rows.py": "print('[{\"n\": 1}]')", "helper.py": "import deep"}
    for name, text in files.items():
        project.write(name, text)
    pyt(project, "late", body="import helper")
    project.write("generated.vvt", "#VVT: parameterize (generator) : rows.py\n")
    pyt(project, "other")
    project.assay("run", "--only", "changed")
    for name in ("deep.py", "rows.py"):
        project.write(name, files[name] + "\n# edited")

    assert set(project.assay("run", "--only", "changed").ran) == {"late", "generated.n=1"}
