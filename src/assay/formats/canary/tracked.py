"""`git@DIR`: what git tracks in a folder."""

import os
import subprocess

from assay import Argument, AssayError

GIT_PREFIX = "git@"


def tracked_argument(word: str) -> Argument | None:
    if not word.startswith(GIT_PREFIX):
        return None
    folder = os.path.realpath(word.removeprefix(GIT_PREFIX))
    return Argument(folder, files=frozenset(_tracked_paths(folder, word)))


def _tracked_paths(folder: str, argument: str) -> set[str]:
    """The files, and the folders that hold them."""
    try:
        git = subprocess.run(["git", "-C", folder, "ls-files", "-z", "--recurse-submodules"], capture_output=True)
    except OSError as error:
        raise AssayError(f"git cannot be run: {error.strerror}", argument, help="install git") from None
    if git.returncode:
        cause = os.fsdecode(git.stderr).strip().partition("\n")[0]
        raise AssayError(f"git cannot list its files: {cause}", argument, help="name a folder in a git repository")
    paths: set[str] = set()
    for name in filter(None, git.stdout.split(b"\0")):
        path = os.path.join(folder, os.fsdecode(name))
        while path not in paths and len(path) >= len(folder):
            paths.add(path)
            path = os.path.dirname(path)
    return paths
