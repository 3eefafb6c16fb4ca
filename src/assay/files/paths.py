"""Paths: how they relate to the project root, and files that were saved under nearly the right name."""

import os
import unicodedata
from collections.abc import Callable

from assay.model.problems import AssayError
from assay.model.specs import Suite

CONFIG_NAME = "assay.toml"
SKIPPED_FOLDERS = (".git", ".hg", ".svn", ".assay", "__pycache__", "node_modules", "TestResults", "lost+found")

# A folder with one of these in it is a Python or conda environment.
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")

# A folder with this file in it is a workspace, wherever `--workspace` put it. Its runs hold copies of tests.
WORKSPACE_MARK = "workspace.sqlite3"
MAX_GLOB_CHARACTERS = 1000
# Between a suite's path and one of its cases, in an argument that means that case alone.
CASE_SEPARATOR = "::"


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def relative(path: str, folder: str) -> str:
    """An absolute path as specs hold it: relative to `folder` if it lies within, else as it is."""
    if path == folder:
        return "."
    return path.removeprefix(folder.rstrip("/") + "/")


def absolute(path: str, root: str) -> str:
    """Undo `relative`."""
    if path == ".":
        return root
    return path if path.startswith("/") else f"{root.rstrip('/')}/{path}"


def address(root: str, suite: Suite, name: str) -> str:
    """The absolute form of a case's or suite's name, which selects it from any folder."""
    return absolute(name, suite.base or root)


def name_in_suite(root: str, suite: Suite, name: str) -> str:
    """The CASE of `SUITE::CASE`. Unlike the name, it is the same wherever the search began."""
    own, path = address(root, suite, name), absolute(suite.path, root)
    for folder in (path, os.path.dirname(path)):
        start = folder.rstrip("/") + "/"
        if own.startswith(start):
            return own.removeprefix(start)
    return name


def from_here(path: str) -> str:
    """An absolute path as the user would type it."""
    return relative(path, os.getcwd())


def check_glob(text: str, shown: str | None = None, line: int | None = None) -> None:
    """Refuse a very long glob: fnmatch is quadratic over unclosed brackets, and glob recurses for each folder."""
    if len(text) > MAX_GLOB_CHARACTERS and any(sign in text for sign in "*?["):
        message = f"the glob {text[:20]!r}... is longer than the limit of {MAX_GLOB_CHARACTERS:,} characters"
        raise AssayError(message, shown, line, help="shorten it")


def misnamed(path: str) -> str | None:
    """For a file that is not there: a name beside it with other letter case, other accents or Notepad's `.txt`."""
    return _sibling(path, lambda sibling, wanted: sibling in (wanted, f"{wanted}.txt"))


def with_an_extension(path: str) -> str | None:
    """A name beside the file with one more extension. It is a weaker hint, since `.bak` is on purpose."""
    return _sibling(path, lambda sibling, wanted: os.path.splitext(sibling)[0] == wanted)


def nearest_with(name: str, path: str) -> str | None:
    """The path itself, or the nearest folder above it, that holds something of this name."""
    while not os.path.exists(os.path.join(path, name)):
        if path == os.path.dirname(path):
            return None
        path = os.path.dirname(path)
    return path


def refuse_misnamed(path: str, shown: str) -> None:
    """Raise AssayError if an optional file that is not there was saved under nearly its name."""
    if sibling := misnamed(path):
        raise wrong_name(os.path.join(os.path.dirname(shown), sibling), os.path.basename(path))


def wrong_name(shown: str, meant: str) -> AssayError:
    return AssayError("is not read under this name", shown, help=f"rename it to {meant}")


def _sibling(path: str, is_near: Callable[[str, str], bool]) -> str | None:
    folder, name = os.path.split(path)
    try:
        siblings = os.listdir(folder or ".")
    except (OSError, ValueError):
        return None
    wanted = _comparable(name)
    near = [sibling for sibling in siblings if sibling != name and is_near(_comparable(sibling), wanted)]
    return min(near, default=None)


def _comparable(name: str) -> str:
    # macOS stores an accent apart from its letter.
    return unicodedata.normalize("NFC", name).casefold()
