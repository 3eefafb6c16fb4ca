"""How paths and names relate to the project root."""

import os

from assay.model.problems import AssayError
from assay.model.specs import Suite

CONFIG_NAME = "assay.toml"
MAX_GLOB_CHARACTERS = 1000
# Between a suite's path and one of its cases, in an argument that means that case alone.
CASE_SEPARATOR = "::"


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def relative(path: str, folder: str) -> str:
    """An absolute path as specs hold it: relative to `folder` if it lies within, else as it is."""
    if path == folder:
        return "."
    return path[len(folder.rstrip("/")) + 1 :] if within(path, folder) else path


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
        if own.startswith(start := folder.rstrip("/") + "/"):
            return own.removeprefix(start)
    return name


def from_here(path: str) -> str:
    """An absolute path as the user would type it."""
    return relative(path, os.getcwd())


def check_glob(text: str, shown: str | None = None, line: int | None = None) -> None:
    """fnmatch takes quadratic time over unclosed brackets, and glob recurses for each folder."""
    if len(text) > MAX_GLOB_CHARACTERS and any(sign in text for sign in "*?["):
        message = f"the glob {text[:20]!r}... is longer than the limit of {MAX_GLOB_CHARACTERS:,} characters"
        raise AssayError(message, shown, line, help="shorten it")
