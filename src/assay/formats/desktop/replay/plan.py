"""A scenario's recorded steps, each under the text that it is for, even after steps are inserted or removed."""

from __future__ import annotations

import difflib
import os
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from assay import AssayError, BrokenTest, Secrets
from assay.files.paths import relative
from assay.files.writing import NotRecorded, record, replacing
from assay.formats.desktop.recordings import plan_path, refusal_to_write
from assay.formats.desktop.replay import plan_file
from assay.formats.desktop.replay.plan_file import PlanEntry, PlanKey, RecordedStep, Topic, normalize
from assay.formats.desktop.scenario import Scenario, ScenarioStep, Sentence, ToolCall, Verification
from assay.formats.desktop.settings import DesktopSettings

_NUMBER = re.compile(r"\A\s*(?:#+\s*\**Step\s+\d+\**\s*[:.)\u2013\u2014-]?\**|\d+[.)]|[-*+](?=\s))", re.IGNORECASE)

# Quoted text is the application's, and is matched only to be passed over.
_STEPS = re.compile(r"\"(?:[^\"\\]|\\.)*\"|`[^`]*`|\b(steps? )(\d{1,6})(?:( (?:and|to) )(\d{1,6}))?", re.IGNORECASE)


class ReplayPlan:
    """A scenario's plan: its recorded steps, and those that this run adds.

    Methods take the `step` for all but preconditions and criteria, and no sentence for the topic `step`.
    """

    def __init__(self, scenario: Scenario, scenario_path: str, settings: DesktopSettings) -> None:
        self.path = plan_path(scenario_path, settings)
        self._scenario = scenario
        self._settings = settings
        self._content: bytes | None = None
        self._comments: list[str] = []
        self._kept: dict[PlanKey, PlanEntry] = {}
        self._new: dict[PlanKey, RecordedStep] = {}
        self._sources = {step.number: _source(step) for step in scenario.steps}
        # Where each text recurs, in order: the numbers of steps, and the lines of a step's sentences.
        self._same_steps: dict[str, list[int]] = defaultdict(list)
        self._same_sentences: dict[tuple[int, str], list[int]] = defaultdict(list)
        for step in scenario.steps:
            self._same_steps[self._sources[step.number]].append(step.number)
            for said in sorted(_sentences_in(step), key=lambda said: said.line):
                self._same_sentences[step.number, normalize(said.text)].append(said.line)

    @classmethod
    def load(cls, scenario: Scenario, scenario_path: str, settings: DesktopSettings) -> ReplayPlan:
        """Empty if there is no file. A damaged one raises BrokenTest."""
        plan = cls(scenario, scenario_path, settings)
        try:
            file = plan_file.read_plan_file(plan.path, relative(plan.path, os.path.abspath(settings.root)))
        except AssayError as error:
            raise BrokenTest(*error.args) from None
        plan._content, plan._comments = file.content, file.comments
        numbers = new_numbers(file.titles, plan._titles)
        for key, entry in file.entries.items():
            recorded = renumbered(entry.recorded, key.text, numbers)
            if recorded and plan._position(key) is not None:
                plan._kept[key] = entry._replace(recorded=recorded)
            else:
                plan._comments += entry.comments
        return plan

    def recorded_for(
        self, topic: Topic, sentence: Sentence | None = None, step: ScenarioStep | None = None
    ) -> RecordedStep | None:
        """What the file has for a sentence. What this run adds counts once it is saved."""
        entry = self._kept.get(self.key_for(topic, sentence, step))
        return entry.recorded if entry else None

    def add_recording(
        self, topic: Topic, sentence: Sentence | None, step: ScenarioStep | None, recorded: RecordedStep
    ) -> None:
        """New calls replace the old. Checks that the plan has for this text stay, whatever the lesson says."""
        old = self.recorded_for(topic, sentence, step)
        if old and (old.checks or old.by_picture):
            recorded = RecordedStep(recorded.calls, old.checks or recorded.checks, old.by_picture)
        if recorded != old and any(recorded):
            self._new[self.key_for(topic, sentence, step)] = recorded

    def forget_new_calls(self) -> None:
        """After a FAIL, nothing shows that they were the right ones."""
        self._new = {key: recorded for key, recorded in self._new.items() if not recorded.calls}

    def save(self, written_by: str, secrets: Secrets, *, update: bool) -> list[str]:
        """Write the file, if this run added to it. Raises NotRecorded.

        A lesson that may not be kept gives a warning, unless `update` asked for it.
        """
        hide = secrets.hide
        new: dict[PlanKey, PlanEntry] = {}
        refusals = []
        for key, recorded in self._new.items():
            if any(hide(text) != text for text in _texts((key, recorded))):
                refusals.append(f"the plan leaves out a lesson that holds a secret: {hide(key.text or key.step)}")
            else:
                comments = self._kept[key].comments if key in self._kept else ()
                new[key] = PlanEntry(recorded, hide(written_by), comments)
        refusal = refusal_to_write(self.path, self._settings)
        if new and refusal:
            refusals.append(f"the plan was not saved: {refusal}")
        elif new:
            self._write(new, secrets)
        if refusals and update:
            raise NotRecorded("\n".join(refusals))
        return refusals

    def _write(self, new: dict[PlanKey, PlanEntry], secrets: Secrets) -> None:
        titles = {number: secrets.hide(title) for number, title in self._titles.items()}
        entries = dict(sorted((self._kept | new).items(), key=lambda item: self._position(item[0]) or ()))
        content = plan_file.format_plan(titles, entries, self._comments).encode()
        record(self.path, replacing(self._content, content), secrets)
        self._content = content
        self._kept = entries
        self._new = {}

    @property
    def _titles(self) -> dict[int, str]:
        return {step.number: step.title for step in self._scenario.steps}

    def key_for(self, topic: Topic, sentence: Sentence | None, step: ScenarioStep | None) -> PlanKey:
        text = normalize(sentence.text) if sentence and topic != "step" else ""
        if step is None or topic in ("precondition", "criterion"):
            return PlanKey(topic, text)
        source = self._sources[step.number]
        twins = bisect_left(self._same_steps[source], step.number)
        repeats = bisect_left(self._same_sentences[step.number, text], sentence.line) if sentence else 0
        return PlanKey(topic, text, source, twins + 1, repeats + 1)

    def _position(self, key: PlanKey) -> tuple[int, int, int, PlanKey] | None:
        """An entry's place in the file's order. None if the scenario no longer has the text."""
        if key.step:
            numbers = self._same_steps[key.step]
            if key.step_nth > len(numbers):
                return None
            return 1, numbers[key.step_nth - 1], key.step.find(key.text), key
        if key.topic == "precondition":
            section, sentences = 0, self._scenario.preconditions
        else:
            section, sentences = 2, self._scenario.criteria
        for sentence in sentences:
            if normalize(sentence.text) == key.text:
                return section, sentence.line, 0, key
        return None


