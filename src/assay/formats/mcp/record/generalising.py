"""Spelling recorded values so that a test holds on another day: with variables, patterns and escapes."""

import base64
import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from assay.files.variables import escape
from assay.formats.mcp.expectations import EXACT
from assay.formats.mcp.record.changing import TIME, UUID, ChangingValues, Span

_UUID_OR_TIME = re.compile(f"{UUID}|{TIME}")
ID_KEY = re.compile(r"(?:^|[_-])(?i:ids?|uuid|guid|token|handle|cursor)$|[a-z](?:Ids?|IDs?|Uuid|Token|Handle|Cursor)$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w-]{16,}", re.ASCII)
# Letters and digits take turns in it more often than in a name.
_GIBBERISH = re.compile(r"(?:\d[a-zA-Z]+\d.*?){2}|^[0-9a-f]{16,}$")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_KEY_IN_A_PATH = re.compile(r"[^.\[\]]+")
# As a key it would read a file, so it is written as a variable's default.
_FILE_KEY = {"$file": "${ASSAY_UNSET:-$file}"}
_BUILT_IN_VARIABLES = ("tmp", "port", "config", "dir")
# A shorter id is recognised only as a whole value, under a key that is named like an id.
_DISTINCTIVE = 6
_WORDS = re.compile(f"{UUID}|{TIME}|[\\w-]{{{_DISTINCTIVE},}}")
_CONTEXT = 24
_LONGEST_TOKEN = 512


