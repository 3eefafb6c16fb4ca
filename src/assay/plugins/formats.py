"""A format, declared once, and the plugin that answers the engine's hooks from all such declarations."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from assay.model.problems import AssayError
from assay.model.records import EMPTY
from assay.model.request import SEARCH
from assay.plugins.hooks import hookimpl

if TYPE_CHECKING:
    import pluggy

    from assay.execute.case import ExecutionPolicy, TestCase
    from assay.execute.fixtures import Fixture, FixtureContext
    from assay.execute.session import Session
    from assay.files.toml import Table
    from assay.model.options import Option
    from assay.model.problems import Check
    from assay.model.report import Report
    from assay.model.request import Argument, Request
    from assay.model.results import Result
    from assay.model.specs import FixtureSpec, ResolvedSpec, TestSpec
    from assay.plan.collector import Collector
    from assay.plan.sources import Source
    from assay.search.interface import Fuzzer


def imported(reference: Any) -> Any:
    """A part of a declaration. Given as `module:name`, it is imported only now that it is wanted."""
    return pkgutil.resolve_name(reference) if isinstance(reference, str) else reference


@dataclass(frozen=True, eq=False, repr=False)
class Key:
    """A key of `[targets.NAME]` that a format reads. Its value is in `case.target.settings`."""

    type: Any = str
    """`str`, `bool`, `list` for a command, `dict` for a table of texts, or `str | list`."""
    _: KW_ONLY
    help: str = ""
    """A sentence for the settings reference."""
    check: Callable[[Table], None] | None = None
    """Given the target's table if that has the key. Raises `table.error(key, message)`."""
    own_variables: Sequence[str] = ()
    """Names in `${...}` that the format fills in for each case, and that are left as they are until then."""


@dataclass(frozen=True, eq=False, repr=False)
class Format:
    """All that the engine knows of a format. Wherever a text is allowed, it is a `module:name` to import on use."""

    name: str
    sources: Sequence[type[Source]]
    _: KW_ONLY

    # Running its cases.
    policy: Callable[[TestCase], ExecutionPolicy] | str | None = None
    """Called with each case. Without one, a case's `command` is run and must exit 0."""
    fixtures: Mapping[str, Callable[[FixtureContext], Fixture] | str] = EMPTY
    """By the `kind` of a FixtureSpec."""
    fuzzers: Callable[[Request, Sequence[TestSpec]], Iterable[Fuzzer]] | str | None = None
    """What `assay fuzz` can search, given the format's selected cases. Raises AssayError to refuse."""

    # What users can tell it.
    options: Sequence[Option[Any]] = ()
    target_keys: Mapping[str, Key] = EMPTY
    settings: Callable[[Table, str], object] | str | None = None
    """Reads `[NAME]` in assay.toml, given the project root. What it gives is in `request.settings[NAME]`."""
    defaults: Callable[[], Mapping[str, Any]] | None = None
    """Defaults for assay's own options, by their Python names."""
    check: Callable[[Request], None] | None = None
    """Raises AssayError for a request that cannot be met. It may add to `request.secrets`."""

    # The command line.
    commands: Mapping[str, Any] = EMPTY
    """click commands, by their names."""
    templates: Scaffold | str | None = None
    doctor: Callable[[], Sequence[Check]] | str | None = None
    argument: Callable[[str], Argument | None] | None = None
    """What an argument that is no path stands for, if it is this format's way to write one."""
    search_folders: Sequence[str] = ()
    """Folders below the current one, from which a relative argument is tried too."""
    rewrite_command_line: Callable[[list[str], Callable[[str], set[str] | None]], list[str]] | None = None
    """Given all the words, and a way to get a command's flags by its name. Not called for a plugin's format."""
    exit_status: Callable[[Mapping[str, Any], Report | None], int | None] | None = None
    """Another exit status for `assay run`, given its options and its report. A refused run has no report."""

    # Planning.
    skipped_folders: Sequence[str] = ()
    before_search: Callable[[Collector], None] | None = None
    after_search: Callable[[Collector], None] | None = None
    """May edit `collector.sources`."""
    before_linking: Callable[[Sequence[ResolvedSpec], Request], None] | None = None
    """May edit the specs' `depends_on`."""
    after_linking: Callable[[Sequence[ResolvedSpec]], None] | None = None

    # Around a run.
    session: Callable[[Session], None] | str | None = None
    """Called before a run that has one of its suites, to subscribe to the session."""
    stored_results: Callable[[str, Sequence[TestSpec], str | None], Sequence[Result]] | str | None = None
    """What its own result files say, given the project root, its specs and a target's name."""
    written_files: Callable[[], Sequence[str]] | Sequence[str] = ()
    """Globs for what it writes among the tests, which `--watch` passes over."""

    # Its results.
    log_files: Sequence[str] = ()
    """The names that the file with a case's whole output may have, in its directory."""
    error_log_files: Sequence[str] = ()
    """Likewise for its stderr, if that is kept apart."""
    shows_ids: bool = False
    """Its users know a case by the start of its id, so `assay status` shows that."""
    cases_are_folders: bool = False
    """A suite is a folder, whose own files and the names below decide its cases. `assay status` is quicker then."""
    report_files: Mapping[str, str] = EMPTY
    """By kind, where a report goes if no file is named. Not read for a plugin's format."""

    # Plugins that were written for another tool.
    more_plugins: Callable[[str], Sequence[str]] | None = None
    """Given the project root: plugins to load ahead of those that the user names."""
    load_plugin: Callable[[pluggy.PluginManager, str, Callable[[], object]], object] | str | None = None
    """Loads each later plugin by calling the importer, in whatever setting that needs."""

    def __repr__(self) -> str:
        return f"Format({self.name!r})"


