"""Finding suites, and turning each into one spec for every scenario."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from assay import (
    AssayError,
    Collection,
    Collector,
    FixtureSpec,
    Folder,
    Group,
    Problem,
    Request,
    Scope,
    Source,
    TestSpec,
    UnresolvedSpec,
    freeze,
)
from assay.files.paths import (
    ENVIRONMENT_MARKS,
    SKIPPED_FOLDERS,
    WORKSPACE_MARK,
    absolute,
    misnamed,
    relative,
    with_an_extension,
    within,
    wrong_name,
)
from assay.files.text import MAX_FILE_BYTES, decode, read_bytes, read_text
from assay.formats.tc.discovery import (
    BOTH_SIDES,
    GLOBAL_FOLDER,
    TABLE_SUFFIX,
    DataFolder,
    SuiteEvidence,
    evidence_of_a_suite,
    folders_below,
    layout_of,
    misnamed_among,
    scenarios_among,
    table_name,
    tables_among,
)
from assay.formats.tc.hook_search import SUITE_FIXTURE, SUITE_HOOKS, TC_ENV, HookSearch, users_own_env
from assay.formats.tc.readme import Readme, read_readme
from assay.formats.tc.runner import suite_variables, with_project_variables
from assay.formats.tc.scenario import PERSISTENT_RUNNER, ROW, ROW_NAME, SKIPPED, TABLE_WRITER
from assay.formats.tc.settings import (
    LOOSENING_VARIABLES,
    RESULT_FILE,
    Settings,
    from_variables,
    loosens,
    project_settings,
    read_tc_config,
    settings_of,
)
from assay.process.launch import why_not_runnable
from assay.process.limits import collect_timeout
from assay.process.shell import source_file

if TYPE_CHECKING:
    from assay.formats.tc.tables import Row


_OWN_FILES = ("run", ".tc-config", "config.sh", "README.md", *(f"{name}.sh" for name in SUITE_HOOKS))
_RESULTS = (".tc-result", "tc-result")
# What a runner or an editor leaves beside `run`. As inputs, they would make every run look like a change.
_BY_PRODUCTS = (".log", ".tmp", ".pid", ".swp", "~", "nohup.out", ".ds_store")
# Interpreters for which a script with nothing below its #! line does nothing.
_INTERPRETER = rb"#!.*\b((ba|da|z|k)?sh|python[\d.]*|node|ruby|perl)\s*"
_LONGEST_BLANK_BYTES = 1 << 16


def _join(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"


class TcSuite(Source):
    """A folder with a `run` and its scenarios."""

    format = "tc"
    worker_modules = ("assay.formats.tc.policy",)

    def __init__(self, folder: Folder, evidence: SuiteEvidence, written: Settings) -> None:
        """`written` has the settings of `[tc]` and `.tc-config`, which are all that a search needs."""
        super().__init__(folder, folder.path)
        self.name = relative(folder.path, folder.base)
        self.evidence = evidence
        self._defaults: Settings = folder.state.get("tc", Settings())
        self._written = written
        self._is_named = folder.named
        self._files = sorted(name for name, entry in folder.entries.items() if not os.path.isdir(entry))
        self._needs_data = "data" in folder.entries or not written.cases
        self.runs_code = "config.sh" in self._files or bool(written.cases or written.runs_as)

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        written: Settings = folder.state.get("tc", Settings())
        if ".tc-config" in folder.entries:
            try:
                own, _ = read_tc_config(read_text(f"{folder.path}/.tc-config", ""), "", lambda problem: None)
            except AssayError:
                # Collecting will say what is wrong.
                return [cls(folder, SuiteEvidence.SCENARIOS, written)]
            written = written._replace(**own)
        evidence = evidence_of_a_suite(folder, written)
        if evidence is None:
            return ()
        return [cls(folder, evidence, written)]

    def search_below(self, request: Request) -> bool:
        """Naming a suite means that suite alone, without --all."""
        return request.recursive or not self._is_named or self.evidence is not SuiteEvidence.SCENARIOS

    @cached_property
    def _data_folders(self) -> list[DataFolder]:
        return list(folders_below(f"{self.file}/data", layout_of(self._written))) if self._needs_data else []

    @cached_property
    def _hooks(self) -> HookSearch:
        return HookSearch(self.file, self.root, self.base, self._written)

    @cached_property
    def _host(self) -> "TcSuite":
        """The suite whose runner, settings and hooks it uses."""
        if not self._written.runs_as:
            return self
        path = os.path.normpath(os.path.join(self.file, self._written.runs_as))
        shown = self._shown(".tc-config")
        remedy = "give the path of a suite with a runner of its own, from this suite's folder"
        if not os.path.isdir(path):
            raise AssayError(f"runs_as names {relative(path, self.root)}, which is no folder", shown, help=remedy)
        with os.scandir(path) as listing:
            entries = {entry.name: entry for entry in listing}
        base = self.base if within(path, self.base) else self.root
        folder = Folder(path, entries, self.root, base, True, lambda problem: None, state={"tc": self._defaults})
        host = next(iter(TcSuite.find(folder)), None)
        if host is None or host._written.runs_as:
            raise AssayError(f"runs_as names {relative(path, self.root)}, which is no such suite", shown, help=remedy)
        return host

    def own_folders(self) -> Iterable[str]:
        try:
            return [f"{self.file}/data/{name}" for folder in self._data_folders for name in folder.own_folders]
        except OSError:
            # Collecting will say what is wrong.
            return ()

    def covers(self, path: str) -> bool:
        # A command's cases are often named after the files that it reads.
        if self._written.cases:
            return within(path, self.file)
        return within(path, f"{self.file}/data") or relative(path, self.file) in _OWN_FILES

    def stamp(self) -> object:
        # What these mean depends on how they were given, which the environment does not show.
        if any(name in os.environ for name in LOOSENING_VARIABLES) or self._written.runs_as:
            return None
        names = [name for name in self._files if not name.startswith(_RESULTS + TC_ENV)]
        paths = [f"{self.file}/{name}" for name in names]
        for folder in self._hooks.global_folders:
            paths += [entry.path for entry in os.scandir(f"{folder}/{GLOBAL_FOLDER}")]
        paths += [f"{self.file}/data/{table}" for table in tables_among(self._data_folders)]
        paths += self._hooks.inputs()
        variables = sorted((name, value) for name, value in os.environ.items() if name.startswith("TC_"))
        changed = [(path, os.stat(path).st_ctime_ns) for path in paths]
        inputs = self._inputs(RESULT_FILE)
        scenarios = scenarios_among(self._data_folders)
        skipped = [self._why_skipped(f"data/{name}") for name in scenarios]
        try:
            has_hooks = self._hooks.are_in_scenarios(scenarios)
        except AssayError:
            # Collecting will say what is wrong.
            return None
        return self.name, variables, self._written, changed, inputs, scenarios, skipped, has_hooks

    def _shown(self, name: str) -> str:
        return _join(self.path, name)

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        readme = self._readme()
        context.tags, context.description = readme.tags, readme.description
        context.facts.update(readme.labels)
        context.summary = context.facts.pop("what", "")
        host = self._host
        settings, env = self._settings(context) if host is self else self._settings_over_the_hosts(context)
        targets = context.request.targets
        if not (settings.command or (targets and all(target.settings.get("runner") for target in targets))):
            host._check_runner()
        scenarios, tables = self._scenarios_and_tables()
        shared, common = self._what_cases_share(settings, scenarios, has_tables=bool(tables))
        hooks = ", ".join([*shared.get("inherited_hooks", ()), *shared["hooks"]])
        context.facts.update(comparison=settings.comparison, runner=settings.runner, hooks=hooks)
        common["env"] = freeze(env)
        inputs = self._inputs(settings.result_file)
        if host is not self:
            inputs += host._inputs(settings.result_file)
        for scenario in scenarios:
            path = self._shown(f"data/{scenario}")
            skipped = self._why_skipped(f"data/{scenario}")
            yield UnresolvedSpec(
                name=_join(self.name, scenario),
                path=path,
                tags=readme.tags,
                inputs=(path, *inputs),
                settings={**shared, SKIPPED: skipped} if skipped else shared,
                **common,
            )
        # Each line is in its own case's settings, so that a change to one line is no change to the others.
        shared_inputs = tuple(inputs) or (self._shown(".tc-config"),)
        row_inputs = {self._shown(f"data/{table}"): (*shared_inputs, *self._files_beside(table)) for table in tables}
        for name, path, line, row in self._rows(context, tables, shared, env):
            own = {ROW: row.text, ROW_NAME: context.request.secrets.hide(name)}
            if row.skipped:
                own[SKIPPED] = row.skipped
            yield UnresolvedSpec(
                name=_join(self.name, name),
                path=path,
                line=line,
                tags=(*readme.tags, *row.tags),
                inputs=row_inputs.get(path, shared_inputs),
                settings=freeze({**shared, **own}),
                **common,
            )

    def _what_cases_share(
        self, settings: Settings, scenarios: Sequence[str], *, has_tables: bool
    ) -> tuple[Mapping[str, Any], dict[str, Any]]:
        """Their specs' settings, and their other fields."""
        host = self._host
        shared = {**settings.changed(), "suite": host.path, "test_root": host._hooks.test_root, "hooks": []}
        fields: dict[str, Any] = {"timeout_s": min(settings.timeout, settings.max_timeout or settings.timeout)}
        if skipped := self._why_skipped("."):
            return freeze({**shared, SKIPPED: skipped}), fields
        fixtures: list[FixtureSpec] = []
        has_hooks = False
        if settings.hooks_enabled:
            shared["hooks"] = host._hooks.own()
            if inherited := host._hooks.inherited():
                shared["inherited_hooks"] = inherited
            has_hooks = self._hooks.are_in_scenarios(scenarios) or bool(shared["hooks"] or inherited)
            fixtures += host._hooks.shared_fixtures()
        frozen = freeze(shared)
        if has_tables:
            # Ahead of the runner, which may record as it ends.
            fixtures.append(FixtureSpec(TABLE_WRITER, "recording tables", Scope.WORKER))
        if has_hooks:
            fixtures.append(FixtureSpec(SUITE_FIXTURE, _join(self.name, "setup"), Scope.GROUP, frozen))
        if settings.runner == "persistent":
            # Under hooks, the runner starts after setup.sh and stops before teardown.sh.
            scope = Scope.GROUP if has_hooks else Scope.WORKER
            fixtures.append(FixtureSpec(PERSISTENT_RUNNER, _join(self.name, "run"), scope, frozen))
        fields["fixtures"] = tuple(fixtures)
        if has_hooks or not settings.parallel:
            fields.update(group=Group(self.name, stateful=has_hooks), locks=(host.path,))
        return frozen, fields

    def _rows(
        self, context: Collection, tables: Sequence[str], shared: Mapping[str, Any], env: Mapping[str, str]
    ) -> Iterator[tuple[str, str, int | None, "Row"]]:
        """Each line of the suite's tables and of its `cases` command, after the case's name, path and line."""
        settings = settings_of(shared)
        if not (tables or settings.cases):
            return
        from assay.formats.tc.tables import printed_rows, rows_in

        for table in tables:
            shown = self._shown(f"data/{table}")
            text = decode(read_bytes(f"{self.file}/data/{table}", shown, MAX_FILE_BYTES), shown)
            for row in rows_in(text, shown, settings.exit_code, updating=context.request.update):
                yield f"{table.removesuffix(TABLE_SUFFIX)}/{row.name}", shown, row.line, row
        if settings.cases:
            path = self._shown(".tc-config" if ".tc-config" in self._files else "run")
            variables = {**os.environ, **env, **suite_variables(shared, self.root)}
            variables = with_project_variables(variables, settings.variables, None, {})
            for row in printed_rows(settings.cases, self.file, path, variables, context.processes, settings.exit_code):
                yield row.name, path, None, row

    def _why_skipped(self, folder: str) -> str:
        """For the suite's folder, or for a scenario's and those that group it."""
        name = self._written.skip_file
        while name and folder:
            if os.path.lexists(f"{self.file}/{folder}/{name}"):
                return f"there is a file {self._shown(_join(folder, name))}"
            folder = os.path.dirname(folder)
        return ""

    def _check_runner(self) -> None:
        path, shown = f"{self.file}/run", self._shown("run")
        if not os.path.lexists(path):
            remedy = "add an executable file named run, or choose a target that has a `runner`"
            if sibling := misnamed(path) or with_an_extension(path):
                remedy = f"rename {sibling!r} to run"
            raise AssayError("this suite has no `run`", self.path, help=remedy)
        if problem := why_not_runnable(path, shown):
            remedy = problem.help or "a suite needs an executable `run`"
            raise AssayError(problem.message, shown, problem.line, help=remedy)
        if _is_blank(path, shown):
            raise AssayError("is blank, so it tests nothing", shown, help="make it read the input and print the result")

    def _inputs(self, result_file: str) -> list[str]:
        """What bears on every scenario's verdict."""
        ignored = (*_RESULTS, "readme.md", result_file.lower(), *TC_ENV)
        names = [name for name in self._files if not name.lower().startswith(ignored)]
        paths = [f"{self.file}/{name}" for name in names if not name.lower().endswith(_BY_PRODUCTS)]
        paths += users_own_env(self.file, f"{self.file}/setup.sh")
        if self._needs_data:
            with os.scandir(f"{self.file}/data") as listing:
                files = (entry.path for entry in listing if not os.path.isdir(entry))
                paths += sorted(path for path in files if not path.endswith(TABLE_SUFFIX))
        # At the top of a project, the folders beside `run` are the project's, not the suite's.
        if self.file != self.root:
            with os.scandir(self.file) as listing:
                paths += sorted(entry.path for entry in listing if _holds_helpers(entry))
        paths += self._hooks.inputs()
        return [relative(path, self.root) for path in paths]

    def _files_beside(self, table: str) -> list[str]:
        """What its cases may read through TC_DATA_DIR. Those at the top of `data` count for every case already."""
        group = os.path.dirname(table)
        if not group:
            return []
        with os.scandir(f"{self.file}/data/{group}") as listing:
            names = sorted(entry.name for entry in listing if not os.path.isdir(entry))
        return [self._shown(f"data/{group}/{name}") for name in names if not name.endswith(TABLE_SUFFIX)]

    def _readme(self) -> Readme:
        for name in self._files:
            if name.lower() == "readme.md":
                return read_readme(f"{self.file}/{name}", self._shown(name))
        return Readme()

    def _scenarios_and_tables(self) -> tuple[list[str], list[str]]:
        """Their paths below `data`."""
        given, expected = self._written.input_file, self._written.expected_file
        remedy = f"add data/NAME/{given} and data/NAME/{expected}, or a table data/NAME{TABLE_SUFFIX}"
        try:
            scenarios, tables = scenarios_among(self._data_folders), tables_among(self._data_folders)
        except (FileNotFoundError, NotADirectoryError):
            raise AssayError("this suite has no data/ folder", self.path, help=remedy) from None
        except OSError as error:
            raise AssayError(f"cannot be read: {error.strerror}", self._shown("data")) from None
        if not (scenarios or tables or self._written.cases):
            raise AssayError("this suite has no scenarios", self._shown("data"), help=remedy)
        if self._written.cases:
            # The others may be what the command reads.
            tables = [table for table in tables if table.endswith(TABLE_SUFFIX)]
        else:
            self._refuse_misplaced_tables(tables)
        if layout_of(self._written).sides_in(f"{self.file}/data") == len(BOTH_SIDES):
            message = "an input and its expected output belong to no scenario here"
            raise AssayError(message, self._shown("data"), help="move them into a folder of their own, data/NAME/")
        return scenarios, tables

    def _refuse_misplaced_tables(self, tables: Sequence[str]) -> None:
        for table in tables:
            if not table.endswith(TABLE_SUFFIX):
                raise wrong_name(self._shown(f"data/{table}"), table_name(table))
        for name in self._files:
            if name.endswith(TABLE_SUFFIX):
                raise AssayError("is not run from here", self._shown(name), help="move it into data/")

    def _settings_over_the_hosts(self, context: Collection) -> tuple[Settings, dict[str, str]]:
        shown = self._shown(".tc-config")
        if unused := [name for name in self._files if name in _OWN_FILES and name not in (".tc-config", "README.md")]:
            raise AssayError(f"sets `runs_as`, so the suite's {unused[0]} is not used", shown, help="keep one")
        settings, env = self._host._settings(context)
        own, own_env = read_tc_config(read_text(f"{self.file}/.tc-config", shown), shown, context.warn)
        # These say where its own scenarios are.
        layout = {key: getattr(self._written, key) for key in ("cases", "input_file", "expected_file")}
        return settings._replace(**layout | own), env | own_env

    def _settings(self, context: Collection) -> tuple[Settings, dict[str, str]]:
        """The suite's settings, and the variables that it gives its programs."""
        self._refuse_misnamed_settings()
        defaults = project_settings(context.request)
        inherited = {
            name: os.environ[name]
            for name in LOOSENING_VARIABLES
            if name in os.environ
            and name not in context.request.variables
            and loosens(name, os.environ[name], defaults)
        }
        variables: Mapping[str, str] = {name: value for name, value in os.environ.items() if name not in inherited}
        env: dict[str, str] = {}
        config_sh = None
        if "config.sh" in self._files:
            config_sh = self._shown("config.sh")
            env, variables = source_file(
                context.processes,
                f"{self.file}/config.sh",
                config_sh,
                env={**variables, "TC_SUITE_PATH": self.file, "TC_ROOT": absolute(self._hooks.test_root, self.root)},
                # Just inside the limit on collecting, so that the message can name the file.
                timeout_s=collect_timeout() * 0.9,
                prefix="TC_",
            )
        settings = from_variables(variables, config_sh, defaults)
        own: dict[str, Any] = {}
        if ".tc-config" in self._files:
            shown = self._shown(".tc-config")
            own, own_env = read_tc_config(read_text(f"{self.file}/.tc-config", shown), shown, context.warn)
            settings = settings._replace(**own)
            env = env | own_env
        has_hooks = bool(self._hooks.global_folders or settings.inherit_hooks or settings.scenario_hooks) or any(
            f"{name}.sh" in self._files for name in SUITE_HOOKS
        )
        for name, value in inherited.items():
            loosened = from_variables({name: value, **variables}, config_sh, defaults)._replace(**own)
            if loosened.checks(has_hooks=has_hooks) != settings.checks(has_hooks=has_hooks):
                message = f"{name} is inherited from the environment, and would loosen this suite's checks"
                remedy = f"unset it; if you mean it, give it with --env {name}=VALUE, or set it in config.sh"
                raise AssayError(message, self.path, help=remedy)
        if settings.comparison == "fuzzy" and not settings.fuzzy_threshold:
            remedy = "set fuzzy_threshold, or TC_FUZZY_THRESHOLD, above 0"
            raise AssayError("a fuzzy threshold of 0 passes every output, so it checks nothing", self.path, help=remedy)
        if settings.runner == "persistent" and (settings.temporary_folder or settings.arguments):
            message = "a persistent runner can have neither arguments nor a temporary folder for each scenario"
            raise AssayError(message, self.path, help="set runner=process, or do without them")
        if own.get("inherit_hooks") and not within(self.file, absolute(settings.inherit_hooks, self.root)):
            message = "inherit_hooks is no folder above this suite"
            raise AssayError(message, self._shown(".tc-config"), help="give its path from the project root")
        if os.path.lexists(f"{self.file}/run"):
            if "command" in own:
                raise AssayError(
                    "sets `command`, and the suite has a `run`", self._shown(".tc-config"), help="keep one"
                )
            settings = settings._replace(command="")
        return settings._replace(variables=tuple(item for item in settings.variables if item[0] not in env)), env

    def _refuse_misnamed_settings(self) -> None:
        wanted = [".tc-config", "config.sh"]
        if not any(name in self._files for name in TC_ENV):
            wanted.append("tc-env")
        for name, meant in misnamed_among(self._files, wanted):
            raise wrong_name(self._shown(name), meant)

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        from assay.formats.tc.folders import FolderScenario
        from assay.formats.tc.policy import scenario_of

        for spec in specs:
            scenario = scenario_of(spec, self.root)
            if isinstance(scenario, FolderScenario):
                for name in scenario.unread_files():
                    remedy = "remove the other, unless the runner itself reads this one"
                    context.warn(
                        Problem("gives way to the file for JSON beside it", f"{spec.path}/{name}", help=remedy)
                    )
            if SKIPPED in spec.settings:
                continue
            try:
                scenario.given(None)
            except AssayError as error:
                yield error.problem
            try:
                scenario.expectations(updating=False)
            except AssayError as error:
                yield error.problem
        for hook in specs[0].settings["hooks"]:
            if problem := why_not_runnable(f"{self.file}/{hook}.sh", self._shown(f"{hook}.sh")):
                yield problem


