"""Canary's other ways to say where the tests are: `-f FILE`, which lists paths, and `git@DIR`."""

import os
import subprocess

from assay import Argument, AssayError
from assay.files.validation import NULL, TEXT, Either, ListOf, Record, read_document, validate
from assay.formats.canary.constants import GIT_PREFIX

_ENTRY = Record(
    "an entry of `testpaths`",
    {"root": TEXT, "paths": Either(ListOf(TEXT, may_be_empty=True), NULL)},
    required=["root"],
)
_PATH_FILE = Record("a file of paths", {"testpaths": ListOf(_ENTRY)}, required=["testpaths"], other_keys=True)


def read_path_file(file: str) -> list[str]:
    """The paths that the file lists. A relative root is tried from the file's folder, then from the current one."""
    document = read_document(file, file)
    validate(document, _PATH_FILE, file, remedy='write {"testpaths": [{"root": "tests", "paths": ["io/read.pyt"]}]}')
    found = []
    for entry in document["testpaths"]:
        root = os.path.join(os.path.dirname(file), entry["root"])
        if not os.path.exists(root):
            root = entry["root"]
        for name in entry.get("paths") or ["."]:
            path = os.path.abspath(os.path.join(root, name))
            if not os.path.exists(path):
                raise entry.error("paths", f"{path} does not exist", "correct this entry of `testpaths`")
            found.append(path)
    return found


def tracked_argument(word: str) -> Argument:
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
