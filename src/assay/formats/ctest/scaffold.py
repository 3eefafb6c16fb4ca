"""What `assay new --format ctest` writes: a CMake project with one test, which needs no compiler."""

import os
import re
import shlex

from assay import NewTest, Scaffold

_PROJECT = """\
cmake_minimum_required(VERSION 3.20)
project({name} LANGUAGES NONE)
enable_testing()

{about}# Your own program goes after COMMAND.
add_test(NAME greets COMMAND "${{CMAKE_COMMAND}}" -E echo "Hello, world!")
set_tests_properties(greets PROPERTIES PASS_REGULAR_EXPRESSION "^Hello, world!"{labels})
"""


def _new(test: NewTest) -> dict[str, str]:
    test.require_template("ctest", "cmake")
    tags = ";".join(re.sub(r'["\\$]', r"\\\g<0>", tag) for tag in test.tags)
    about = f"# Tests: {' '.join(test.description.split())}\n" if test.description else ""
    text = _PROJECT.format(name=test.name, about=about, labels=f' LABELS "{tags}"' if tags else "")
    return {"CMakeLists.txt": text, ".gitignore": "/build/\n"}


def _init() -> dict[str, str]:
    files = _new(NewTest("echo", "default", (), "medium", "", ()))
    return {f"echo/{name}": text for name, text in files.items()}


def _build(folder: str) -> tuple[str, str]:
    tree = os.path.join(folder, "build")
    return shlex.join(["cmake", "-S", folder, "-B", tree]), tree


SCAFFOLD = Scaffold("ctest", {"cmake": "a CMake project with one test"}, _new, _init, build=_build)
