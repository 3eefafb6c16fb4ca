"""Telling a CTestTestfile.cmake that was cut off, as by a full disk or a broken copy, from a whole one.

CMake ends the file with no mark, and writes the header alone for a folder without tests. So a file that is only a
header is held against the CMakeLists.txt that it names.
"""

import os
import re
from collections.abc import Collection

from assay import AssayError
from assay.files.paths import from_here
from assay.formats.ctest.trees import FILE, entered_folders, read_test_file, text_of

_FIRST_WORDS = "# CMake generated Testfile"
_HEADER = re.compile(r"(?s)# CMake generated Testfile.*?\n# Source directory: ([^\r\n]*).*?tested as well\.\r?\n")
# Each of these leaves a line in the generated file.
_DECLARING = ("add_test", "add_subdirectory", "gtest_discover_tests")
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_TEXT_OR_COMMENT = re.compile(r'(?s)(?:#|(?<![^\s(]))\[(=*)\[.*?(?:\]\1\]|\Z)|"(?:[^"\\]|\\.)*+"|\\.|#[^\n]*')
_COMMAND = re.compile(r"(?m)^[ \t]*(\w+)[ \t]*\((?:\s*(\w+)\s*\))?")


def refuse_cut_files(top: str) -> None:
    """Raises AssayError if a generated file of the tree can be seen to have lost its end."""
    text = read_test_file(top)
    if not _is_generated(text) or not (text or os.path.exists(os.path.join(top, "CMakeCache.txt"))):
        return
    # A project may replace add_test, to keep out the tests of what it bundles.
    trusts_sources = not re.search(r"(?i)(function|macro)\s*\(\s*add_test\b", _cmake_lists(text))
    options = re.findall(r"(?m)^(\w+):BOOL=(?i:ON|TRUE|YES|1)$", text_of(top, "CMakeCache.txt"))
    for folder in entered_folders(top):
        # Below the top, a variable of a folder above may hide the cache's.
        cause = _sign_of_a_cut(read_test_file(folder), trusts_sources, options if folder == top else ())
        if cause:
            file = from_here(os.path.join(folder, FILE))
            raise AssayError(f"it is cut off or out of date: {cause}", file, help="run cmake again")


def is_meant_to_be_empty(top: str) -> bool:
    """Whether the sources show that the tree has no tests. `include(CTest)` writes a file for any project."""
    text = read_test_file(top)
    sources = _cmake_lists(text)
    if not sources:
        return False
    # With more than a header, it leads to folders that turned out to have no tests.
    return not _HEADER.fullmatch(text) or not any(name in _DECLARING for name, _ in _commands(sources))


def _is_generated(text: str) -> bool:
    return _FIRST_WORDS.startswith(text[: len(_FIRST_WORDS)])


def _cmake_lists(generated: str) -> str:
    header = _HEADER.match(generated)
    return text_of(header[1], "CMakeLists.txt") if header else ""


def _sign_of_a_cut(text: str, trusts_sources: bool, options: Collection[str]) -> str | None:
    if not _is_generated(text):
        return None
    header = _HEADER.match(text)
    if not header:
        return "it ends within CMake's header"
    if not text.endswith("\n"):
        return "it ends within a line"
    if trusts_sources and header.end() == len(text) and (command := _sure_declaration(_cmake_lists(text), options)):
        return f"it has only a header, but {header[1]}/CMakeLists.txt calls {command}()"
    return None


def _commands(source: str) -> list[tuple[str, str]]:
    """Each one's name, with its argument if that is a single word."""
    code = _TEXT_OR_COMMENT.sub('""', source)
    return [(name.lower(), word) for name, word in _COMMAND.findall(code)]


def _sure_declaration(source: str, options: Collection[str]) -> str | None:
    """A command of _DECLARING that is certain to have run: outside any block, or in an `if` on one of `options`."""
    unchanged = set(options).difference(re.findall(r"(?i)set\s*\(\s*(\w+)", source))
    is_sure: list[bool] = []
    for name, word in _commands(source):
        if name == "return":
            return None
        if name in _BLOCKS:
            is_sure.append(name == "if" and word in unchanged)
        elif name in ("else", "elseif") and is_sure:
            is_sure[-1] = False
        elif name.removeprefix("end") in _BLOCKS and is_sure:
            is_sure.pop()
        elif name in _DECLARING and all(is_sure):
            return name
    return None
