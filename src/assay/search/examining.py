"""Confirming a fault on fresh state, and shrinking its input."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from assay.search.trial import Trial
from assay.search.work import Examined, Sighting

MOST_TRIES = 600
MOST_SECONDS = 60.0
# Each costs a wait, however short.
_MOST_HANGS = 25
_REFERENCE_REPEATS = 4
# With those before, a coin falls the same way in all of them once in 16,000 times.
_NOISE_REPEATS = 10
# So that a time in whole seconds is seen to vary.
_CLOCK_PAUSE_S = 1.05


class Shrinker:
    """Keeps the smallest input that goes wrong in the same way."""

    def __init__(self, trial: Trial, start: Sighting, examined: Examined) -> None:
        self.best = start
        self._trial = trial
        self._examined = examined
        self._outcomes = {repr(start.input): True}
        self._hangs = 0
        self._takes_format_steps = False
        self._deadline = time.monotonic() + MOST_SECONDS
        self._tries_left = MOST_TRIES

    def is_spent(self) -> bool:
        return self._tries_left <= 0 or self._hangs >= _MOST_HANGS or time.monotonic() > self._deadline

    def fails(self, input: Any) -> bool:
        key = repr(input)
        if key not in self._outcomes:
            self._outcomes[key] = self._try(input)
        return self._outcomes[key]

    def _try(self, input: Any) -> bool:
        self._tries_left -= 1
        seen = self._trial.attempt(input, repeats=1)
        if seen is None:
            return False
        self._hangs += seen.fault.kind == "hang"
        if seen.family != self.best.family:
            return False
        if self._takes_format_steps or len(repr(input)) <= len(repr(self.best.input)):
            self.best = self._examined.smallest = seen
        return True

    def take_format_steps(self) -> None:
        """With an allowance of their own, since Hypothesis may have used up the first."""
        # The format knows what is simpler, even where it is longer to write.
        self._takes_format_steps = True
        self._tries_left, self._hangs = MOST_TRIES, 0
        self._deadline = time.monotonic() + MOST_SECONDS
        while self._take_one_step():
            pass

    def _take_one_step(self) -> bool:
        before = self.best
        for input in self._trial.fuzzer.smaller(before.input):
            if self.is_spent():
                break
            if self.fails(input) and self.best is not before:
                return True
        return False


def examine(
    trial: Trial, sightings: Sequence[Sighting], examined: Examined, shrink: Callable[[Sighting, Shrinker], None]
) -> None:
    """`examined` is kept up to date, so that an interrupt loses nothing."""
    noise = []
    for sighting in sightings:
        attempts = (_on_fresh_state(trial, input) for input in (sighting.input, *sighting.earlier))
        confirmed = next(filter(None, attempts), None)
        if confirmed is None:
            noise.append(_was_noise(trial, sighting))
            continue
        examined.smallest = confirmed
        shrinker = Shrinker(trial, confirmed, examined)
        shrink(confirmed._replace(drawn_in=sighting.drawn_in), shrinker)
        shrinker.take_format_steps()
        # The smaller input may have failed only through what earlier ones left behind.
        for input in (shrinker.best.input, confirmed.input):
            last = _on_fresh_state(trial, input, pause_s=_CLOCK_PAUSE_S)
            if last and not _was_noise(trial, last):
                examined.smallest = last
                return
        examined.smallest = None
        noise.append(_was_noise(trial, confirmed))
    examined.is_noise = all(noise)


def _on_fresh_state(trial: Trial, input: Any, pause_s: float = 0) -> Sighting | None:
    trial.reset()
    return trial.attempt(input, patient=True, repeats=_REFERENCE_REPEATS, pause_s=pause_s)


def _was_noise(trial: Trial, sighting: Sighting) -> bool:
    """Whether the reference's own answers, given more runs, account for a difference; or a hang was only haste."""
    if sighting.fault.kind == "hang":
        return sighting.was_hurried
    if sighting.fault.kind != "difference":
        return False
    expected = list(sighting.expected)
    for _ in range(_NOISE_REPEATS):
        trial.first.subject.reset()
        answer = trial.first.ask(sighting.input, patient=True)
        if answer.fault:
            return False
        expected.append(answer)
        if trial.compare(sighting.input, expected, sighting.actual) is None:
            return True
    return False
