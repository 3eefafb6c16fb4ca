"""What is set aside in a message, and what must still tell two apart."""

import pytest

from assay import Difference, Result, Status
from assay.report.symptoms import generalised, symptom_of


@pytest.mark.parametrize(
    "messages",
    [
        ["got 1, wanted 2", "got -3.14159, wanted 1e-05", "got 1,000, wanted 0x7ffe12"],
        ["no row [1]", "no row [1, -2, 3.5]"],
        ["request 550e8400-e29b-41d4-a716-446655440000 lost", "request 7C9E6679-F123-40DE-944B-E07FC1F90AE7 lost"],
        ["job 12345678 died", "job deadbeef died", "job 9f3a died", "job x7Kq2Lp9 died"],
        ["user42 is unknown", "user7 is unknown"],
        ["cannot open '/tmp/ab/x.json'", "cannot open '/private/var/folders/zz/T/q'", "cannot open 'tmp8s_k2xq1'"],
        ["at 2026-01-02T03:04:05Z: late by 12ms", "at 2027-11-12T13:14:15Z: late by 1.5ms"],
    ],
)
def test_numbers_ids_and_temporary_paths_are_set_aside(messages):
    assert len(set(map(generalised, messages))) == 1


@pytest.mark.parametrize(
    "messages",
    [
        ["KeyError: 'name'", "KeyError: 'price'"],
        ["HTTP 404", "HTTP 500"],
        ["[Errno 2] failed", "[Errno 13] failed"],
        ["int32 overflow", "int64 overflow"],
        ["error E0308", "error E0499"],
        ["cannot open /etc/a.conf", "cannot open /etc/b.conf"],
    ],
)
def test_words_and_codes_are_not(messages):
    assert len(set(map(generalised, messages))) == len(messages)


def key_of(name="t/a", **fields):
    return symptom_of(Result(name, name, "any", "t", None, Status.FAIL, **fields), "/project").key


def traceback(statement, last):
    return f'Traceback (most recent call last):\n  File "/project/t.py", line 3, in f\n    {statement}\n{last}\n'


def test_an_exception_is_the_same_whichever_test_met_it():
    first = key_of(exit_code=1, stderr=traceback("assert mean([]) == 0", "ZeroDivisionError: division by zero"))
    second = key_of(exit_code=1, stderr=traceback("report(errors)", "ZeroDivisionError: division by zero"))
    assert first == second


def test_bare_assertions_are_told_apart_by_their_statements():
    statements = ["assert add(1, 2) == 3", "assert add(5, 5) == 10", "assert mul(1, 2) == 2"]
    add, same, mul = (key_of(exit_code=1, stderr=traceback(statement, "AssertionError")) for statement in statements)
    assert add == same != mul


def test_a_line_that_every_case_prints_does_not_hide_the_one_that_differs():
    noise = "warning: cannot find a config file\n"
    outputs = [noise + "error: disk full\n1 test failed\n", noise + "error: bad header\n1 test failed\n"]
    assert key_of(exit_code=1, stdout=outputs[0]) != key_of(exit_code=1, stdout=outputs[1])


def test_a_cases_own_name_is_set_aside():
    keys = {key_of(name, exit_code=1, stdout=f"FAIL {name}: no licence") for name in ("parse_a", "print_b")}
    assert len(keys) == 1


def test_positions_and_keys_that_are_ids_are_set_aside():
    paths = ['rows[0].by["17"].n', 'rows[12].by["4"].n', "rows[3].by.deadbeef00.n"]
    assert len({key_of(differences=(Difference(path, "1", "2"),)) for path in paths}) == 1


def test_assertions_whose_messages_are_only_values_are_told_apart_by_their_statements():
    inside = '  File "/usr/lib/python3/unittest/case.py", line 9, in _baseAssertEqual\n    raise self.failure(msg)\n'
    failures = [("self.assertEqual(add(1), 3)", "2 != 3"), ("self.assertEqual(add(7), 9)", "8 != 9")]
    failures.append(("self.assertEqual(mul(1), 3)", "2 != 3"))
    outputs = [traceback(statement, f"{inside}AssertionError: {values}") for statement, values in failures]
    add, same, mul = (key_of(exit_code=1, stderr=output) for output in outputs)
    assert add == same != mul


def test_one_of_pythons_own_errors_is_another_in_another_function():
    output = traceback("return rows[n]", "IndexError: list index out of range")
    assert key_of(exit_code=1, stderr=output) != key_of(exit_code=1, stderr=output.replace("in f", "in g"))


def sanitized(title, place, caller, size):
    return (
        f"==4{size}==ERROR: {title}\nDirect leak of {size} byte(s) in 1 object(s) allocated from:\n"
        "    #0 0x7f03c1 in __interceptor_strdup ../../src/libsanitizer/asan/asan_interceptors.cpp:439\n"
        f"    #1 0x55740b{size} in {place}\n    #2 0x55740c in assert_{caller} /project/t.c:{size}\n\n"
        f"SUMMARY: AddressSanitizer: {size} byte(s) leaked in 1 allocation(s).\n"
    )


@pytest.mark.parametrize(
    "places", [("parse /src/p.c:7", "parse /src/p.c:9"), ("parse (/b/t+0x21b0)", "print (/b/t+0x3000)")]
)
def test_a_sanitizers_reports_are_told_apart_by_the_place_in_the_program(places):
    title = "LeakSanitizer: detected memory leaks"
    reports = [(places[0], "a", 1), (places[0], "b", 20), (places[1], "a", 1)]
    first, same, other = (key_of(exit_code=1, stderr=sanitized(title, *report)) for report in reports)
    assert first == same != other
    without_title = sanitized(title, *reports[0]).partition("\n")[2]
    assert key_of(exit_code=1, stderr=without_title) == first


def googletest(test, line, value):
    return (
        f"Note: Google Test filter = {test}\n[ RUN      ] {test}\n/src/t.cc:{line}: Failure\n"
        f'Expected equality of these values:\n  actual\n    Which is: "{value}"\n  expected\n'
        f"[  FAILED  ] {test} (0 ms)\n\n 1 FAILED TEST\n"
    )


def test_googletests_failures_are_told_apart_by_their_line_and_not_by_the_tests_name():
    failures = [("Up.FailsOnEmpty", 8, "error"), ("Up.Changes", 8, "b"), ("Up.Changes", 12, "b")]
    first, same, other = (key_of(exit_code=1, stdout=googletest(*failure)) for failure in failures)
    assert first == same != other


def test_printed_diffs_are_told_apart_by_the_lines_that_changed():
    changes = ["-mass 1\n+mass 2", "-mass 7.5\n+mass 9", "-heat 1\n+heat 2"]
    first, same, other = (key_of(exit_code=1, stdout=f"@@ -1,2 +1,2 @@\n{change}\n done\n") for change in changes)
    assert first == same != other


def test_an_exception_that_says_only_that_a_program_failed_does_not_hide_what_it_printed():
    raised = traceback("run(check=True)", "subprocess.CalledProcessError: Command 'x' returned non-zero exit status 3.")
    printed = ["matrix 3 is singular", "matrix 40 is singular", "the mesh has a hole"]
    first, same, other = (key_of(exit_code=1, stdout=f"{line}\n{raised}") for line in printed)
    assert first == same != other
