"""The desktop as it was after a step, kept so that a later sentence can look back at it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from assay.formats.desktop.applications import Applications
from assay.formats.desktop.checks import observer
from assay.formats.desktop.checks.observer import TargetMissing, Undecided, Window
from assay.formats.desktop.context import ScenarioContext
from assay.formats.desktop.frames import Frame
from assay.formats.desktop.settings import App

_Answer = TypeVar("_Answer")


class Moment(ScenarioContext):
    """A context that notes every answer of the desktop. Once closed, it gives those answers again and no other."""

    def __init__(self, live: ScenarioContext) -> None:
        vars(self).update(vars(live))
        self.calls = list(live.calls)
        self._live: ScenarioContext | None = live
        self.applications = _KeptApplications(self)
        self._answers: dict[str, Any] = {}

    def close(self) -> None:
        self._live = None

    def answer(self, question: object, ask: Callable[[ScenarioContext], _Answer]) -> _Answer:
        key = json.dumps(question, sort_keys=True)
        if key not in self._answers:
            if self._live is None:
                raise not_kept(self.step)
            try:
                self._answers[key] = ask(self._live)
            except (Undecided, TargetMissing) as trouble:
                self._answers[key] = trouble
        answer: _Answer = self._answers[key]
        if isinstance(answer, Exception):
            raise answer
        return answer

    def observe(self, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return self.answer([tool, dict(arguments)], lambda live: live.observe(tool, arguments))

    def pointer(self) -> tuple[int, int] | None:
        return self.answer("pointer", lambda live: live.pointer())

    def frame(self) -> Frame:
        return self.answer("frame", lambda live: live.frame())

    def frame_at_rest(self) -> Frame:
        return self.frame()

    def look_at_everything(self) -> None:
        """For checks that nobody has written yet."""
        looks: list[Callable[[], object]] = [self.frame, self.pointer, partial(observer.clipboard, self)]
        with contextlib.suppress(Undecided):
            windows = observer.all_windows(self)
            looks += [partial(self.applications.windows_of, app, windows) for app in self.settings.apps.values()]
            looks += [partial(observer.elements_of, self, window) for window in windows]
        for look in looks:
            with contextlib.suppress(Undecided, TargetMissing, KeyError):
                look()


class _KeptApplications(Applications):
    """Whose a window was cannot be worked out once its process has ended."""

    def __init__(self, moment: Moment) -> None:
        self._moment = moment

    def windows_of(self, app: App, windows: Sequence[Window]) -> list[Window]:
        return self._moment.answer(["windows of", app.name], lambda live: live.applications.windows_of(app, windows))


def ask_of(context: ScenarioContext, question: object, ask: Callable[[ScenarioContext], _Answer]) -> _Answer:
    """An answer that does not come through the context's own methods, for the moment that the context stands for."""
    return context.answer(question, ask) if isinstance(context, Moment) else ask(context)


def at(context: ScenarioContext, step: int | None) -> ScenarioContext:
    """The desktop after a step. While that step is the latest, this is the desktop as it is."""
    if step is None or step == context.step:
        return context
    if step > context.step:
        raise Undecided(f"step {step} has not run")
    if step not in context.moments:
        raise not_kept(step)
    return context.moments[step]


def not_kept(step: int) -> Undecided:
    return Undecided(f"this was not looked at before step {step + 1}: give the check in advance")
