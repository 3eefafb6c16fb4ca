"""What the directives that hold for a case add up to, and the files that they name."""

import glob
import os
import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from assay import DEFAULT_TIMEOUT_S, AssayError, DependsOn, Problem, Source, freeze
from assay.files.paths import check_glob, relative
from assay.files.text import read_text
from assay.files.words import split_words
from assay.formats.canary.declarations import Directive
from assay.formats.canary.dialect import VVTEST, how_to_switch
from assay.formats.canary.expanding.nearest import find_nearest
from assay.formats.canary.expanding.parameters import ParameterValue

_TIMEOUT_BY_KEYWORD = {"fast": 120.0, "long": 900.0}
_VVT_TIMEOUT_S = 3600.0
_VVT_LONG_TIMEOUT_S = 5 * 3600.0
_RESOURCES = ("cpus", "gpus", "nodes")


class Placeholder:
    """A parameter reads as it does in the case's name, unless a format such as `{n:03d}` says otherwise."""

    def __init__(self, cell: ParameterValue) -> None:
        self._cell = cell

    def __str__(self) -> str:
        return self._cell.spelling

    def __format__(self, how: str) -> str:
        return format(self._cell.value, how) if how else str(self)


class _SafeFormatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        # A width of many digits would fill memory, and `c` can make a NUL. Neither belongs in a name.
        if re.search(r"\d{4}|c$", format_spec):
            raise ValueError(format_spec)
        return format(value, format_spec)


class FileFinder:
    """Finds the files that a script names."""

    def __init__(self, source: Source, also_read: Sequence[str], warn: Callable[[Problem], None]) -> None:
        self._folder = os.path.dirname(source.file)
        self._root = source.root
        self._warn = warn
        self._matches: dict[str, list[str]] = {}
        self.own = (source.path, *(relative(path, source.root) for path in also_read))

    def locate(self, path: str) -> str:
        """As specs hold it."""
        return relative(os.path.normpath(os.path.join(self._folder, path)), self._root)

    def expand(self, pattern: str, directive: Directive) -> list[str]:
        if pattern not in self._matches:
            check_glob(pattern, *directive.place)
            found = [pattern]
            if any(sign in pattern for sign in "*?[") and not os.path.lexists(os.path.join(self._folder, pattern)):
                found = sorted(glob.glob(pattern, root_dir=self._folder))
            if not found:
                self._warn(Problem(f"{directive.kind}: no file matches {pattern!r}", *directive.place))
            # A glob that matches nothing is a missing input, and staging says so.
            self._matches[pattern] = [self.locate(path) for path in found or [pattern]]
        return self._matches[pattern]


