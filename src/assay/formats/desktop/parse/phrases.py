"""The phrasebook: every sentence that needs no language model. templates.py explains the notation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from assay.formats.desktop.parse import comparisons
from assay.formats.desktop.parse.nouns import (
    AREA,
    CALL,
    ELEMENT,
    IN_WINDOW,
    MONITOR,
    PLACE,
    POINT,
    SCREENSHOT,
    TARGET,
    THE,
    WINDOW,
    as_written,
    with_element,
)
from assay.formats.desktop.parse.templates import PhraseTemplate, without_quotes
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
        if self.kind == "compare":
            return comparisons.cannot_fail(values, self.after_step)
        if self.kind == "screenshots_match":
            return all(values.get(key) == values.get(f"other_{key}") for key in ("step", "file"))
        if values.get("percent", 0) >= 100 or ("since" in values and values["since"] == values.get("until")):
            return True
        if values.get("fallback") or (values.get("bound") == "at least" and values["count"] == 0):
            return True
        if self.kind == "reply_field" and values["field"] == "success" and "value" not in values:
            return True
        return any(not values[key].strip(" ") for key in ("text", "fragment", "title", "element") if values.get(key))

    @property
    def steps(self) -> set[int]:
        """Those that must have run before it can be decided."""
        named = [part.get(key) for part in parts_of(self.arguments) for key in ("step", "other_step", "after")]
        return {step for step in (self.after_step, *named) if step}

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


_SIZE = "{width}(x| x | by |×){height}[ pixels]"  # noqa: RUF001
_COUNT = "[{bound} |exactly ]{count}"
_NOT = "[not {not!}]"
_IS = f"is [now |still |currently ]{_NOT}[currently |already ]"
_ARE = "(are|is)"


def _verb(plain: str, third_person: str = "") -> str:
    return f"({third_person or plain + 's'}|does not {{not!}}{plain})"


def _action(kind: str, template: str, example: str) -> PhraseForm:
    return PhraseForm("action", kind, template, example)


def _check(kind: str, template: str, example: str, negative: str | None = None) -> PhraseForm:
    return PhraseForm("check", kind, template, example, negative)


def _comparison(example: str, negative: str | None = None) -> PhraseForm:
    """comparisons.py has the grammar, of which this is one more example."""
    return PhraseForm("check", "compare", "", example, negative)


_RETURNS = _verb("return")
_SPOT = f"({POINT}|{TARGET}|{WINDOW})"
_TOLERANCE = "[(, | )within ({percent}( |)%|{pixels} pixel(s|))]"

FORMS: tuple[PhraseForm, ...] = (
    _action("open", f"(open|launch|start) {{app}}[ on {MONITOR}]", "Open Notepad"),
    _action("click", f"click [on ]{TARGET}", 'Click "Save"'),
    _action("double_click", f"double(-| )click [on ]{TARGET}", 'Double-click the "7" button in Calculator'),
    _action("right_click", f"right(-| )click [on ]{TARGET}", 'Right-click "notes.txt" in window "Files"'),
    _action("type", "type {text}", 'Type "Hello"'),
    _action("type_secret", "type the secret {text}", 'Type the secret "APP_PASSWORD"'),
    _action("press", "press {keys}[ {count} times]", "Press Ctrl+A"),
    _action("activate", f"(activate|focus) {WINDOW}", "Activate Notepad"),
    _action("maximize", f"maximi(z|s)e {WINDOW}", "Maximize Notepad"),
    _action("minimize", f"minimi(z|s)e {WINDOW}", "Minimize Notepad"),
    _action("restore", f"restore {WINDOW}", "Restore Notepad"),
    _action("close", f"close {WINDOW}", 'Close window "Save As"'),
    _action("move", f"move {WINDOW} to {POINT}", "Move Notepad to (100, 80)"),
    _action("move_to_monitor", f"move {WINDOW} to {MONITOR}", "Move Notepad to the primary monitor"),
    _action("resize", f"resize {WINDOW} to {_SIZE}", "Resize Notepad to 700x500"),
    _action("screenshot", f"take a screenshot[ of ({THE}screen|{MONITOR})]", "Take a screenshot"),
    _action("type_into", f"(type|enter) {{text}} in(to|) {ELEMENT}", 'Type "Ada" into the field labelled "Name"'),
    _action("set", f"set {ELEMENT} to {{value}}", 'Set the "Volume" slider to 30'),
    _action(
        "menu",
        f"(choose|select) {{menus}} from the menu{IN_WINDOW}",
        'Choose "Edit" > "Select All" from the menu in Notepad',
    ),
    _action("choose", f"(choose|select) {{choice}} (from|in) {ELEMENT}", 'Choose "Large" from the "Size" combo box'),
    _action("tick", f"(tick|untick{{off!}}) {TARGET}", 'Untick the "Match case" check box'),
    _action(
        "scroll",
        f"scroll {{direction}}[ {{count}} (times|notches)][ in {PLACE}]",
        "Scroll down 3 times in Notepad",
    ),
    _action("scroll_to", f"scroll to {TARGET}", 'Scroll to the "Submit" button'),
    _action("hover", f"(move the (mouse |)pointer to|hover over) {_SPOT}", 'Move the pointer to the "7" button'),
    _action("drag", "", 'Drag "notes.txt" to the "Trash" list item'),
    _action("remember", "", "Remember the width of Notepad as `old_width`"),
    _action("pause", "wait [for ]{pause} second(s|)", "Wait 2 seconds"),
    # What follows is any check.
    _action("wait", "wait [up to {seconds} second(s|) ]until", "Wait until Calculator is open"),
    _check(
        "text_appears",
        f"[the ](text |){{text}} ({_verb('appear')}|{_IS}(visible|shown|displayed)) in {PLACE}",
        'Text "Hello" appears in Notepad',
        'Text "Hello" does not appear in Notepad',
    ),
    _check(
        "text_is",
        f"{THE}text (of|in) {PLACE} {_IS}[exactly ]{{whole}}",
        'The text of Calculator is exactly "10"',
        'The text of the "Name" field is not ""',
    ),
    _check(
        "text_selected",
        f"[the ](text |){{text}} {_IS}selected in {PLACE}",
        'Text "Hello" is selected in Notepad',
        'Text "Hello" is not selected in Notepad',
    ),
    _check(
        "element_exists",
        f"{ELEMENT} ({_verb('exist')}|{_IS}(visible|shown))",
        'The "7" button in Calculator exists',
        'The "Save" element in Notepad does not exist',
    ),
    _check(
        "element_state",
        f"{ELEMENT} {_IS}{{state}}",
        'The "Match case" check box is checked',
        'The "Undo" menu item in Notepad is not enabled',
    ),
    _check(
        "window_open",
        f"{WINDOW} ({_IS}(open|running)|is [now ]closed{{not!}}|{_verb('exist')})",
        "Notepad is open",
        'Window "Save As" is closed',
    ),
    _check(
        "window_foreground",
        f"{WINDOW} ({_IS}(in {THE}foreground|the (foreground|active) window|active|focused)"
        f"|({_verb('have', 'has')}|is open and has) [the ]focus)",
        "Notepad is in the foreground",
        "Notepad does not have focus",
    ),
    _check(
        "window_maximized",
        f"{WINDOW} {_IS}maximi(z|s)ed",
        'Window "Notepad" is maximized',
        "Notepad is not maximized",
    ),
    _check("window_minimized", f"{WINDOW} {_IS}minimi(z|s)ed", "Notepad is minimized", "Notepad is not minimized"),
    _check("window_responding", f"{WINDOW} {_IS}responding", "Notepad is responding", "Notepad is not responding"),
    _check(
        "window_monitor",
        f"{WINDOW} ({_IS}|is open )on {MONITOR}",
        "Notepad is on the secondary monitor",
        "Notepad is not on monitor 0",
    ),
    _check("window_at", f"{WINDOW} {_IS}at {POINT}", "Notepad is at (100, 80)", "Notepad is not at (0, 0)"),
    _check("window_size", f"{WINDOW} {_IS}{_SIZE}", "Notepad is 700x500", "Notepad is not 700x500"),
    _check(
        "window_titled",
        f"({WINDOW} {_IS}titled {{whole}}|{THE}title of {WINDOW} ({_IS}{{whole}}|{_verb('contain')} {{fragment}}))",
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
        f"{THE}(pointer|mouse pointer|mouse cursor|mouse) {_IS}(at {POINT}|on {MONITOR}|over {WINDOW})",
        "The pointer is at (200, 300)",
        "The pointer is not over Notepad",
    ),
    _check(
        "call_succeeds",
        f"{CALL} ({_RETURNS} success|{_verb('succeed')})",
        "`keyboard_control` type action returns success",
        "Step 3 does not succeed",
    ),
    _check(
        "call_fails",
        f"{CALL} {_RETURNS} (an |)error[ [with ][code ]{{code}}][ containing {{fragment}}]",
        "Step 2 returns error `invalid_coordinates`",
        'The `close` action in step 4 does not return an error containing "handle"',
    ),
    _check(
        "reply_field",
        f"{CALL} {_RETURNS} {{field}}[ (equal to|=|of) {{value}}| containing {{fragment}}]",
        "Step 2 returns `final_position.x` equal to 200",
        'The `get_text` action does not return `text` containing "Error"',
    ),
    _check(
        "reply_count",
        f"{CALL} returns {_COUNT} ({{field}}|{{field:noun}})",
        "`list_monitors` returns at least 1 monitor",
    ),
    _check(
        "changed",
        f"{AREA} (changed|has changed|(did not change|has not changed|is unchanged){{not!}})"
        "[ (in|during) step {step}| since step {since}| between steps {since} and {until}]",
        "Notepad changed in step 3",
        "The region (0, 0, 400, 300) did not change between steps 2 and 4",
    ),
    _check(
        "baseline",
        f"{AREA} {_verb('match', 'matches')} {THE}baseline [image ]{{file}}{_TOLERANCE}",
        'Calculator matches the baseline "ten.png", ignoring (0, 0, 300, 20)',
        'The screen does not match the baseline "empty.png"',
    ),
    _check(
        "screenshot_current",
        f"{SCREENSHOT} matches the screen",
        'The screenshot "after.png" matches the screen',
    ),
    _check(
        "screenshot_valid",
        f"({SCREENSHOT}|every {{every!}}screenshot) is a valid PNG[ image]",
        "The screenshot of step 2 is a valid PNG",
    ),
    _check(
        "screenshot_blank",
        f"{SCREENSHOT} {_IS}blank",
        'The screenshot "empty.png" is blank',
        'The screenshot "after.png" is not blank',
    ),
    _check(
        "screenshots_match",
        f"{SCREENSHOT} ({_verb('match', 'matches')}|differs {{not!}}from) "
        f"{THE}screenshot ({{other_file}}|(of|in|from) step {{other_step}}){_TOLERANCE}",
        'The screenshot "after.png" matches the screenshot "before.png"',
        "The screenshot of step 5 does not match the screenshot of step 3",
    ),
    _check(
        "file_exists",
        f"{THE}file {{file}} {_verb('exist')}",
        'The file "~/notes.txt" exists',
        'The file "out/report.txt" does not exist',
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
    _comparison('The value of the "Size" combo box is "Large"', "The clipboard is not empty"),
    _comparison('The cell in row 2, column "Age" of the "People" table is at least 18'),
    _comparison('Line 2 of the file "~/notes.txt" starts with "dear", ignoring case'),
    _comparison("The number of lines in the text of Notepad is 3", 'The title of Notepad does not match "^[*]"'),
    _comparison("The text of Notepad did not change in step 3", "The size of Notepad after step 4 is not 700x500"),
    _comparison("The bounds of Notepad are the same as before step 3"),
    _comparison("The x of Notepad after step 4 is the x of Notepad before step 4 plus 200"),
    _comparison("The number of windows is greater than at the start"),
    _comparison("The pointer is within 2 of `final_position` of step 2"),
    _comparison("The size of the screenshot of step 2 is the size of the secondary monitor"),
    _comparison('Every `windows.*.title` of the `find` call in step 2 contains "Untitled"'),
    _comparison("The number of `monitors[is_primary=true]` in step 1 is 1"),
    _comparison("The duration of step 2 is less than 5"),
    _comparison("Notepad is inside monitor 1", "Notepad does not overlap Calculator"),
    _comparison("Notepad is left of Calculator", "Calculator is not in front of Notepad"),
)


_TEMPLATES = {form.kind: PhraseTemplate(form.template) for form in FORMS if form.template}
_SPOT_TEMPLATE = PhraseTemplate(_SPOT)
_SHIFT = PhraseTemplate(r"\({right},( |){down}\)")
_MASK = PhraseTemplate(f"([the region ]{{region}}|{ELEMENT})")
_IGNORING = re.compile(r"(?:,\s?|\s)ignoring\s", re.IGNORECASE)
_BETWEEN_MASKS = re.compile(r"\([^()]*\)|(?P<gap>,\s?(?:and\s)?|\sand\s)", re.IGNORECASE)
_DRAG = re.compile(
    r"drag\s(?:from\s)?(.{1,999}?)(?<!\bnext)\s(?:(?:on)?to(?!\sthe\s(?:left|right)\b)|(by))\s(.+)", re.IGNORECASE
)
_REMEMBER = re.compile(r"(?:remember|record)\s(.+)\sas\s`(\w+)`", re.IGNORECASE)
_NOTE = re.compile(r"(?<=\s)\((?:note|remark):[^()]*\)\.?\Z", re.IGNORECASE)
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
    if check.kind == "compare":
        sentence = comparisons.write_comparison(check.arguments, negated=check.negated)
    elif template:
        masks = [_write_mask(mask) for mask in values.pop("masks", ())]
        sentence = template.write(as_written(values)) or ""
        if masks:
            sentence += f", ignoring {' and '.join(masks)}"
    implied = _last_step(check.kind, values)
    if check.after_step not in (None, implied):
        sentence = f"After step {check.after_step}, {sentence}"
    sentence = sentence[:1].upper() + sentence[1:]
    if read_check(sentence) != check._replace(after_step=check.after_step or implied):
        raise ValueError(f"no phrase says {check}")
    return sentence


def parts_of(values: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A phrase's arguments, and those of each value, place and mask within it."""
    inner = [values.get(key) for key in ("left", "right", "start", "end", "remembered")]
    return [values, *(part for part in (*inner, *values.get("masks", ())) if isinstance(part, Mapping))]


