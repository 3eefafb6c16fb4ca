"""Finding suites, and turning each into one spec for every scenario."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Self

from assay import (
    AssayError,
    Collection,
    FixtureSpec,
    Folder,
    FrozenDict,
    Group,
    Problem,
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
    SCENARIO_FILES,
    holds_scenarios_directly,
    misnamed_among,
    most_scenario_files,
    scenario_files,
    scenarios_in,
)
from assay.formats.tc.readme import Readme, read_readme
from assay.formats.tc.scenario import read_expected, read_json, settings_of
from assay.formats.tc.settings import RESULT_FILE, Settings, from_variables, read_tc_config
from assay.process.launch import why_not_runnable

PERSISTENT_RUNNER = "tc-runner"

_OWN_FILES = ("run", ".tc-config", "config.sh", "README.md", *(f"{name}.sh" for name in hooks.SUITE_HOOKS))
_RESULTS = (".tc-result", "tc-result")
# Interpreters for which a script with nothing below its #! line does nothing.
_INTERPRETER = rb"#!.*\b((ba|da|z|k)?sh|python[\d.]*|node|ruby|perl)\s*"
_LONGEST_BLANK_BYTES = 1 << 16


def _join(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"


class TcSuite(Source):
    format = "tc"
    worker_modules = ("assay.formats.tc.policy",)

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder, folder.path)
        self.name = relative(folder.path, folder.base)
        self._files = sorted(name for name, entry in folder.entries.items() if not os.path.isdir(entry))
        self.runs_code = "config.sh" in self._files
        self.owns_folder = True

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        if os.path.basename(folder.path) == ".tc":
            _refuse_misplaced_hooks(folder)
        run, data = folder.entries.get("run"), folder.entries.get("data")
        has_run = run is not None and not os.path.isdir(run)
        # Projects have unrelated `run` scripts, and unrelated `data` folders.
        executable = has_run and os.access(f"{folder.path}/run", os.X_OK)
        files = most_scenario_files(data.path) if data else 0
        if _refuse_misnamed_data(folder, executable and not files) and not files:
            return ()
        if files == len(SCENARIO_FILES) or (files and (has_run or _has_marks(folder))):
            return [cls(folder)]
        if run and executable and data and not os.path.isfile(data) and not run.is_symlink():
            suite = cls(folder)
            suite.owns_folder = False
            return [suite]
        if folder.named and (has_run or files):
            suite = cls(folder)
            suite.owns_folder = False
            suite.doubtful = True
            return [suite]
        if files:
            message = "is not taken for a suite: it has no `run`, and no scenario with both its files"
            folder.warn(Problem(message, relative(folder.path, folder.root), help="if it is one, name it directly"))
        return ()

    def covers(self, path: str) -> bool:
        return within(path, f"{self.file}/data") or relative(path, self.file) in _OWN_FILES

    def stamp(self) -> object:
        names = [name for name in self._files if not name.startswith(_RESULTS + hooks.TC_ENV)]
        paths = [f"{self.file}/{name}" for name in names]
        hook_folders = hooks.global_hook_folders(self.file, self.base)
        for folder in hook_folders:
            paths += [entry.path for entry in os.scandir(f"{folder}/{hooks.GLOBAL_FOLDER}")]
        variables = sorted((name, value) for name, value in os.environ.items() if name.startswith("TC_"))
        changed = [(path, os.stat(path).st_ctime_ns) for path in paths]
        inputs = self._inputs(RESULT_FILE, hook_folders)
        return self.name, variables, changed, inputs, scenarios_in(f"{self.file}/data")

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
        settings, env = self._settings(context, test_root)
        suite_hooks = hooks.present(self.file, self.path, hooks.SUITE_HOOKS) if settings.hooks_enabled else []
        context.facts.update(comparison=settings.comparison, runner=settings.runner, hooks=", ".join(suite_hooks))

        changed = {key: value for key, value in settings._asdict().items() if value != Settings._field_defaults[key]}
        shared = freeze({**changed, "suite": self.path, "test_root": test_root, "hooks": suite_hooks})
        fixtures = self._global_fixtures(hook_folders) if settings.hooks_enabled else []
        if suite_hooks:
            fixtures.append(FixtureSpec(hooks.SUITE_FIXTURE, _join(self.name, "setup"), Scope.GROUP, shared))
        if settings.runner == "persistent":
            # Under hooks, the runner starts after setup.sh and stops before teardown.sh.
            scope = Scope.GROUP if suite_hooks else Scope.WORKER
            fixtures.append(FixtureSpec(PERSISTENT_RUNNER, _join(self.name, "run"), scope, shared))
        group = Group(self.name, stateful=bool(suite_hooks)) if suite_hooks or not settings.parallel else None
        inputs = self._inputs(settings.result_file, hook_folders)
        frozen_env, frozen_fixtures, locks = FrozenDict(env), tuple(fixtures), (self.path,) if group else ()
        timeout_s = min(settings.timeout, settings.max_timeout or settings.timeout)
        name_start, path_start = _join(self.name, ""), self._shown("data/")
        for scenario in scenarios:
            path = path_start + scenario
            yield UnresolvedSpec(
                name=name_start + scenario,
                path=path,
                tags=readme.tags,
                env=frozen_env,
                timeout_s=timeout_s,
                locks=locks,
                group=group,
                fixtures=frozen_fixtures,
                inputs=(path, *inputs),
                settings=shared,
            )

    def _check_runner(self) -> None:
        path, shown = f"{self.file}/run", self._shown("run")
        if not os.path.lexists(path):
            remedy = "add an executable file named run, or choose a target that has a `runner`"
            if sibling := misnamed(path) or with_an_extension(path):
                remedy = f"rename {sibling!r} to run"
            raise AssayError("this suite has no `run`", self.path, help=remedy)
        if problem := why_not_runnable(path, shown):
            raise AssayError(
                problem.message, shown, problem.line, help=problem.help or "a suite needs an executable `run`"
            )
        if _is_blank(path, shown):
            raise AssayError("is blank, so it tests nothing", shown, help="make it read the input and print the result")

    def _inputs(self, result_file: str, hook_folders: Sequence[str]) -> list[str]:
        """What bears on every scenario's verdict."""
        ignored = (*_RESULTS, "readme.md", result_file.lower(), *hooks.TC_ENV)
        paths = [f"{self.file}/{name}" for name in self._files if not name.lower().startswith(ignored)]
        paths += hooks.users_own_env(self.file, f"{self.file}/setup.sh")
        with os.scandir(f"{self.file}/data") as listing:
            paths += sorted(entry.path for entry in listing if not os.path.isdir(entry))
        # At the top of a project, the folders beside `run` are the project's, not the suite's.
        if self.file != self.root:
            with os.scandir(self.file) as listing:
                paths += sorted(entry.path for entry in listing if _holds_helpers(entry))
        for folder in hook_folders:
            scripts = f"{folder}/{hooks.GLOBAL_FOLDER}"
            paths += [scripts, *hooks.users_own_env(folder, f"{scripts}/global_setup.sh")]
        return [relative(path, self.root) for path in paths]

    def _readme(self) -> Readme:
        name = next((name for name in self._files if name.lower() == "readme.md"), None)
        return read_readme(f"{self.file}/{name}", self._shown(name)) if name else Readme()

    def _scenarios(self) -> list[str]:
        remedy = "add data/NAME/input.json and data/NAME/expected.json"
        data = f"{self.file}/data"
        try:
            names = scenarios_in(data)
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

    def _settings(self, context: Collection, test_root: str) -> tuple[Settings, dict[str, str]]:
        for name, meant in misnamed_among(self._files, (".tc-config", "config.sh")):
            raise wrong_name(self._shown(name), meant)
        if not set(hooks.TC_ENV) & set(self._files):
            for name, meant in misnamed_among(self._files, ["tc-env"]):
                raise wrong_name(self._shown(name), meant)
        if self.runs_code:
            from assay.process.limits import collect_timeout
            from assay.process.shell import source_file

            shown = self._shown("config.sh")
            env, variables = source_file(
                context.processes,
                f"{self.file}/config.sh",
                shown,
                env={**os.environ, "TC_SUITE_PATH": self.file, "TC_ROOT": absolute(test_root, self.root)},
                # Just inside the limit on collecting, so that the message can name the file.
                timeout_s=collect_timeout() * 0.9,
                prefix="TC_",
            )
            settings = from_variables(variables, shown)
        else:
            env, settings = {}, from_variables(os.environ, None)
        if ".tc-config" in self._files:
            shown = self._shown(".tc-config")
            values, own_env = read_tc_config(read_text(f"{self.file}/.tc-config", shown), shown, context.warn)
            settings, env = settings._replace(**values), env | own_env
        if settings.comparison == "fuzzy" and not settings.fuzzy_threshold:
            remedy = "set fuzzy_threshold, or TC_FUZZY_THRESHOLD, above 0"
            raise AssayError("a fuzzy threshold of 0 passes every output, so it checks nothing", self.path, help=remedy)
        return settings, env

    def _global_fixtures(self, folders: Sequence[str]) -> list[FixtureSpec]:
        fixtures = []
        for folder in folders:
            shown = relative(folder, self.root)
            scripts = f"{folder}/{hooks.GLOBAL_FOLDER}"
            if found := hooks.present(scripts, _join(shown, hooks.GLOBAL_FOLDER), hooks.GLOBAL_HOOKS):
                name = _join(relative(folder, self.base) if within(folder, self.base) else ".", "global_setup")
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


