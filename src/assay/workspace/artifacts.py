"""What cases leave in their directories: finding it, packing it, and clearing it away."""

import glob
import os
from collections.abc import Iterable, Iterator

from assay.files.paths import absolute, within
from assay.files.writing import unlock_folder, write_atomically
from assay.model.results import Result
from assay.model.specs import Plan, TestSpec

# Where Canary's users, and their scripts, look for a case's output.
LOG_NAMES = ("canary-out.txt", "execute.log")
ERROR_LOG_NAME = "canary-err.txt"
LOCK_NAME = "testcase.lock"


def log_file(result: Result, root: str) -> str | None:
    paths = (os.path.join(absolute(result.directory, root), name) for name in LOG_NAMES if result.directory)
    return next(filter(os.path.isfile, paths), None)


def artifacts_of(spec: TestSpec, result: Result, root: str) -> list[str]:
    """Absolute paths. A case without a directory has only those that its spec gives as absolute."""
    directory = result.directory and absolute(result.directory, root)
    due = {"always": True, "success": result.good, "failure": result.bad}
    globs = [each.glob for each in spec.artifacts if due[each.when] and (directory or os.path.isabs(each.glob))]
    found = [name for pattern in globs for name in sorted(glob.glob(pattern, root_dir=directory, recursive=True))]
    paths = [os.path.normpath(os.path.join(directory or "", name)) for name in found]
    return list(dict.fromkeys(filter(None, [*paths, log_file(result, root)])))


def _cases(plan: Plan, results: Iterable[Result]) -> Iterator[tuple[TestSpec, Result]]:
    specs = {spec.id: spec for spec in plan.specs}
    return ((specs[result.id], result) for result in results if result.id in specs)


def write_archive(path: str, plan: Plan, results: Iterable[Result]) -> None:
    """A gzipped tar file with a folder for each case. Raises OSError."""
    import tarfile
    import tempfile

    with tempfile.TemporaryFile(dir=os.path.dirname(path)) as packed:
        # Links in a case's directory lead into the source tree, which whoever unpacks this may not have.
        with tarfile.open(fileobj=packed, mode="w:gz", dereference=True) as archive:
            for spec, result in _cases(plan, results):
                directory = absolute(result.directory or ".", plan.root)
                folder = os.path.normpath(f"/{result.target or ''}/{spec.name}").lstrip("/")
                for file in _files(artifacts_of(spec, result, plan.root)):
                    inside = os.path.relpath(file, directory) if within(file, directory) else file.lstrip("/")
                    archive.add(file, f"{folder}/{inside}")
        packed.seek(0)
        write_atomically(path, iter(lambda: packed.read(1 << 20), b""))


def _files(paths: list[str]) -> Iterable[str]:
    below = [os.path.join(top, name) for path in paths for top, _, names in os.walk(path) for name in names]
    return filter(os.path.isfile, dict.fromkeys([*paths, *below]))


def tear_down(plan: Plan, results: list[Result]) -> None:
    """Empty good cases' directories, but for their artifacts. Raises OSError.

    A case that others depend on keeps its files, since a later run may reuse its result.
    """
    needed = {link.id for spec in plan.collected for link in spec.dependencies}
    kept: set[str] = set()
    emptied = []
    for spec, result in _cases(plan, results):
        if result.directory and result.good and spec.id not in needed:
            emptied.append(absolute(result.directory, plan.root))
            kept.update(artifacts_of(spec, result, plan.root))
        elif result.directory:
            kept.add(absolute(result.directory, plan.root))
    own = set(emptied)
    for directory in own - kept:
        _empty(directory, kept, own)


def _empty(folder: str, kept: set[str], own: set[str]) -> None:
    unlock_folder(folder)
    for entry in list(os.scandir(folder)):
        if entry.path in kept or entry.path in own:
            continue
        if not entry.is_dir(follow_symlinks=False):
            os.unlink(entry.path)
            continue
        _empty(entry.path, kept, own)
        if not os.listdir(entry.path):
            os.rmdir(entry.path)
