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
