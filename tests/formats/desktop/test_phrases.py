"""Reading and spelling sentences."""

import re

import pytest

from assay.formats.desktop.parse.phrases import FORMS, PhraseCheck, read_action, read_check, spell
from harness import REPOSITORY

DOCUMENTED = "".join(re.findall(r"```text\n(.*?)```", (REPOSITORY / "docs/desktop-phrases.md").read_text(), re.S))
EXAMPLES = [*DOCUMENTED.splitlines(), *(text for form in FORMS for text in (form.example, form.negative) if text)]


def read(text):
    return read_action(text) or read_check(text)


def test_the_manual_shows_every_form_and_nothing_else():
    readings = {line: read(line) for line in DOCUMENTED.splitlines()}

    assert [line for line, reading in readings.items() if reading is None] == []
    assert {reading.kind for reading in readings.values()} == {form.kind for form in FORMS}


def test_each_form_reads_its_example_and_its_negation():
    for form in FORMS:
        assert read(form.example).kind == form.kind
        if form.role == "check":
            assert not read_check(form.example).negated
        if form.negative:
            assert (read_check(form.negative).kind, read_check(form.negative).negated) == (form.kind, True)


def test_a_spelled_check_reads_back_the_same():
    for check in filter(None, map(read_check, EXAMPLES)):
        for variant in (check, check._replace(after_step=7)):
            assert read_check(spell(variant)) == variant
    awkward = PhraseCheck("text_appears", {"text": 'a "b"\\ is not\n  open. ', "title": "`é`"}, negated=True)
    assert read_check(spell(awkward)) == awkward
    with pytest.raises(ValueError, match="no phrase"):
        spell(PhraseCheck("window_count", {"count": 1}, negated=True))


@pytest.mark.parametrize(
    "frame", ["It is false that {}", "Do not {}", "Never {}", "Not {}", "No {}", "If {}", "{} unless it is", "{} (not)"]
)
def test_a_phrase_within_a_longer_sentence_is_not_read(frame):
    assert [sentence for sentence in map(frame.format, EXAMPLES) if read(sentence)] == []


@pytest.mark.parametrize(
    "sentence",
    [
        "Notepad is open but NOT in foreground",
        "Notepad is never maximized",
        "Notepad is not closed",
        "No Notepad window is open",
        "`keyboard_control` never returns success",
        "Step 2 returns error gracefully",
        'Text "" appears in Notepad',
        'Text "a" or "b" appears in Notepad',
        "Wait until",
        "Press it",
    ],
)
def test_a_near_miss_is_not_read(sentence):
    assert read(sentence) is None


@pytest.mark.parametrize(
    ("sentence", "can_fail"),
    [
        ("The width of Notepad is the width of Notepad", False),
        ("The width of Notepad is less than the width of Notepad plus 1", False),
        ("The width of Notepad after step 2 is the same as before step 3", False),
        ("After step 2, the clipboard is the same as after step 2", False),
        ("The clipboard did not change between steps 2 and 2", False),
        ("Notepad overlaps Notepad", False),
        ("The number of windows is at least 0", False),
        ("The length of the clipboard is greater than -1", False),
        ("The duration of step 1 is not less than 0", False),
        ('The clipboard contains ""', False),
        ('The clipboard matches ".*"', False),
        ("The pointer is within 99999 of (0, 0)", False),
        ("The screenshot of step 2 matches the screenshot of step 2", False),
        ('Notepad matches the baseline "a.png", within 100%', False),
        ("The width of Notepad is the same as before step 3", True),
        ("The x of Notepad is at least 0", True),
        ("The number of windows is greater than 0", True),
        ('The clipboard matches "^$"', True),
        ('The field labelled "Name" exists', True),
    ],
)
def test_a_check_knows_whether_it_can_fail(sentence, can_fail):
    assert read_check(sentence).is_vacuous != can_fail
