"""Finding suites, and turning each into one spec for every scenario."""

import os
from collections.abc import Iterable, Sequence
from typing import Self

from assay.files.names import misnamed, wrong_name
from assay.files.text import read_text
from assay.formats.tc import hooks
from assay.formats.tc.readme import Readme, read_readme
from assay.formats.tc.scenario import read_json
from assay.formats.tc.settings import Settings, from_variables, read_tc_config
from assay.model.paths import absolute, relative, within
from assay.model.problems import AssayError, Problem
from assay.model.records import FrozenDict, freeze
from assay.model.specs import FixtureSpec, Group, Scope, TestSpec, UnresolvedSpec
from assay.plan.sources import Collection, Folder, Source
from assay.process.launch import why_not_runnable

PERSISTENT_RUNNER = "tc-runner"

_OWN_FILES = ("run", ".tc-config", "config.sh", "README.md", *(f"{name}.sh" for name in hooks.SUITE_HOOKS))
_RESULTS = (".tc-result", "tc-result")
_TC_ENV = ("tc-env", ".tc-env")
_MISNAMED = {"tc-config": ".tc-config", ".tc-config.txt": ".tc-config", ".tc_config": ".tc-config"}
_MISNAMED_DATA = frozenset({"Data", "DATA"})


def _join(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"


class TcSuite(Source):
    format = "tc"
    worker_modules = ("assay.formats.tc.policy",)

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder, folder.path)
        self.name = relative(folder.path, folder.base)
        self._files = sorted(name for name, entry in folder.entries.items() if not entry.is_dir())
        self.runs_code = "config.sh" in self._files
        # Projects have unrelated `run` scripts, and unrelated `data` folders.
        self.doubtful = not ("run" in self._files and _has_scenario_files(folder))
        self.owns_folder = not self.doubtful
        self.data_folder = None if self.doubtful else f"{folder.path}/data"

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        run, data = folder.entries.get("run"), folder.entries.get("data")
        if data is None:
            for name in folder.entries.keys() & _MISNAMED_DATA:
                if _has_scenario_files(folder, name):
                    folder.warn(_misnamed(relative(f"{folder.path}/{name}", folder.root), "data"))
            if run is None:
                return ()
        has_run, has_data = bool(run and not run.is_dir()), bool(data and data.is_dir())
        if folder.named:
            if not (has_run or _has_scenario_files(folder)):
                return ()
            suite = cls(folder)
            suite.doubtful = suite.doubtful and not (has_run and has_data)
            return [suite]
        if run and has_run and has_data and not run.is_symlink():
            suite = cls(folder)
            # Without an execute bit, only real scenarios make it a suite.
            if not suite.doubtful or run.stat().st_mode & 0o111:
                suite.doubtful = False
                return [suite]
        elif _has_scenario_files(folder):
            why = "its `run` is a symbolic link, which a search skips" if has_run else "it has no `run`"
            remedy = "name it directly, or make `run` a script" if has_run else "add an executable file named run"
            if not has_run and (sibling := misnamed(f"{folder.path}/run")):
                remedy = f"rename {sibling!r} to run"
            folder.warn(
                Problem(
                    f"has scenarios but is passed over: {why}",
                    relative(folder.path, folder.root),
                    help=remedy,
                )
            )
        return ()

    def covers(self, path: str) -> bool:
        return within(path, f"{self.file}/data") or relative(path, self.file) in _OWN_FILES

    def stamp(self) -> object:
        paths = [f"{self.file}/{name}" for name in ("data", *self._files) if not name.startswith(_RESULTS + _TC_ENV)]
        for folder in hooks.global_hook_folders(self.file, self.base):
            paths += [entry.path for entry in os.scandir(f"{folder}/{hooks.GLOBAL_FOLDER}")]
        variables = sorted((name, value) for name, value in os.environ.items() if name.startswith("TC_"))
        return self.name, variables, [(path, os.stat(path).st_ctime_ns) for path in paths]

    def _shown(self, name: str) -> str:
        return _join(self.path, name)

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        readme = self._readme()
        context.tags, context.description = readme.tags, readme.description
        context.facts.update(readme.labels)
        context.summary = context.facts.pop("what", "")
        targets = context.request.targets
        if not (targets and all(target.settings.get("runner") for target in targets)):
            _must_be_runnable(f"{self.file}/run", self._shown("run"))
        scenarios = self._scenarios(context)
        hook_folders = hooks.global_hook_folders(self.file, self.base)
        test_root = relative(hook_folders[-1] if hook_folders else self.base, self.root)
        settings, env = self._settings(context, test_root)
        suite_hooks = (
            hooks.usable(self.file, self.path, hooks.SUITE_HOOKS, context.warn) if settings.hooks_enabled else []
        )
        context.facts.update(comparison=settings.comparison, runner=settings.runner, hooks=", ".join(suite_hooks))

        changed = {key: value for key, value in settings._asdict().items() if value != Settings._field_defaults[key]}
        shared = freeze({**changed, "suite": self.path, "test_root": test_root, "hooks": suite_hooks})
        fixtures = self._global_fixtures(hook_folders, context) if settings.hooks_enabled else []
        if suite_hooks:
            fixtures.append(FixtureSpec(hooks.SUITE_FIXTURE, _join(self.name, "setup"), Scope.GROUP, shared))
        if settings.runner == "persistent":
            # Under hooks, the runner starts after setup.sh and stops before teardown.sh.
            scope = Scope.GROUP if suite_hooks else Scope.WORKER
            fixtures.append(FixtureSpec(PERSISTENT_RUNNER, _join(self.name, "run"), scope, shared))
        group = Group(self.name, stateful=bool(suite_hooks)) if suite_hooks or not settings.parallel else None
        # Without a set-up to write it, tc-env is the user's own.
        generated = (*_RESULTS, "readme.md", settings.result_file.lower(), *(_TC_ENV if "setup" in suite_hooks else ()))
        inputs = [self._shown(name) for name in self._files if not name.lower().startswith(generated)]
        inputs += [relative(f"{folder}/{hooks.GLOBAL_FOLDER}", self.root) for folder in hook_folders]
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

    def _readme(self) -> Readme:
        name = next((name for name in self._files if name.lower() == "readme.md"), None)
        return read_readme(f"{self.file}/{name}", self._shown(name)) if name else Readme()

    def _scenarios(self, context: Collection) -> list[str]:
        remedy = "add data/NAME/input.json and data/NAME/expected.json"
        try:
            with os.scandir(f"{self.file}/data") as listing:
                folders = [entry for entry in listing if entry.is_dir()]
        except (FileNotFoundError, NotADirectoryError):
            raise AssayError("this suite has no data/ folder", self.path, help=remedy) from None
        except OSError as error:
            raise AssayError(f"cannot be read: {error.strerror}", self._shown("data")) from None
        names = []
        for entry in folders:
            if entry.is_symlink():
                context.warn(Problem("is a symbolic link, so it is no scenario", self._shown(f"data/{entry.name}")))
            else:
                names.append(entry.name)
        if not names:
            raise AssayError("this suite has no scenarios", self._shown("data"), help=remedy)
        return sorted(names)

    def _settings(self, context: Collection, test_root: str) -> tuple[Settings, dict[str, str]]:
        for name in self._files:
            meant = _MISNAMED.get(name.lower()) or (name.lower() if name.lower() in _OWN_FILES + _TC_ENV else name)
            if meant != name and meant not in self._files:
                context.warn(_misnamed(self._shown(name), meant))
        if self.runs_code:
            from assay.plan.loading import collect_timeout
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
            settings = from_variables(variables, shown, context.warn)
        else:
            env, settings = {}, from_variables(os.environ, None, context.warn)
        if ".tc-config" in self._files:
            shown = self._shown(".tc-config")
            values, own_env = read_tc_config(read_text(f"{self.file}/.tc-config", shown), shown, context.warn)
            settings, env = settings._replace(**values), env | own_env
        return settings, env

    def _global_fixtures(self, folders: Sequence[str], context: Collection) -> list[FixtureSpec]:
        fixtures = []
        for folder in folders:
            shown = relative(folder, self.root)
            found = hooks.usable(
                f"{folder}/{hooks.GLOBAL_FOLDER}",
                _join(shown, hooks.GLOBAL_FOLDER),
                hooks.GLOBAL_HOOKS,
                context.warn,
            )
            for hook in (f"{hooks.GLOBAL_FOLDER}/{name}.sh" for name in hooks.GLOBAL_HOOKS if name not in found):
                if sibling := misnamed(f"{folder}/{hook}"):
                    context.warn(_misnamed(_join(shown, f"{hooks.GLOBAL_FOLDER}/{sibling}"), os.path.basename(hook)))
            if found:
                name = _join(relative(folder, self.base) if within(folder, self.base) else ".", "global_setup")
                fixtures.append(
                    FixtureSpec(hooks.GLOBAL_FIXTURE, name, Scope.RUN, freeze({"test_root": shown, "hooks": found}))
                )
        return fixtures

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        for spec in specs:
            for name in ("input.json", "expected.json"):
                try:
                    read_json(absolute(f"{spec.path}/{name}", self.root), f"{spec.path}/{name}")
                except AssayError as error:
                    yield error.problem
        for hook in specs[0].settings["hooks"]:
            if problem := hooks.why_unusable(f"{self.file}/{hook}.sh", self._shown(f"{hook}.sh")):
                yield problem


def _must_be_runnable(path: str, shown: str) -> None:
    if problem := why_not_runnable(path, shown):
        raise AssayError(problem.message, shown, problem.line, help=problem.help or "a suite needs an executable `run`")


def _misnamed(shown: str, meant: str) -> Problem:
    return wrong_name(shown, meant).problem


def _has_scenario_files(folder: Folder, data: str = "data") -> bool:
    if data not in folder.entries:
        return False
    try:
        with os.scandir(f"{folder.path}/{data}") as listing:
            return any(
                os.path.lexists(f"{entry.path}/input.json") or os.path.lexists(f"{entry.path}/expected.json")
                for entry in listing
                if entry.is_dir()
            )
    except OSError:
        return False
