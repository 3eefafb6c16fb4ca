"""The parts of a text that will be different in another run: uuids, and whatever tells the time."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_CLOCK = r"\d\d?:\d\d:\d\d(?:\.\d+)?(?:\s?[AP]M)?"
_EPOCH = r"\d{10}(?:\d{3})?(?:\.\d+)?"
_NUMBER = r"\d+(?:\.\d+)?"
_ELAPSED = rf"(?:(?<=\bin )|(?<=\btook )){_NUMBER}(?= ?(?:ms|milliseconds)\b)|(?<=\bin )\d+\.\d+(?= ?s(?:econds)?\b)"
_ELAPSED_KEY = re.compile(r"(?i)elapsed|^took|(?:execution|response|processing|query)_?time|duration_?ms")
_WORD = "[A-Z][a-z]+"
# Ways to write a day, each with the regular expression for any day in that way. The longer come first.
_DATES = {
    "{0:%a, %d %b %Y}": rf"{_WORD}, \d\d {_WORD} \d{{4}}",
    "{0:%a %b %d %Y}": rf"{_WORD} {_WORD} \d\d \d{{4}}",
    "{0:%A, %B} {0.day}, {0.year}": rf"{_WORD}, {_WORD} \d\d?, \d{{4}}",
    "{0:%B} {0.day}, {0.year}": rf"{_WORD} \d\d?, \d{{4}}",
    "{0:%Y-%m-%d}": r"\d{4}-\d\d-\d\d",
    "{0.month}/{0.day}/{0.year}": r"\d\d?/\d\d?/\d{4}",
    "{0:%m/%d/%Y}": r"\d\d?/\d\d?/\d{4}",
    "{0:%d/%m/%Y}": r"\d\d?/\d\d?/\d{4}",
}
_DAY_S = 86400
# Time zones differ by multiples of this.
_ZONE_STEP_S = 900


class Span(NamedTuple):
    """A part of a text, with the regular expression for what may stand there another time."""

    start: int
    end: int
    regex: str


class ChangingValues:
    """Finds them in one session. A day or a time of day counts only if it is that of the session, in some zone."""

    def __init__(self, started: float, ended: float) -> None:
        self._started, self._ended = started, ended
        first, last = (datetime.fromtimestamp(moment, UTC) for moment in (started, ended))
        days = [first - timedelta(hours=12), first, last, last + timedelta(hours=14)]
        self._weekdays = {f"{day:%A}" for day in days}

        def any_day(layout: str) -> str:
            return "|".join(re.escape(layout.format(day)) for day in days)

        # What to look for, and what to write for it.
        self._kinds = [
            (UUID, UUID),
            (TIME, TIME),
            *((rf"\b(?:{any_day(layout)})\b", regex) for layout, regex in _DATES.items()),
            # As C's ctime and git write it, and as Python shows a date.
            (rf"(?:{any_day('{0:%a %b}')}) +\d\d? {_CLOCK} \d{{4}}", rf"{_WORD} {_WORD} +\d\d? {_CLOCK} \d{{4}}"),
            (rf"(?<=\()(?:{any_day('{0.year}, {0.month}, {0.day}')})\b(?:, \d+)*", r"\d+(?:, \d+)+"),
            (rf"\b{_CLOCK}", _CLOCK),
            (rf"(?<![\d.]){_EPOCH}(?!\d)", _EPOCH),
            (_ELAPSED, _NUMBER),
        ]
        self._search = re.compile("|".join(f"({sought})" for sought, _ in self._kinds))

    def spans(self, text: str) -> Iterator[Span]:
        for match in self._search.finditer(text):
            _, regex = self._kinds[(match.lastindex or 1) - 1]
            if regex == _CLOCK and not self._is_time_of_session(match[0]):
                continue
            if regex == _EPOCH and not self._is_now(float(match[0])):
                continue
            yield Span(*match.span(), regex)

    def holds(self, key: str, value: Any) -> bool:
        """Whether a whole value tells the time, as a number or a weekday may."""
        if isinstance(value, str):
            return "day" in key.lower() and value in self._weekdays
        return self._is_now(value) or _ELAPSED_KEY.search(key) is not None

    def _is_now(self, number: float) -> bool:
        return abs(number) < 1e15 and any(abs(number / scale - self._ended) < _DAY_S for scale in (1, 1000))

    def _is_time_of_session(self, clock: str) -> bool:
        _, minutes, seconds = map(int, re.findall(r"\d+", clock)[:3])
        since_start = (60 * minutes + seconds - int(self._started)) % _ZONE_STEP_S
        return since_start <= self._ended - self._started + 1
