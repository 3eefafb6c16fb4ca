"""Suites that are just as a run left them, so that `assay status` need neither search nor read them.

This is for formats whose cases are folders. A folder's change time moves whenever a name in it comes or goes, so one
`stat` for each shows that the cases are the same. The files beside them, result files included, are checked likewise.
A suite without such a stamp, or with an old one, is simply collected again. A run uses the stamp only to pass over
result files that hold nothing new.
"""

import contextlib
import fnmatch
import hashlib
import json
import os
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from assay.files.paths import absolute, relative
from assay.model.events import CaseFinished, Event, RunFinished, RunStarted
from assay.model.records import restore
from assay.model.specs import Plan, Suite, TestSpec
from assay.workspace.database import transaction
from assay.workspace.store import Store, decode_specs

# Some filesystems keep times no more finely than this.
_TIME_STEP_S = 2.0
# A format writes its result file as the suite's last case ends. A later write is another program's.
_WRITING_S = 1.0
_IS_THE_SUITE = "path = ? AND json_extract(suite, '$.stamp') = ?"


class _Stamp(NamedTuple):
    files: str
    """A digest of the change times of the files beside the cases."""
    folders: str
    """A digest of those of the folders."""
    folder_names: Sequence[str]
    targets: Sequence[str | None]


@dataclass(frozen=True, eq=False, repr=False)
class UnchangedSuite:
    """A stored suite whose stamp still holds."""

    suite: Suite
    case_trees: Sequence[str]
    """The absolute paths of the folders in it that hold its cases."""
    targets: Collection[str | None]
    """Those for which its result files hold nothing that the workspace lacks."""
    specs_text: str

    def specs(self) -> list[TestSpec]:
        return decode_specs(self.specs_text)

    def cases(self) -> list[tuple[str, str]]:
        """The id and name of each, which takes a tenth of the time."""
        return [(entry["id"], entry["name"]) for entry in json.loads(self.specs_text)]


def unchanged_suites(store: Store, root: str, wanted: Callable[[Suite], bool]) -> list[UnchangedSuite]:
    found = []
    query = "SELECT suite, specs, folder_stamp FROM suites WHERE reusable AND folder_stamp NOT NULL"
    for suite_text, specs_text, stamp_text in store.connection.execute(query):
        suite = restore(Suite, json.loads(suite_text))
        if not wanted(suite):
            continue
        stamp = _Stamp(**json.loads(stamp_text))
        folder = absolute(suite.path, root)
        if _has_same_files(folder, stamp) and _has_same_folders(folder, stamp):
            trees = [os.path.join(folder, name) for name in stamp.folder_names if "/" not in name]
            found.append(UnchangedSuite(suite, trees, stamp.targets, specs_text))
    return found


def with_known_result_files(store: Store, plan: Plan) -> set[tuple[str, str | None]]:
    """The path of each suite, with each target, whose result files hold nothing that the workspace lacks."""
    known: set[tuple[str, str | None]] = set()
    for suite in plan.suites:
        stamp = _stored_stamp(store, suite)
        if stamp and _has_same_files(absolute(suite.path, plan.root), stamp):
            known.update((suite.path, target) for target in stamp.targets)
    return known


def _stored_stamp(store: Store, suite: Suite) -> _Stamp | None:
    query = f"SELECT folder_stamp FROM suites WHERE {_IS_THE_SUITE} AND reusable AND folder_stamp NOT NULL"
    row = store.connection.execute(query, (os.fsencode(suite.path), suite.stamp)).fetchone()
    return _Stamp(**json.loads(row[0])) if row and suite.stamp else None


def _has_same_files(folder: str, stamp: _Stamp) -> bool:
    try:
        return _digest(_file_times(folder)) == stamp.files
    except OSError:
        return False


def _has_same_folders(folder: str, stamp: _Stamp) -> bool:
    try:
        return _digest(_folder_times(folder, stamp.folder_names)) == stamp.folders
    except OSError:
        return False


