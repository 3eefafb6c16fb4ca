"""Spelling recorded values so that a test holds on another day: with variables, patterns and escapes."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from assay.files.variables import escape
from assay.formats.mcp.expectations import EXACT

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_CHANGING = re.compile(f"({_UUID})|{_TIME}")
_ID_KEY = re.compile(r"(?:^|[_-])(?i:ids?|uuid|guid|token|handle|cursor)$|[a-z](?:Ids?|IDs?|Uuid|Token|Handle|Cursor)$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w-]{16,}", re.ASCII)
_KEY_IN_A_PATH = re.compile(r"[^.\[\]]+")
# As a key it would read a file, so it is written as a variable's default.
_FILE_KEY = {"$file": "${ASSAY_UNSET:-$file}"}
_BUILT_IN_VARIABLES = ("tmp", "port", "config", "dir")
# A shorter id is recognised only as a whole value, under a key that is named like an id.
_DISTINCTIVE = 6
_DAY_S = 86400


@dataclass(slots=True)
class Identifier:
    """A value that the server made up."""

    value: str | int
    key: str
    path: str
    step: int
    variable: str | None = None
    """Set if a later request uses it."""


def leaves(value: Any, path: str = "", key: str = "") -> Iterator[tuple[str, str, Any]]:
    """Each scalar, after its path (empty if `save` cannot spell it) and its nearest key."""
    if isinstance(value, dict):
        for name, item in value.items():
            inner_path = f"{path}.{name}" if path and _KEY_IN_A_PATH.fullmatch(name) else ""
            yield from leaves(item, inner_path, name)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            inner_path = f"{path}[{index}]" if path else ""
            yield from leaves(item, inner_path, key)
    else:
        yield path, key, value


class Generaliser:
    """Spells recorded values for a test file. It is first told of every request and reply, in order."""

    def __init__(self, private: Mapping[str, str]) -> None:
        self.variables_needed: set[str] = set()
        self.unsaveable: set[str] = set()
        """Ids that a request used, and that a reply had given only inside a longer text."""
        self._private = private
        self._sent: set[Any] = set()
        self._mentioned: set[str] = set()
        self._identifiers: dict[str | int, Identifier] = {}
        self._saves: dict[int, dict[str, str]] = {}
        self._taken = {*_BUILT_IN_VARIABLES, *private.values()}
        self._suffixes: Counter[str] = Counter()
        self._now = time.time()
        secrets = "|".join(map(re.escape, sorted(private, key=len, reverse=True)))
        self._secret = re.compile(f"({secrets or '(?!)'})")

    def note_request(self, params: Any) -> None:
        for _, key, value in leaves(params):
            for found in self._identifiers_in(key, value):
                if not found.variable:
                    found.variable = self._new_name(found.key)
                    self._saves.setdefault(found.step, {})[found.variable] = found.path
            if isinstance(value, str):
                parts = {match[0] for match in _CHANGING.finditer(value)} - self._identifiers.keys()
                self.unsaveable |= (parts & self._mentioned) - self._sent
                self._sent |= parts
            if value not in self._identifiers:
                self._sent.add(value)

    def note_reply(self, step: int, views: Mapping[str, Any]) -> None:
        """`views` are the reply as `save` can see it: json, structured, text or result."""
        for root, view in views.items():
            for path, key, value in leaves(view, root):
                if type(value) not in (str, int) or value == "" or value in self._sent or value in self._private:
                    continue
                if path and (_ID_KEY.search(key) or (isinstance(value, str) and _CHANGING.fullmatch(value))):
                    self._identifiers.setdefault(value, Identifier(value, key, path, step))
                elif isinstance(value, str):
                    self._mentioned.update(match[0] for match in _CHANGING.finditer(value))

    def saves(self, step: int) -> dict[str, str]:
        return self._saves.get(step, {})

    def sent(self, value: Any, step: int, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self._key(name, step): self.sent(item, step, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.sent(item, step, key) for item in value]
        if saved := self._saved_whole(key, value, step):
            return saved
        return self.text(value, step) if isinstance(value, str) else value

    def expected(self, value: Any, step: int, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self._key(name, step): self.expected(item, step, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.expected(item, step, key) for item in value]
        if saved := self._saved_whole(key, value, step):
            return saved
        if pattern := self._pattern(key, value, step):
            return pattern
        if not isinstance(value, str):
            return value
        written = self.text(value, step)
        if "${" not in written and EXACT.pattern(written):
            return f"<literal {written}>"
        return written

    def text(self, text: str, step: int = 0) -> str:
        return "".join(part if is_variable else escape(part) for part, is_variable in self._parts(text, step))

    def regex(self, text: str, step: int) -> str | None:
        """A regular expression for a text with a uuid or a time inside it. None for any other."""
        if not self._changes(text, step):
            return None
        pieces = [part if is_variable else self._regex_of(part) for part, is_variable in self._parts(text, step)]
        return rf"\A{''.join(pieces)}\Z"

    def steady_part(self, text: str, step: int) -> str:
        """The longest stretch of a message that will be the same next time."""
        if not self._changes(text, step):
            return self.text(text, step)
        return self.text(max(re.split(f"{_UUID}|{_TIME}", text), key=len), step)

    def _key(self, name: str, step: int) -> str:
        return _FILE_KEY.get(name) or self.text(name, step)

    def _regex_of(self, text: str) -> str:
        pieces, position = [], 0
        for match in _CHANGING.finditer(text):
            if match[0] not in self._sent:
                pieces += [_quoted(text[position : match.start()]), _UUID if match[1] else _TIME]
                position = match.end()
        return "".join(pieces) + _quoted(text[position:])

    def _changes(self, text: str, step: int) -> bool:
        plain = (part for part, is_variable in self._parts(text, step) if not is_variable)
        return any(match[0] not in self._sent for part in plain for match in _CHANGING.finditer(part))

    def _parts(self, text: str, step: int) -> Iterator[tuple[str, bool]]:
        """The text in pieces, each with whether it is a variable."""
        for index, stretch in enumerate(self._secret.split(text)):
            if index % 2:
                self.variables_needed.add(self._private[stretch])
                yield f"${{{self._private[stretch]}}}", True
                continue
            position = 0
            for match, found in self._inside(stretch):
                if found.variable and found.step < step:
                    yield stretch[position : match.start()], False
                    yield f"${{{found.variable}}}", True
                    position = match.end()
            yield stretch[position:], False

    def _inside(self, text: str) -> Iterator[tuple[re.Match[str], Identifier]]:
        for match in re.finditer(f"{_UUID}|{_TIME}|[\\w-]{{{_DISTINCTIVE},}}", text):
            if found := self._identifiers.get(match[0]):
                yield match, found

    def _whole(self, key: str, value: Any) -> Identifier | None:
        if type(value) not in (str, int):
            return None
        if _ID_KEY.search(key) or len(str(value)) >= _DISTINCTIVE:
            return self._identifiers.get(value)
        return None

    def _identifiers_in(self, key: str, value: Any) -> list[Identifier]:
        if found := self._whole(key, value):
            return [found]
        return [found for _, found in self._inside(value)] if isinstance(value, str) else []

    def _saved_whole(self, key: str, value: Any, step: int) -> str | None:
        found = self._whole(key, value)
        if found and found.variable and found.step < step:
            return f"${{{found.variable}}}"
        return None

    def _pattern(self, key: str, value: Any, step: int) -> str | None:
        if isinstance(value, bool) or value is None or value in self._sent:
            return None
        found = self._whole(key, value)
        is_saved = found is not None and found.variable is not None
        if not isinstance(value, str):
            is_clock = any(abs(value - self._now * scale) < _DAY_S * scale for scale in (1, 1000) if value < 1e15)
            return "<number>" if is_saved or is_clock else None
        for name in ("<uuid>", "<timestamp>"):
            check = EXACT.pattern(name)
            if _CHANGING.fullmatch(value) and check and check(value):
                return name
        is_random = found and _RANDOM.fullmatch(value)
        if is_saved or is_random or self._changes(value, step):
            return "<string>"
        return None

    def _new_name(self, key: str) -> str:
        stem = re.sub(r"(?a)\W|^\d+", "_", key) or "id"
        name = stem
        while name in self._taken:
            self._suffixes[stem] += 1
            name = f"{stem}{self._suffixes[stem] + 1}"
        self._taken.add(name)
        return name


def _quoted(text: str) -> str:
    return re.escape(text).replace("\\ ", " ").replace("\\\n", r"\n")