def _plain(text: str) -> str:
    sentence = re.sub(r"(?<![ \t])[ \t]*+\n\s*", " ", text.strip())
    if sentence.endswith((")", ").")) and (note := _NOTE.search(without_quotes(sentence))):
        sentence = sentence[: note.start()].rstrip()
    return sentence.removesuffix(".")


def _readings(role: str, sentence: str, settings: DesktopSettings | None) -> Iterator[tuple[str, dict[str, Any]]]:
    for kind, values in _check_readings(sentence) if role == "check" else _action_readings(sentence):
        if settings is None or all(settings.app_named(part["app"]) for part in parts_of(values) if "app" in part):
            yield kind, values


def _by_template(role: str, sentence: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for form in FORMS:
        if form.role == role and form.template and (values := _TEMPLATES[form.kind].read(sentence)) is not None:
            yield form.kind, with_element(values)


def _check_readings(sentence: str) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from _by_template("check", sentence)
    ignoring = _IGNORING.search(without_quotes(sentence))
    if ignoring and (masks := _read_masks(sentence[ignoring.end() :])):
        for kind, values in _by_template("check", sentence[: ignoring.start()]):
            if kind in ("baseline", "changed"):
                yield kind, values | {"masks": masks}
    if compared := comparisons.read_comparison(sentence):
        yield "compare", compared[0] | {"not": compared[1]}


def _action_readings(sentence: str) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from _by_template("action", sentence)
    if drag := _DRAG.fullmatch(without_quotes(sentence)):
        start = _SPOT_TEMPLATE.read(sentence[slice(*drag.span(1))])
        end = (_SHIFT if drag[2] else _SPOT_TEMPLATE).read(sentence[drag.start(3) :])
        if start and end:
            yield "drag", {"start": with_element(start), "end": with_element(end)}
    if remember := _REMEMBER.fullmatch(sentence):
        value = comparisons.read_value(remember[1])
        if value and not comparisons.is_thing(value) and not value.keys() & {"after", "quantifier", "every"}:
            yield "remember", {"remembered": value, "name": remember[2]}


def _read_masks(text: str) -> list[Any] | None:
    """Each is a box, or names an element."""
    gaps = [found for found in _BETWEEN_MASKS.finditer(without_quotes(text)) if found["gap"]]
    starts, ends = [0, *(gap.end() for gap in gaps)], [*(gap.start() for gap in gaps), len(text)]
    masks = []
    for start, end in zip(starts, ends, strict=True):
        mask = _MASK.read(text[start:end])
        if mask is None:
            return None
        masks.append(mask.get("region") or with_element(mask))
    return masks


def _write_mask(mask: Any) -> str:
    values = as_written(mask) if isinstance(mask, dict) else {"region": mask}
    return _MASK.write(values) or ""


def _last_step(kind: str, values: Mapping[str, Any]) -> int | None:
    """A change is judged as soon as its steps are over, while the desktop can still be watched."""
    if kind == "compare":
        return comparisons.due_after(values)
    return values.get("step", values.get("until")) if kind == "changed" else None
