"""Text: patterns inside lines, numbers with a tolerance, differences and updating."""

import random

import pytest

from assay.compare.lines import compare_text, updated_text, why_text_is_vacuous
from assay.compare.rules import Patterns, Rules
from assay.model.problems import AssayError
from assay.report.symptoms import _phrase

UUID = "123e4567-e89b-12d3-a456-426614174000"
EXACT = Rules(Patterns({"sha": r"\A\h{7}\z", "digits": "[0-9]+"}))
LOOSE = Rules(EXACT.patterns, tolerance=1e-9, relative_tolerance=0.01)


def holds(expected, actual, rules=EXACT):
    return compare_text(expected, actual, rules).total == 0


@pytest.mark.parametrize(
    ("expected", "good", "bad"),
    [
        ("", [""], ["\n", "a"]),
        ("a\n", ["a\n"], ["a", "a\r\n", "a \n", "a\n\n", "A\n", ""]),
        ("a\r\nb", ["a\nb", "a\r\nb"], ["a\nb\n", "a\rb"]),
        ("\udcff\n", ["\udcff\n"], ["\udcfe\n", "\ufffd\n"]),
        ("id <uuid>.", [f"id {UUID}."], [f"id {UUID}0.", "id <uuid>.", f"id {UUID.upper()}."]),
        (
            "<timestamp> up",
            ["2024-01-02T03:04:05 up", "2024-01-02T03:04:05.678+01:00 up"],
            ["2024-01-02T03:04:05 not up", "2024-01-02 up"],
        ),
        ("t <number> s", ["t 1 s", "t   -1.5e-3 s", "t .5 s"], ["t  s", "t nan s", "t 1 2 s", "t1 s", "t - s"]),
        ("v<number>.<number>", ["v1.2"], ["v12", "v1."]),
        ("<number> <number>", ["1 2", "1   -2"], ["12", "1-2"]),
        ("a<any>z\n", ["az\n", "a z z\n"], ["a\nz\n", "az \n"]),
        ("hi <string>!", ["hi Jo Li!"], ["hi !", "hi a\nb!"]),
        ("<boolean>/<null>", ["true/null", "False/null"], ["yes/null", "true/"]),
        ("at <sha>: <digits>", ["at 0a1b2c3: 12"], ["at 0a1b2c: 12", "at 0a1b2c3: x12", "at 0a1b2c3: 12 failed"]),
        ("<literal <string>>x", ["<string>x"], ["ax", "<literal <string>>x"]),
        ("<literal <any> or <null>> <number>", ["<any> or <null> 1"], ["a or null 1"]),
        ("<b><array><object>", ["<b><array><object>"], ["<b>[]{}"]),
    ],
)
@pytest.mark.parametrize("rules", [EXACT, LOOSE])
def test_what_a_line_accepts(expected, good, bad, rules):
    assert [actual for actual in good + bad if holds(expected, actual, rules)] == good


WITHIN = [
    ("x = 1.000", "x = 1.001"),
    ("|   9.999 | a", "|  10.001 | a"),
    ("x= 1.0E-17", "x=-2.0E-17"),
    ('a,"1.000",2.000', 'a,"1.001",2.001'),
    ("a\t1.000\t\tb", "a\t1.001\t\tb"),
    ("1.0D-03", "0.001001"),
    (" 1.000E+00-2.000E-17", " 1.001E+00 2.000E-17"),
    ("nan inf -Infinity", "-NaN +Inf -inf"),
    ("0 -0", "1e-17 0"),
    ("[1. 2.]", "[1.001 2.   ]"),
    ("took 1.000ms, or 50.0%.", "took 1.001ms, or 50.1%."),
    ("1000.0", "1001"),
]
OUTSIDE = [
    ("1.0", "1.02"),
    ("1.0", "-1.0"),
    ("1.0", "nan"),
    ("inf", "-inf"),
    ("inf", "1e999"),
    ("id 100000", "id 100001"),
    ("found 100000.", "found 100001."),
    ("1.200.3", "1.201.3"),
    ("10.0.200.1", "10.0.200.2"),
    ("v1.200", "v1.201"),
    ("version 1.10", "version 1.1"),
    ("lib-1.200", "lib-1.201"),
    ("lib==1.200", "lib==1.201"),
    ("HTTP/1.10", "HTTP/1.1"),
    ("1.200rc1", "1.201rc1"),
    ("1.200-beta", "1.201-beta"),
    ("1.200.txt", "1.201.txt"),
    ("2024-01-02", "2025-01-02"),
    ("12:30:45.100", "12:30:45.101"),
    ("1234e56", "1235e56"),
    ("007", "7"),
    ("1.0 2.0", "1.02.0"),
    ("a 1.0", "a1.0"),
    ("1.0\t2.0", "1.0\t\t2.0"),
    ("a b 1.0", "a  b 1.0"),
    ("<literal 1.000>", "1.001"),
]


@pytest.mark.parametrize(("before", "after"), [("", ""), ("<uuid>;", f"{UUID};")])
def test_a_tolerance_is_for_numbers_and_no_other_digits(before, after):
    cases = WITHIN + OUTSIDE
    assert [case for case in cases if holds(before + case[0], after + case[1], LOOSE)] == WITHIN
    assert [case for case in cases if holds(before + case[0], after + case[1])] == []


