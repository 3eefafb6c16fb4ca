"""A scenario's recorded steps, each under the text that it is for, even after steps are inserted or removed."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from assay import AssayError, BrokenTest, Secrets
from assay.files.paths import relative
from assay.files.writing import NotRecorded, record, replacing
from assay.formats.desktop.outcome import Proposal
from assay.formats.desktop.recordings import baselines_folder, plan_path, refusal_to_write
from assay.formats.desktop.replay import plan_file
from assay.formats.desktop.replay.lesson_pictures import baselines_in, is_lesson_picture
from assay.formats.desktop.replay.plan_file import PlanEntry, PlanKey, RecordedStep, Standing, Topic, normalize
from assay.formats.desktop.replay.renumbering import new_numbers, renumbered
from assay.formats.desktop.replay.validity import replay_refusal
from assay.formats.desktop.scenario import Scenario, ScenarioStep, Sentence, ToolCall, Verification
from assay.formats.desktop.settings import DesktopSettings

_NUMBER = re.compile(r"\A\s*(?:#+\s*\**Step\s+\d+\**\s*[:.)\u2013\u2014-]?\**|\d+[.)]|[-*+](?=\s))", re.IGNORECASE)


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
        self._new: dict[PlanKey, PlanEntry] = {}
        self._reopened: set[PlanKey] = set()
        self._rejected: set[PlanKey] = set()
        self._baselines = baselines_folder(scenario_path, scenario.id, settings)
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
        key = self.key_for(topic, sentence, step)
        if key not in self._kept or key in self._reopened:
            return None
        return self._kept[key].recorded

    @property
    def entries(self) -> dict[PlanKey, PlanEntry]:
        """All that a save would leave in the file, in its order."""
        entries = {key: entry for key, entry in (self._kept | self._new).items() if key not in self._rejected}
        return dict(sorted(entries.items(), key=lambda item: self._position(item[0]) or ()))

    @property
    def proposals(self) -> dict[PlanKey, PlanEntry]:
        return {key: entry for key, entry in self.entries.items() if self._is_proposal(entry)}

    def is_proposed(self, key: PlanKey) -> bool:
        entry = self._new.get(key) or self._kept.get(key)
        return entry is not None and self._is_proposal(entry)

    @property
    def trusted_models(self) -> list[str]:
        """Those with a lesson that counts only because assay.toml trusts them."""
        authors = {entry.written_by for entry in self.entries.values() if entry.standing == "trusted"}
        return [name for name in self._settings.trusted_models if author_of(name) in authors]

    @property
    def pictures(self) -> set[str]:
        """The names of the baselines that the file's lessons have."""
        return {name for entry in self._kept.values() for name in baselines_in(entry.recorded.checks, self._settings)}

    def _is_proposal(self, entry: PlanEntry) -> bool:
        if entry.standing == "trusted":
            return not self._trusts(entry.written_by)
        return entry.standing == "proposed"

    def _trusts(self, written_by: str) -> bool:
        return written_by in map(author_of, self._settings.trusted_models)

    def id_of(self, key: PlanKey) -> str:
        """It changes with the lesson, so an id that was shown accepts only what was shown."""
        digest = plan_file.digest_of(key, (self._new.get(key) or self._kept[key]).recorded)
        return hashlib.sha256(os.fsencode(f"{self._from_root(self.path)} {digest}")).hexdigest()[:8]

    def describe(self, key: PlanKey) -> Proposal:
        """A lesson for its reviewer, without what a run notes of it."""
        entry = self._new.get(key) or self._kept[key]
        recorded = entry.recorded
        place: str = key.topic
        if key.step:
            place = f"step {self._same_steps[key.step][key.step_nth - 1]}"
            if key.topic in ("arguments", "condition"):
                place += f", {key.topic}"
        pictures = baselines_in(recorded.checks, self._settings)
        checks = recorded.checks
        if recorded.by_picture:
            checks += ("The whole desktop matches its baseline (by_picture)",)
        return Proposal(
            id=self.id_of(key),
            place=place,
            text=key.text or key.step,
            written_by=entry.written_by,
            calls=tuple(map(plan_file.call_in_a_line, recorded.calls)),
            checks=checks,
            baselines=tuple(self._from_root(os.path.join(self._baselines, name)) for name in pictures),
            is_remark=recorded.remark,
            refusal=replay_refusal(recorded, key.topic, self._settings),
        )

    def _from_root(self, path: str) -> str:
        return relative(path, os.path.abspath(self._settings.root))

    def add_recording(self, key: PlanKey, recorded: RecordedStep, written_by: str) -> None:
        """It is a proposal, unless a trusted model wrote all of it: a repair keeps somebody else's checks."""
        old = self._kept.get(key)
        if old and old.recorded == recorded:
            return
        standing: Standing = "trusted" if self._trusts(written_by) and not old else "proposed"
        self._new[key] = PlanEntry(recorded, written_by, old.comments if old else (), standing)

    def reopen(self, keys: Iterable[PlanKey]) -> None:
        """This run asks about these again. Each stays in the file until another lesson takes its place."""
        self._reopened.update(keys)

    def accept(self, keys: Iterable[PlanKey]) -> None:
        for key in keys:
            self._new[key] = (self._new.get(key) or self._kept[key])._replace(standing="accepted")

    def reject(self, keys: Iterable[PlanKey]) -> None:
        for key in keys:
            self._rejected.add(key)
            self._comments += self._kept[key].comments

    def forget_failed_attempts(self, *, keep_calls: bool) -> None:
        """After a FAIL, nothing shows that new calls were right, or that a lesson which counted should give way."""
        for key, entry in list(self._new.items()):
            old = self._kept.get(key)
            if (old and not self._is_proposal(old)) or (entry.recorded.calls and not keep_calls):
                del self._new[key]

    def as_if_saved(self) -> ReplayPlan:
        plan = copy.copy(self)
        plan._kept = self.entries
        plan._new = {}
        plan._reopened = set()
        return plan

    def save(self, secrets: Secrets, *, update: bool) -> list[str]:
        """Write the file, if it has changed. Raises NotRecorded.

        A lesson that may not be kept gives a warning, unless `update` asked for it.
        """
        refusals = []
        for key, entry in list(self._new.items()):
            if holds_a_secret(key, entry.recorded, secrets):
                refusals.append(
                    f"the plan leaves out a lesson that holds a secret: {secrets.hide(key.text or key.step)}"
                )
                del self._new[key]
            else:
                self._new[key] = entry._replace(written_by=secrets.hide(entry.written_by))
        if self._new or self._rejected:
            if refusal := refusal_to_write(self.path, self._settings):
                refusals.append(f"the plan was not saved: {refusal}")
            else:
                self._write(secrets)
        if refusals and update:
            raise NotRecorded("\n".join(refusals))
        return refusals

    def _write(self, secrets: Secrets) -> None:
        titles = {number: secrets.hide(title) for number, title in self._titles.items()}
        entries, old_pictures = self.entries, self.pictures
        content = plan_file.format_plan(titles, entries, self._comments).encode()
        record(self.path, replacing(self._content, content), secrets)
        self._content = content
        self._kept = entries
        self._new = {}
        self._rejected = set()
        for name in filter(is_lesson_picture, old_pictures - self.pictures):
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(self._baselines, name))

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


def author_of(model: str) -> str:
    """The `written_by` of a configured model's lessons."""
    return f"model {model}"


def holds_a_secret(key: PlanKey, recorded: RecordedStep, secrets: Secrets) -> bool:
    return any(secrets.hide(text) != text for text in _texts((key, recorded)))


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
