"""Keeping secrets out of everything that is shown or stored."""

import dataclasses
import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any

from assay.model.problems import Problem
from assay.model.records import EMPTY, FrozenDict, Unstored, changed
from assay.model.results import Result
from assay.model.specs import FixtureSpec, TestSpec

MASK = "***"

# Output is cut to size before it is seen here, so a secret's start or end is hidden too, from this length up.
_SHORTEST_PIECE = 8
_LONGEST_PIECE = 200

# As URIs should be written, though the user's name or the password may hold an @; with a / in the password, where
# that cannot be a port and a path; and as a parameter.
_PASSWORDS = (
    r"://[^/\s:]*:([^/\s?#]+)@",
    r"://[^/\s:]*:(?!\d*(?:[/?#,]|$))([^\s@]+)@",
    r"[?&;](?i:\w*password|passwd|pwd|authMechanismProperties)=([^&;\s]+)",
)


_bare_fixture = lru_cache(maxsize=64)(FixtureSpec)


def passwords_in(text: str) -> set[str]:
    """Of the URIs in a text."""
    return {password for pattern in _PASSWORDS for password in re.findall(pattern, text)}


class Secrets:
    """Hides each value as it is, and as a URI, JSON or Python would spell it."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = frozenset(value for value in values if value.strip())

    def __bool__(self) -> bool:
        return bool(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Secrets, (self._values,)

    def also_as(self, edit: Callable[[str], str]) -> "Secrets":
        """With each value also as it reads once edited, where that breaks it apart."""
        return Secrets([*self._values, *(edited for value in self._values if value not in (edited := edit(value)))])

    @cached_property
    def _spellings(self) -> set[str]:
        from urllib.parse import quote, quote_plus, unquote

        spellings = set()
        for value in self._values | {unquote(value) for value in self._values}:
            raw = value.encode(errors="surrogateescape")
            spellings |= {value, value.strip(), quote(raw, safe=""), quote_plus(raw), repr(value)[1:-1]}
            spellings |= {json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
            spellings |= {line.strip() for line in value.splitlines() if len(line.strip()) >= _SHORTEST_PIECE}
        return spellings

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        pieces = set(self._spellings)
        for spelling in self._spellings:
            for length in range(_SHORTEST_PIECE, min(len(spelling), _LONGEST_PIECE)):
                pieces |= {spelling[:length], spelling[-length:]}
        return _any_of(pieces)

    @cached_property
    def _whole(self) -> re.Pattern[str]:
        return _any_of(self._spellings)

    def found_in(self, text: str) -> bool:
        return bool(self._values and self._whole.search(text))

    def added_to(self, old: bytes, new: bytes) -> bool:
        """Whether a file's new content holds a secret more often than its old content did."""
        if not self._values:
            return False
        before, after = (data.decode(json.detect_encoding(data), "replace") for data in (old, new))
        return len(self._whole.findall(after)) > len(self._whole.findall(before))

    def hide(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._values and text else text

    def hide_stream(self, held: bytes, *, last: bool) -> tuple[bytes, bytes]:
        """Split a stream's unwritten bytes into what may be written now, and what must wait for more."""
        if not self._values:
            return held, b""
        text = held.decode(errors="surrogateescape")
        # Bytes, since the end may be a part of a character.
        cut = len(text) if last else max(len(text) - max(len(s.encode(errors="replace")) for s in self._spellings), 0)
        cut = next((m.start() for m in self._whole.finditer(text) if m.start() < cut < m.end()), cut)
        ready, waiting = self._whole.sub(MASK, text[:cut]), text[cut:]
        return ready.encode(errors="surrogateescape"), waiting.encode(errors="surrogateescape")

    def hide_in_problem(self, problem: Problem) -> Problem:
        if not self._values:
            return problem
        return dataclasses.replace(problem, message=self.hide(problem.message), help=self._hide_data(problem.help))

    def hide_in_spec(self, spec: TestSpec) -> TestSpec:
        """For showing and storing: what is given back cannot be run, unless it is the spec itself."""
        if type(spec.settings) is Unstored:
            bare = [_bare_fixture(fixture.kind, fixture.name, fixture.scope) for fixture in spec.fixtures]
            spec = changed(spec, settings=EMPTY, fixtures=tuple(bare))
        if not (self._values and any(map(self.found_in, spec.command))):
            return spec
        return dataclasses.replace(spec, command=tuple(map(self.hide, spec.command)))

    def hide_in_result(self, result: Result) -> Result:
        if not self._values:
            return result
        replace, hide, in_json = dataclasses.replace, self.hide, self._hide_in_json
        return replace(
            result,
            reason=hide(result.reason),
            stdout=hide(result.stdout),
            stderr=hide(result.stderr),
            warnings=self._hide_data(result.warnings),
            measurements=self._hide_data(result.measurements),
            details=self._hide_data(result.details),
            differences=tuple(
                replace(
                    difference,
                    path=hide(difference.path),
                    expected=difference.expected and in_json(difference.expected),
                    actual=difference.actual and in_json(difference.actual),
                    note=hide(difference.note),
                )
                for difference in result.differences
            ),
            evidence=tuple(replace(item, title=hide(item.title), text=in_json(item.text)) for item in result.evidence),
        )

    def _hide_data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._hide_in_json(value)
        if isinstance(value, dict):
            return FrozenDict({key: self._hide_data(item) for key, item in value.items()})
        if isinstance(value, tuple):
            return tuple(map(self._hide_data, value))
        return MASK if type(value) in (int, float) and str(value) in self._values else value

    def _hide_in_json(self, text: str) -> str:
        """A text that was JSON stays JSON, even if the secret was a number."""
        hidden = self.hide(text)
        return json.dumps(hidden) if hidden != text and _is_json(text) and not _is_json(hidden) else hidden


def _any_of(texts: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True
