"""What `assay new` writes for `.pyt` and `.vvt`: one file, whose two cases pass."""

import os
import re
from collections.abc import Callable

from assay import AssayError, NewTest, Scaffold

_CHECK = """\
    # Run your own program here. The case starts in a directory of its own.
    output = subprocess.check_output([sys.executable, "-c", f"print({n} * {n})"], text=True)
    if int(output) != n**2:
        sys.exit(f"expected {n**2}, but got {output}")
"""

_PYT = """\
import subprocess
import sys

import canary
import canary_pyt

{directives}canary_pyt.directives.parameterize("n", [2, 3])


def test(n):
{check}

if __name__ == "__main__":
    test(canary.get_instance().parameters.n)
"""

_VVT = """\
{directives}#VVT: parameterize (int) : n = 2 3
import subprocess
import sys

import vvtest_util as vvt


{about}def test(n):
{check}

test(vvt.n)
"""


def _pyt(test: NewTest) -> str:
    calls = []
    if test.description:
        calls.append(f"description({test.description!r})")
    if test.tags:
        calls.append(f"keywords({', '.join(map(repr, test.tags))})")
    return _PYT.format(directives="".join(f"canary_pyt.directives.{call}\n" for call in calls), check=_CHECK)


def _vvt(test: NewTest) -> str:
    if odd := [tag for tag in test.tags if not re.fullmatch(r"[\w.+-]+", tag)]:
        raise AssayError(f"{odd[0]!r} cannot be a keyword in a .vvt header", help="use letters, digits and . + - _")
    keywords = f"#VVT: keywords : {' '.join(test.tags)}\n" if test.tags else ""
    about = f"# Tests: {' '.join(test.description.split())}\n" if test.description else ""
    return _VVT.format(directives=keywords, about=about, check=_CHECK)


def _scaffold(format: str, text_of: Callable[[NewTest], str]) -> Scaffold:
    suffix = f".{format}"

    def place(path: str) -> str:
        if os.path.isdir(path):
            raise AssayError("is a folder", path, help=f"add the test's name: {os.path.join(path, 'first')}")
        return path.removesuffix(suffix) + suffix

    def new(test: NewTest) -> dict[str, str]:
        test.require_template(format, format)
        return {os.path.basename(test.name): text_of(test)}

    def init() -> dict[str, str]:
        # Named apart, since a case's name leaves the suffix out.
        return new(NewTest(f"first-{format}{suffix}", "default", (), "medium", "", ()))

    about = f"a {suffix} script that checks a program's output for two parameters"
    return Scaffold(format, {format: about}, new, init, place=place, names=rf".+\.{format}")


PYT = _scaffold("pyt", _pyt)
VVT = _scaffold("vvt", _vvt)
