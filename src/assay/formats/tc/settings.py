"""A suite's settings: `.tc-config` over `config.sh` over the environment over `[tc]` in assay.toml."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from assay import AssayError, Problem, Request, suggestion
from assay.compare.rules import BUILT_IN, Patterns, Rules
from assay.files.words import split_words

if TYPE_CHECKING:
    from assay.files.toml import Table

RESULT_FILE = ".tc-result"
LOOSENING_VARIABLES = ("TC_DEFAULT_COMPARISON", "TC_FUZZY_THRESHOLD", "TC_CUSTOM_PATTERNS", "TC_HOOKS_ENABLED")
_MODES = ("semantic_json", "whitespace_norm", "fuzzy")


class Settings(NamedTuple):
    timeout: float = 300
    comparison: str = "semantic_json"
    fuzzy_threshold: float = 0.9
    parallel: bool = True
    runner: str = "process"
    unwrap: bool = False
    float_tolerance: float = 0.0
    relative_tolerance: float = 0.0
    unordered_arrays: bool = False
    subset: bool = False
    patterns: tuple[tuple[str, str], ...] = ()
    max_timeout: float | None = None
    hook_timeout: float = 30
    hooks_enabled: bool = True
    shutdown_timeout: float = 5
    result_file: str = RESULT_FILE
    input_file: str = "input.json"
    expected_file: str = "expected.json"
    check_input: bool = True
    exit_code: str | None = None
    """A number, `nonzero` or `any`. None asks for 0 too, but makes any other an error and not a failure."""
    skip_exit_code: int | None = None
    skip_file: str = ""
    cases: str = ""
    command: str = ""
    arguments: tuple[str, ...] | None = None
    temporary_folder: bool = False
    scenario_hooks: bool = False
    inherit_hooks: str = ""
    runs_as: str = ""
    """The suite whose runner, settings and hooks this one uses, as a path from its own folder."""
    check_faults: str = ""
    """`json` or `text`, which is what the output must be. Then whatever `assay fuzz` calls a fault fails."""
    variables: tuple[tuple[str, str], ...] = ()
    """Those of `[tc.env]`, whose references are filled in for each program."""

    @property
    def compares_text(self) -> bool:
        """Then all that is written counts, so there are no patterns, and a key may be repeated."""
        return self.comparison == "whitespace_norm"

    def changed(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        return {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}

    def checks(self, *, has_hooks: bool) -> dict[str, Any]:
        """Those that a loosening variable may set, as far as they bear on this suite."""
        checks: dict[str, Any] = {"comparison": self.comparison}
        if self.comparison == "fuzzy":
            checks["fuzzy_threshold"] = self.fuzzy_threshold
        if not self.compares_text:
            checks["patterns"] = self.patterns
        if has_hooks:
            checks["hooks_enabled"] = self.hooks_enabled
        return checks


def settings_of(frozen: Mapping[str, Any]) -> Settings:
    """Those among a spec's or a fixture's."""
    return _settings_from(tuple(item for item in frozen.items() if item[0] in Settings._field_defaults))


@lru_cache(maxsize=64)
def _settings_from(items: tuple[tuple[str, Any], ...]) -> Settings:
    return Settings(**dict(items))


def project_settings(request: Request) -> Settings:
    """The defaults, with those of `[tc]`, whose variables give way to `--env`."""
    settings: Settings = request.settings.get("tc", Settings())
    return settings._replace(variables=tuple(item for item in settings.variables if item[0] not in request.variables))


@lru_cache(maxsize=64)
def rules_of(settings: Settings) -> Rules:
    return Rules(
        patterns=Patterns(dict(settings.patterns)),
        tolerance=settings.float_tolerance,
        relative_tolerance=settings.relative_tolerance,
        unordered=settings.unordered_arrays,
        subset=settings.subset,
    )


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return text.lower() in ("true", "yes", "on", "1")


def whole_number(text: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,9}", text) or int(text) == 0:
        raise ValueError("a whole number above 0")
    return int(text)


def _seconds(text: str) -> int:
    try:
        return whole_number(text)
    except ValueError:
        raise ValueError("whole seconds above 0, such as 30") from None


def _number(highest: float, wanted: str) -> Callable[[str], float]:
    def read(text: str) -> float:
        if not re.fullmatch(r"\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
            raise ValueError(wanted + (", written with a point" if "," in text else ""))
        if float(text) > highest or math.isinf(float(text)):
            raise ValueError(wanted)
        return float(text)

    return read


def one_of(*words: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"{', '.join(words[:-1])} or {words[-1]}")
        return text.lower()

    return read


def _file_name(text: str) -> str:
    if "/" in text or text in (".", "..", "run", "data", ".tc-config", "README.md") or text.endswith(".sh"):
        raise ValueError("the name of a file to write in each suite's folder")
    return text


def _plain_name(text: str) -> str:
    if "/" in text or text in ("", ".", ".."):
        raise ValueError("a file's name, without a folder")
    return text


def _folder_in_project(text: str) -> str:
    folder = os.path.normpath(text)
    if folder.startswith("/") or folder.partition("/")[0] == "..":
        raise ValueError("a folder's path from the project root, such as tests")
    return folder if text else ""


def exit_code(text: str) -> str:
    if text.lower() in ("nonzero", "any"):
        return text.lower()
    if not re.fullmatch(r"[0-9]{1,3}", text) or int(text) > 255:
        raise ValueError("a number from 0 to 255, nonzero or any")
    return str(int(text))


def _skip_code(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,3}", text) or not 0 < int(text) <= 255:
        raise ValueError("a number from 1 to 255, such as 77")
    return int(text)


def words(text: str) -> tuple[str, ...]:
    try:
        return tuple(split_words(text.replace("\\\n", "")))
    except ValueError as error:
        raise ValueError(f"words as a shell reads them ({error})") from None


def _without_a_comment(text: str) -> str:
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "x", text)
    if re.search(r"(^|\s)#", unquoted):
        raise ValueError("written without a comment, which needs a line of its own")
    return text.strip()


_THRESHOLD = _number(1, "a number from 0.0 to 1.0")
_TOLERANCE = _number(math.inf, "a number that is 0 or more, such as 1e-6")

_KEYS: dict[str, Callable[[str], Any]] = {
    "timeout": _seconds,
    "comparison": one_of(*_MODES),
    "fuzzy_threshold": _THRESHOLD,
    "parallel": boolean,
    "runner": one_of("process", "persistent"),
    "unwrap": boolean,
    "float_tolerance": _TOLERANCE,
    "relative_tolerance": _TOLERANCE,
    "unordered_arrays": boolean,
    "subset": boolean,
    "input_file": _plain_name,
    "expected_file": _plain_name,
    "check_input": boolean,
    "exit_code": exit_code,
    "skip_exit_code": _skip_code,
    "skip_file": _plain_name,
    "cases": str,
    "command": _without_a_comment,
    "arguments": lambda text: words(_without_a_comment(text)),
    "temporary_folder": boolean,
    "scenario_hooks": boolean,
    "inherit_hooks": _folder_in_project,
    "runs_as": str,
    "check_faults": one_of("json", "text"),
    "hook_timeout": _seconds,
}
# In their values, quotes and `#` mean what they do to a shell.
_SHELL_KEYS = ("cases", "command", "arguments")
# A folder's name may hold those too.
_VERBATIM_KEYS = (*_SHELL_KEYS, "runs_as")

_VARIABLES: dict[str, tuple[str, Callable[[str], Any]]] = {
    "TC_DEFAULT_TIMEOUT": ("timeout", _seconds),
    "TC_MAX_TIMEOUT": ("max_timeout", _seconds),
    "TC_DEFAULT_COMPARISON": ("comparison", one_of(*_MODES)),
    "TC_FUZZY_THRESHOLD": ("fuzzy_threshold", _THRESHOLD),
    "TC_HOOK_TIMEOUT": ("hook_timeout", _seconds),
    "TC_HOOKS_ENABLED": ("hooks_enabled", boolean),
    "TC_RUNNER_SHUTDOWN_TIMEOUT": ("shutdown_timeout", _seconds),
    "TC_RESULT_FILE": ("result_file", _file_name),
}


def convert(name: str, text: str, read: Callable[[str], Any], shown: str | None, line: int | None = None) -> Any:
    try:
        return read(text)
    except ValueError as wanted:
        raise AssayError(f"{name} is {text[:80]!r}", shown, line, help=f"it must be {wanted}") from None


def from_variables(variables: Mapping[str, str], shown: str | None, defaults: Settings) -> Settings:
    """`shown` names the `config.sh` that the variables have been through, if any."""
    values = {}
    for name, (field, read) in _VARIABLES.items():
        if text := variables.get(name, "").strip():
            values[field] = convert(name, text, read, shown)
    return defaults._replace(**values, patterns=_patterns(variables.get("TC_CUSTOM_PATTERNS", ""), shown))


def loosens(name: str, value: str, defaults: Settings) -> bool:
    """Whether this value of one of the LOOSENING_VARIABLES checks less than the defaults do."""
    settings = from_variables({name: value}, None, defaults)
    if name == "TC_FUZZY_THRESHOLD":
        return settings.fuzzy_threshold < defaults.fuzzy_threshold
    is_strictest = from_variables({name: value}, None, Settings()) == Settings()
    return settings != defaults and not is_strictest


def _patterns(text: str, shown: str | None) -> tuple[tuple[str, str], ...]:
    patterns = {}
    for line in text.replace("\r\n", "\n").split("\n"):
        name, _, regex = line.partition(":")
        name = name.strip()
        if not line.strip():
            continue
        # An empty regex would accept every string.
        if not (name and regex):
            raise AssayError(f"TC_CUSTOM_PATTERNS has the line {line[:80]!r}", shown, help="write name:regex")
        if name in BUILT_IN:
            message = f"TC_CUSTOM_PATTERNS cannot override the built-in pattern <{name}>"
            raise AssayError(message, shown, help="give yours another name")
        patterns[name] = regex
    try:
        Patterns(patterns)
    except AssayError as error:
        raise AssayError(f"TC_CUSTOM_PATTERNS: {error.problem.message}", shown, help=error.problem.help) from None
    return tuple(patterns.items())


def read_tc_config(text: str, shown: str, warn: Callable[[Problem], None]) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings that the file sets, and its `env.NAME` variables."""
    values: dict[str, Any] = {}
    env: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        key, equals, value = (part.strip() for part in line.partition("="))
        if not (equals and key) or "\0" in line:
            raise AssayError(
                "this line is not key=value", shown, number, help="write it like timeout=30, or put # first"
            )
        known = key.lower()
        if known.startswith("env."):
            if not re.fullmatch(r"\S+", key[4:]):
                raise AssayError(f"{key[:80]!r} names no variable", shown, number, help="write env.NAME=value")
            if _unquoted(value) != value:
                remedy = "remove them, unless the runner is to see them"
                warn(Problem(f"the quotes are part of the value of {key[:80]}", shown, number, help=remedy))
            # The runner gets UTF-8, even where the locale could not encode the value.
            env[key[4:]] = os.fsdecode(value.encode())
        elif known in _KEYS:
            if known not in _VERBATIM_KEYS:
                value = _unquoted(value.partition("#")[0].strip())
            setting = convert(known, value, _KEYS[known], shown, number)
            if values.setdefault(known, setting) != setting:
                raise AssayError(f"{known} is set twice, to different values", shown, number, help="keep one")
        else:
            remedy = suggestion(known, _KEYS, f"the keys are {', '.join(_KEYS)} and env.NAME")
            raise AssayError(f"unknown key {key[:80]!r}", shown, number, help=remedy)
    return values, env


def read_project_settings(table: Table, root: str) -> Settings:
    """`[tc]` in assay.toml, which has the keys of `.tc-config`."""
    from assay.files.validation import NUMBERS, Shape

    values = {}
    for key, read in _KEYS.items():
        # Every suite would then run as another, and none as itself.
        if key == "runs_as":
            continue
        value = table.get(key, Shape("text, a number, true or false", str, bool, *NUMBERS))
        if value is None:
            continue
        try:
            values[key] = read(str(value))
        except ValueError as wanted:
            raise table.error(key, f"is {str(value)[:80]!r}", f"it must be {wanted}") from None
    env = table.table("env")
    table.refuse_the_rest()
    settings = Settings(**values, variables=tuple((name, env.text(name) or "") for name in env.names()))
    if settings.inherit_hooks and not os.path.isdir(os.path.join(root, settings.inherit_hooks)):
        raise table.error("inherit_hooks", "is no folder", "give its path from the project root, such as tests")
    return settings


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    return text[1:-1] if is_quoted else text
