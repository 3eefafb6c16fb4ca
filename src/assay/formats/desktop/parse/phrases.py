"""The phrasebook: every sentence that needs no language model. templates.py explains the notation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from assay.formats.desktop.parse.templates import PhraseTemplate
from assay.formats.desktop.settings import DesktopSettings


class PhraseCheck(NamedTuple):
    """What a sentence claims, as plain data."""

    kind: str
    arguments: Mapping[str, Any]
    negated: bool = False
    after_step: int | None = None
    """When to decide it, if not where it stands."""

    @property
    def is_vacuous(self) -> bool:
        """Whether it comes out the same whatever the desktop does."""
        values = self.arguments
        if values.get("fallback") or (values.get("bound") == "at least" and values["count"] == 0):
            return True
        if self.kind == "reply_field" and values["field"] == "success" and "value" not in values:
            return True
        return any(not values[key].strip(" ") for key in ("text", "fragment", "title", "element") if key in values)

    @property
    def is_about_calls(self) -> bool:
        """Its arguments `tool`, `action` and `step`, where given, say which."""
        return self.kind in ("call_succeeds", "call_fails", "reply_field", "reply_count")


class PhraseAction(NamedTuple):
    """What a sentence asks to be done, as plain data."""

    kind: str
    arguments: Mapping[str, Any]
    until: PhraseCheck | None = None
    """What a wait is for."""


class PhraseForm(NamedTuple):
    """One phrase of the phrasebook."""

    role: Literal["action", "check"]
    kind: str
    template: str
    example: str
    negative: str | None = None
    """An example of its negation, if it has one."""


_THE = "(the |)"
_WINDOW = "([the ]{app}[ window]|[the |a ](window|dialog) [titled ]{title}|[the ]{title} (window|dialog))"
_INSIDE = f"[ in {_WINDOW}]"
_ELEMENT = f"{_THE}({{element}} (element|{{control}})|(element|{{control}}) {{element}}){_INSIDE}"
_PLACE = f"({_WINDOW}|{_ELEMENT})"
_MONITOR = f"(monitor {{monitor}}|{_THE}{{screen}} monitor)"
_AREA = f"({_THE}screen|{_THE}region {{region}}|{_MONITOR}|{_WINDOW})"
_POINT = r"(\({x},( |){y}\)|{x},( |){y})"
_SIZE = "{width}(x| x | by |×){height}[ pixels]"  # noqa: RUF001
_COUNT = "[{bound} |exactly ]{count}"
_NOT = "[not {not!}]"
_IS = f"is [now |still |currently ]{_NOT}[currently |already ]"
_ARE = "(are|is)"
_CALL = (
    "([every {every!}|the ]({tool}[ {action:bare}][ action| call]|{action}[ action| call])[ in step {step}]"
    "|step {step}|(every {every!}|the )call[ in step {step}])"
)
_TARGET = f"({_THE}{{element}}[ {{control}}]|{_THE}{{control}} {{element}}){_INSIDE}"


def _verb(plain: str, third_person: str = "") -> str:
    return f"({third_person or plain + 's'}|does not {{not!}}{plain})"


def _action(kind: str, template: str, example: str) -> PhraseForm:
    return PhraseForm("action", kind, template, example)


def _check(kind: str, template: str, example: str, negative: str | None = None) -> PhraseForm:
    return PhraseForm("check", kind, template, example, negative)


_RETURNS = _verb("return")

FORMS: tuple[PhraseForm, ...] = (
    _action("open", f"(open|launch|start) {{app}}[ on {_MONITOR}]", "Open Notepad"),
    _action("click", f"click [on ]{_TARGET}", 'Click "Save"'),
    _action("double_click", f"double(-| )click [on ]{_TARGET}", 'Double-click the "7" button in Calculator'),
    _action("right_click", f"right(-| )click [on ]{_TARGET}", 'Right-click "notes.txt" in window "Files"'),
    _action("type", "type {text}", 'Type "Hello"'),
    _action("press", "press {keys}[ {count} times]", "Press Ctrl+A"),
    _action("activate", f"(activate|focus) {_WINDOW}", "Activate Notepad"),
    _action("maximize", f"maximi(z|s)e {_WINDOW}", "Maximize Notepad"),
    _action("minimize", f"minimi(z|s)e {_WINDOW}", "Minimize Notepad"),
    _action("restore", f"restore {_WINDOW}", "Restore Notepad"),
    _action("close", f"close {_WINDOW}", 'Close window "Save As"'),
    _action("move", f"move {_WINDOW} to {_POINT}", "Move Notepad to (100, 80)"),
    _action("move_to_monitor", f"move {_WINDOW} to {_MONITOR}", "Move Notepad to the primary monitor"),
    _action("resize", f"resize {_WINDOW} to {_SIZE}", "Resize Notepad to 700x500"),
    _action("screenshot", f"take a screenshot[ of ({_THE}screen|{_MONITOR})]", "Take a screenshot"),
    # What follows is any check.
    _action("wait", "wait [up to {seconds} second(s|) ]until", "Wait until Calculator is open"),
    _check(
        "text_appears",
        f"[the ](text |){{text}} ({_verb('appear')}|{_IS}(visible|shown|displayed)) in {_PLACE}",
        'Text "Hello" appears in Notepad',
        'Text "Hello" does not appear in Notepad',
    ),
    _check(
        "text_is",
        f"{_THE}text (of|in) {_PLACE} {_IS}[exactly ]{{whole}}",
        'The text of Calculator is exactly "10"',
        'The text of the "Name" field is not ""',
    ),
    _check(
        "text_selected",
        f"[the ](text |){{text}} {_IS}selected in {_PLACE}",
        'Text "Hello" is selected in Notepad',
        'Text "Hello" is not selected in Notepad',
    ),
    _check(
        "element_exists",
        f"{_ELEMENT} ({_verb('exist')}|{_IS}(visible|shown))",
        'The "7" button in Calculator exists',
        'The "Save" element in Notepad does not exist',
    ),
    _check(
        "element_state",
        f"{_ELEMENT} {_IS}{{state}}",
        'The "Match case" check box is checked',
        'The "Undo" menu item in Notepad is not enabled',
    ),
    _check(
        "window_open",
        f"{_WINDOW} ({_IS}(open|running)|is [now ]closed{{not!}}|{_verb('exist')})",
        "Notepad is open",
        'Window "Save As" is closed',
    ),
    _check(
        "window_foreground",
        f"{_WINDOW} ({_IS}(in {_THE}foreground|the (foreground|active) window|active|focused)"
        f"|({_verb('have', 'has')}|is open and has) [the ]focus)",
        "Notepad is in the foreground",
        "Notepad does not have focus",
    ),
    _check(
        "window_maximized",
        f"{_WINDOW} {_IS}maximi(z|s)ed",
        'Window "Notepad" is maximized',
        "Notepad is not maximized",
    ),
    _check("window_minimized", f"{_WINDOW} {_IS}minimi(z|s)ed", "Notepad is minimized", "Notepad is not minimized"),
    _check(
        "window_monitor",
        f"{_WINDOW} ({_IS}|is open )on {_MONITOR}",
        "Notepad is on the secondary monitor",
        "Notepad is not on monitor 0",
    ),
    _check("window_at", f"{_WINDOW} {_IS}at {_POINT}", "Notepad is at (100, 80)", "Notepad is not at (0, 0)"),
    _check("window_size", f"{_WINDOW} {_IS}{_SIZE}", "Notepad is 700x500", "Notepad is not 700x500"),
    _check(
        "window_titled",
        f"({_WINDOW} {_IS}titled {{whole}}|{_THE}title of {_WINDOW} ({_IS}{{whole}}|{_verb('contain')} {{fragment}}))",
        'The title of Notepad contains "Untitled"',
        'Calculator is not titled "Error"',
    ),
    _check(
        "window_count",
        f"{_COUNT} [{{app}} |{{title}} ]window(s|) {_ARE} open",
        "Exactly 2 Notepad windows are open",
    ),
    _check(
        "pointer",
        f"{_THE}(pointer|mouse pointer|mouse cursor|mouse) {_IS}(at {_POINT}|on {_MONITOR}|over {_WINDOW})",
        "The pointer is at (200, 300)",
        "The pointer is not over Notepad",
    ),
    _check(
        "call_succeeds",
        f"{_CALL} ({_RETURNS} success|{_verb('succeed')})",
        "`keyboard_control` type action returns success",
        "Step 3 does not succeed",
    ),
    _check(
        "call_fails",
        f"{_CALL} {_RETURNS} (an |)error[ [with ][code ]{{code}}][ containing {{fragment}}]",
        "Step 2 returns error `invalid_coordinates`",
        'The `close` action in step 4 does not return an error containing "handle"',
    ),
    _check(
        "reply_field",
        f"{_CALL} {_RETURNS} {{field}}[ (equal to|=|of) {{value}}| containing {{fragment}}]",
        "Step 2 returns `final_position.x` equal to 200",
        'The `get_text` action does not return `text` containing "Error"',
    ),
    _check(
        "reply_count",
        f"{_CALL} returns {_COUNT} ({{field}}|{{field:noun}})",
        "`list_monitors` returns at least 1 monitor",
    ),
    _check(
        "changed",
        f"{_AREA} (changed|has changed|(did not change|has not changed|is unchanged){{not!}})"
        "[ (in|during) step {step}| since step {since}| between steps {since} and {until}]",
        "Notepad changed in step 3",
        "The region (0, 0, 400, 300) did not change between steps 2 and 4",
    ),
    _check(
        "baseline",
        f"{_AREA} {_verb('match', 'matches')} {_THE}baseline [image ]{{file}}[(, | )ignoring {{masks}}]",
        'Calculator matches the baseline "ten.png", ignoring (0, 0, 300, 20)',
        'The screen does not match the baseline "empty.png"',
    ),
    _check(
        "screenshot_current",
        f"{_THE}screenshot ({{file}}|(of|in|from) step {{step}}) matches the screen",
        'The screenshot "after.png" matches the screen',
    ),
    _check(
        "monitors",
        f"({_COUNT} monitor(s|) {_ARE} (available|connected)"
        r"|(a |the |)(secondary|second){secondary!} monitor (is |)(available|connected)"
        r"[ \((or fallback|or fall back|or falls back|fallback:) [to ][the ]primary[ acknowledged]\){fallback!}])",
        "At least 2 monitors are available",
    ),
    _check(
        "dialog",
        "(a dialog is open|no {not!}[modal ]dialog[s] ((is|are) open|[is |are ]blocking[ the screen]|open))",
        "A dialog is open",
        "No dialog is open",
    ),
    _check("installed", f"{{app}} is {_NOT}installed", "Calculator is installed", "Calculator is not installed"),
)


_TEMPLATES = {form.kind: PhraseTemplate(form.template) for form in FORMS}
_AFTER_STEP = re.compile(r"after\s+step\s+([1-9][0-9]{0,5})[,:]\s+(.+)", re.IGNORECASE)
_WAIT = re.compile(r"(wait\s.{0,40}?until)\s+(.+)", re.IGNORECASE)
_VERIFY = re.compile(r"\A(?:verify|check|confirm)\s+(?:that\s+)?(?!box\b)", re.IGNORECASE)


def read_check(text: str, settings: DesktopSettings | None = None) -> PhraseCheck | None:
    """The check that a sentence makes, if a phrase says it. With `settings`, an app must be a configured one."""
    sentence, after_step = _plain(text), None
    if match := _AFTER_STEP.fullmatch(sentence):
        after_step, sentence = int(match[1]), match[2]
    for kind, values in _readings("check", _VERIFY.sub("", sentence), settings):
        negated = values.pop("not", False)
        return PhraseCheck(kind, values, negated, after_step or _last_step(kind, values))
    return None


def read_action(text: str, settings: DesktopSettings | None = None) -> PhraseAction | None:
    """The action that a sentence asks for, if a phrase says it."""
    sentence = _plain(text)
    if match := _WAIT.fullmatch(sentence):
        wait = _TEMPLATES["wait"].read(match[1])
        check = read_check(match[2], settings)
        if wait is None or check is None:
            return None
        return PhraseAction("wait", wait, check)
    for kind, values in _readings("action", sentence, settings):
        if kind != "wait":
            return PhraseAction(kind, values)
    return None


def spell(check: PhraseCheck) -> str:
    """A sentence that reads back as the same check. Raises ValueError if there is none."""
    template = _TEMPLATES.get(check.kind)
    values = dict(check.arguments)
    if check.negated:
        values["not"] = True
    sentence = ""
    if template:
        sentence = template.write(values) or ""
    implied = _last_step(check.kind, values)
    if check.after_step not in (None, implied):
        sentence = f"After step {check.after_step}, {sentence}"
    sentence = sentence[:1].upper() + sentence[1:]
    if read_check(sentence) != check._replace(after_step=check.after_step or implied):
        raise ValueError(f"no phrase says {check}")
    return sentence


def _plain(text: str) -> str:
    return re.sub(r"(?<![ \t])[ \t]*+\n\s*", " ", text.strip()).removesuffix(".")


def _readings(role: str, sentence: str, settings: DesktopSettings | None) -> Iterator[tuple[str, dict[str, Any]]]:
    for form in FORMS:
        values = _TEMPLATES[form.kind].read(sentence) if form.role == role else None
        if values is None:
            continue
        if settings is None or "app" not in values or settings.app_named(values["app"]):
            yield form.kind, values


def _last_step(kind: str, values: Mapping[str, Any]) -> int | None:
    """A change is judged as soon as its steps are over, while the screen can still be watched."""
    return values.get("step", values.get("until")) if kind == "changed" else None
