"""Which checks may stand for a prose sentence. A row is the sentence, then its checks."""

from types import SimpleNamespace

import pytest

from assay.formats.desktop.parse.intent import only_looks, read_intent
from assay.formats.desktop.parse.phrases import read_check
from assay.formats.desktop.replay.admission import omission, refusal
from assay.formats.desktop.scenario import Scenario, ScenarioStep
from assay.formats.desktop.settings import App, DesktopSettings

SETTINGS = DesktopSettings(apps={name: App(name, ("true",), name.lower()) for name in ("Notepad", "Calculator")})
STEP = ScenarioStep(
    1, "Act", 1, (), 'Type "Hello", Enter and "World". Move to (100, 200). 7 and 3 make 10, not 100 or 11.'
)
SCENARIO = Scenario(
    id="TC-A-001",
    category="A",
    priority="P1",
    objective="",
    preconditions=(),
    steps=(STEP,),
    expected_result="",
    criteria=(),
)
STAGE = SimpleNamespace(settings=SETTINGS, scenario=SCENARIO, calls=[])

ADMITTED = r"""
Notepad has come to the front | Notepad is in the foreground
A new line has been started | The text of Notepad is "Hello\nWorld"
The window is minimized to the panel | Notepad is minimized
In the end the display shows "10" | The text of Calculator is "10"
The display is cleared (it shows "0") | The text of Calculator is "0"
Calculator was found and activated | Calculator is open | Calculator is in the foreground
Both windows are restored | Notepad is not maximized | Calculator is not maximized
Everything is highlighted | Text "Hello" is selected in Notepad
All 3 pictures were captured successfully | Every `screenshot_control` call returns success
The pictures show no changes | The screen did not change
No error dialog came up or appeared | No dialog is open
A stale handle returns `window_not_found` | Step 1 returns error `window_not_found`
Clicking "Discard" closes the dialog and Notepad | Notepad is closed | No dialog is open
Several windows are open | At least 2 windows are open
The editor holds the greeting | Text "Hello" appears in Notepad
The text is gone from the editor | The text of Notepad is ""
The sum shown is 10 | The text of Calculator is "10"
The window is resized to 800x600 | Notepad is 800x600
Notepad is open with some text | Notepad is open | The text of Notepad is not ""
"World" no longer appears | Text "World" does not appear in Notepad
No garbled letters | The text of Notepad is "Hello"
The order of the letters is right | The text of Notepad is "Hello"
A line break was made | The text of Notepad is "Hello\nWorld"
Notepad is filling the whole screen | Notepad is maximized
Notepad is in front, with an active title bar | Notepad is in the foreground
An empty handle is rejected | Step 1 returns an error
Before: the editor is empty | After step 1, the text of Notepad is ""
"end.png": the editor shows "Hello" | Text "Hello" appears in Notepad
"""
REFUSED = r"""
No garbled letters | Text "Hello" appears in Notepad
No garbled letters | The text of Notepad is not ""
No garbled letters | The text of Notepad is ""
No missing windows | The text of Notepad is "Hello"
The order of the letters is right | Text "Hello" appears in Notepad
A line break was made | The text of Notepad is "Hello"
An empty handle is rejected | The text of Notepad is ""
Before: the editor is empty | The text of Notepad is ""
Notepad has come to the front | Notepad is open
Notepad has come to the front | Calculator is in the foreground
Notepad has come to the front | Notepad is not in the foreground
A new line has been started | Text "Hello" appears in Notepad
A new line has been started | `keyboard_control` call returns success
The window is minimized to the panel | Notepad is not maximized
The window is minimized to the panel | The screen changed
The display shows "10" | The text of Calculator is "100"
The display shows "10" | Text "1" appears in Calculator
The display shows "10" | The text of Calculator is not "11"
The display shows "10" | The "10" button exists
The display shows "10" | Calculator matches the baseline "ten.png"
The sum shown is 10 | The text of Calculator is "11"
The sum shown is 10 | The text of Calculator is "10.5"
The result is right | The text of Calculator is "42"
All characters were typed | Text "H" appears in Notepad
Calculator was found and activated | Calculator is open
Several windows are open | At least 0 windows are open
Several windows are open | At least 1 window is open
"Hello" is shown in red | Text "Hello" appears in Notepad
The text is typed successfully | Step 1 returns success
Notepad and Calculator are open | Notepad is open
A context menu appears | Notepad is open
Notepad shows the greeting | Notepad is open
The editor shows goodbye | The text of Notepad is not ""
The editor shows goodbye | Text "Hello" appears in Notepad
The editor shows goodbye | Text "editor" appears in Notepad
"World" no longer appears | Text "Hello World" does not appear in Notepad
"World" no longer appears | The text of Notepad is "World"
Notepad is open and the file is saved | Notepad is open
Notepad is maximized and Calculator is minimized | Notepad is minimized | Calculator is maximized
The window has moved to (100, 200) | Notepad is at (200, 100)
Both windows are restored | Notepad is not maximized
The dialog is closed | Window "Nonesuch" is closed
The text is gone from the editor | Text "Nonesuch" does not appear in Notepad
After step 2 the window is maximized | After step 1, Notepad is maximized
"""


def objection(row):
    sentence, *written = row.split(" | ")
    checks = [read_check(text, SETTINGS) for text in written]
    assert all(checks)
    reasons = (refusal(check, sentence, STAGE) for check in checks)
    return next(filter(None, reasons), None) or omission(checks, sentence, SETTINGS)


@pytest.mark.parametrize("row", ADMITTED.strip().splitlines())
def test_checks_that_say_what_the_sentence_says_are_admitted(row):
    assert objection(row) is None


@pytest.mark.parametrize("row", REFUSED.strip().splitlines())
def test_checks_that_a_broken_program_would_pass_are_refused(row):
    assert objection(row)


@pytest.mark.parametrize(
    ("text", "deed", "claim"),
    [
        ('Type "this is it, verify that"', 'Type "this is it, verify that"', ""),
        ("Check the Match case box", "Check the Match case box", ""),
        ("Click the tab that is first", "Click the tab that is first", ""),
        ("Hit the equals key", "Hit the equals key", ""),
        ("After that, save it", "After that, save it", ""),
        ("After: dialog gone", "", "After: dialog gone"),
        ('"end.png": dialog gone', "", '"end.png": dialog gone'),
        ("**Has it moved?** (Yes)", "", "**Has it moved?** (Yes)"),
        ("Should find nothing", "", "Should find nothing"),
        ("Check that the sum is 10", "", "the sum is 10"),
        ("The display should read 10", "", "The display should read 10"),
        ("Press Enter and confirm the dialog is gone", "Press Enter", "the dialog is gone"),
    ],
)
def test_a_claim_is_never_taken_for_a_deed(text, deed, claim):
    assert read_intent(text) == (deed, claim)


def test_an_observation_asks_for_no_more_than_a_look():
    assert only_looks("**Observation**: Note the title")
    assert not only_looks("**Observation**: Click the title")