class CaseSettings:
    """What a case's directives add up to. Variants with the same directives share one, unless it has a placeholder.

    `stored` becomes the spec's `settings`. It has `family`, `file_path` and, where they apply:
    `fixed` resources, `attributes`, `assets` (action, path, name),
    `baselines` (source, destination, flag), `environment` (kind, what, folder), `expect_exit`, `setup`, `teardown`,
    `flag`, `script`, `multicase`, `paramsets`, `stage` (from 0), `stages`, `bare` and `placeholder`; and for a
    `.vvt` file `preload`, `types_differ` and, under vvtest's, `dialect` and `platform`.
    """

    def __init__(
        self,
        active: Sequence[Directive],
        files: FileFinder,
        values: Mapping[str, Any],
        more: Mapping[str, Any],
        dialect: str | None,
    ) -> None:
        """`values` are for placeholders, and `more` is added to the settings."""
        self._by_kind: defaultdict[str, list[Directive]] = defaultdict(list)
        for directive in active:
            self._by_kind[directive.kind].append(directive)
        self.has_placeholders = False
        self.fixed = {name: self._last(name) for name in _RESOURCES if name in self._by_kind}
        self._values = {**self.fixed, **values}
        self._files = files
        self._dialect = dialect
        self.tags = tuple(dict.fromkeys(self._all("keyword")))
        self.owners = tuple(dict.fromkeys(self._all("owner")))
        # As in Canary, a limit of 0 asks for the default.
        self.timeout_is_default = not self._last("timeout")
        self.timeout_s = self._last("timeout") or _default_timeout(self.tags, dialect)
        self.exclusive = bool(self._last("exclusive"))
        self.id = self._fill(self._last("set_id"))
        self.directory = self._fill(self._last("execution_path"))
        for directive in self._by_kind["artifact"]:
            check_glob(directive.value.glob, *directive.place)
        self.artifacts = tuple(replace(one, glob=self._fill(one.glob)) for one in self._all("artifact"))
        self.depends_on = tuple(map(self._dependency, self._by_kind["depends_on"]))
        assets = [asset for one in active if one.kind in ("copy", "link", "sources") for asset in self._assets(one)]
        baselines = [
            (self._fill(one.source), one.destination and files.locate(self._fill(one.destination)), one.flag)
            for one in self._all("baseline")
        ]
        environment = [self._environment_step(one) for one in active if one.kind in ("source_file", "load_module")]
        named = [entry[1] for entry in (*assets, *baselines, *environment) if entry[0] != "module" and entry[1]]
        self.inputs = tuple(dict.fromkeys((*files.own, *named)))
        settings = {
            "fixed": self.fixed,
            "attributes": {key: value for one in self._all("attributes") for key, value in one.items()},
            "assets": assets,
            "baselines": baselines,
            "environment": environment,
            **{kind: self._last(kind) for kind in ("expect_exit", "setup", "teardown")},
        }
        if dialect:
            settings |= {kind: self._last(kind) for kind in ("preload", "types_differ")}
        given = {key: value for key, value in settings.items() if value}
        self.stored = freeze(given | dict(more))

    def place_of(self, kind: str) -> tuple[str, int]:
        return self._by_kind[kind][-1].place

    def _all(self, kind: str) -> list[Any]:
        return [directive.value for directive in self._by_kind.get(kind, ())]

    def _last(self, kind: str) -> Any:
        return self._by_kind[kind][-1].value if kind in self._by_kind else None

    def _fill(self, text: Any) -> Any:
        """A placeholder that names nothing stays as it is."""
        if not text or not ("$" in text or "{" in text):
            return text
        self.has_placeholders = True
        values = {key.upper(): value for key, value in self._values.items()} | self._values
        if "$" in text:
            return string.Template(text).safe_substitute(values)
        try:
            return _SafeFormatter().vformat(text, (), values)
        except (LookupError, ValueError, AttributeError, TypeError, OverflowError):
            return text

    def _dependency(self, directive: Directive) -> DependsOn:
        wanted = directive.value
        try:
            words = split_words(self._fill(wanted.pattern))
        except ValueError as error:
            raise AssayError(f"a dependency's pattern cannot be split: {error}", *directive.place) from None
        if not words:
            raise AssayError("a dependency's pattern is empty", *directive.place, help="name a case")
        for word in words:
            check_glob(word, *directive.place)
        line = directive.place.line if directive.place.path == self._files.own[0] else None
        if not self._dialect:
            return DependsOn(tuple(words), wanted.accepts, wanted.expects, line)
        # Canary counts a line's patterns together, and takes a family's name for all its cases.
        may_conflict = self._dialect == VVTEST or wanted.expects != "+"
        hint = how_to_switch(self._dialect) if may_conflict else ""
        return DependsOn(tuple(words), wanted.accepts, wanted.expects, line, search=find_nearest, hint=hint)

    def _assets(self, directive: Directive) -> list[tuple[str, str, str]]:
        paths = self._files.expand(self._fill(directive.value.source), directive)
        name = self._fill(directive.value.name) if len(paths) == 1 else None
        return [(directive.kind, path, os.path.basename(os.path.normpath(name or path))) for path in paths]

    def _environment_step(self, directive: Directive) -> tuple[str, str, str | None]:
        if directive.kind == "load_module":
            return "module", directive.value[0], directive.value[1]
        return "source", self._files.locate(directive.value), directive.value


def _default_timeout(keywords: Sequence[str], dialect: str | None) -> float:
    if dialect and "long" in keywords:
        return _VVT_LONG_TIMEOUT_S
    if dialect == VVTEST or (dialect and "fast" not in keywords):
        return _VVT_TIMEOUT_S
    for keyword in keywords:
        if keyword in _TIMEOUT_BY_KEYWORD:
            return _TIMEOUT_BY_KEYWORD[keyword]
    return DEFAULT_TIMEOUT_S


# Not the syntax tree: a match too many costs only a rerun, and a script may be in another language.
_IMPORT = re.compile(r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import\b|import[ \t]+([\w., \t]+))")


def imported_files(scripts: Sequence[str]) -> list[str]:
    """What the scripts import from their own folders, directly or not. A package counts with all its modules."""
    found = dict.fromkeys(scripts)
    pending = [(script, os.path.dirname(os.path.realpath(script))) for script in scripts]
    for file, folder in pending:
        for name in _imported_names(file):
            for module in _files_of(os.path.join(folder, name)):
                if module not in found:
                    found[module] = None
                    pending.append((module, folder))
    return [file for file in found if file not in scripts]


def _imported_names(file: str) -> list[str]:
    try:
        text = read_text(file, file)
    except AssayError:
        return []
    names = []
    for origin, listed in _IMPORT.findall(text):
        for clause in (origin or listed).split(","):
            if name := re.match(r"\w+", clause.strip()):
                names.append(name[0])
    return list(dict.fromkeys(names))


def _files_of(module: str) -> Iterator[str]:
    if os.path.isfile(f"{module}.py"):
        yield f"{module}.py"
    for folder, _, names in sorted(os.walk(module)):
        yield from (os.path.join(folder, name) for name in sorted(names) if name.endswith(".py"))
