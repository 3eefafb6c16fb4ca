"""A scenario's lessons, each under the text that it is for."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from assay import AssayError, BrokenTest, Secrets
from assay.files.paths import relative
from assay.files.writing import NotRecorded, record, replacing
from assay.formats.desktop.plans import storage
from assay.formats.desktop.plans.lessons import Lesson, Topic
from assay.formats.desktop.plans.numbering import new_numbers, renumbered
from assay.formats.desktop.plans.places import plan_path, refusal_to_write
from assay.formats.desktop.plans.storage import Entry, Key, tidy
from assay.formats.desktop.scenario import Call, Scenario, Sentence, Step, Verification
from assay.formats.desktop.settings import Settings

_NUMBER = re.compile(r"\A\s*(?:#+\s*\**Step\s+\d+\**\s*[:.)\u2013\u2014-]?\**|\d+[.)]|[-*+](?=\s))", re.IGNORECASE)


class Plan:
    """`lesson_for` and `learn` take the `step` for all but preconditions and criteria, and no sentence for a `step`."""

    def __init__(self, scenario: Scenario, scenario_path: str, settings: Settings) -> None:
        self.path = plan_path(scenario_path, settings)
        self._scenario = scenario
        self._settings = settings
        self._content: bytes | None = None
        self._comments: list[str] = []
        self._kept: dict[Key, Entry] = {}
        self._learnt: dict[Key, Lesson] = {}
        self._sources = {step.number: _source(step) for step in scenario.steps}
        # Where each text recurs, in order: the numbers of steps, and the lines of a step's sentences.
        self._twins: dict[str, list[int]] = defaultdict(list)
        self._repeats: dict[tuple[int, str], list[int]] = defaultdict(list)
        for step in scenario.steps:
            self._twins[self._sources[step.number]].append(step.number)
            for said in sorted(_said(step), key=lambda said: said.line):
                self._repeats[step.number, tidy(said.text)].append(said.line)

    @classmethod
    def load(cls, scenario: Scenario, scenario_path: str, settings: Settings) -> Plan:
        """Empty if there is no file. A damaged one raises BrokenTest."""
        plan = cls(scenario, scenario_path, settings)
        try:
            file = storage.read(plan.path, relative(plan.path, os.path.abspath(settings.root)))
        except AssayError as error:
            raise BrokenTest(*error.args) from None
        plan._content, plan._comments = file.content, file.comments
        numbers = new_numbers(file.titles, plan._titles)
        for key, entry in file.entries.items():
            if plan._position(key) is not None and (lesson := renumbered(entry.lesson, key.text, numbers)):
                plan._kept[key] = entry._replace(lesson=lesson)
            else:
                plan._comments += entry.comments
        return plan

    def lesson_for(self, topic: Topic, sentence: Sentence | None = None, step: Step | None = None) -> Lesson | None:
        """As the file has it: what is learnt counts once it is saved."""
        entry = self._kept.get(self.key_for(topic, sentence, step))
        return entry.lesson if entry else None

    def learn(self, topic: Topic, sentence: Sentence | None, step: Step | None, lesson: Lesson) -> None:
        """New calls replace the old. Checks that the plan has for this text stay, whatever the lesson says."""
        old = self.lesson_for(topic, sentence, step)
        if old and (old.checks or old.by_picture):
            lesson = Lesson(lesson.calls, old.checks or lesson.checks, old.by_picture)
        if lesson != old and any(lesson):
            self._learnt[self.key_for(topic, sentence, step)] = lesson

    def forget_new_calls(self) -> None:
        """After a FAIL, nothing shows that they were the right ones."""
        self._learnt = {key: lesson for key, lesson in self._learnt.items() if not lesson.calls}

    def save(self, written_by: str, secrets: Secrets, *, update: bool) -> list[str]:
        """Writes only if something was learnt. Raises NotRecorded.

        A lesson that may not be kept gives a warning, unless `update` asked for it.
        """
        hide = secrets.hide
        new: dict[Key, Entry] = {}
        refusals = []
        for key, lesson in self._learnt.items():
            if any(hide(text) != text for text in _texts((key, lesson))):
                refusals.append(f"the plan leaves out a lesson that holds a secret: {hide(key.text or key.step)}")
            else:
                new[key] = Entry(lesson, hide(written_by), self._kept[key].comments if key in self._kept else ())
        if new and (refusal := refusal_to_write(self.path, self._settings)):
            refusals.append(f"the plan was not saved: {refusal}")
        elif new:
            self._write(new, secrets)
        if refusals and update:
            raise NotRecorded("\n".join(refusals))
        return refusals

    def _write(self, new: dict[Key, Entry], secrets: Secrets) -> None:
        titles = {number: secrets.hide(title) for number, title in self._titles.items()}
        entries = dict(sorted((self._kept | new).items(), key=lambda item: self._position(item[0]) or ()))
        content = storage.text_of(titles, entries, self._comments).encode()
        record(self.path, replacing(self._content, content), secrets)
        self._content, self._kept, self._learnt = content, entries, {}

    @property
    def _titles(self) -> dict[int, str]:
        return {step.number: step.title for step in self._scenario.steps}

    def key_for(self, topic: Topic, sentence: Sentence | None, step: Step | None) -> Key:
        text = tidy(sentence.text) if sentence and topic != "step" else ""
        if step is None or topic in ("precondition", "criterion"):
            return Key(topic, text)
        source = self._sources[step.number]
        twins = bisect_left(self._twins[source], step.number)
        repeats = bisect_left(self._repeats[step.number, text], sentence.line) if sentence else 0
        return Key(topic, text, source, twins + 1, repeats + 1)

    def _position(self, key: Key) -> tuple[int, int, int, Key] | None:
        """For the file's order. None if the scenario no longer has the text."""
        scenario = self._scenario
        if not key.step:
            section = 0 if key.topic == "precondition" else 2
            sentences = scenario.criteria if section else scenario.preconditions
            return next(((section, each.line, 0, key) for each in sentences if tidy(each.text) == key.text), None)
        numbers = self._twins[key.step]
        return (1, numbers[key.step_nth - 1], key.step.find(key.text), key) if key.step_nth <= len(numbers) else None


def sentence_of(call: Call) -> Sentence:
    """What the lesson for an explicit call's `arguments` is kept under."""
    given = ", ".join(f"{argument.name}={argument.text}" for argument in call.arguments)
    return Sentence(" ".join(filter(None, (call.tool, given, call.unreadable))), call.line)


def _said(step: Step) -> Iterator[Sentence]:
    for part in step.parts:
        if isinstance(part, Verification):
            yield from part.sentences
        elif isinstance(part, Call | Sentence):
            yield sentence_of(part) if isinstance(part, Call) else part


def _source(step: Step) -> str:
    return tidy(_NUMBER.sub("", step.source, count=1))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    else:
        yield str(value)
