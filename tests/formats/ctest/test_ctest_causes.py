"""Three unrelated bugs in a C program give three causes."""

import subprocess

from ctest_trees import add, write_tree
from harness import require

# Its bugs: a sum that is wrong above 100, a crash when it halves an odd number, and a cache that it cannot open.
CALCULATOR = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    int main(int count, char **words) {
        if (!strcmp(words[1], "warm")) {
            fprintf(stderr, "cannot open /tmp/calc-%d/cache\n", getpid());
            return 1;
        }
        int n = atoi(words[2]), wanted = atoi(words[3]), halves = !strcmp(words[1], "half");
        if (halves && n % 2) abort();
        int got = halves ? n / 2 : n + n + (n > 100);
        if (got != wanted) printf("%s of %d: expected %d, got %d\n", words[1], n, wanted, got);
        return got != wanted;
    }
"""
LISTS = """
    cmake_minimum_required(VERSION 3.16)
    project(calc C)
    enable_testing()
    add_executable(calc calc.c)
    foreach(n 1 2 3 40 55 60 101 102 250 300 1000 4444 50000 60001)
        math(EXPR twice "${n} * 2")
        math(EXPR half "${n} / 2")
        add_test(NAME sum_${n} COMMAND calc sum ${n} ${twice})
        add_test(NAME half_${n} COMMAND calc half ${n} ${half})
    endforeach()
    add_test(NAME warm COMMAND calc warm)
    set_tests_properties(warm PROPERTIES FIXTURES_SETUP cache)
    set_tests_properties(sum_1 sum_2 sum_3 PROPERTIES FIXTURES_REQUIRED cache)
    set_tests_properties(sum_40 PROPERTIES DEPENDS warm)
"""


def test_three_bugs_are_three_causes_and_a_fixtures_tests_hang_under_it(project):
    require("cc")
    project.write("calc.c", CALCULATOR)
    project.write("CMakeLists.txt", LISTS)
    for arguments in (["-B", "build"], ["--build", "build"]):
        subprocess.run([require("cmake"), *arguments], cwd=project.root, check=True, capture_output=True)

    run = project.assay("run", "build")

    wrong, crash, cache = run.report["causes"]
    assert (wrong["summary"], wrong["count"]) == ("exited with status 1: sum of #: expected #, got #", 8)
    assert "SIGABRT" in crash["summary"]
    assert crash["count"] == 5
    assert sorted(cache["cases"]) == ["build/sum_1", "build/sum_2", "build/sum_3", "build/warm"]
    # DEPENDS only orders.
    assert run.status_of("build/sum_40") == "pass"
    command = run.case("build/sum_101")["input"]["text"]
    again = subprocess.run(command, shell=True, cwd=project.root, capture_output=True, text=True)
    assert again.stdout == "sum of 101: expected 202, got 203\n"


def test_tests_that_fail_by_one_pattern_are_grouped_by_what_they_printed(project):
    outputs = {"a": "row 1 is lost", "b": "row 22 is lost", "c": "the index is stale"}
    write_tree(
        project, *(add(name, ["echo", text], PASS_REGULAR_EXPRESSION="passed") for name, text in outputs.items())
    )

    assert [cause["cases"] for cause in project.assay("run").report["causes"]] == [["a", "b"], ["c"]]
