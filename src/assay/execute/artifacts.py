"""Finding the files that a case declared worth keeping, and noting those that a dashboard may be sent."""

import glob
import hashlib
import os
from collections.abc import Iterable, Iterator

from assay.files.paths import relative
from assay.files.text import read_bytes
from assay.model.problems import AssayError
from assay.model.results import MAX_ATTACHMENT_BYTES, AttachedFile, Result
from assay.model.secrets import Secrets
from assay.model.specs import Artifact

MAX_ATTACHED_FILES = 100


def artifact_paths(artifacts: Iterable[Artifact], result: Result, directory: str | None) -> list[str]:
    """The absolute paths of the files and folders that are due. Without a directory, only absolute globs count."""
    is_due = {"always": True, "success": result.good, "failure": result.bad}
    paths = []
    for artifact in artifacts:
        if is_due[artifact.when] and (directory or os.path.isabs(artifact.glob)):
            names = sorted(glob.glob(artifact.glob, root_dir=directory, recursive=True))
            paths += [os.path.normpath(os.path.join(directory or "", name)) for name in names]
    return paths


def files_in(paths: list[str]) -> list[str]:
    found = list(paths)
    for path in paths:
        for folder, _, names in os.walk(path):
            found += [os.path.join(folder, name) for name in sorted(names)]
    return [path for path in dict.fromkeys(found) if os.path.isfile(path)]


def attached_files(paths: list[str], root: str, secrets: Secrets) -> Iterator[AttachedFile]:
    """The files are judged now, since a later command may not know the case's secrets."""
    files = files_in(paths)
    for path in files[:MAX_ATTACHED_FILES]:
        yield _attached_file(path, secrets.hide_whole(relative(path, root)), secrets)
    if len(files) > MAX_ATTACHED_FILES:
        more = len(files) - MAX_ATTACHED_FILES
        yield AttachedFile(f"{more} more", withheld=f"a case attaches at most {MAX_ATTACHED_FILES} files")


def _attached_file(path: str, shown: str, secrets: Secrets) -> AttachedFile:
    try:
        content = read_bytes(path, shown, MAX_ATTACHMENT_BYTES)
    except AssayError as error:
        return AttachedFile(shown, withheld=error.problem.message)
    if secrets.added_to(b"", content):
        return AttachedFile(shown, withheld="it holds a secret")
    return AttachedFile(shown, sha256=hashlib.sha256(content).hexdigest())
