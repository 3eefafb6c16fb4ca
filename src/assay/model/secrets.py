"""Finding secrets among named values, and keeping them out of everything that is shown or stored."""

import codecs
import dataclasses
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from assay.model.problems import Problem
from assay.model.records import EMPTY, FrozenDict, Unstored
from assay.model.results import Result
from assay.model.specs import FixtureSpec, Suite, TestSpec

MASK = "***"

# Looking for a shorter value that nobody listed would spoil text that has nothing to do with it.
_SHORTEST = 6
# Output is cut to size before it is seen here, so a secret's start or end is hidden too, from this length up.
_SHORTEST_PIECE = 8

# These four are matched against a name's words, in capitals and joined by spaces.
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE)\b|\b(SECRETS|CREDENTIALS?|AUTHORIZATION)\b"
    r"|\b(API|ACCESS|SECRET|PRIVATE) ?KEY\b| (PASS|PWD)$|^SSHPASS$"
)
_DOUBTFUL_NAME = re.compile(r"\b(KEYS?|TOKENS|AUTH|PAT|PW|COOKIE|WEBHOOK)$|\bPASS\b")
_DOUBTFUL_DESPITE_ITS_END = re.compile(r"\b(WEBHOOK URL|SECRET ID)$")
_NAME_OF_SOMETHING_ELSE = (
    r" (FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|NAME|USER|USERNAME|ID|ARN|ENV|VAR|VARIABLE|HEADER|TYPE|KIND|MODE|METHOD"
    r"|FORMAT|PREFIX|LENGTH|LIMIT|COUNT|TTL|TIMEOUT|EXPIRY|LIFETIME|ISSUER|AUDIENCE|SCOPE|POLICY|PROVIDER|BACKEND"
    r"|STORE|HELPER|COMMAND|REGION|ALGORITHM|SOURCE|HASHER|HASHERS|ENCODER|VALIDATOR|VALIDATORS)$"
    r"|^(MAX|MIN|NUM) |\b(PUBLIC|CACHE|SORT|PRIMARY|PARTITION|IDEMPOTENCY) KEY$"
)
_HEADER_NAME = re.compile(r"[Xx]-|[A-Z][A-Za-z]*-|[Cc]ookie$")
_PLACE_NAME = re.compile(r"(?i)next|prev|page|continuation|cursor|progress|sync|resum")
_ACCOUNT_NAME = re.compile(r"(?i)(USER|USERNAME|DB|DATABASE)$")

# Settings, and the stand-in passwords of throwaway servers. They guard nothing, and turn up everywhere.
_ORDINARY_WORDS = (
    "default|enabled|disabled|required|optional|include|bearer|unused|invalid|expired"
    "|testing|example|sample|placeholder|changeme|changeit|password|passwd|secret"
    "|postgres|postgresql|mariadb|mongodb|rabbitmq|minioadmin|elastic|localhost|localstack|development"
)
_ORDINARY_VALUE = (
    rf"(?i:{_ORDINARY_WORDS})"
    r"|[-+]?[\d.]{1,7}[a-z]{0,2}"  # a number or a duration
    r"|(?![A-Za-z\d/+]{40}$)(?:~|\.\.?|/[a-z][a-z\d_.-]*)/\S*"  # a path, but not a key of AWS
    r"|\$\{[^}]*\}|\*+"  # what stands for a secret
)
_SCHEME = r"(?i)^(?:Bearer|Basic|Token) +"

# As URIs should be written, though the user's name or the password may hold an @; with a / in the password, where
# that cannot be a port and a path; and as a parameter.
_PASSWORDS = (
    r"://[^/\s:]*:([^/\s?#]+)@",
    r"://[^/\s:]*:(?!\d*(?:[/?#,]|$))([^\s@]+)@",
    r"[?&;](?i:\w*password|passwd|pwd|authMechanismProperties)=([^&;\s]+)",
)
# A part of a URI's query, or of a connection string such as `host=db password=x` or `Account=a;AccountKey=x`.
_PAIR = re.compile(r"(?<![^?&;\s])([\w-]{1,64})=([^&#;\s]+)")
# A password that is an ordinary word is looked for with what surrounds it in its URI. That part is not hidden.
_IN_ITS_URI = re.compile(r"(:).+(@)|([?&;]\w+=).+()")

_bare_fixture = lru_cache(maxsize=64)(FixtureSpec)


