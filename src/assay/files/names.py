"""Files that were saved under nearly the right name."""

import os
from collections.abc import Callable

from assay.model.problems import AssayError


def misnamed(path: str) -> str | None:
    """For a file that is not there: a name beside it with other letter case, other accents or Notepad's `.txt`."""
    return _sibling(path, lambda sibling, wanted: sibling in (wanted, f"{wanted}.txt"))


def with_an_extension(path: str) -> str | None:
    """A weaker hint, since `.bak` and `.example` are on purpose."""
    return _sibling(path, lambda sibling, wanted: os.path.splitext(sibling)[0] == wanted)


def nearest_with(name: str, path: str) -> str | None:
    """The path itself, or the nearest folder above it, that holds something of this name."""
    while not os.path.exists(os.path.join(path, name)):
        if path == os.path.dirname(path):
            return None
        path = os.path.dirname(path)
    return path


def refuse_misnamed(path: str, shown: str) -> None:
    """For a file that is not there, and need not be."""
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
    wanted = _plain(name)
    return min((sibling for sibling in siblings if sibling != name and is_near(_plain(sibling), wanted)), default=None)


def _plain(name: str) -> str:
    if name.isascii():
        return name.lower()
    import unicodedata

    # macOS stores an accent apart from its letter.
    return unicodedata.normalize("NFC", name).casefold()
