"""Which cases a command means: paths, names, -k, --tags, --only and --shard."""

import shlex

import pytest


@pytest.fixture
def tree(project):
    project.suite("user/login", scenarios=("bad-password", "good"))
    project.suite("user/logout")
    project.suite("billing/refund", scenarios=("full", "partial"))
    project.write("user/login/README.md", "**tags**: `auth`, `end-to-end`\n**what**: signing in\n")
    project.write("billing/refund/README.md", "**tags**: slow\n")
    project.write("assay.toml", "")
    return project


def names(project, *arguments, **options):
    run = project.assay("list", "--json", *arguments, **options)
    assert run.exit_code == 0
    return [case["name"] for case in run.json["cases"]]


LOGIN = ["user/login/bad-password", "user/login/good"]
REFUND = ["billing/refund/full", "billing/refund/partial"]


@pytest.mark.parametrize(
    ("arguments", "selected"),
    [
        ("", [*REFUND, *LOGIN, "user/logout/one"]),
        ("user/login user/login/ ./user/login/run", LOGIN),
        ("user/login/good billing/refund/data/full", ["user/login/good", "billing/refund/full"]),
        ("user/login/data/good/expected.json", ["user/login/good"]),
        ("-k 'LOG and not (good or out)'", ["user/login/bad-password"]),
        ("-k user -k 'bad-*'", ["user/login/bad-password"]),
        ("-k slow", REFUND),
        ("--tags auth,slow", [*REFUND, *LOGIN]),
        ("--tags end", []),
        ("@auth", LOGIN),
    ],
)
def test_arguments_select(tree, arguments, selected):
    assert names(tree, *shlex.split(arguments)) == selected


def test_names_are_relative_to_the_root_from_any_folder(tree):
    assert names(tree, cwd="user") == [*LOGIN, "user/logout/one"]
    assert names(tree, "billing/refund/full", cwd="user/login") == ["billing/refund/full"]


def test_a_tree_outside_the_project_is_named_from_the_path_given(tree):
    (tree.scratch / "elsewhere").mkdir()
    outside = {"cwd": "../elsewhere"}
    assert names(tree, tree / "user/logout", **outside) == ["user/logout/one"]
    (tree / "assay.toml").unlink()

    assert names(tree, tree / "user", **outside) == ["login/bad-password", "login/good", "logout/one"]
    tree.suite("other/logout")
    assert names(tree, tree / "user/logout", tree / "other/logout", **outside) == [
        "user/logout/one",
        "other/logout/one",
    ]


@pytest.mark.parametrize("cwd", [".", "user/logout", "../elsewhere"])
def test_the_rerun_command_reruns_just_that_case(tree, cwd):
    (tree.scratch / "elsewhere").mkdir()
    tree.scenario("billing/refund", "it's $(odd) & é", 1, 2)

    run = tree.assay("run", tree.root, cwd=cwd)
    (command,) = (line.partition("rerun: assay ")[2] for line in run.stdout.splitlines() if "rerun:" in line)

    assert list(tree.assay(*shlex.split(command), cwd=cwd).statuses.values()) == ["fail"]


def test_a_mistyped_name_runs_nothing_and_suggests_the_nearest(tree):
    run = tree.assay("run", "billing", "user/login/god")

    assert run.exit_code == 2
    assert "did you mean 'user/login/good'?" in run.stderr
    assert not (tree / "billing/refund/.tc-result").exists()


def test_a_filtered_case_is_listed_as_masked_with_the_reason(tree):
    report = tree.assay("run", "-k", "not partial").report

    assert [(entry["name"], entry["reason"]) for entry in report["masked"]] == [
        ("billing/refund/partial", "does not match -k 'not partial'")
    ]
    assert len(report["cases"]) == 4


def test_a_search_leaves_out_dependencies_of_the_project(project):
    for folder in ("real", ".hidden/real", "node_modules/x", ".git/x", ".canary.old/x", "env/lib/x"):
        project.suite(folder)
    project.write("env/pyvenv.cfg", "")

    assert names(project) == [".hidden/real/one", "real/one"]


def test_only_chooses_by_the_latest_results(tree):
    tree.scenario("user/login", "good", 1, 2)
    tree.assay("run", "user")

    def chosen(rule):
        return sorted(tree.assay("run", "user", "billing/refund/full", "--only", rule).ran)

    assert chosen("failed") == ["user/login/good"]
    assert chosen("not_run") == ["billing/refund/full"]
    assert chosen("not_pass") == ["user/login/good"]
    tree.assay("run", "user", "billing/refund/full", "--only", "changed")
    assert chosen("changed") == ["user/login/good"]
    (tree / "user/logout/data/one/input.json").touch()
    assert chosen("changed") == ["user/login/good"]
    tree.scenario("user/login", "good", 1, 1)
    tree.script("billing/refund/run", 'cat "$1"')
    assert chosen("changed") == ["billing/refund/full", "user/login/good"]
    assert tree.assay("run", "--only", "failed").exit_code == 5


def test_shards_cover_every_case_once_and_keep_groups_whole(tree):
    tree.suite("stateful", scenarios="abc")
    tree.script("stateful/setup.sh", "true")
    everything = names(tree)

    before = [names(tree, "--shard", f"{index}/3") for index in (1, 2, 3)]
    tree.assay("run", "billing")
    after = [list(tree.assay("run", "--shard", f"{index}/3").statuses) for index in (1, 2, 3)]

    assert before == after
    assert sorted(name for shard in after for name in shard) == sorted(everything)
    assert sorted(map(len, after)) == [2, 3, 3]
    assert ["stateful/a", "stateful/b", "stateful/c"] in after