def secrets_in(named: Mapping[str, Any], listed: Collection[str] = ()) -> dict[str, str]:
    """The secrets among variables, headers, parameters or settings, however nested. Each maps to its name.

    Whatever stands under a name in `listed` is one. So is a value that is not ordinary, under a name that looks
    secret, and the password of any URI.
    """
    texts = list(_named_texts("", named))
    accounts = {text for name, text in texts if _ACCOUNT_NAME.search(name)}
    found: dict[str, str] = {}
    for name, text in texts:
        if name in listed:
            found[text] = name
        elif (secret := _secret_under(name, text)) and secret not in accounts:
            # It may have been seen without a name first, in a command's word.
            found[secret] = found.get(secret) or name
        for secret in _secrets_in_addresses(text):
            found.setdefault(secret, name)
    return found


def named_arguments(words: Sequence[str]) -> dict[str, list[str]]:
    """A command's `--name value` and `name=value`, as `secrets_in` takes them."""
    named: dict[str, list[str]] = {}
    for before, word in zip(["", *words], words, strict=False):
        if pair := re.fullmatch(r"(?s)([\w.-]+)(?:=|: )(.*)", word):
            named.setdefault(pair[1].lstrip("-"), []).append(pair[2])
        is_value = before.startswith("-") and "=" not in before and not word.startswith("-")
        named.setdefault(before.lstrip("-") if is_value else "", []).append(word)
    return named