def sentence_of(call: ToolCall) -> Sentence:
    """What the lesson for an explicit call's `arguments` is kept under."""
    given = ", ".join(f"{argument.name}={argument.text}" for argument in call.arguments)
    return Sentence(" ".join(filter(None, (call.tool, given, call.unreadable))), call.line)


def _sentences_in(step: ScenarioStep) -> Iterator[Sentence]:
    for part in step.parts:
        if isinstance(part, Verification):
            yield from part.sentences
        elif isinstance(part, ToolCall):
            yield sentence_of(part)
        elif isinstance(part, Sentence):
            yield part


def _source(step: ScenarioStep) -> str:
    return normalize(_NUMBER.sub("", step.source, count=1))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    else:
        yield str(value)


def new_numbers(then: Mapping[int, str], now: Mapping[int, str]) -> dict[int, int]:
    """Each step's new number by its old one, from the titles. A step that was reworded where it stood is the same."""
    old, new = list(then), list(now)
    blocks = difflib.SequenceMatcher(None, list(then.values()), list(now.values()), autojunk=False).get_opcodes()
    numbers = {
        old[start + index]: new[new_start + index]
        for _, start, end, new_start, new_end in blocks
        if end - start == new_end - new_start
        for index in range(end - start)
    }
    before, after = Counter(then.values()), Counter(now.values())

    def is_certain(was: str, title: str) -> bool:
        """Not where one more step, or one fewer, has this title, nor where steps changed places."""
        if was == title:
            return before[was] == after[was]
        return not (after[was] or before[title])

    return {number: moved for number, moved in numbers.items() if is_certain(then[number], now[moved])}


def renumbered(recorded: RecordedStep, text: str, numbers: Mapping[int, int]) -> RecordedStep | None:
    """A recorded step whose checks follow the steps that they name, or None if one of those is gone.

    A number that the sentence itself gives stays.
    """
    fixed = {number for match in _STEPS.finditer(text) for number in (match[2], match[4])}

    def moved(number: str | None) -> str:
        if number is None:
            return ""
        return number if number in fixed else str(numbers[int(number)])

    def replace(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        return f"{match[1]}{moved(match[2])}{match[3] or ''}{moved(match[4])}"

    try:
        return recorded._replace(checks=tuple(_STEPS.sub(replace, check) for check in recorded.checks))
    except KeyError:
        return None