def share_settings(collector: Collector) -> None:
    collector.state["tc"] = project_settings(collector.request)


def drop_unrelated_folders(collector: Collector) -> None:
    """A named folder with only a `run` script is a broken suite if it holds no tests, and no suite if it does."""
    unsure = [one for one in collector.sources if isinstance(one, TcSuite) and one.evidence is SuiteEvidence.ONLY_NAMED]
    if not unsure:
        return
    sure = [source for source in collector.sources if source not in unsure]
    without_tests = [path for path in collector.named_paths if not any(_is_meant(source, path) for source in sure)]
    unrelated = [suite for suite in unsure if not any(_is_meant(suite, path) for path in without_tests)]
    collector.sources = [source for source in collector.sources if source not in unrelated]


def _is_meant(source: Source, named_path: str) -> bool:
    return within(source.file, named_path) or source.covers(named_path)


def _is_blank(path: str, shown: str) -> bool:
    if os.path.getsize(path) > _LONGEST_BLANK_BYTES or not os.access(path, os.R_OK):
        return False
    lines = read_bytes(path, shown).split(b"\n")
    if lines[0].startswith(b"#!") and not re.fullmatch(_INTERPRETER, lines[0]):
        return False
    return all(not line.strip() or line.lstrip().startswith(b"#") for line in lines)


def _holds_helpers(entry: os.DirEntry[str]) -> bool:
    """Whether this is a folder that `run` or a hook may draw on: no cache, environment, workspace or other suite."""
    if not os.path.isdir(entry) or entry.name in ("data", *SKIPPED_FOLDERS) or entry.name.startswith("."):
        return False
    marks = ("CACHEDIR.TAG", WORKSPACE_MARK, "run", *ENVIRONMENT_MARKS)
    return not any(os.path.lexists(f"{entry.path}/{mark}") for mark in marks)
