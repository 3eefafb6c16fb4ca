"""What `assay new --format cram` writes."""

import os
import re

import assay

from .plugin import NAME, SUFFIX

_SESSION = """\
{about}

  $ echo "Hello, world!"
  Hello, world!

A line that varies can be a pattern, and an exit status other than 0 stands in brackets.

  $ date +%Y
  \\d{{4}} (re)
  $ test -e missing
  [1]
"""


def _new(test: assay.NewTest) -> dict[str, str]:
    test.require_template(NAME, "session")
    if test.tags:
        raise assay.AssayError(f"a {SUFFIX} file has no tags", help="leave them out, and select it by its name")
    about = " ".join(test.description.split()) or "Your own commands go after each $, with what they print below."
    return {os.path.basename(test.name): _SESSION.format(about=about)}


def _init() -> dict[str, str]:
    return _new(assay.NewTest(f"hello{SUFFIX}", "default", (), "medium", "", ()))


SCAFFOLD = assay.Scaffold(
    NAME,
    {"session": "a shell session with its output"},
    _new,
    _init,
    place=lambda path: path.removesuffix(SUFFIX) + SUFFIX,
    names=rf".*{re.escape(SUFFIX)}",
)