class FormatHooks:
    """The engine calls only hooks. This plugin is registered first, so that users' plugins are asked before it."""

    def __init__(self) -> None:
        self.formats: dict[str, Format] = {}
        self._policies: dict[str, Callable[[TestCase], ExecutionPolicy]] = {}

    def _parts(self, field: str) -> Iterator[Any]:
        for format in self.formats.values():
            if part := getattr(format, field):
                yield imported(part)

    @hookimpl
    def assay_option_defaults(self) -> Mapping[str, Any]:
        return {name: value for defaults in self._parts("defaults") for name, value in defaults().items()}

    @hookimpl
    def assay_collectstart(self, collector: Collector) -> None:
        for format in self.formats.values():
            collector.add_skip_dirs(format.skipped_folders)
            for source_class in format.sources:
                collector.add_format(source_class)
        for before_search in self._parts("before_search"):
            before_search(collector)

    @hookimpl
    def assay_collect_modifyitems(self, collector: Collector) -> None:
        for after_search in self._parts("after_search"):
            after_search(collector)

    @hookimpl
    def assay_resolvestart(self, specs: Sequence[ResolvedSpec], request: Request) -> None:
        for before_linking in self._parts("before_linking"):
            before_linking(specs, request)

    @hookimpl
    def assay_resolve_modifyitems(self, specs: Sequence[ResolvedSpec]) -> None:
        for after_linking in self._parts("after_linking"):
            after_linking(specs)

    @hookimpl
    def assay_stored_results(self, root: str, specs: Sequence[TestSpec], target: str | None) -> Sequence[Result]:
        results = []
        for format in self.formats.values():
            if not format.stored_results:
                continue
            if own := [spec for spec in specs if spec.format == format.name]:
                results += imported(format.stored_results)(root, own, target)
        return results

    @hookimpl
    def assay_sessionstart(self, session: Session) -> None:
        present = {suite.format for suite in session.plan.suites}
        for format in self.formats.values():
            if format.session and format.name in present:
                imported(format.session)(session)

    @hookimpl
    def assay_fixture(self, spec: FixtureSpec, context: FixtureContext) -> Fixture | None:
        for format in self.formats.values():
            if spec.kind in format.fixtures:
                fixture: Fixture = imported(format.fixtures[spec.kind])(context)
                return fixture
        return None

    @hookimpl
    def assay_runtest_execution_policy(self, case: TestCase) -> ExecutionPolicy | None:
        if SEARCH in case.shared:
            policy: ExecutionPolicy = imported("assay.search.policy:SearchPolicy")(case)
            return policy
        format = self.formats.get(case.spec.format)
        if format is None or format.policy is None:
            return None
        if format.name not in self._policies:
            self._policies[format.name] = imported(format.policy)
        return self._policies[format.name](case)

    @hookimpl
    def assay_doctor(self) -> Sequence[Check]:
        return [check for doctor in self._parts("doctor") for check in doctor()]

    @hookimpl
    def assay_written_files(self) -> Iterable[str]:
        found = []
        for globs in self._parts("written_files"):
            found += globs() if callable(globs) else globs
        return found


class NewTest(NamedTuple):
    name: str
    template: str
    tags: Sequence[str]
    priority: str
    description: str
    depends: Sequence[str]

    def require_template(self, format: str, template: str) -> None:
        """For a format that has only this one."""
        if self.template not in ("default", template):
            raise AssayError(f"{format} has no template named {self.template!r}", help="leave --from out")

    def checked_tags(self) -> tuple[str, ...]:
        """For a format whose tags are plain words."""
        for tag in self.tags:
            if not re.fullmatch(r"\w[\w.:/+-]*", tag):
                raise AssayError(f"{tag!r} cannot be a tag", help="use letters, digits and _ . : / + -")
        return tuple(self.tags)


class Scaffold(NamedTuple):
    """Files are given as text, by their paths below the folder. One that starts with `#!` is made executable."""

    format: str
    templates: Mapping[str, str]
    """Each template's name, with a line about it."""
    new: Callable[[NewTest], Mapping[str, str]]
    """Its first file marks a test of this format: `--force` replaces nothing in a folder that lacks it."""
    init: Callable[[], Mapping[str, str]]
    place: Callable[[str], str] | None = None
    """For a format whose test is one file: that file's path, from the path given. It is then `NewTest.name`."""
    names: str | None = None
    """A regular expression for the names that mean this format, when none is given."""
    config: tuple[tuple[str, ...], str] | None = None
    """A table's keys, and the text that `init` and `new` add to assay.toml if it has no such table."""
    build: Callable[[str], tuple[str, str]] | None = None
    """For a test that is built first: from its folder, the shell command that builds it and the path to run."""
    stubs: Mapping[str, str] | None = None
    """The templates that fail until they are filled in, each with what to do."""
