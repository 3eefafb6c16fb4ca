"""Finding suites, and turning each into one spec for every scenario."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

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
from assay.files.text import read_bytes, read_text
from assay.formats.tc import hooks
from assay.formats.tc.discovery import (
    GLOBAL_FOLDER,
    GLOBAL_HOOKS,
    SCENARIO_FILES,
    DataFolder,
    SuiteEvidence,
    evidence_of_a_suite,
    folders_below,
    misnamed_among,
    scenario_files,
    scenarios_among,
)
from assay.formats.tc.readme import Readme, read_readme
from assay.formats.tc.scenario import read_expected, read_json, settings_of
from assay.formats.tc.settings import (
    LOOSENING_VARIABLES,
    RESULT_FILE,
    Settings,
    from_variables,
    loosens,
    read_tc_config,
)
from assay.process.launch import why_not_runnable
from assay.process.limits import collect_timeout
from assay.process.shell import source_file

PERSISTENT_RUNNER = "tc-runner"

_OWN_FILES = ("run", ".tc-config", "config.sh", "README.md", *(f"{name}.sh" for name in hooks.SUITE_HOOKS))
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

    def __init__(self, folder: Folder, evidence: SuiteEvidence) -> None:
        super().__init__(folder, folder.path)
        self.name = relative(folder.path, folder.base)
        self.evidence = evidence
        self._is_named = folder.named
        self._files = sorted(name for name, entry in folder.entries.items() if not os.path.isdir(entry))
        self.runs_code = "config.sh" in self._files

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        evidence = evidence_of_a_suite(folder)
        if evidence is None:
            return ()
        return [cls(folder, evidence)]

    def search_below(self, request: Request) -> bool:
        """Naming a suite means that suite alone, without --all."""
        return request.recursive or not self._is_named or self.evidence is not SuiteEvidence.SCENARIOS

    @cached_property
    def _data_folders(self) -> list[DataFolder]:
        return list(folders_below(f"{self.file}/data"))

    def own_folders(self) -> Iterable[str]:
        try:
            return [f"{self.file}/data/{folder.name}" for folder in self._data_folders if folder.has_only_those]
        except OSError:
            # Collecting will say what is wrong.
            return ()

    def covers(self, path: str) -> bool:
        return within(path, f"{self.file}/data") or relative(path, self.file) in _OWN_FILES

    def stamp(self) -> object:
        # What these mean depends on how they were given, which the environment does not show.
        if any(name in os.environ for name in LOOSENING_VARIABLES):
            return None
        names = [name for name in self._files if not name.startswith(_RESULTS + hooks.TC_ENV)]
        paths = [f"{self.file}/{name}" for name in names]
        hook_folders = hooks.global_hook_folders(self.file, self.base)
        for folder in hook_folders:
            paths += [entry.path for entry in os.scandir(f"{folder}/{GLOBAL_FOLDER}")]
        variables = sorted((name, value) for name, value in os.environ.items() if name.startswith("TC_"))
        changed = [(path, os.stat(path).st_ctime_ns) for path in paths]
        inputs = self._inputs(RESULT_FILE, hook_folders)
        return self.name, variables, changed, inputs, scenarios_among(self._data_folders)

    def _shown(self, name: str) -> str:
        return _join(self.path, name)

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        readme = self._readme()
        context.tags, context.description = readme.tags, readme.description
        context.facts.update(readme.labels)
        context.summary = context.facts.pop("what", "")
        targets = context.request.targets
        if not (targets and all(target.settings.get("runner") for target in targets)):
            self._check_runner()
        scenarios = self._scenarios()
        hook_folders = hooks.global_hook_folders(self.file, self.base)
        test_root = relative(hook_folders[-1] if hook_folders else self.base, self.root)
        settings, env = self._settings(context, test_root, hook_folders)
        suite_hooks: list[str] = []
        fixtures = []
        if settings.hooks_enabled:
            suite_hooks = hooks.present(self.file, self.path, hooks.SUITE_HOOKS)
            fixtures = self._global_fixtures(hook_folders)
        context.facts.update(comparison=settings.comparison, runner=settings.runner, hooks=", ".join(suite_hooks))

        shared = freeze({**settings.changed(), "suite": self.path, "test_root": test_root, "hooks": suite_hooks})
        if suite_hooks:
            fixtures.append(FixtureSpec(hooks.SUITE_FIXTURE, _join(self.name, "setup"), Scope.GROUP, shared))
        if settings.runner == "persistent":
            # Under hooks, the runner starts after setup.sh and stops before teardown.sh.
            scope = Scope.GROUP if suite_hooks else Scope.WORKER
            fixtures.append(FixtureSpec(PERSISTENT_RUNNER, _join(self.name, "run"), scope, shared))
        group = None
        if suite_hooks or not settings.parallel:
            group = Group(self.name, stateful=bool(suite_hooks))
        inputs = self._inputs(settings.result_file, hook_folders)
        common: dict[str, Any] = {
            "tags": readme.tags,
            "env": freeze(env),
            "timeout_s": min(settings.timeout, settings.max_timeout or settings.timeout),
            "locks": (self.path,) if group else (),
            "group": group,
            "fixtures": tuple(fixtures),
            "settings": shared,
        }
        for scenario in scenarios:
            path = self._shown(f"data/{scenario}")
            yield UnresolvedSpec(name=_join(self.name, scenario), path=path, inputs=(path, *inputs), **common)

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

    def _inputs(self, result_file: str, hook_folders: Sequence[str]) -> list[str]:
        """What bears on every scenario's verdict."""
        ignored = (*_RESULTS, "readme.md", result_file.lower(), *hooks.TC_ENV)
        names = [name for name in self._files if not name.lower().startswith(ignored)]
        paths = [f"{self.file}/{name}" for name in names if not name.lower().endswith(_BY_PRODUCTS)]
        paths += hooks.users_own_env(self.file, f"{self.file}/setup.sh")
        with os.scandir(f"{self.file}/data") as listing:
            paths += sorted(entry.path for entry in listing if not os.path.isdir(entry))
        # At the top of a project, the folders beside `run` are the project's, not the suite's.
        if self.file != self.root:
            with os.scandir(self.file) as listing:
                paths += sorted(entry.path for entry in listing if _holds_helpers(entry))
        for folder in hook_folders:
            scripts = f"{folder}/{GLOBAL_FOLDER}"
            paths += [scripts, *hooks.users_own_env(folder, f"{scripts}/global_setup.sh")]
        return [relative(path, self.root) for path in paths]

    def _readme(self) -> Readme:
        for name in self._files:
            if name.lower() == "readme.md":
                return read_readme(f"{self.file}/{name}", self._shown(name))
        return Readme()

    def _scenarios(self) -> list[str]:
        remedy = "add data/NAME/input.json and data/NAME/expected.json"
        data = f"{self.file}/data"
        try:
            names = scenarios_among(self._data_folders)
        except (FileNotFoundError, NotADirectoryError):
            raise AssayError("this suite has no data/ folder", self.path, help=remedy) from None
        except OSError as error:
            raise AssayError(f"cannot be read: {error.strerror}", self._shown("data")) from None
        if not names:
            raise AssayError("this suite has no scenarios", self._shown("data"), help=remedy)
        if scenario_files(os.listdir(data)) == SCENARIO_FILES:
            remedy = "move them into a folder of their own, data/NAME/"
            raise AssayError(
                "input.json and expected.json belong to no scenario here", self._shown("data"), help=remedy
            )
        return names

    def _settings(
        self, context: Collection, test_root: str, hook_folders: Sequence[str]
    ) -> tuple[Settings, dict[str, str]]:
        """The suite's settings, and the variables that it gives its programs."""
        self._refuse_misnamed_settings()
        inherited = {
            name: os.environ[name]
            for name in LOOSENING_VARIABLES
            if name in os.environ and name not in context.request.variables and loosens(name, os.environ[name])
        }
        variables: Mapping[str, str] = {name: value for name, value in os.environ.items() if name not in inherited}
        env: dict[str, str] = {}
        config_sh = None
        if self.runs_code:
            config_sh = self._shown("config.sh")
            env, variables = source_file(
                context.processes,
                f"{self.file}/config.sh",
                config_sh,
                env={**variables, "TC_SUITE_PATH": self.file, "TC_ROOT": absolute(test_root, self.root)},
                # Just inside the limit on collecting, so that the message can name the file.
                timeout_s=collect_timeout() * 0.9,
                prefix="TC_",
            )
        settings = from_variables(variables, config_sh)
        own: dict[str, Any] = {}
        if ".tc-config" in self._files:
            shown = self._shown(".tc-config")
            own, own_env = read_tc_config(read_text(f"{self.file}/.tc-config", shown), shown, context.warn)
            settings = settings._replace(**own)
            env = env | own_env
        has_hooks = bool(hook_folders) or any(f"{name}.sh" in self._files for name in hooks.SUITE_HOOKS)
        for name, value in inherited.items():
            loosened = from_variables({name: value, **variables}, config_sh)._replace(**own)
            if loosened.checks(has_hooks=has_hooks) != settings.checks(has_hooks=has_hooks):
                message = f"{name} is inherited from the environment, and would loosen this suite's checks"
                remedy = f"unset it; if you mean it, give it with --env {name}=VALUE, or set it in config.sh"
                raise AssayError(message, self.path, help=remedy)
        if settings.comparison == "fuzzy" and not settings.fuzzy_threshold:
            remedy = "set fuzzy_threshold, or TC_FUZZY_THRESHOLD, above 0"
            raise AssayError("a fuzzy threshold of 0 passes every output, so it checks nothing", self.path, help=remedy)
        return settings, env

    def _refuse_misnamed_settings(self) -> None:
        wanted = [".tc-config", "config.sh"]
        if not any(name in self._files for name in hooks.TC_ENV):
            wanted.append("tc-env")
        for name, meant in misnamed_among(self._files, wanted):
            raise wrong_name(self._shown(name), meant)

    def _global_fixtures(self, folders: Sequence[str]) -> list[FixtureSpec]:
        fixtures = []
        for folder in folders:
            shown = relative(folder, self.root)
            scripts = f"{folder}/{GLOBAL_FOLDER}"
            found = hooks.present(scripts, _join(shown, GLOBAL_FOLDER), GLOBAL_HOOKS)
            if not found:
                continue
            name = "global_setup"
            if within(folder, self.base):
                name = _join(relative(folder, self.base), name)
            settings = freeze({"test_root": shown, "hooks": found})
            fixtures.append(FixtureSpec(hooks.GLOBAL_FIXTURE, name, Scope.TARGET, settings, takes_turns=True))
        return fixtures

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        for spec in specs:
            folder = absolute(spec.path, self.root)
            try:
                read_json(f"{folder}/input.json", f"{spec.path}/input.json")
            except AssayError as error:
                yield error.problem
            try:
                read_expected(f"{folder}/expected.json", f"{spec.path}/expected.json", settings_of(spec.settings))
            except AssayError as error:
                yield error.problem
        for hook in specs[0].settings["hooks"]:
            if problem := why_not_runnable(f"{self.file}/{hook}.sh", self._shown(f"{hook}.sh")):
                yield problem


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