def looks_random(value: str) -> bool:
    """Whether it is too long and mixed to turn up anywhere by chance."""
    return len(value) >= 16 and bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def _named_texts(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _named_texts(str(key), item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _named_texts(name, item)


@lru_cache(maxsize=4096)
def _secret_under(name: str, text: str) -> str | None:
    is_secret, is_doubtful = _judge_name(name)
    if not (is_secret or is_doubtful):
        return None
    value = re.sub(_SCHEME, "", text.strip())
    if _is_ordinary(value):
        return None
    if is_secret or looks_random(value) or _HEADER_NAME.match(name):
        return value
    return None


@lru_cache(maxsize=1024)
def _judge_name(name: str) -> tuple[bool, bool]:
    """Whether it is the name of a secret, and whether it may be. Each case's variables have the same names."""
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).upper()
    if _DOUBTFUL_DESPITE_ITS_END.search(words):
        return False, True
    is_secret, is_doubtful = bool(_SECRET_NAME.search(words)), bool(_DOUBTFUL_NAME.search(words))
    if (is_secret or is_doubtful) and re.search(_NAME_OF_SOMETHING_ELSE, words):
        return False, False
    return is_secret, is_doubtful


def _is_ordinary(value: str) -> bool:
    return len(value) < _SHORTEST or bool(re.fullmatch(_ORDINARY_VALUE, value))


def _is_common_word(text: str) -> bool:
    return bool(re.fullmatch(_ORDINARY_WORDS, text.strip("-_").lower()))


def _secrets_in_addresses(text: str) -> Iterator[str]:
    """In URIs and connection strings."""
    if "=" in text:
        yield from filter(None, (_secret_under(name, value) for name, value in _PAIR.findall(text)))
    if "://" not in text and ";" not in text:
        return
    # Some services take a token in the place of the user's name.
    yield from filter(looks_random, re.findall(r"://([^/\s:@]+)(?::[^/\s@]*)?@", text))
    for pattern in _PASSWORDS:
        for match in re.finditer(pattern, text):
            password = match[1]
            if not _is_ordinary(password) and f"://{password}:" not in text:
                yield password
            elif password != MASK and not password.startswith("${"):
                yield f":{password}@" if match[0].endswith("@") else match[0]


class Secrets:
    """Hides each value as it is, and as a URI, JSON or Python would spell it.

    A process has one, `request.secrets`. What it learns stays hidden in all that this process writes afterwards.
    """

    def __init__(self, values: Iterable[str] = (), listed: Iterable[str] = ()) -> None:
        self._listed = frozenset(listed)
        self._names: dict[str, str] = {}
        self._masks: dict[str, str] = {}
        """What each spelling is replaced by."""
        self._ends: set[str] = set()
        """A text that holds none of these needs no closer look."""
        self.add(values)

    def __bool__(self) -> bool:
        return bool(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Secrets, (self._names, self._listed)

    def list_names(self, names: Iterable[str]) -> None:
        """From now on, `learn` takes whatever stands under these names for a secret."""
        self._listed = self._listed.union(names)

    def learn(self, named: Mapping[str, Any]) -> None:
        """Hide the secrets among these too, as `secrets_in` finds them."""
        if named:
            self.add(secrets_in(named, self._listed))

    def learn_issued(self, reply: Any) -> None:
        """Hide the secrets that a server hands out. There a token may also be a word, or a place in a list."""
        found = secrets_in({"": reply})
        self.add({value: name for value, name in found.items() if looks_random(value) and not _PLACE_NAME.search(name)})

    def add(self, values: Iterable[str]) -> None:
        """Hide these too, whatever they look like. A mapping gives each one's name."""
        names = values if isinstance(values, Mapping) else dict.fromkeys(values, "")
        for value, name in names.items():
            if value in self._names or not value.strip():
                continue
            self._names[value] = name
            if in_uri := _IN_ITS_URI.fullmatch(value):
                self._masks[value] = MASK.join(part for part in in_uri.groups() if part is not None)
                self._ends.add(value)
                continue
            for spelling in _spellings(value):
                self._masks[spelling] = MASK
                self._ends |= {spelling[:_SHORTEST_PIECE], spelling[-_SHORTEST_PIECE:]}

    def whole_in(self, text: str) -> dict[str, str]:
        """The secrets that stand in a text just as they are, each with its name."""
        return {value: name for value, name in self._names.items() if value in text}

    def also_as(self, edit: Callable[[str], str]) -> "Secrets":
        """With each value also as it reads once edited, where that breaks it apart."""
        both = Secrets(self._names, self._listed)
        both.add(edit(value) for value in self._names if value not in edit(value))
        return both

    def found_in(self, text: str) -> bool:
        return any(map(text.__contains__, self._masks))

    def added_to(self, old: bytes, new: bytes) -> bool:
        """Whether a file's new content holds a secret more often than its old content did."""
        if not self:
            return False
        before, after = _readings(old), _readings(new)
        return any(_count(spelling, after) > _count(spelling, before) for spelling in self._masks)

    def hide(self, text: str) -> str:
        """Hides a secret's start or end too, where the rest was cut off."""
        if not text or not any(map(text.__contains__, self._ends)):
            return text
        spans = list(self._whole_spans(text))
        backwards = text[::-1]
        for spelling, mask in self._masks.items():
            if mask == MASK and len(spelling) > _SHORTEST_PIECE:
                pieces = list(_starts_of(spelling, text))
                pieces += [(len(text) - end, len(text) - start) for start, end in _starts_of(spelling[::-1], backwards)]
                spans += [(start, end, MASK) for start, end in pieces if not _is_common_word(text[start:end])]
        return _masked(text, spans)

    def hide_whole(self, text: str) -> str:
        """For text that was never cut, and that a program may read back."""
        return _masked(text, self._whole_spans(text))

    def _whole_spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        for spelling, mask in self._masks.items():
            end = 0
            while (start := text.find(spelling, end)) >= 0:
                end = start + len(spelling)
                yield start, end, mask

    def hide_stream(self, held: bytes, *, last: bool) -> tuple[bytes, bytes]:
        """Split a stream's unwritten bytes into what may be written now, and what must wait for more."""
        if not self:
            return held, b""
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        text = decoder.decode(held, final=last)
        spans = sorted(self._whole_spans(text), reverse=True)
        cut = len(text) if last else min(_unfinished_at(spelling, text) for spelling in self._masks)
        for start, end, _ in spans:
            if start < cut < end:
                cut = start
        ready = _masked(text[:cut], [span for span in spans if span[0] < cut])
        waiting = text[cut:].encode(errors="surrogateescape") + decoder.getstate()[0]
        return ready.encode(errors="surrogateescape"), waiting

    def hide_in_problem(self, problem: Problem) -> Problem:
        if not self:
            return problem
        return dataclasses.replace(problem, message=self.hide(problem.message), help=self.hide_in_data(problem.help))

    def hide_in_suite(self, suite: Suite) -> Suite:
        if not self:
            return suite
        shown = ("tags", "summary", "description", "facts", "error")
        return dataclasses.replace(suite, **{name: self.hide_in_data(getattr(suite, name)) for name in shown})

    def hide_in_spec(self, spec: TestSpec) -> TestSpec:
        """For showing and storing: what is given back cannot be run, unless it is the spec itself."""
        if type(spec.settings) is Unstored:
            bare = [_bare_fixture(fixture.kind, fixture.name, fixture.scope) for fixture in spec.fixtures]
            spec = dataclasses.replace(spec, settings=EMPTY, fixtures=tuple(bare))
        if not self:
            return spec
        parts = {name: getattr(spec, name) for name in ("command", "parameters", "settings", "features")}
        of_fixtures = [fixture.settings for fixture in spec.fixtures]
        if not self.found_in(repr((parts, of_fixtures))):
            return spec
        fixtures = tuple(dataclasses.replace(one, settings=self.hide_in_data(one.settings)) for one in spec.fixtures)
        return dataclasses.replace(spec, fixtures=fixtures, **self.hide_in_data(parts))

    def hide_in_result(self, result: Result) -> Result:
        if not self:
            return result
        replace, hide, in_json = dataclasses.replace, self.hide, self._hide_in_json
        return dataclasses.replace(
            result,
            reason=hide(result.reason),
            stdout=hide(result.stdout),
            stderr=hide(result.stderr),
            input_title=hide(result.input_title),
            input=hide(result.input),
            tags=self.hide_in_data(result.tags),
            parameters=self.hide_in_data(result.parameters),
            features=result.features and self.hide_in_data(result.features),
            warnings=self.hide_in_data(result.warnings),
            measurements=self.hide_in_data(result.measurements),
            details=self.hide_in_data(result.details),
            differences=tuple(
                replace(
                    difference,
                    path=hide(difference.path),
                    expected=difference.expected and in_json(difference.expected),
                    actual=difference.actual and in_json(difference.actual),
                    note=hide(difference.note),
                    kind=hide(difference.kind),
                    diff=hide(difference.diff),
                )
                for difference in result.differences
            ),
            evidence=tuple(replace(item, title=hide(item.title), text=in_json(item.text)) for item in result.evidence),
        )

    def hide_in_data(self, value: Any) -> Any:
        """A copy of JSON-like data."""
        if isinstance(value, str):
            return self._hide_in_json(value)
        if not value:
            return value
        if isinstance(value, dict):
            return FrozenDict({self._hide_in_key(key): self.hide_in_data(item) for key, item in value.items()})
        if isinstance(value, list | tuple):
            return tuple(map(self.hide_in_data, value))
        return MASK if type(value) in (int, float) and str(value) in self._names else value

    def _hide_in_key(self, key: Any) -> Any:
        """Programs look for keys, so a secret that is a mere word leaves them alone."""
        if isinstance(key, str) and looks_random(key) and any(map(looks_random, self.whole_in(key))):
            return self.hide_whole(key)
        return key

    def _hide_in_json(self, text: str) -> str:
        """A text that was JSON stays JSON, even if the secret was a number."""
        hidden = self.hide(text)
        return json.dumps(hidden) if hidden != text and _is_json(text) and not _is_json(hidden) else hidden


def _readings(data: bytes) -> list[str]:
    """As UTF-8 too, since a binary file may look like UTF-16."""
    return [data.decode(encoding, "replace") for encoding in {json.detect_encoding(data), "utf-8"}]


def _count(spelling: str, readings: list[str]) -> int:
    return max(text.count(spelling) for text in readings)


def _spellings(secret: str) -> set[str]:
    spellings = set()
    for value in {secret, unquote(secret)}:
        raw = value.encode(errors="replace")
        in_json = json.dumps(value)[1:-1]
        spellings |= {value.strip(), quote(raw, safe=""), quote_plus(raw), repr(value)[1:-1]}
        spellings |= {in_json, in_json.replace("/", "\\/"), json.dumps(in_json)[1:-1]}
        spellings.add(json.dumps(value, ensure_ascii=False)[1:-1])
        spellings |= {line.strip() for line in value.splitlines() if len(line.strip()) >= _SHORTEST_PIECE}
    return {spelling for spelling in spellings if spelling.strip()}


def _starts_of(spelling: str, text: str) -> Iterator[tuple[int, int]]:
    """Each stretch of the text that is a long enough start of the spelling."""
    end = 0
    while (start := text.find(spelling[:_SHORTEST_PIECE], end)) >= 0:
        stretch = text[start : start + len(spelling)]
        end = start + len(os.path.commonprefix([spelling, stretch]))  # noqa: RUF071
        yield start, end


def _unfinished_at(spelling: str, text: str) -> int:
    """Where the text's end begins to read like the spelling's start. Its length if it does not."""
    start = max(len(text) - len(spelling) + 1, 0)
    while (start := text.find(spelling[0], start)) >= 0:
        if spelling.startswith(text[start:]):
            return start
        start += 1
    return len(text)


def _masked(text: str, spans: Iterable[tuple[int, int, str]]) -> str:
    """Spans that overlap get one mask."""
    parts: list[str] = []
    done = 0
    for start, end, mask in sorted(spans):
        if start >= done:
            parts += [text[done:start], mask]
        done = max(done, end)
    return "".join(parts) + text[done:]


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True