def _refuse_misnamed_data(folder: Folder, whatever_the_name: bool) -> bool:
    """Reports each folder of scenarios that is not called `data`, and says whether there was one."""
    refused = False
    for name, entry in folder.entries.items():
        if name != "data" and name.lower() == "data":
            needed = 1 if "run" in folder.entries else len(SCENARIO_FILES)
        elif name != "data" and whatever_the_name and name not in SKIPPED_FOLDERS:
            needed = len(SCENARIO_FILES)
        else:
            continue
        if holds_scenarios_directly(entry.path, needed):
            folder.refuse(wrong_name(relative(entry.path, folder.root), "data").problem)
            refused = True
    return refused


def _refuse_misplaced_hooks(folder: Folder) -> None:
    """In `.tc`, global hooks count only inside `hooks`."""
    for name, entry in folder.entries.items():
        shown = relative(entry.path, folder.root)
        if name.removesuffix(".sh") in hooks.GLOBAL_HOOKS:
            folder.refuse(Problem("is not run from here", shown, help=f"move it into {hooks.GLOBAL_FOLDER}/"))
        elif name != "hooks" and name.lower() in ("hook", "hooks"):
            folder.refuse(wrong_name(shown, "hooks").problem)


def _has_marks(folder: Folder) -> bool:
    """Whether it has a file that only a suite would."""
    return ".tc-config" in folder.entries or any(misnamed_among(folder.entries, ["run"]))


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