class FolderStamper:
    """A listener that stamps, once the run is stored, each suite of which it ran every case."""

    def __init__(self, store: Store, written_files: Mapping[str, Sequence[str]]) -> None:
        """`written_files` has, for each format whose cases are folders, globs for what it writes."""
        self._store = store
        self._written_files = written_files
        self._plan: Plan | None = None
        self._jobs = Counter[tuple[str, str | None]]()
        self._ended: dict[str, float] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, CaseFinished):
            self._ended[event.result.suite] = time.time()
        elif isinstance(event, RunStarted):
            self._plan = event.plan
            self._jobs.update((spec.suite, target) for spec, target in event.jobs)
        elif isinstance(event, RunFinished) and self._plan:
            # Without a stamp, `status` is only slower.
            with contextlib.suppress(sqlite3.Error):
                rows = list(self._stamps(self._plan, event.report.started, [*event.report.targets] or [None]))
                update = f"UPDATE suites SET folder_stamp = ? WHERE {_IS_THE_SUITE}"
                with transaction(self._store.connection):
                    self._store.connection.executemany(update, rows)

    def _stamps(self, plan: Plan, started: float, targets: Sequence[str | None]) -> Iterator[tuple[str, bytes, str]]:
        before_ns = (started - _TIME_STEP_S) * 1e9
        paths: defaultdict[str, list[str]] = defaultdict(list)
        for spec in plan.collected:
            paths[spec.suite].append(spec.path)
        for suite in plan.suites:
            if suite.format not in self._written_files or suite.base or suite.path not in self._ended:
                continue
            if any(self._jobs[suite.path, target] != len(paths[suite.path]) for target in targets):
                continue
            folder = absolute(suite.path, plan.root)
            cases = (relative(absolute(path, plan.root), folder) for path in paths[suite.path])
            with contextlib.suppress(OSError):
                names, folders = self._settled_folders(suite, folder, cases, before_ns)
                files = _file_times(folder)
                if names and self._are_as_collected(suite, files, before_ns):
                    stamp = _Stamp(_digest(files), folders, names, targets)
                    yield json.dumps(stamp._asdict()), os.fsencode(suite.path), suite.stamp

    def _settled_folders(
        self, suite: Suite, folder: str, cases: Iterable[str], before_ns: float
    ) -> tuple[Sequence[str], str]:
        """The names of the folders of its cases, and their digest. No names if one has changed since `before_ns`."""
        old = _stored_stamp(self._store, suite)
        if old and _has_same_folders(folder, old):
            return old.folder_names, old.folders
        names = _case_folders(folder, set(cases))
        times = _folder_times(folder, names)
        if any(changed_ns >= before_ns for changed_ns in times):
            return [], ""
        return names, _digest(times)

    def _are_as_collected(self, suite: Suite, file_times: dict[str, int], before_ns: float) -> bool:
        """Whether no file has changed since before the run, but for what its format wrote."""
        written_by_ns = (self._ended[suite.path] + _WRITING_S) * 1e9
        for name, changed_ns in file_times.items():
            is_written = any(fnmatch.fnmatchcase(name, glob) for glob in self._written_files[suite.format])
            if changed_ns >= (written_by_ns if is_written else before_ns):
                return False
        return True


def _case_folders(suite_folder: str, cases: set[str]) -> list[str]:
    """Every folder in the trees that hold the cases. Empty if they hold a link or a folder that belongs to no case."""
    parents = {case.rpartition("/")[0] for case in cases}
    above_cases = {folder for parent in parents for folder in _upwards(parent)}
    folders = []
    pending = [(tree, False) for tree in {case.partition("/")[0] for case in cases}]
    while pending:
        name, in_a_case = pending.pop()
        in_a_case = in_a_case or name in cases
        if not (in_a_case or name in above_cases):
            return []
        folders.append(name)
        with os.scandir(f"{suite_folder}/{name}") as listing:
            for entry in listing:
                if entry.is_symlink() and not entry.is_file():
                    return []
                if entry.is_dir():
                    pending.append((f"{name}/{entry.name}", in_a_case))
    return folders


def _upwards(name: str) -> Iterator[str]:
    while name.strip("/"):
        yield name
        name = os.path.dirname(name)


def _file_times(folder: str) -> dict[str, int]:
    with os.scandir(folder) as listing:
        return dict(sorted((entry.name, entry.stat().st_ctime_ns) for entry in listing if not entry.is_dir()))


def _folder_times(top: str, names: Sequence[str]) -> list[int]:
    return [os.stat(f"{top}/{name}").st_ctime_ns for name in names]


def _digest(times: object) -> str:
    return hashlib.blake2b(ascii(times).encode(), digest_size=12).hexdigest()