def test_a_diff_marks_only_the_lines_that_do_not_match():
    expected = "id <uuid>\nx 1.000\ny 2.000\nend\n"
    first, second = compare_text(expected, f"id {UUID}\nnew \udcff\nx 1.001\ny 3.000\nend\n", LOOSE).differences

    assert (first.path, first.expected) == ("line 2", None)
    assert first.diff == f"@@ -1 +1 @@\n id {UUID}\n+new \\xff\n x 1.001"
    assert (second.path, second.note) == ("line 3", "3.000 is outside the tolerance of 2.000")
    assert second.diff == "@@ -2 +3 @@\n x 1.001\n-y 2.000\n+y 3.000\n end"


@pytest.mark.parametrize(
    ("expected", "actual", "words"),
    [("a\n", "a", "only the expected"), ("a", "a\n", "only the actual"), ("a\n", "a\r\n", "CRLF")],
)
def test_a_difference_in_line_ends_is_named(expected, actual, words):
    assert words in compare_text(expected, actual, EXACT).differences[0].note


@pytest.mark.parametrize(
    ("old", "actual", "new"),
    [
        (None, "a <uuid> <b>\n", "a <literal <uuid>> <b>\n"),
        ("a\r\nt <number>\r\n", "b\nc\nt 1\n", "b\r\nc\r\nt <number>\r\n"),
        ("n=1 id=<uuid> t=<number> ok\n", f"n=2 id={UUID} t=0.5 bad\n", "n=2 id=<uuid> t=<number> bad\n"),
        ("user <string> has 1 file\n", "user Jo has 2 files\n", "user <string> has 2 files\n"),
        ("took <number>\n", "errors 5\n", "errors 5\n"),
        ("error: <any>\n", "warning: x\n", "warning: x\n"),
        ("took <number> s\n", "took never s\n", "took never s\n"),
        ("<timestamp> up\n", "2024-01-02T03:04:05Z going down\n", "<timestamp> going down\n"),
        ("1.000,<number>,2.000\n", "1.001,7,3.000\n", "1.000,<number>,3.000\n"),
        ("a 1 took <number>\n", "new line\na 2 took 5\n", "new line\na 2 took <number>\n"),
        ("t <number>\na\nb\n", "a\nb\nt 5\n", "a\nb\nt <number>\n"),
        ("t <number>\n", "t 5", "t <number>"),
        ("<any>\n", "a\n", "a\n"),
        ("<any>\nb\n", "a\n", "a\n"),
    ],
)
def test_an_update_keeps_what_still_holds(old, actual, new):
    assert updated_text(old, actual, LOOSE) == new


def test_any_text_can_be_recorded():
    dice = random.Random(18)
    words = ["<", ">", "<literal ", "literal", "any", "<any>", "<number>", "<string>", "<sha>", "<uuid>", UUID]
    words += ["\n", "\n", "\r\n", "\r", " ", " ", "a", "1", "1.0", "1.001", "-", ".", "e", "nan", "\udcff", "\0"]
    for _ in range(3000):
        old, actual, other = ("".join(dice.choices(words, k=dice.randrange(12))) for _ in range(3))
        rules = dice.choice([EXACT, LOOSE, Rules(None)])
        text = updated_text(old, actual, rules)
        assert holds(text, actual, rules), (old, actual)
        assert updated_text(text, actual, rules) == text
        assert not why_text_is_vacuous(text, rules)
        # What is recorded afresh accepts nothing else, even where the words of a pattern stood.
        for wrong in (other, actual.replace("<any>", "x"), actual.replace("<literal ", "")):
            is_same = wrong.replace("\r\n", "\n") == actual.replace("\r\n", "\n")
            assert is_same or not holds(updated_text(None, actual, EXACT), wrong), (actual, wrong)


def test_only_a_text_of_nothing_but_any_checks_nothing():
    texts = ["<any>\n", "<any>\r\n<any>", "", "\n", "a<any>\n", "<number>\n"]
    assert [text for text in texts if why_text_is_vacuous(text, EXACT)] == texts[:2]


def test_long_texts_and_lines_are_matched_without_backtracking():
    assert not holds("<any>a" * 40 + "b", "a" * 5000)
    assert not holds("<any><number>x", "1" * 50_000, LOOSE)
    expected = [f"step {step} took <number>\n" for step in range(5000)]
    actual = [f"step {step} took 1.5\n" for step in range(5000)]
    actual[4000:4001] = []
    actual[1000:1000] = ["new\n"] * 3
    found = compare_text("".join(expected), "".join(actual), EXACT)
    assert [difference.path for difference in found.differences] == ["line 1001", "line 4001"]
    with pytest.raises(AssayError, match="too many ways"):
        holds("<any><sha><any>", "z" * 100_000)


def test_causes_go_by_what_changed_and_not_by_the_line_number():
    def cause(expected, actual):
        return _phrase(compare_text(expected, actual, EXACT).differences[0])

    assert cause("Hello Jo\n", "Hi Jo\n") == cause("a\nHello Al\n", "a\nHi Al\n") == 'a line has "Hi" for "Hello"'
    assert cause("dog and dog\n", "dog and cat\n") == 'a line has "cat" for "dog"'
    assert cause("a very big dog\n", "a big dog\n") == 'a line lacks "very"'
    assert cause("a big dog\n", "a big big dog\n") == 'a line has an extra "big"'
    assert cause("sum 1\n", "sum 2\n") == cause("a\nsum 3.5\n", "a\nsum 4\n") != cause("mean 1\n", "mean 2\n")
    assert cause("a\n", "debug 1\na\n") == cause("b\n", "b\ndebug 2\n") != cause("a\n", "a\nwarning\n")