@dataclass(slots=True)
class Identifier:
    """A value that the server made up."""

    value: str | int
    key: str
    path: str
    step: int
    variable: str | None = None
    """Set if a later request uses it."""
    inside: re.Match[str] | None = None
    """Its place, if it is only a part of the text at `path`."""
    is_new_commit: bool = False

    @property
    def regex(self) -> str:
        """For any value of its kind."""
        for regex in (UUID, TIME, _COMMIT.pattern):
            if re.fullmatch(regex, str(self.value)):
                return regex
        return r"[\w-]+"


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

    def __init__(self, private: Mapping[str, str], changing: ChangingValues) -> None:
        self.variables_needed: set[str] = set()
        self._changing = changing
        self._private = private
        self._sent: set[Any] = set()
        self._identifiers: dict[str | int, Identifier] = {}
        self._saves: dict[int, list[Identifier]] = {}
        self._taken = {*_BUILT_IN_VARIABLES, *private.values()}
        self._suffixes: Counter[str] = Counter()
        secrets = "|".join(map(re.escape, sorted(private, key=len, reverse=True)))
        self._secret = re.compile(f"({secrets or '(?!)'})")

    def note_request(self, params: Any) -> None:
        for _, key, value in leaves(params):
            for found in self._identifiers_in(key, value):
                if not found.variable:
                    found.variable = self._new_name(found.key)
                    self._saves.setdefault(found.step, []).append(found)
            if isinstance(value, str):
                parts = {value[span.start : span.end] for span in self._changing.spans(value)}
                self._sent |= parts - self._identifiers.keys()
            if value not in self._identifiers:
                self._sent.add(value)

    def note_reply(self, step: int, views: Mapping[str, Any], *, commits: bool) -> None:
        """`views` are the reply as `save` can see it: json, structured, text or result.

        A hash is mostly the very thing to check. That of a commit which the call made has the time in it.
        """
        values = [leaf for root, view in views.items() for leaf in leaves(view, root) if self._is_made_up(*leaf)]
        for path, key, value in values:
            if ID_KEY.search(key) or (isinstance(value, str) and _is_generated(value)):
                is_new_commit = commits and bool(_COMMIT.fullmatch(str(value)))
                self._identifiers.setdefault(value, Identifier(value, key, path, step, is_new_commit=is_new_commit))
        for path, _, value in values:
            for match in _WORDS.finditer(str(value)):
                if _is_generated(match[0]) and self._is_made_up(path, "", match[0]):
                    is_new_commit = commits and bool(_COMMIT.fullmatch(match[0]))
                    found = Identifier(match[0], "id", path, step, inside=match, is_new_commit=is_new_commit)
                    self._identifiers.setdefault(match[0], found)

    def saves(self, step: int) -> dict[str, Any]:
        return {str(found.variable): self._source(found) for found in self._saves.get(step, ())}

    def _is_made_up(self, path: str, key: str, value: Any) -> bool:
        if not path or type(value) not in (str, int) or value == "":
            return False
        return value not in self._sent and value not in self._private

    def _source(self, found: Identifier) -> str | dict[str, str]:
        """Where `save` finds it: at a path, or in a text after the words that lead up to it."""
        if found.inside is None:
            return found.path
        text, start = found.inside.string, found.inside.start()
        before = self._secret.sub("\0", text[:start])
        steady_from = max([before.rfind("\0") + 1, *(span.end for span in self._spans(before))])
        lead = before[max(steady_from, len(before) - _CONTEXT) :]
        regex = f"{quoted(lead)}({found.regex})"
        earlier = sum(match.start(1) < start for match in re.finditer(regex, text))
        if earlier:
            regex = rf"(?:{quoted(lead)}{found.regex}[\s\S]*?){{{earlier}}}{regex}"
        return {"matches": regex} if found.path == "text" else {"matches": regex, "from": found.path}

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
        """A regular expression for a text with a part that changes. None for any other."""
        if not self._changes(text, step):
            return None
        pieces = [part if is_variable else self._regex_of(part) for part, is_variable in self._parts(text, step)]
        return rf"\A{''.join(pieces)}\Z"

    def steady_part(self, text: str, step: int) -> str:
        """The longest stretch of a message that will be the same next time."""
        if not self._changes(text, step):
            return self.text(text, step)
        edges = [0, *(edge for span in self._spans(text) for edge in (span.start, span.end)), len(text)]
        stretches = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        return self.text(max(stretches, key=len), step)

    def _key(self, name: str, step: int) -> str:
        return _FILE_KEY.get(name) or self.text(name, step)

    def _regex_of(self, text: str) -> str:
        pieces, position = [], 0
        for span in self._spans(text):
            pieces += [quoted(text[position : span.start]), span.regex]
            position = span.end
        return "".join(pieces) + quoted(text[position:])

    def _spans(self, text: str) -> Iterator[Span]:
        """The parts that change, in order and apart."""
        spans = [span for span in self._changing.spans(text) if text[span.start : span.end] not in self._sent]
        for match, found in self._inside(text):
            if found.variable or found.is_new_commit:
                spans.append(Span(*match.span(), found.regex))
        position = 0
        for span in sorted(spans, key=lambda span: (span.start, -span.end)):
            if span.start >= position:
                position = span.end
                yield span

    def _changes(self, text: str, step: int) -> bool:
        return any(any(self._spans(part)) for part, is_variable in self._parts(text, step) if not is_variable)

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
        for match in _WORDS.finditer(text):
            if found := self._identifiers.get(match[0]):
                yield match, found

    def _whole(self, key: str, value: Any) -> Identifier | None:
        if type(value) not in (str, int):
            return None
        if ID_KEY.search(key) or len(str(value)) >= _DISTINCTIVE:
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
            return "<number>" if is_saved or self._changing.holds(key, value) else None
        for name in ("<uuid>", "<timestamp>"):
            check = EXACT.pattern(name)
            if _UUID_OR_TIME.fullmatch(value) and check and check(value):
                return name
        is_random = found and ID_KEY.search(found.key) and not found.inside and _RANDOM.fullmatch(value)
        text = _decoded(value) if key == "blob" else value
        if is_saved or is_random or self._changing.holds(key, value) or self._changes(text, step):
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


def _is_generated(word: str) -> bool:
    if _UUID_OR_TIME.fullmatch(word):
        return True
    return len(word) <= _LONGEST_TOKEN and bool(_RANDOM.fullmatch(word) and _GIBBERISH.search(word))


def _decoded(blob: str) -> str:
    """The text in a resource's base64, if that is what it holds."""
    with contextlib.suppress(ValueError):
        return base64.b64decode(blob).decode()
    return ""


def quoted(text: str) -> str:
    return re.escape(text).replace("\\ ", " ").replace("\\\n", r"\n")
