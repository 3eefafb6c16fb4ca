"""The files of a build tree that bear on a test's verdict."""

import os
import re
from collections.abc import Iterator

from assay.files.paths import within
from assay.formats.ctest.listing import CUSTOM_FILE, Test
from assay.formats.ctest.source import FILE

_LIBRARY = re.compile(r"\.(so(\.[0-9.]+)?|dylib)$")
_INCLUDE = re.compile(r'(?im)^[ \t]*include[ \t]*\(\s*(?:"([^"]+)"|([^\s")]+))')


class Inputs:
    def __init__(self, top: str) -> None:
        self._top = top
        # Which of them a program loads is known only as it runs, so each counts for every test.
        self._shared = list(_libraries(top))
        if os.path.isfile(custom := os.path.join(top, CUSTOM_FILE)):
            self._shared.append(custom)
        self._declaring: dict[str, list[str]] = {}

    def of(self, test: Test, working_folder: str) -> list[str]:
        """Empty if its program does not exist yet: such a test never counts as unchanged."""
        if not test.command:
            return []
        # A file may follow an `=`, as in -DINPUT=file.
        words = [part for word in test.command for part in (word, word.partition("=")[2])]
        named = filter(os.path.isfile, (os.path.join(working_folder, word) for word in words))
        required = (os.path.join(working_folder, name) for name in test.properties.get("REQUIRED_FILES", ()))
        paths = [*self._declaring_files(test.folder), *named, *required, *self._shared]
        return list(dict.fromkeys(map(os.path.normpath, paths)))

    def _declaring_files(self, folder: str) -> list[str]:
        """The folder's file, what that includes, and the same for the folders above."""
        if folder not in self._declaring:
            files = [os.path.join(folder, FILE)]
            for file in files:
                files += [path for path in self._included(file) if path not in files]
            if folder != self._top and within(folder, self._top):
                files += filter(os.path.isfile, self._declaring_files(os.path.dirname(folder)))
            self._declaring[folder] = files
        return self._declaring[folder]

    def _included(self, file: str) -> Iterator[str]:
        try:
            with open(file, "rb") as stream:
                text = os.fsdecode(stream.read())
        except OSError:
            return
        for quoted, bare in _INCLUDE.findall(text):
            name = (quoted or bare).replace("${CMAKE_CURRENT_LIST_DIR}", os.path.dirname(file))
            path = os.path.normpath(os.path.join(self._top, name))
            if os.path.isfile(path):
                yield path


def _libraries(top: str) -> Iterator[str]:
    for folder, below, names in os.walk(top):
        below[:] = sorted(name for name in below if name not in ("CMakeFiles", "Testing") and name[0] != ".")
        paths = (os.path.join(folder, name) for name in sorted(names) if _LIBRARY.search(name))
        yield from (path for path in paths if not os.path.islink(path))
