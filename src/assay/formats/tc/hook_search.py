"""Finding the hooks of a suite: its own, its scenarios', and those of the folders above it."""

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence

from assay import AssayError, FixtureSpec, Scope, freeze
from assay.files.paths import absolute, relative, within, wrong_name
from assay.files.text import read_bytes
from assay.formats.tc.discovery import GLOBAL_FOLDER, GLOBAL_HOOKS, misnamed_among
from assay.formats.tc.settings import Settings
from assay.process.launch import why_not_runnable

SUITE_HOOKS = ("setup", "before_each", "after_each", "teardown")
EACH_HOOKS = ("before_each", "after_each")
SCENARIO_HOOKS = ("setup", "teardown")
ALL_HOOKS = ("before_all", "after_all")
SUITE_FIXTURE = "tc-hooks"
GLOBAL_FIXTURE = "tc-global-hooks"
TC_ENV = ("tc-env", ".tc-env")


class HookSearch:
    """For the suite in the folder `suite`. The three paths are absolute."""

    def __init__(self, suite: str, root: str, base: str, settings: Settings) -> None:
        self._suite = suite
        self._root = root
        self._base = base
        self._settings = settings
        self.global_folders = _global_hook_folders(suite, base)
        top = settings.inherit_hooks
        self._inherited_folders = _folders_between(absolute(top, root), suite) if top else []

    @property
    def test_root(self) -> str:
        return relative(self.global_folders[-1] if self.global_folders else self._base, self._root)

    def own(self) -> list[str]:
        return self._present(self._suite, SUITE_HOOKS)

    def inherited(self) -> list[str]:
        """The paths of those above the suite that run round each scenario, outermost first."""
        paths = []
        for folder in self._inherited_folders[:-1]:
            paths += [relative(f"{folder}/{name}.sh", self._root) for name in self._present(folder, EACH_HOOKS)]
        return paths

    def are_in_scenarios(self, scenarios: Sequence[str]) -> bool:
        """Whether any has a hook of its own. One that is misnamed or misplaced, and so would not run, is an error."""
        if not self._settings.scenario_hooks:
            return False
        data = f"{self._suite}/data"
        folders = {f"{data}/{scenario}" for scenario in scenarios}
        groups = {above for folder in folders for above in _folders_between(data, folder)} - folders
        for group in sorted(groups):
            for name in self._present(group, SCENARIO_HOOKS):
                shown = relative(f"{group}/{name}.sh", self._root)
                remedy = "move it into a scenario's folder, or beside `data`"
                raise AssayError("is in no scenario, so it would not run", shown, help=remedy)
        found = [self._present(folder, SCENARIO_HOOKS) for folder in sorted(folders) if os.path.isdir(folder)]
        return any(found)

    def shared_fixtures(self) -> Iterator[FixtureSpec]:
        """For the hooks that run once round many suites."""
        for folder in self.global_folders:
            if found := self._present(f"{folder}/{GLOBAL_FOLDER}", GLOBAL_HOOKS):
                settings = {"test_root": relative(folder, self._root), "hooks": found}
                yield self._fixture(folder, "global_setup", settings)
        for folder in self._inherited_folders:
            if found := self._present(folder, ALL_HOOKS):
                settings = {"test_root": ".", "folder": relative(folder, self._root), "hooks": found}
                yield self._fixture(folder, "before_all", settings)

    def _fixture(self, folder: str, name: str, settings: object) -> FixtureSpec:
        if within(folder, self._base):
            name = relative(f"{folder}/{name}", self._base)
        return FixtureSpec(GLOBAL_FIXTURE, name, Scope.TARGET, freeze(settings), takes_turns=True)

    def inputs(self) -> list[str]:
        """What bears on the verdicts, of all that lies above the suite. Hooks may source the scripts beside them."""
        paths = []
        for folder in self._inherited_folders[:-1]:
            paths += [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.endswith(".sh")]
        for folder in self.global_folders:
            scripts = f"{folder}/{GLOBAL_FOLDER}"
            paths += [scripts, *users_own_env(folder, f"{scripts}/global_setup.sh")]
        return paths

    def _present(self, folder: str, names: Sequence[str]) -> list[str]:
        return _present(folder, relative(folder, self._root), names)


def _global_hook_folders(suite: str, base: str) -> list[str]:
    """The folders above a suite that have global hooks, outermost first, wherever assay was called from.

    Above `base`, the search ends at the top of the checkout or project, and before a stranger's folder.
    """
    folders = [suite]
    owners = os.stat(suite).st_uid, os.geteuid()
    while folders[-1] not in (base, "/"):
        folders.append(os.path.dirname(folders[-1]))
    while folders[-1] != "/" and not any(os.path.lexists(f"{folders[-1]}/{top}") for top in (".git", "assay.toml")):
        parent = os.path.dirname(folders[-1])
        about = os.stat(parent)
        if about.st_uid not in owners or about.st_mode & stat.S_ISVTX:
            break
        folders.append(parent)
    return [folder for folder in reversed(folders) if os.path.isdir(f"{folder}/{GLOBAL_FOLDER}")]


def _folders_between(top: str, suite: str) -> list[str]:
    """`top`, and each folder below it down to the suite's own. None if the suite lies elsewhere."""
    folders = []
    while within(suite, top):
        folders.append(suite)
        if suite == top:
            break
        suite = os.path.dirname(suite)
    return folders[::-1]


def _present(folder: str, shown: str, names: Sequence[str]) -> list[str]:
    """Those of the hooks that a folder has. One that is misnamed, or cannot be executed, is an error."""
    files = os.listdir(folder)
    for name, meant in misnamed_among(files, [f"{name}.sh" for name in names]):
        raise wrong_name(os.path.normpath(f"{shown}/{name}"), meant)
    found = [name for name in names if f"{name}.sh" in files]
    # A file that is called just `setup` may be any script.
    for name in {*EACH_HOOKS, *ALL_HOOKS}.intersection(names, files).difference(found):
        raise wrong_name(os.path.normpath(f"{shown}/{name}"), f"{name}.sh")
    for name in found:
        path = f"{folder}/{name}.sh"
        if os.access(path, os.X_OK):
            continue
        where = os.path.normpath(f"{shown}/{name}.sh")
        if problem := why_not_runnable(path, where):
            raise AssayError(problem.message, where, help=problem.help)
    return found


def users_own_env(folder: str, setup: str) -> list[str]:
    """The folder's `tc-env` files, unless the set-up hook speaks of them, and so is what writes them."""
    paths = [f"{folder}/{name}" for name in TC_ENV if os.path.isfile(f"{folder}/{name}")]
    with contextlib.suppress(AssayError):
        if paths and b"tc-env" in read_bytes(setup, setup):
            return []
    return paths
